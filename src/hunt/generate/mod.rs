//! Makes up whole scenarios from a seed: a fleet, repositories, and a run of changes and faults.
//!
//! They are judged by the invariants, by `render`, and by checks from a model of their own.

mod app;
mod story;

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::AtomicUsize;

use fleetlab_plan::Profile;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Args, Hunt};
use crate::feature::{self, Scenario};
use crate::runner::{self, Case, Options, Outcome, Verdict};
use crate::steps::Steps;

const FILE: &str = "generated.feature";
const MOST_CHANGES: usize = 10;

static AUDITED: AtomicUsize = AtomicUsize::new(0);

/// A generated scenario that has been run.
pub struct Generated {
    /// The scenario. If it failed, it has only the changes that it takes.
    pub scenario: Scenario,
    /// How it ended. A failure's message has the feature file.
    pub outcome: Outcome,
}

/// The feature file of a seed.
pub fn feature(seed: u64) -> String {
    story::tell(seed, &changes(seed))
}

/// Each change is a seed of its own, so any of them can be left out.
fn changes(seed: u64) -> Vec<u64> {
    let rng = &mut StdRng::seed_from_u64(!seed);
    let count = rng.random_range(2..=MOST_CHANGES);
    (0..count).map(|_| rng.random()).collect()
}

/// Makes and runs the scenario of the seed of `options`, with the faults that `args` ask for on top.
pub fn run(args: &Args, steps: &Steps, profile: &Profile, options: &Options) -> Generated {
    let options = Options {
        audit: Some(&AUDITED),
        ..options.clone()
    };
    let args = &Args {
        generate: None,
        ..args.clone()
    };
    let (seed, hunt) = (options.seed, Hunt::new(args, steps, NonZeroUsize::MIN));
    let play = |changes: &[u64]| {
        let text = story::tell(seed, changes);
        let scenarios = feature::parse(Path::new(FILE), &text);
        let scenario = scenarios.expect("the feature is well formed").remove(0);
        let case = Case {
            steps: steps.bind(&scenario).expect("its steps are known"),
            scenario,
            root: Default::default(),
            default_profile: None,
        };
        let outcome = match args.repeats() {
            true => hunt.run(&case, profile, &options),
            false => runner::run_with(&case, profile, &options, &mut ()),
        };
        let scenario = case.scenario;
        (text, Generated { scenario, outcome })
    };
    let fails = |played: &Generated| matches!(played.outcome.verdict, Verdict::Failed(_));

    let mut changes = changes(seed);
    let (mut text, mut played) = play(&changes);
    let mut index = if fails(&played) { changes.len() } else { 0 };
    while index > 0 {
        index -= 1;
        let fewer = [&changes[..index], &changes[index + 1..]].concat();
        let shorter = play(&fewer);
        if fails(&shorter.1) {
            (index, changes, (text, played)) = (fewer.len(), fewer, shorter);
        }
    }
    if let Verdict::Failed(failure) = &mut played.outcome.verdict {
        failure.message += &format!("\n\n{FILE}, to keep and run with --seed {seed}:\n\n{text}");
    }
    played
}
