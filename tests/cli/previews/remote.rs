//! Remote charts, repositories and files, and `fleetlab fetch`.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use fleetlab_manifest::Files;

use super::servers::{Relay, ballast, daemon, http};
use super::{config_map, fleet};
use crate::sandbox::Sandbox;

/// The login `ali:sesame`, as a client sends it and as a server keeps it.
const BASIC: &str = "Basic YWxpOnNlc2FtZQ==";
const HTPASSWD: &str = "ali:$2b$04$8Kos1IeOa1V6Wnb2Wu1FeelsD/LSx.6tSjad/fvjZUP2BVf2ZS8hO";

const INDEX: &str = "apiVersion: v1\nentries: {db: [{name: db, version: 1.2.0, urls: [db.tgz]}]}";

fn chart() -> Files {
    let files = [
        (
            "Chart.yaml",
            "{apiVersion: v2, name: db, version: 1.2.0}".to_owned(),
        ),
        (
            "templates/a.yaml",
            config_map("db", "version: {{ .Chart.Version }}"),
        ),
        ("ballast.txt", ballast()),
    ];
    files
        .map(|(name, text)| (name.to_owned(), text.into()))
        .into()
}

fn with_chart_in(folder: &str, project: Sandbox) -> Sandbox {
    chart().iter().fold(project, |project, (name, content)| {
        project.file(&format!("{folder}/{name}"), content)
    })
}

/// Runs another program, with the sandbox as its home.
#[track_caller]
fn run_in(home: &Path, line: &str) {
    let (program, arguments) = line.split_once(' ').unwrap();
    let mut command = Command::new(program);
    command
        .args(arguments.split(' '))
        .current_dir(home)
        .env_clear();
    command
        .env("HOME", home)
        .env("PATH", std::env::var_os("PATH").unwrap());
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{line}: {complaint}");
}

#[test]
fn a_chart_repository_with_a_password() {
    let archive = fleetlab_render::helm::package(&chart()).unwrap();
    let relay = Relay::to(http(move |request| match request.contains(BASIC) {
        false => (401, Vec::new()),
        true if request.starts_with("GET /index.yaml") => (200, INDEX.into()),
        true => (200, archive.clone()),
    }));
    let url = format!("http://{}", relay.address);
    let options = format!("helm: {{repo: '{url}', chart: db, version: 1.x}}\n");
    let project = fleet().file("apps/db/fleet.yaml", options);
    project
        .preview("render --strict")
        .expect(2, &["it is not in the cache"]);
    project.run(&["fetch"]).expect(1, &["401", "1 missing"]);

    let logins = format!("repositories: [{{url: '{url}', username: ali, password: sesame}}]\n");
    let project = project
        .file(".config/helm/repositories.yaml", &logins)
        .file("Library/Preferences/helm/repositories.yaml", &logins);
    relay.try_the_cache(&project, &[]);
    project
        .preview("render --strict --format yaml")
        .expect(0, &["version: 1.2.0"])
        .lacks(&["sesame"]);
}

#[test]
fn a_version_range_is_resolved_again_when_online() {
    let version = Arc::new(Mutex::new("1.2.0"));
    let newest = version.clone();
    let address = http(move |request| {
        let (version, mut files) = (*newest.lock().unwrap(), chart());
        let metadata = format!("{{apiVersion: v2, name: db, version: {version}}}");
        files.insert("Chart.yaml".into(), metadata.into());
        let index = INDEX
            .replace("1.2.0", version)
            .replace("db.tgz", &format!("{version}.tgz"));
        match request.starts_with("GET /index.yaml") {
            true => (200, index.into()),
            false => (200, fleetlab_render::helm::package(&files).unwrap()),
        }
    });
    let options = format!("helm: {{repo: 'http://{address}', chart: db, version: 1.x}}\n");
    let project = fleet().file("apps/db/fleet.yaml", options);
    let render = ["render", "--format", "yaml"];
    project.run(&render).expect(0, &["version: 1.2.0"]);
    *version.lock().unwrap() = "1.3.0";
    project
        .preview("render --format yaml")
        .expect(0, &["version: 1.2.0"]);
    project.run(&render).expect(0, &["version: 1.3.0"]);
}

