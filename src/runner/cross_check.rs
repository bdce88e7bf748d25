//! Checks the simulator against the real thing.

use fleetlab_plan::quirk::Profile;

use super::{Case, Failure, Options, Outcome, Verdict, run};

/// Runs a scenario on real clusters and on the simulator. It passes if both pass, or if both fail
/// at the same step.
pub fn cross_check(case: &Case, profile: &Profile, options: &Options) -> Outcome {
    let simulated = run(
        case,
        profile,
        &Options {
            venue: None,
            ..options.clone()
        },
    );
    let expected_failure = match &simulated.verdict {
        Verdict::Failed(failure) => failure.step,
        _ => None,
    };
    let real = run(
        case,
        profile,
        &Options {
            expected_failure,
            ..options.clone()
        },
    );
    let verdict = match (&simulated.verdict, &real.verdict) {
        (_, Verdict::Skipped(_)) | (Verdict::Passed, Verdict::Passed) => return real,
        (_, Verdict::Failed(failure))
            if failure.step.is_some() && failure.step == expected_failure =>
        {
            Verdict::Passed
        }
        (simulated, real) => Failure::outside_steps(format!(
            "on the simulator {}\n\non real clusters {}",
            account(case, simulated),
            account(case, real)
        )),
    };
    Outcome { verdict, ..real }
}

fn account(case: &Case, verdict: &Verdict) -> String {
    let Verdict::Failed(failure) = verdict else {
        return "it passes".to_owned();
    };
    let step = failure.step.map(|index| &case.scenario.steps[index]);
    let place = step.map(|step| format!(" at line {}, {} {}", step.line, step.keyword, step.text));
    format!(
        "it fails{}\n  {}",
        place.unwrap_or_default(),
        failure.message.replace('\n', "\n  ")
    )
}
