//! `steps`, `quirks`, and the pages that describe them.

use crate::sandbox::Sandbox;

#[test]
fn the_step_reference_is_the_generated_one() {
    let generated = Sandbox::new().run(&["steps", "--markdown"]).stdout;
    assert!(
        generated == include_str!("../../docs/steps.md"),
        "run `cargo run -- steps --markdown > docs/steps.md`"
    );
}

#[test]
fn steps_are_found_by_a_word() {
    Sandbox::new()
        .run(&["steps", "Offline"])
        .expect(0, &[r#"When cluster "dev" goes offline"#])
        .lacks(&["I apply"]);
    Sandbox::new()
        .run(&["steps", "teleport"])
        .expect(1, &["no step mentions"]);
}

#[test]
fn a_quirk_is_listed_with_its_releases_and_a_scenario() {
    let feature = "Feature: f\n@fails-with:values-not-templated\nScenario: Values\nThen Namespace \"a\" exists\n";
    let run = Sandbox::with_feature(feature).run(&["quirks"]);
    run.expect(
        0,
        &[
            "values-not-templated\n",
            "releases: before 0.6.0\n    shown by: features/a.feature:3  Values\n",
        ],
    );
    Sandbox::new()
        .run(&["quirks", "--as", "stock"])
        .expect(0, &["namespace-metadata-leaks"])
        .lacks(&["values-not-templated"]);
}
