//! No check passes by accident.

use crate::sandbox::{SHOP, Sandbox};

/// Each check with what its failure says, once the shop is deployed to `dev`.
const MUST_FAIL: [(&str, &str); 25] = [
    (
        r#"ConfigMap "a/b/c" does not exist"#,
        "no ConfigMap can be called that",
    ),
    (
        r#"on clusters matching "env=lab", ConfigMap "x" does not exist"#,
        r#"no cluster matches "env=lab""#,
    ),
    (
        r#"on cluster "prd", ConfigMap "x" does not exist"#,
        r#"did you mean "prod"?"#,
    ),
    (
        r#"on cluster "dev", ConfigMapp "x" does not exist"#,
        "has no kind ConfigMapp",
    ),
    (
        r#"on cluster "dev", Deployment.app "x" has never existed"#,
        "has no kind Deployment in the group app",
    ),
    (
        r#"on cluster "dev", Namespace "a/b" does not exist"#,
        "a Namespace has no namespace",
    ),
    (
        r#"repository "shp" has 0 automated commits"#,
        r#"there is no repository "shp""#,
    ),
    (
        r#"the file "x" of repository "shop" does not contain "y""#,
        r#"has no file "x""#,
    ),
    (
        r#"ConfigMap "a" has no label "k""#,
        "ConfigMap fleet-default/a does not exist",
    ),
    (
        r#"ConfigMap "b" has no annotation "k""#,
        "ConfigMap fleet-default/b does not exist",
    ),
    (
        r#"ConfigMap "c" has no finalizer "k""#,
        "ConfigMap fleet-default/c does not exist",
    ),
    (
        r#"GitRepo "d" is not Ready"#,
        "GitRepo fleet-default/d does not exist",
    ),
    (
        r#"GitRepo "e" does not report "x""#,
        "GitRepo fleet-default/e does not exist",
    ),
    (
        r#"GitRepo "f" has no Warning event "x""#,
        "GitRepo fleet-default/f does not exist",
    ),
    (
        r#"Bundle "g" targets no cluster"#,
        "Bundle fleet-default/g does not exist",
    ),
    (
        r#"Bundle "shop" targets no cluster"#,
        "also targets cluster dev",
    ),
    (
        r#"Bundle "shop" is Pending on cluster "prod""#,
        "is not targeted",
    ),
    (
        r#"Bundle "shop" is Redy on cluster "dev""#,
        "there is no state Redy",
    ),
    (r#"GitRepo "shop" reports """#, "the expected text is empty"),
    (
        r#"on cluster "dev", ConfigMap "shop/page" is not Ready"#,
        "neither Ready nor not Ready",
    ),
    (
        r#"on cluster "prod", ConfigMap "shop/page" was never recreated"#,
        "has never existed",
    ),
    (
        r#"on cluster "prod", release "shop/shop" is at revision 0"#,
        "there is no release shop/shop",
    ),
    (
        "Namespace \"shop\" has, by cluster:\n| cluster |\n| dev |",
        "no column to compare",
    ),
    (
        "Namespace \"shop\" has, by cluster:\n| cluster | lable a |\n| dev | |",
        "the column `lable a`",
    ),
    (
        "ConfigMap \"h\" has:\n\"\"\"\ndata: null\n\"\"\"",
        "ConfigMap fleet-default/h does not exist",
    ),
];

#[test]
fn checks_on_what_is_not_there_fail() {
    let deploy = r#"When I deploy repository "shop" to cluster "dev""#;
    let scenarios = MUST_FAIL.map(|(check, _)| format!("Scenario: s\n{deploy}\nThen {check}\n"));
    let run = Sandbox::with_feature(format!("{SHOP}{}", scenarios.concat())).run(&["test"]);
    run.expect(1, &MUST_FAIL.map(|(_, message)| message));
    assert_eq!(
        run.last_line(),
        format!("0 passed, {} failed, 0 skipped", MUST_FAIL.len())
    );
}

#[test]
fn every_cluster_needs_one() {
    let feature = "Feature: f\nScenario: s\nThen on every cluster, nothing was deleted\n";
    Sandbox::with_feature(feature)
        .run(&["test"])
        .expect(1, &["there is no downstream cluster"]);
}

#[test]
fn what_could_not_fail_is_refused() {
    let feature = r#"Feature: f
Scenario: no check
  Then the controller restarts
Scenario: no steps
Scenario: an empty table
  Then Namespace "shop" has, by cluster:
    | cluster | label a |
Scenario: an empty expectation
  Then Namespace "default" has:
    """
    {}
    """
"#;
    let run = Sandbox::with_feature(feature).run(&["test"]);
    let messages = [
        ":2: this scenario has no check",
        ":4: this scenario has no",
        ":6: the table is empty",
        ":9: the doc string is empty",
    ];
    run.expect(1, &messages);
}

#[test]
fn what_would_be_ignored_is_refused() {
    let outline = "Feature: f\nScenario Outline: s\nThen Cluster \"<name>\" does not exist\n";
    let twice =
        "Feature: f\nScenario: s\nThen Cluster \"a\" has:\n\"\"\"\nspec:\n  a: 1\n  a: 2\n\"\"\"\n";
    let sandbox = Sandbox::with_feature(outline).file(
        "features/b.feature",
        format!("{outline}Examples:\n| nme |\n| x |\n"),
    );
    sandbox
        .file("features/c.feature", twice)
        .run(&["test"])
        .expect(
            1,
            &[
                "a.feature:2: this outline has no",
                "b.feature:3: no column of the Examples fills <name>",
                "c.feature:7: the key `a` is given twice",
            ],
        );
}

#[test]
fn a_run_that_selects_nothing_fails() {
    let sandbox =
        Sandbox::with_feature(format!("{SHOP}Scenario: s\nThen Cluster \"dev\" exists\n"));
    sandbox
        .run(&["test", "--name", "nope"])
        .expect(1, &["no scenario is selected"]);
    sandbox
        .run(&["test", "--tags", "@nope"])
        .expect(1, &["no scenario is selected"]);
    sandbox
        .run(&["test", "features/a.feature:99"])
        .expect(1, &["a.feature:99: there is no scenario at this line"]);
}
