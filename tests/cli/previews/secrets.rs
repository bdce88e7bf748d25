//! No format of any command shows what a Secret holds.

use base64::prelude::*;
use sha2::{Digest, Sha256};

use super::{config_map, fleet};
use crate::sandbox::Sandbox;

/// Every secret here starts with this.
const SECRET: &str = "hunter2-";

const REPORTS: [&str; 11] = [
    "render",
    "render --format json",
    "render --format yaml",
    "explain dev *-page",
    "check --all",
    "check --format github",
    "check --format sarif",
    "diff --base main",
    "diff --base main --format markdown",
    "diff --base main --format json",
    "diff --base main --format html",
];

impl Sandbox {
    /// Changes the secret in a file, and looks for both of its values in every report.
    #[track_caller]
    fn keeps_its_secret(self, file: &str) -> Self {
        let changed = self.commit().replace(file, "-old", "-new");
        let in_base64 = ["aHVudGVyMi", "h1bnRlcjIt", "odW50ZXIyL"];
        for report in REPORTS {
            let run = changed.preview(report);
            assert!(run.code < 2, "{report}: {}", run.all());
            run.lacks(&[SECRET]).lacks(&in_base64);
        }
        changed
    }
}

fn secret(name: &str, fields: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n{fields}\n")
}

fn reading_a_secret() -> Sandbox {
    let data = "url: 'db://u:{{ .Values.password }}@db'\n  \
                auth: {{ print \"u:\" .Values.password | b64enc }}\n  \
                '{{ .Values.password }}.txt': key";
    fleet()
        .file(
            "apps/page/fleet.yaml",
            "helm: {valuesFrom: [{secretKeyRef: {name: site}}]}\n",
        )
        .file("apps/page/templates/a.yaml", config_map("page", data))
}

#[test]
fn values_that_nothing_supplies_make_a_deployment_partial() {
    let output = reading_a_secret().preview("render --format json").json();
    assert_eq!(output["deployments"][0]["partial"], true);
}

#[test]
fn a_secret_that_is_read_is_masked_wherever_it_lands() {
    let site = secret("site", "stringData: {values.yaml: 'password: hunter2-old'}");
    let changed = reading_a_secret()
        .replace(
            "fleetlab.yaml",
            "management",
            "downstream: [{files: [site.txt]}]\nmanagement",
        )
        .file("site.txt", site)
        .keeps_its_secret("site.txt");
    for report in [
        "render --format yaml",
        "explain dev *-page",
        "diff --base main",
    ] {
        changed.preview(report).expect(0, &["***"]);
        changed
            .preview(&format!("{report} --show-secrets"))
            .expect(0, &["hunter2-new"]);
    }
}

#[test]
fn a_value_that_goes_into_a_secret_shows_that_it_changed_but_not_how() {
    for data in [
        "data: {token: {{ b64enc .Values.token }}}",
        "stringData: {url: 'db://u:{{ .Values.token }}@db'}",
    ] {
        fleet()
            .file(
                "apps/page/fleet.yaml",
                "helm: {values: {token: hunter2-old}}\n",
            )
            .file("apps/page/templates/a.yaml", secret("key", data))
            .keeps_its_secret("apps/page/fleet.yaml")
            .preview("diff --base main")
            .expect(0, &["*** (old)", "*** (new)"]);
    }
}

#[test]
fn a_default_of_the_chart_that_goes_inside_a_secret_is_masked() {
    let data = "stringData: {url: 'db://u:{{ .Values.token }}@db'}";
    let chart = "{apiVersion: v2, name: page, version: 1.0.0}\n";
    let sandbox = fleet()
        .file("apps/page/fleet.yaml", "defaultNamespace: page\n")
        .file("apps/page/Chart.yaml", chart)
        .file("apps/page/values.yaml", "token: hunter2-old\n")
        .file("apps/page/templates/a.yaml", secret("key", data));
    sandbox
        .preview("explain dev *-page token")
        .expect(0, &["token = \"***\""])
        .lacks(&[SECRET]);
    sandbox
        .preview("explain dev *-page token --show-secrets")
        .expect(0, &["hunter2-old"]);
}

#[test]
fn a_malformed_secret_is_not_quoted() {
    for data in ["stringData: {a: *hunter2-old}", "stringData: hunter2-old"] {
        fleet()
            .file("apps/page/a.yaml", secret("key", data))
            .keeps_its_secret("apps/page/a.yaml")
            .preview("check")
            .expect(1, &["apps/page/"]);
    }
}

#[test]
fn a_password_in_the_url_of_a_chart_is_masked() {
    let options = "helm: {repo: 'https://ali:hunter2-old@charts.test', chart: db}\n";
    fleet()
        .replace(
            "fleetlab.yaml",
            "sources: {",
            "sources: {'https://charts.test': charts, ",
        )
        .file(
            "charts/db/Chart.yaml",
            "{apiVersion: v2, name: db, version: 1.0.0}",
        )
        .file("apps/page/fleet.yaml", options)
        .file(
            "apps/far/fleet.yaml",
            "helm: {chart: 'https://far.test/a.tgz?token=hunter2-x'}",
        )
        .keeps_its_secret("apps/page/fleet.yaml")
        .preview("diff --base main")
        .expect(0, &["ali:***@charts.test"]);
}

#[test]
fn a_bundle_can_keep_its_values_in_a_secret() {
    let data = format!(
        r#"{{"values.yaml":"{}"}}"#,
        BASE64_STANDARD.encode(r#"{"text": "hunter2-x"}"#)
    );
    let bundle = serde_json::json!({
        "apiVersion": "fleet.cattle.io/v1alpha1",
        "kind": "Bundle",
        "metadata": {"name": "page"},
        "spec": {
            "valuesHash": hex::encode(Sha256::digest(&data)),
            "targets": [{"clusterSelector": {}}],
            "resources": [{"name": "templates/a.yaml", "content": config_map("page", "text: {{ .Values.text }}")}],
        },
    });
    let project = fleet().file("fleet/repo.yaml", bundle.to_string());
    project.preview("render --strict").expect(
        2,
        &["the Secret fleet-default/page, which nothing supplies"],
    );
    let project = project.file(
        "fleet/values.yaml",
        secret("page", &format!("data: {data}")),
    );
    project
        .preview("render --format json")
        .expect(0, &[r#""text":"***""#])
        .lacks(&[SECRET]);
    project
        .preview("render --format yaml --show-secrets")
        .expect(0, &["text: hunter2-x"]);
}
