//! Shows that a specification is able to fail, and only for the reasons that it states.

use std::time::Instant;

use fleetlab_plan::quirk::{Profile, Quirk};

use super::{Case, Failure, Options, Outcome, Verdict, run};

/// The tag that names a quirk under which a scenario fails.
pub const FAILS_WITH: &str = "fails-with:";

/// Checks that a scenario passes with no quirk, fails at a check of its own with each quirk that
/// it is tagged with, and passes with any other quirk that its run consulted.
pub fn prove(case: &Case, options: &Options) -> Outcome {
    let started = Instant::now();
    let mut outcome = run(case, &Profile::fleetlab(), options);
    if let Verdict::Passed = outcome.verdict {
        let flaws = flaws(case, &outcome.consulted, options);
        if !flaws.is_empty() {
            outcome.verdict = Failure::outside_steps(flaws.join("\n\n"));
        }
    }
    Outcome {
        duration: started.elapsed(),
        ..outcome
    }
}

/// What is wrong with the tags of a scenario that has passed with no quirk, consulting these.
pub fn flaws(case: &Case, consulted: &[Quirk], options: &Options) -> Vec<String> {
    let (mut tagged, mut flaws) = (Vec::new(), Vec::new());
    for name in case
        .scenario
        .tags
        .iter()
        .filter_map(|tag| tag.strip_prefix(FAILS_WITH))
    {
        match name.parse::<Quirk>() {
            Ok(quirk) => tagged.push(quirk),
            Err(error) => flaws.push(format!("@{FAILS_WITH}{name}: {error}")),
        }
    }
    let at_stake = Quirk::ALL
        .iter()
        .filter(|quirk| tagged.contains(quirk) || consulted.contains(quirk));
    flaws.extend(at_stake.filter_map(|quirk| flaw(case, *quirk, tagged.contains(quirk), options)));
    flaws
}

fn flaw(case: &Case, quirk: Quirk, is_tagged: bool, options: &Options) -> Option<String> {
    let failure = match run(case, &Profile::fleetlab().with(quirk), options).verdict {
        Verdict::Failed(failure) => failure,
        _ => {
            return is_tagged.then(|| {
                format!("it is tagged @{FAILS_WITH}{quirk}, but passes with --quirk {quirk}")
            });
        }
    };
    let step = failure.step.map(|index| &case.scenario.steps[index]);
    let flaw = match is_tagged {
        true if failure.is_unmet_check && step.is_some_and(|step| !step.in_background) => {
            return None;
        }
        true => "not at a check of its own".to_owned(),
        false => format!("it has no tag @{FAILS_WITH}{quirk}"),
    };
    let place = step.map(|step| format!("\n  line {}: {} {}", step.line, step.keyword, step.text));
    let message = failure.message.lines().next().unwrap_or_default();
    Some(format!(
        "it fails with --quirk {quirk}, but {flaw}{}\n  {message}",
        place.unwrap_or_default()
    ))
}