#[test]
#[ignore = "needs docker-registry and helm"]
fn a_registry_that_helm_has_logged_in_to() {
    let host = Sandbox::new().file("htpasswd", HTPASSWD);
    let (_registry, address) = daemon(|address| {
        let config = format!(
            "{{version: 0.1, http: {{addr: '{address}'}}, storage: {{inmemory: {{}}}}, \
             auth: {{htpasswd: {{realm: test, path: htpasswd}}}}}}"
        );
        std::fs::write(host.path().join("config.yml"), config).unwrap();
        let mut command = Command::new("docker-registry");
        command
            .args(["serve", "config.yml"])
            .current_dir(host.path());
        command
    });
    let relay = Relay::to(address);
    let registry = relay.address.to_string();
    let options = format!("helm: {{repo: 'oci://{registry}/charts/db', version: 1.x}}\n");
    let project = with_chart_in("db", fleet()).file("apps/db/fleet.yaml", options);
    let flags = ["--plain-http-registry", &registry];
    project
        .run(&["fetch", flags[0], flags[1]])
        .expect(1, &["401", "1 missing"]);
    for line in [
        format!("helm registry login {registry} --plain-http -u ali -p sesame"),
        "helm package db".to_owned(),
        format!("helm push db-1.2.0.tgz oci://{registry}/charts --plain-http"),
    ] {
        run_in(project.path(), &line);
    }
    relay.try_the_cache(&project, &flags);
    project
        .preview("render --strict --format yaml")
        .expect(0, &["version: 1.2.0"]);
}

#[test]
#[ignore = "needs git"]
fn a_repository_and_a_chart_on_a_git_server() {
    let host = with_chart_in("shop/apps/db", Sandbox::new());
    for arguments in [
        "init -b main",
        "add .",
        "-c user.name=A -c user.email=a@example.com commit -m Start",
    ] {
        run_in(host.path(), &format!("git -C shop {arguments}"));
    }
    let git = fleetlab::backend::local::programs::find("git", None, "install it").unwrap();
    let (_server, address) = daemon(|address| {
        let mut command = host.command(&["git-server", "--listen", &address.to_string()]);
        command.arg("--git").arg(git);
        command.arg("--repositories").arg(host.path());
        command
    });
    let relay = Relay::to(address);
    let url = format!("http://{}/shop", relay.address);
    let of_repository = fleet().replace("fleet/repo.yaml", "https://git.test/shop", &url);
    let options = format!("helm: {{chart: 'git::{url}//apps/db?ref=main'}}\n");
    let of_chart = fleet().file("apps/db/fleet.yaml", options);
    for project in [of_repository, of_chart] {
        relay.try_the_cache(&project, &[]);
        project
            .preview("render --strict --format yaml")
            .expect(0, &["# fleet-default/shop-apps-db on", "version: 1.2.0"]);
    }
}

#[test]
fn a_file_that_a_kustomization_names_by_its_url() {
    let host = http(|_| (200, config_map("remote", "a: b").into())).to_string();
    let project = fleet()
        .file("apps/page/own.yaml", config_map("own", "a: b"))
        .file(
            "apps/page/kustomization.yaml",
            format!("namePrefix: my-\nresources:\n  - own.yaml\n  - http://{host}/a.yaml\n"),
        );
    project
        .preview("check --strict")
        .expect(2, &["a.yaml: offline, and it is not in the cache"]);
    project
        .run(&["fetch"])
        .expect(1, &["plain HTTP needs --plain-http-registry"]);
    project
        .run(&["fetch", "--plain-http-registry", &host])
        .expect(0, &["have the file http://"]);
    project
        .preview("render --format yaml")
        .expect(0, &["name: my-remote", "name: my-own"]);
    project.preview("check --strict").expect(0, &["0 errors"]);
    project.preview("init").expect(0, &[]);
    let feature = project.read("features/fleet.feature");
    assert!(feature.contains("\"shop-apps-page\" is Ready"));
    project
        .commit()
        .replace(
            "apps/page/kustomization.yaml",
            &format!("  - http://{host}/a.yaml\n"),
            "",
        )
        .preview("diff --base main --strict")
        .expect(0, &["Deleted:\n  - ConfigMap default/my-remote"]);
}

#[test]
fn a_base_in_git_is_an_error_as_it_is_in_fleet() {
    let kustomization = "resources:\n  - https://ali:sesame@git.test/app//base?ref=v1\n";
    fleet()
        .file("apps/page/kustomization.yaml", kustomization)
        .preview("check")
        .expect(
            1,
            &[
                "error[remote-kustomization]",
                "apps/page/kustomization.yaml:2",
            ],
        )
        .lacks(&["sesame"]);
}

#[test]
fn a_local_folder_can_stand_for_a_chart_repository() {
    let project = fleet().file(
        "apps/db/fleet.yaml",
        "helm: {repo: 'https://charts.test/stable', chart: db}\n",
    );
    with_chart_in("charts/db", project)
        .preview("render --format yaml --source https://charts.test/stable=charts")
        .expect(0, &["version: 1.2.0"]);
}
