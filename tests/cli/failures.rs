//! What a failure tells its reader, and what it keeps from them.

use crate::sandbox::{SHOP, Sandbox};

const LEAK: &str = r#"
  @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: A customization's value wins, on its own clusters only
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels: {tier: standard}
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: prod}}
          namespaceLabels: {tier: gold}
      """
    When I deploy repository "shop" to every cluster
    Then Namespace "shop" has, by cluster:
      | cluster | label tier |
      | dev     | standard   |
      | prod    | gold       |
"#;

#[test]
fn a_failure_gives_the_place_the_difference_and_why() {
    let run = Sandbox::with_feature(format!("{SHOP}{LEAK}")).run(&["test", "--as", "stock"]);
    let expected = [
        "✗ A customization's value wins, on its own clusters only\n  features/a.feature:30  Then Namespace \"shop\" has, by cluster:\n\n",
        "  on cluster dev, label tier: expected \"standard\", found \"gold\"\n    written at ",
        " by the agent, for Bundle fleet-default/shop\n",
        "    from shop/fleet.yaml:5, a customization that does not match dev (quirk namespace-metadata-leaks)\n",
        "  rerun: fleetlab test features/a.feature:20 --as fleet-0.16.1 --seed 0\n",
        "\nas fleet-0.16.1, on sim",
    ];
    assert_eq!(
        run.expect(1, &expected).last_line(),
        "0 passed, 1 failed, 0 skipped"
    );
}

#[test]
fn a_proof_needs_each_tag_to_be_true_and_none_to_be_missing() {
    let prove = |leak: &str| {
        Sandbox::with_feature(format!("{SHOP}{leak}")).run(&["test", "--prove-quirks"])
    };
    prove(LEAK).expect(0, &["1 passed"]);
    let wrong = LEAK.replace(
        "namespace-metadata-leaks",
        "delisted-copy-stays @fails-with:nonsense",
    );
    let flaws = [
        "it has no tag @fails-with:namespace-metadata-leaks",
        "passes with --quirk delisted-copy-stays",
        "@fails-with:nonsense",
    ];
    prove(&wrong).expect(1, &flaws);
}

#[test]
fn a_fleet_that_never_settles_names_what_changes() {
    let scenario = r#"
  Scenario: s
    Given repository "shop" has the file "fleet.yaml":
      """
      helm: {values: {token: "${ randAlpha 8 }"}}
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is Ready
"#;
    let run = Sandbox::with_feature(format!("{SHOP}{scenario}")).run(&[
        "test",
        "--quirk",
        "random-values-redeploy",
    ]);
    run.expect(
        1,
        &[
            "the fleet does not settle",
            " on ",
            "random-values-redeploy: ",
        ],
    );
}

#[test]
fn values_from_a_secret_are_masked_wherever_they_land() {
    let scenario = r#"
  Scenario: s
    Given on cluster "dev", I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: login, namespace: shop}
      stringData: {values.yaml: "db: {password: hunter2}"}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      helm: {valuesFrom: [{secretKeyRef: {name: login, namespace: shop, key: values.yaml}}]}
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", release "shop/shop" has the values:
      """
      db: {password: other}
      """
"#;
    let sandbox = Sandbox::with_feature(format!("{SHOP}{scenario}"));
    sandbox
        .run(&["test", "--journal"])
        .expect(1, &[r#"expected "other", found "***""#])
        .lacks(&["hunter2"]);
    sandbox
        .run(&["test", "--show-secrets"])
        .expect(1, &[r#"found "hunter2""#]);
}

#[test]
fn quoted_text_is_no_command_to_a_terminal_or_a_ci_runner() {
    let feature = r#"Feature: f
  Scenario: s
    Given repository "r" has the files of "notes"
    Then the file "a.txt" of repository "r" contains "other"
"#;
    Sandbox::with_feature(feature)
        .file("notes/a.txt", "::error::red\n\x1b[2Jclear\n")
        .run(&["test"])
        .expect(1, &["|   ::error::red", "\u{fffd}[2Jclear"]);
}
