//! Chart repositories, in process and over HTTP.

use bytes::Bytes;
use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_controller::sources::network::Mode;
use fleetlab_controller::sources::{Blob, Changes, Credentials, Error, Sources};
use fleetlab_manifest::Files;
use fleetlab_plan::read::ChartRef;
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{BASIC, Server, header, login, network, reply};

const HTTP: &str = "http://charts.test/stable";
const OCI: &str = "oci://registry.test/charts";
const OCI_WEB: &str = "oci://registry.test/charts/web";

fn archive(version: &str) -> Bytes {
    let metadata = format!("{{apiVersion: v2, name: web, version: {version}}}");
    let files = Files::from([("Chart.yaml".into(), metadata.into())]);
    fleetlab_render::helm::package(&files).unwrap().into()
}

fn hosts() -> Hosts {
    let hosts = Hosts::new("unused");
    for repository in [HTTP, OCI] {
        for version in ["1.9.0", "1.10.0+build.5", "2.0.0", "3.0.0-rc.1"] {
            hosts
                .charts
                .publish(repository, "web", version, archive(version))
                .unwrap();
        }
    }
    hosts
}

async fn check_contract(sources: &Sources, credentials: &Credentials) {
    for (repo, chart, version, expected) in [
        (HTTP, "web", "", "2.0.0"),
        (HTTP, "web", "1.x", "1.10.0+build.5"),
        (
            "http://charts.test/stable/",
            "web",
            "3.0.0-rc.1",
            "3.0.0-rc.1",
        ),
        ("", "http://charts.test/stable/web-1.9.0.tgz", "", "1.9.0"),
        (OCI_WEB, "ignored", "", "2.0.0"),
        (OCI_WEB, "", "1.x", "1.10.0+build.5"),
        ("", "oci://registry.test/charts/web:1.9.0", "", "1.9.0"),
    ] {
        assert_eq!(
            sources
                .download_chart(repo, chart, version, credentials)
                .await,
            Ok(archive(expected)),
            "{repo} {chart} {version}"
        );
    }
    for (repo, chart, version) in [
        (HTTP, "web", "4.x"),
        (HTTP, "db", ""),
        ("http://charts.test", "web", ""),
        ("oci://registry.test/charts/db", "", ""),
        (OCI_WEB, "", "4.x"),
    ] {
        let outcome = sources
            .download_chart(repo, chart, version, credentials)
            .await;
        assert!(
            matches!(outcome, Err(Error::NotFound(_))),
            "{repo} {chart} {version}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn the_hosted_charts_keep_the_contract() {
    check_contract(&hosts().sources(), &Credentials::default()).await;
}

#[tokio::test]
async fn the_same_charts_keep_it_through_a_proxy_and_then_offline() {
    let (hosts, cache) = (hosts(), TempDir::new().unwrap());
    let proxy = Server::http(move |request| {
        hosts.respond(request.uri().host().unwrap(), request.uri().path())
    })
    .await;
    let credentials = Credentials {
        proxy: Some(proxy.url.clone()),
        plain_http: true,
        ..Credentials::default()
    };
    check_contract(&network(cache.path(), Mode::Controller), &credentials).await;
    check_contract(&network(cache.path(), Mode::Online), &credentials).await;

    let requests = proxy.authorizations().len();
    let offline = network(cache.path(), Mode::Offline);
    assert_eq!(
        offline
            .download_chart(HTTP, "web", "1.x", &credentials)
            .await,
        Ok(archive("1.10.0+build.5"))
    );
    assert_eq!(
        offline.download_chart(OCI_WEB, "", "", &credentials).await,
        Ok(archive("2.0.0"))
    );
    assert!(matches!(
        offline
            .download_chart(OCI_WEB, "", "3.0.0-rc.1", &credentials)
            .await,
        Err(Error::Unavailable(_))
    ));
    assert_eq!(proxy.authorizations().len(), requests);
}

#[tokio::test]
async fn the_login_goes_to_the_repository_and_not_where_it_points() {
    let elsewhere = Server::http(|_| reply(200, &[], "archive")).await;
    let target = format!("{}/web.tgz", elsewhere.url);
    let repository = Server::http(move |request| match request.uri().path() {
        "/index.yaml" if header(request, "if-none-match") == "\"1\"" => reply(304, &[], ""),
        "/index.yaml" => {
            let entry = |version, url: &str| {
                format!("{{name: web, apiVersion: v2, version: {version}, urls: ['{url}']}}")
            };
            let entries = [entry("1.0.0", &target), entry("2.0.0", "moved.tgz")].join(", ");
            reply(
                200,
                &[("etag", "\"1\"")],
                format!("apiVersion: v1\nentries: {{web: [{entries}]}}"),
            )
        }
        _ => reply(302, &[("location", &target)], ""),
    })
    .await;
    let cache = TempDir::new().unwrap();
    let sources = network(cache.path(), Mode::Controller);
    for version in ["1.0.0", "2.0.0"] {
        assert_eq!(
            sources
                .download_chart(&repository.url, "web", version, &login())
                .await,
            Ok("archive".into())
        );
    }
    assert_eq!(repository.authorizations(), [BASIC; 3]);
    assert_eq!(elsewhere.authorizations(), [""; 2]);
}

#[tokio::test]
async fn a_redirect_may_neither_loop_nor_leave_https() {
    let plain = Server::http(|_| reply(302, &[("location", "/again")], "")).await;
    let target = plain.url.clone();
    let (secure, certificate) =
        Server::https(move |_| reply(302, &[("location", &target)], "")).await;
    let (cache, credentials) = (
        TempDir::new().unwrap(),
        Credentials {
            ca_bundle: Some(certificate),
            ..login()
        },
    );
    let charts = network(cache.path(), Mode::Controller).charts;
    assert!(
        charts
            .archive(&secure.url, &credentials)
            .await
            .unwrap_err()
            .to_string()
            .contains("away from HTTPS")
    );
    assert!(plain.authorizations().is_empty());
    assert!(
        charts
            .archive(&plain.url, &credentials)
            .await
            .unwrap_err()
            .to_string()
            .contains("over 10 times")
    );
}

async fn fetch(hosts: &Hosts, chart: &str) -> Result<Files, Error> {
    let chart = ChartRef {
        chart: chart.into(),
        ..ChartRef::default()
    };
    hosts
        .sources()
        .fetch_chart(&chart, &Credentials::default())
        .await
}

#[tokio::test]
async fn a_chart_in_git_is_read_at_its_ref_and_only_from_its_folder() {
    let folder = TempDir::new().unwrap();
    let hosts = Hosts::new(folder.path());
    let commit = |files: &[(&str, Blob)]| {
        let changes: Changes = files
            .iter()
            .map(|(path, blob)| (path.to_string(), Some(blob.clone())))
            .collect();
        hosts
            .git
            .commit("charts", "master", changes, "Edit", Timestamp::UNIX_EPOCH)
            .unwrap();
    };
    commit(&[
        ("secret", Blob::File("outside".into())),
        ("web/a", Blob::File("1".into())),
        ("web/b/c", Blob::Link("../a".into())),
    ]);
    hosts.git.tag("charts", "master", "v1").unwrap();
    commit(&[("web/d", Blob::Link("../secret".into()))]);

    let expected = Files::from([("a".into(), "1".into()), ("b/c".into(), "1".into())]);
    assert_eq!(
        fetch(&hosts, "git::http://git.test/charts//web?ref=v1").await,
        Ok(expected)
    );
    assert!(matches!(
        fetch(&hosts, "git::http://git.test/charts//web").await,
        Err(Error::Invalid(_))
    ));
    assert!(matches!(
        fetch(&hosts, "git::http://git.test/charts//db").await,
        Err(Error::NotFound(_))
    ));
}

#[tokio::test]
async fn an_archive_must_match_its_checksum() {
    let (hosts, archive) = (Hosts::new("unused"), archive("1.0.0"));
    let url = |content: &[u8]| {
        format!(
            "{HTTP}/web-1.0.0.tgz?checksum=sha256:{}",
            hex::encode(Sha256::digest(content))
        )
    };
    hosts
        .charts
        .publish(HTTP, "web", "1.0.0", archive.clone())
        .unwrap();
    assert!(
        fetch(&hosts, &url(&archive))
            .await
            .unwrap()
            .contains_key("Chart.yaml")
    );
    assert!(
        fetch(&hosts, &url(b"other"))
            .await
            .unwrap_err()
            .to_string()
            .starts_with("checksum mismatch")
    );
}
