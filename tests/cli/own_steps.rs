//! The example of a team's own steps.

#[path = "../../examples/own_steps/steps.rs"]
mod steps;

use std::path::Path;

use fleetlab::runner::{self, Options, Verdict};
use fleetlab_plan::Profile;

use crate::sandbox::{Sandbox, suite};

fn verdict(folder: &Path) -> Verdict {
    let steps = steps::all();
    let suite = suite(folder, &steps);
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
    let passed = verdict(Path::new("examples/own_steps"));
    assert!(matches!(passed, Verdict::Passed), "{passed:?}");

    let sandbox = Sandbox::with_feature(
        "Feature: f\nScenario: s\nWhen I hand Namespace \"default\" to team \"db\"\n\
         Then Namespace \"default\" belongs to team \"web\"\n",
    );
    let Verdict::Failed(failure) = verdict(sandbox.path()) else {
        panic!("it does not fail");
    };
    let difference = "its team: expected \"web\", found \"db\"\n  written at";
    assert!(failure.message.contains(difference), "{}", failure.message);
}
