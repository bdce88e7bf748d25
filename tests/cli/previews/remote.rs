//! Remote charts, and `fleetlab fetch`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use fleetlab_manifest::Files;

use super::{config_map, fleet};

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
    ];
    files
        .map(|(name, text)| (name.to_owned(), text.into()))
        .into()
}

/// Serves the chart on loopback to `user` with the password `sesame`, and returns the URL.
fn repository() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let archive = fleetlab_render::helm::package(&chart()).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = match request
                .iter()
                .any(|line| line.ends_with("Basic dXNlcjpzZXNhbWU="))
            {
                false => ("401 Unauthorized", &b""[..]),
                true if request[0].contains("index.yaml") => (
                    "200 OK",
                    &b"apiVersion: v1\nentries: {db: [{name: db, version: 1.2.0, urls: [db.tgz]}]}"
                        [..],
                ),
                true => ("200 OK", &archive[..]),
            };
            let head = format!(
                "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
                body.len()
            );
            stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        }
    });
    url
}

#[test]
fn fetch_fills_the_cache_with_helms_credentials() {
    let url = repository();
    let project = fleet().file(
        "apps/db/fleet.yaml",
        format!("helm: {{repo: '{url}', chart: db, version: 1.x}}\n"),
    );
    project
        .preview("render --strict")
        .expect(2, &["it is not in the cache"]);
    project.run(&["fetch"]).expect(1, &["1 missing"]);

    let logins =
        format!("repositories: [{{name: own, url: '{url}', username: user, password: sesame}}]\n");
    let project = project.file("helm/repositories.yaml", logins);
    let fetches = [(); 2].map(|()| {
        project
            .command(&["fetch"])
            .env("HELM_CONFIG_HOME", "helm")
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(fetches.map(|mut fetch| fetch.wait().unwrap().success()) == [true, true]);
    project
        .preview("render --strict --format yaml")
        .expect(0, &["version: 1.2.0"])
        .lacks(&["sesame"]);
}

#[test]
fn a_local_folder_can_stand_for_a_chart_repository() {
    let project = fleet().file(
        "apps/db/fleet.yaml",
        "helm: {repo: 'https://charts.test/stable', chart: db}\n",
    );
    let project = chart().iter().fold(project, |project, (name, content)| {
        project.file(&format!("charts/db/{name}"), content)
    });
    project
        .preview("render --format yaml --source https://charts.test/stable=charts")
        .expect(0, &["version: 1.2.0"]);
}
