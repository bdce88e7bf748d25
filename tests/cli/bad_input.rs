//! Bad input gives a message with file and line. None of it panics, hangs or passes.

use crate::sandbox::{Run, SHOP, Sandbox};

/// Runs a scenario whose first step is on line 19.
fn scenario(steps: &str) -> Run {
    Sandbox::with_feature(format!("{SHOP}  Scenario: s\n{steps}")).run(&["test"])
}

const DEPLOYS: &str =
    "When I deploy repository \"shop\" to every cluster\nThen GitRepo \"shop\" is Ready\n";

#[test]
fn a_folder_without_features_is_told_how_to_get_one() {
    let run = Sandbox::new().run(&["test"]);
    run.expect(2, &["there is no folder features", "`fleetlab init`"]);
}

#[test]
fn broken_gherkin() {
    scenario("Then Cluster \"dev\" exists\nwhat now\n")
        .expect(1, &["features/a.feature:20: cannot read `what now`"]);
    scenario("When I apply:\n\"\"\"\nkind: x\n")
        .expect(1, &["a.feature:20: this doc string has no closing"]);
    scenario("Wen I delete Cluster \"dev\"\nThen Cluster \"dev\" exists\n")
        .expect(1, &["a.feature:19: `Wen I delete"]);
    Sandbox::with_feature("")
        .run(&["test"])
        .expect(1, &["a.feature:1:", "has no `Feature:`"]);
}

#[test]
fn an_unknown_step_names_the_nearest_before_anything_runs() {
    let run = scenario(&format!(
        "{DEPLOYS}Scenario: t\nWhen I deplyo repository \"shop\" to cluster \"dev\"\n"
    ));
    run.expect(
        1,
        &[
            "a.feature:22: unknown step: When I deplyo",
            "are:\n    I deploy REPO to CLUSTERS\n",
        ],
    );
    assert_eq!(run.last_line(), "0 passed, 1 failed, 1 skipped");
}

#[test]
fn broken_yaml_in_a_doc_string() {
    let steps = "When I apply:\n\"\"\"\nkind: ConfigMap\ndata: a: b\nmetadata: {}\n\"\"\"\nThen Cluster \"dev\" exists\n";
    scenario(steps).expect(1, &["features/a.feature:22: invalid YAML"]);
}

#[test]
fn broken_yaml_in_a_fleet_yaml() {
    let file = "Given repository \"shop\" has the file \"fleet.yaml\":\n\"\"\"\nhelm: {}\nnamespace: a: b\n\"\"\"\n";
    scenario(&format!("{file}{DEPLOYS}")).expect(1, &["features/a.feature:25", "fleet.yaml:2"]);
}

#[test]
fn a_missing_fixture() {
    let run = scenario(&format!(
        "Given repository \"shop\" has the files of \"scenarios/nope\"\n{DEPLOYS}"
    ));
    run.expect(
        1,
        &[
            "features/a.feature:19",
            "cannot read the folder",
            "scenarios/nope",
        ],
    );
}

#[test]
fn a_template_that_recurses_for_ever() {
    let template =
        "# loops\n{{ define \"x\" }}{{ include \"x\" . }}{{ end }}{{ include \"x\" . }}\n";
    let feature =
        format!("{SHOP}Scenario: s\nGiven repository \"shop\" has the files of \"web\"\n{DEPLOYS}");
    let sandbox = Sandbox::with_feature(feature).file(
        "web/Chart.yaml",
        "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    );
    let run = sandbox
        .file("web/templates/loop.yaml", template)
        .run(&["test"]);
    run.expect(1, &["features/a.feature:21", "templates/loop.yaml:2"]);
}

#[test]
fn what_cannot_run_exits_with_2() {
    let sandbox = Sandbox::with_feature(format!("{SHOP}Scenario: s\n{DEPLOYS}"));
    sandbox
        .run(&["test", "nope"])
        .expect(2, &["cannot read nope"]);
    sandbox
        .run(&["test", "--as", "fleet-9"])
        .expect(2, &["fleet-9"]);
    sandbox
        .run(&["test", "--tags", "smoke"])
        .expect(2, &["write tags with their @"]);
    sandbox
        .run(&["test", "--shard", "3/2"])
        .expect(2, &["I from 1 to N"]);
    sandbox
        .run(&["test", "--keep"])
        .expect(2, &["need real clusters"]);
    sandbox
        .run(&["test", "--on", "local", "--as", "stock"])
        .expect(2, &["has no quirks"]);
    let missing = sandbox.run(&["test", "--on", "local"]);
    assert_eq!(
        missing
            .expect(2, &["etcd is not on PATH", "just tools"])
            .all()
            .lines()
            .count(),
        1
    );
}

#[test]
fn a_template_error_in_values() {
    for action in ["${ if }", "${ .ClusterLabels.zone }"] {
        let options = format!("helm:\n  values:\n    zone: {action}\n");
        let files = "Given repository \"shop\" has the files of \"web\"";
        let sandbox = Sandbox::with_feature(format!("{SHOP}Scenario: s\n{files}\n{DEPLOYS}"));
        let run = sandbox.file("web/fleet.yaml", options).run(&["test"]);
        run.expect(1, &["helm.values.zone", "shop/fleet.yaml:3"]);
    }
}
