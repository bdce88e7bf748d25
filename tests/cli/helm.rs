//! `helm template`, with the command lines that people write for Helm.

use crate::sandbox::Sandbox;

fn with_chart() -> Sandbox {
    Sandbox::new()
        .file(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        )
        .file(
            "chart/templates/a.yaml",
            "at: {{ .Release.Namespace }}/{{ .Release.Name }}",
        )
}

#[test]
fn flags_may_stand_anywhere() {
    let sandbox = with_chart();
    for (arguments, expected) in [
        ("r -n x ./chart", "at: x/r\n"),
        ("-n x r ./chart", "at: x/r\n"),
        ("r ./chart -n x", "at: x/r\n"),
        ("./chart -n x", "at: x/release-name\n"),
        (
            "--dry-run r --debug --version 1.0.0 chart",
            "at: default/r\n",
        ),
        (
            "r --skip-crds --create-namespace --dry-run=client chart",
            "at: default/r\n",
        ),
    ] {
        let arguments: Vec<_> = ["helm", "template"]
            .into_iter()
            .chain(arguments.split(' '))
            .collect();
        sandbox.run(&arguments).expect(0, &[expected]);
    }
}

#[test]
fn a_dry_run_on_a_server_is_refused() {
    with_chart()
        .run(&["helm", "template", "--dry-run=server", "chart"])
        .expect(2, &["invalid value 'server'"]);
}

#[test]
fn a_chart_s_api_version_is_one_that_helm_installs() {
    let chart = "{apiVersion: v3, name: shop, version: 1.0.0}";
    let run = with_chart()
        .file("chart/Chart.yaml", chart)
        .run(&["helm", "template", "chart"]);
    run.expect(1, &["invalid chart apiVersion"]);
}
