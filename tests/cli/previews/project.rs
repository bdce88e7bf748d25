//! `fleetlab init`, and the project's own fleet in a scenario.

use super::{config_map, shop};
use crate::sandbox::Sandbox;

#[test]
fn init_writes_a_feature_that_passes_and_can_fail() {
    let project = shop();
    project
        .preview("init")
        .expect(0, &["kept fleetlab.yaml", "wrote features/fleet.feature"]);
    let feature = project.read("features/fleet.feature");
    assert!(
        feature.contains(r#"Deployment "shop/web" exists"#),
        "{feature}"
    );
    project.run(&["test"]).expect(0, &["1 passed"]);
    project
        .remove("apps/db")
        .run(&["test"])
        .expect(1, &["shop-apps-db"]);
}

#[test]
fn init_keeps_to_the_folders_that_can_be_read() {
    let bare = Sandbox::new()
        .file("page/fleet.yaml", "")
        .file("page/a.yaml", config_map("a", "a: b"));
    let bare = bare.file(
        "remote/fleet.yaml",
        "helm: {repo: 'https://charts.test', chart: db}\n",
    );
    bare.preview("init")
        .expect(0, &["wrote fleetlab.yaml", "Not evaluated"]);
    assert!(bare.read("fleetlab.yaml").contains("as: fleet-0.16.1\n"));
    assert!(
        bare.read("features/fleet.feature")
            .contains(r#"with only "page""#)
    );
    assert!(
        bare.command(&["test"])
            .env("FLEETLAB_OFFLINE", "1")
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn a_scenario_can_go_from_a_revision_to_the_working_tree() {
    let feature = r#"Feature: Upgrade
  Scenario: The claim survives
    Given the fleet of this project, at revision "main"
    Then on cluster "prod", release "shop/shop-apps-web" has the values:
      """
      tag: "1.0"
      """
    When I commit the working tree
    Then on cluster "prod", release "shop/shop-apps-web" has the values:
      """
      tag: "1.1"
      """
    And on every cluster, PersistentVolumeClaim "db/data" was never recreated
"#;
    let changed = shop().file("features/a.feature", feature).commit().replace(
        "apps/web/fleet.yaml",
        "1.0",
        "1.1",
    );
    changed.run(&["test"]).expect(0, &["1 passed"]);
}
