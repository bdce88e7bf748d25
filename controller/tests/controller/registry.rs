//! Image names, and registries over HTTP.

use std::process::Command;

use fleetlab_controller::sources::hosted::{Artifact, Hosts};
use fleetlab_controller::sources::network::Mode;
use fleetlab_controller::sources::{Credentials, Error, Image};
use tempfile::TempDir;

use crate::support::{BASIC, Daemon, Server, free_address, header, login, network, reply};

/// The login of `support::login`, in bcrypt.
const HTPASSWD: &str = "ali:$2b$04$8Kos1IeOa1V6Wnb2Wu1FeelsD/LSx.6tSjad/fvjZUP2BVf2ZS8hO";

#[test]
fn an_image_name_is_completed_as_docker_does() {
    for (name, full) in [
        ("nginx", "index.docker.io/library/nginx"),
        ("docker.io/nginx", "index.docker.io/library/nginx"),
        ("team/app", "index.docker.io/team/app"),
        ("localhost/app", "localhost/app"),
        ("Registry.Example:5000/a/b_c", "registry.example:5000/a/b_c"),
    ] {
        assert_eq!(Image::parse(name).unwrap().to_string(), full);
    }
    for name in [
        "",
        "https://a.example/app",
        "app:1.0",
        "app@sha256:0",
        "a.example/App",
        "a.example/../app",
        "a.example/app?n=1",
        "me@a.example/app",
    ] {
        assert!(
            matches!(Image::parse(name), Err(Error::Invalid(_))),
            "{name}"
        );
    }
}

