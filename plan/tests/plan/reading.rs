//! What is warned of, and what is refused.

use std::io;

use bytes::Bytes;
use fleetlab_plan::read::{ChartRef, Charts};
use fleetlab_plan::tree::{Entry, EntryKind};
use fleetlab_plan::{Profile, Tree};

use crate::{PAGE, files, read_with};

/// Asserts that the one finding is of this rule, and starts with this place.
#[track_caller]
fn finds(rule: &str, place: &str, tree: &[(&str, &str)]) {
    let reading = read_with(
        &files(&[tree, &[("page.yaml", PAGE)]].concat()),
        &Charts::new(),
        &Profile::stock(),
    );
    let found: Vec<_> = reading
        .failures
        .iter()
        .chain(&reading.warnings)
        .map(|finding| &finding.diagnostic)
        .collect();
    let [only] = found[..] else {
        panic!("{found:#?}")
    };
    assert_eq!(
        (only.rule, only.place.as_ref().unwrap().to_string().as_str()),
        (rule, place)
    );
}

#[test]
fn each_silent_misreading_of_options_is_found_at_its_line() {
    for (rule, line, options) in [
        ("unknown-key", 2, "helm:\n  replicas: 3"),
        (
            "selector-without-match-labels",
            3,
            "targetCustomizations:\n- clusterSelector:\n    env: prod",
        ),
        (
            "bare-scalar",
            2,
            "overrideTargets:\n- clusterSelector: {matchLabels: {version: 1.10}}",
        ),
        ("later-document", 3, "namespace: a\n---\nnamespace: b"),
        (
            "overridden-key",
            3,
            "x-a: &a {namespace: a}\n\nnamespace: b\n<<: *a",
        ),
        (
            "ignored-option",
            3,
            "targetCustomizations:\n- clusterName: a\n  deleteNamespace: true",
        ),
        ("ignored-option", 1, "namespace: ${ .ClusterName }"),
        (
            "shadowed-customization",
            3,
            "targetCustomizations:\n- clusterSelector: {}\n- {clusterName: a, doNotDeploy: true}",
        ),
        (
            "customization-without-criteria",
            2,
            "targetCustomizations:\n- name: prod",
        ),
        ("kustomization-not-found", 2, "kustomize:\n  dir: typo"),
        ("ignored-overlay", 3, "yaml:\n  overlays:\n  - typo"),
    ] {
        finds(
            rule,
            &format!("fleet.yaml:{line}"),
            &[("fleet.yaml", options)],
        );
    }
}

#[test]
fn each_silent_misreading_of_files_is_found() {
    finds(
        "file-name",
        "kustomization.yml",
        &[("kustomization.yml", "resources: []")],
    );
    finds("file-name", "Fleet.yaml", &[("Fleet.yaml", "namespace: a")]);
    finds("file-name", "b.YAML", &[("b.YAML", PAGE)]);
    finds(
        "ignore-pattern",
        ".fleetignore:2",
        &[(".fleetignore", "docs/*\ndocs/\n")],
    );
    finds(
        "saved-form",
        ".fleetignore:1",
        &[(".fleetignore", "\u{feff}docs\n")],
    );
    finds(
        "ignored-by-sibling",
        "db-backup/a.yaml",
        &[("db/.fleetignore", "a.yaml"), ("db-backup/a.yaml", PAGE)],
    );
    let chart = [
        ("Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}"),
        ("values.yaml", "a: 1"),
        ("prod/values.yaml", "b: 1"),
    ];
    finds(
        "chart-defaults-lost",
        "fleet.yaml:1",
        &[
            &chart[..],
            &[(
                "fleet.yaml",
                "helm: {chart: ., valuesFiles: [prod/values.yaml]}",
            )],
        ]
        .concat(),
    );
}

#[test]
fn what_fleet_refuses_is_an_error_at_its_line() {
    for (rule, options) in [
        ("wrong-type", "helm:\n  version: 1.2"),
        ("invalid-yaml", "a: b\n  c: d"),
        ("invalid-value", "helm:\n  releaseName: Shop"),
        (
            "file-not-found",
            "helm:\n  {chart: ., valuesFiles: [../../outside.yaml]}",
        ),
        ("empty-dependency", "dependsOn:\n- {}"),
    ] {
        finds(rule, "fleet.yaml:2", &[("fleet.yaml", options)]);
    }
}

#[test]
fn a_remote_chart_is_asked_for_and_then_stored() {
    let tree = files(&[(
        "fleet.yaml",
        "helm: {repo: 'https://charts.test', chart: db}",
    )]);
    let waiting = read_with(&tree, &Charts::new(), &Profile::stock());
    let chart = ChartRef {
        repo: "https://charts.test".into(),
        chart: "db".into(),
        version: String::new(),
    };
    assert_eq!(
        (
            waiting.bundles.len(),
            &waiting.requests[0].chart,
            waiting.requests[0].authenticate
        ),
        (0, &chart, false)
    );

    let fetched = [(
        chart,
        Ok(files(&[(
            "Chart.yaml",
            "{apiVersion: v2, name: db, version: 1.0.0}",
        )])),
    )]
    .into();
    let stored = read_with(&tree, &fetched, &Profile::stock())
        .bundles
        .remove(0)
        .spec
        .resources;
    assert!(stored[0].name.starts_with(".chart/") && stored[0].name.ends_with("/Chart.yaml"));
}

/// A repository of one link.
struct Link(&'static str);

impl Tree for Link {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        assert_eq!(folder, "");
        Ok(vec![Entry {
            name: "a.yaml".into(),
            kind: EntryKind::Link,
        }])
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        assert_eq!(path, "a.yaml");
        Ok(self.0.into())
    }
}

#[test]
fn a_link_is_never_followed_out_of_the_repository_or_for_ever() {
    for target in ["../b.yaml", "/b.yaml", "a.yaml", "."] {
        let reading = read_with(&Link(target), &Charts::new(), &Profile::fleetlab());
        assert_eq!(reading.failures[0].diagnostic.rule, "bad-link", "{target}");
    }
}

#[test]
fn a_template_that_asks_the_dns_is_found_at_its_line() {
    let chart = ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0");
    let template = ("templates/peer.yaml", "#\nip: {{ getHostByName \"db\" }}");
    finds("name-lookup", "templates/peer.yaml:2", &[chart, template]);
}
