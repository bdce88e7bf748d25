//! The example of a team's own steps.

#[path = "../../examples/own_steps/steps.rs"]
mod steps;

use fleetlab::runner::{self, Options, Selection, Suite, Verdict};
use fleetlab_plan::Profile;

use crate::sandbox::Sandbox;

fn verdict(path: &str) -> Verdict {
    let selection = Selection {
        paths: vec![path.to_owned()],
        ..Selection::default()
    };
    let steps = steps::all();
    let suite = Suite::load(&selection, &steps).unwrap();
    runner::run(&suite.cases[0], &Profile::fleetlab(), &Options::default()).verdict
}

#[test]
fn they_are_listed_with_the_others() {
    let listing = steps::all().listing("team");
    assert!(
        listing.contains("Teams\n")
            && listing.contains(r#"Namespace "shop" belongs to team "web""#)
    );
}

#[test]
fn they_pass_and_fail_as_the_others_do() {
    let passed = verdict("examples/own_steps");
    assert!(matches!(passed, Verdict::Passed), "{passed:?}");

    let sandbox = Sandbox::with_feature(
        "Feature: f\nScenario: s\nWhen I hand Namespace \"default\" to team \"db\"\n\
         Then Namespace \"default\" belongs to team \"web\"\n",
    );
    let Verdict::Failed(failure) = verdict(&sandbox.path().display().to_string()) else {
        panic!("it does not fail");
    };
    let difference = "its team: expected \"web\", found \"db\"\n  written at";
    assert!(failure.message.contains(difference), "{}", failure.message);
}