#[tokio::test]
async fn tags_come_in_pages_behind_a_token_and_one_lost_page_fails_the_list() {
    let tokens = Server::http(|request| match request.uri().query() {
        Some(query)
            if header(request, "authorization") == BASIC
                && query.ends_with("%3Apull&service=a%2Cb") =>
        {
            reply(200, &[], r#"{"access_token": "pass"}"#)
        }
        _ => reply(401, &[], ""),
    })
    .await;
    let challenge = format!(r#"Bearer service="a,b", realm="{}/token""#, tokens.url);
    let registry =
        Server::http(
            move |request| match (request.uri().path(), request.uri().query()) {
                _ if header(request, "authorization") != "Bearer pass" => {
                    reply(401, &[("www-authenticate", &challenge)], "")
                }
                (path, Some("n=1000")) => reply(
                    200,
                    &[("link", &format!("<{path}?last=b>; rel=\"next\""))],
                    r#"{"tags": ["a", "b"]}"#,
                ),
                ("/v2/app/tags/list", _) => reply(200, &[], r#"{"tags": ["c", "not\na tag"]}"#),
                _ => reply(500, &[], ""),
            },
        )
        .await;
    let cache = TempDir::new().unwrap();
    let sources = network(cache.path(), Mode::Controller);
    let tags = async |name: &str, host: String| {
        let credentials = Credentials {
            plain_http: true,
            registries: [(host, login().login.unwrap())].into(),
            ..Credentials::default()
        };
        sources
            .registry
            .tags(
                &Image::parse(&format!("{}/{name}", registry.address)).unwrap(),
                &credentials,
            )
            .await
    };
    assert_eq!(
        tags("app", registry.address.to_string()).await.unwrap(),
        ["a", "b", "c"]
    );
    assert_eq!(
        registry.authorizations(),
        ["", "Bearer pass", "Bearer pass"]
    );
    assert!(matches!(
        tags("flaky", registry.address.to_string()).await,
        Err(Error::Unavailable(_))
    ));
    assert!(matches!(
        tags("app", "other.example".into()).await,
        Err(Error::Denied(_))
    ));
    assert_eq!(tokens.authorizations(), [BASIC, BASIC, ""]);
}

#[tokio::test]
async fn a_chart_that_does_not_match_its_digest_is_refused() {
    let hosts = Hosts::new("unused");
    hosts
        .charts
        .publish(
            "oci://registry.test/charts",
            "web",
            "1.0.0",
            "archive".into(),
        )
        .unwrap();
    let registry = Server::http(move |request| match request.uri().path() {
        path if path.contains("/blobs/") => reply(200, &[], "something else"),
        path => hosts.respond("registry.test", path),
    })
    .await;
    let (cache, credentials) = (
        TempDir::new().unwrap(),
        Credentials {
            plain_http: true,
            ..Credentials::default()
        },
    );
    let url = format!("oci://{}/charts/web:1.0.0", registry.address);
    let error = network(cache.path(), Mode::Controller)
        .charts
        .archive(&url, &credentials)
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("does not match sha256:"),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_real_registry_agrees_with_the_hosted_one() {
    let (folder, address) = (TempDir::new().unwrap(), free_address());
    let root = folder.path().display();
    let config = format!(
        "version: 0.1\nhttp: {{addr: '{address}'}}\nstorage: {{filesystem: {{rootdirectory: {root}}}}}\n\
         auth: {{htpasswd: {{realm: test, path: {root}/htpasswd}}}}"
    );
    std::fs::write(folder.path().join("config.yml"), config).unwrap();
    std::fs::write(folder.path().join("htpasswd"), HTPASSWD).unwrap();
    let _registry = Daemon::start(
        Command::new("docker-registry")
            .arg("serve")
            .arg(folder.path().join("config.yml")),
        address,
    );

    let sources = network(&folder.path().join("cache"), Mode::Controller);
    let (image, credentials) = (
        Image::parse(&format!("{address}/team/app")).unwrap(),
        Credentials {
            plain_http: true,
            ..login()
        },
    );
    assert!(matches!(
        sources.registry.tags(&image, &credentials).await,
        Err(Error::NotFound(_))
    ));

    let hosts = Hosts::new("unused");
    let pushed = hosts
        .registry
        .push_tag("registry.test/team/app", "1.0.0")
        .unwrap();
    let chart = hosts
        .charts
        .publish(
            "oci://registry.test/charts",
            "web",
            "1.0.0+1",
            "archive".into(),
        )
        .unwrap()
        .unwrap();
    upload(&format!("http://{address}/v2/team/app"), "1.0.0", &pushed).await;
    upload(
        &format!("http://{address}/v2/charts/web"),
        "1.0.0_1",
        &chart,
    )
    .await;

    assert_eq!(
        sources.registry.tags(&image, &credentials).await.unwrap(),
        ["1.0.0"]
    );
    assert_eq!(
        sources.registry.digest(&image, "1.0.0", &credentials).await,
        Ok(pushed.digest)
    );
    assert!(matches!(
        sources
            .registry
            .tags(&image, &credentials.anonymous())
            .await,
        Err(Error::Denied(_))
    ));
    for repo in [
        format!("oci://{address}/charts/web"),
        format!("oci://{address}/charts/web@{}", chart.digest),
    ] {
        assert_eq!(
            sources.download_chart(&repo, "", "1.x", &credentials).await,
            Ok("archive".into())
        );
    }
    let not_a_chart = sources
        .download_chart(&format!("oci://{image}"), "", "", &credentials)
        .await
        .unwrap_err();
    assert!(
        not_a_chart.to_string().ends_with("is not a Helm chart"),
        "{not_a_chart}"
    );
}

async fn upload(repository: &str, tag: &str, artifact: &Artifact) {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let send = async |request: reqwest::RequestBuilder| {
        request
            .header("authorization", BASIC)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
    };
    for (digest, blob) in &artifact.blobs {
        let begun = send(client.post(format!("{repository}/blobs/uploads/"))).await;
        let location = begun.headers()["location"].to_str().unwrap();
        send(
            client
                .put(format!("{location}&digest={digest}"))
                .body(blob.clone()),
        )
        .await;
    }
    let manifest = client
        .put(format!("{repository}/manifests/{tag}"))
        .body(artifact.manifest.clone());
    send(manifest.header("content-type", "application/vnd.oci.image.manifest.v1+json")).await;
}
