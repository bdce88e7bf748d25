//! Makes a bug hunt of any scenario: other orders of events, and faults that must do no harm.
//!
//! A fault is a step of the ordinary language, run between two of the scenario's own. So what a
//! hunt finds can be pasted into the feature as it is.

mod args;
mod faults;
pub mod generate;
mod state;
mod trial;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use fleetlab_plan::Profile;

use crate::runner::{self, Case, Options, Outcome, Verdict};
use crate::steps::Steps;
pub use args::Args;
use faults::Fault;
use trial::{Clean, Trial};

/// Hunts through scenarios, and counts its runs.
pub struct Hunt<'a> {
    args: &'a Args,
    steps: &'a Steps,
    jobs: NonZeroUsize,
    runs: AtomicUsize,
}

/// One run to be made.
struct Attempt {
    seed: u64,
    /// Each with the number by which `--faults` picks it.
    faults: Vec<(usize, Fault)>,
}

/// A scenario, and what its runs have in common.
struct Quarry<'a> {
    case: &'a Case<'a>,
    profile: &'a Profile,
    options: &'a Options,
    clean: Clean,
}

impl<'a> Hunt<'a> {
    /// A hunt that makes up to `jobs` runs of one scenario at a time.
    pub fn new(args: &'a Args, steps: &'a Steps, jobs: NonZeroUsize) -> Self {
        Self {
            args,
            steps,
            jobs,
            runs: AtomicUsize::new(0),
        }
    }

    /// How many runs it has made, not counting those that shrink a failure.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    /// Runs a scenario as the arguments ask, from the seed of `options` on. The outcome is the
    /// first failure's. Without one it is the clean run's, unless there was just one other.
    pub fn run(&self, case: &Case, profile: &Profile, options: &Options) -> Outcome {
        if !self.args.repeats() {
            self.runs.fetch_add(1, Ordering::Relaxed);
            return runner::run(case, profile, options);
        }
        let started = Instant::now();
        let seeds = self.args.seeds_from(options.seed);
        let found = if self.args.sweep {
            let mut outcomes = seeds
                .iter()
                .map(|&seed| self.sweep(case, profile, options, seed));
            let first = outcomes.next().expect("there is at least one seed");
            first.and_then(|first| outcomes.try_for_each(|it| it.map(drop)).map(|()| first))
        } else {
            self.scatter(case, profile, options, &seeds)
        };
        Outcome {
            duration: started.elapsed(),
            ..found.unwrap_or_else(|failed| *failed)
        }
    }

    fn stalk(
        &self,
        case: &'a Case,
        profile: &'a Profile,
        options: &'a Options,
        seed: u64,
    ) -> Result<(Quarry<'a>, Outcome), Box<Outcome>> {
        let (mut clean, own) = (Clean::default(), options.with_seed(seed));
        let mut outcome = runner::run_with(case, profile, &own, &mut clean);
        self.runs.fetch_add(1, Ordering::Relaxed);
        if !matches!(outcome.verdict, Verdict::Passed) {
            outcome.replay = Some(format!("--seed {seed}"));
            return Err(outcome.into());
        }
        let quarry = Quarry {
            case,
            profile,
            options,
            clean,
        };
        Ok((quarry, outcome))
    }

    /// A run for each seed. The clean run has the seed 0, so that a seed means the same in any range.
    fn scatter(
        &self,
        case: &Case,
        profile: &Profile,
        options: &Options,
        seeds: &[u64],
    ) -> Result<Outcome, Box<Outcome>> {
        let (quarry, outcome) = self.stalk(case, profile, options, 0)?;
        let sightings = quarry.clean.sightings();
        let only = self.pursue(&quarry, seeds, |&seed| {
            let faults = self.args.chaos.then(|| faults::chaos(&sightings, seed));
            let mut faults: Vec<_> = (1..).zip(faults.unwrap_or_default()).collect();
            faults.retain(|(number, _)| self.args.picks(*number));
            Attempt { seed, faults }
        })?;
        Ok(only.unwrap_or(outcome))
    }

    fn sweep(
        &self,
        case: &Case,
        profile: &Profile,
        options: &Options,
        seed: u64,
    ) -> Result<Outcome, Box<Outcome>> {
        let (quarry, outcome) = self.stalk(case, profile, options, seed)?;
        let mut faults: Vec<_> = (1..)
            .zip(faults::sweep(&quarry.clean.sightings()))
            .collect();
        faults.retain(|(number, _)| self.args.picks(*number));
        let only = self.pursue(&quarry, &faults, |fault| Attempt {
            seed,
            faults: vec![fault.clone()],
        })?;
        Ok(only.unwrap_or(outcome))
    }

    /// Stops at the first of the attempts that fails, whichever has ended first. If there is just one
    /// attempt, its outcome is returned in full.
    fn pursue<T: Sync>(
        &self,
        quarry: &Quarry,
        items: &[T],
        plan: impl Fn(&T) -> Attempt + Sync,
    ) -> Result<Option<Outcome>, Box<Outcome>> {
        let plain = Options {
            record: None,
            keep_journal: false,
            ..quarry.options.clone()
        };
        let is_single = items.len() == 1;
        let work = |item: &T| {
            let attempt = plan(item);
            let outcome = self.make(
                quarry,
                &attempt,
                if is_single { quarry.options } else { &plain },
            );
            (attempt, outcome)
        };
        let mut only = None;
        let failed = runner::in_parallel(items, self.jobs, work, |_, (attempt, outcome)| {
            self.runs.fetch_add(1, Ordering::Relaxed);
            if let Verdict::Failed(failure) = outcome.verdict {
                return Err((attempt, failure.step));
            }
            only = is_single.then_some(outcome);
            Ok(())
        });
        failed.map(|()| only).map_err(|(attempt, step)| {
            let drawn = attempt.faults.len();
            let fewest = fewest(attempt, |attempt| {
                let verdict = self.make(quarry, attempt, &plain).verdict;
                matches!(verdict, Verdict::Failed(failure) if failure.step == step)
            });
            let mut outcome = self.make(quarry, &fewest, quarry.options);
            if let Verdict::Failed(failure) = &mut outcome.verdict {
                failure.message += &fewest.as_steps(quarry.case, drawn);
            }
            outcome.replay = Some(self.replay(&fewest));
            outcome.into()
        })
    }

    fn make(&self, quarry: &Quarry, attempt: &Attempt, options: &Options) -> Outcome {
        let faults = attempt.faults.iter().map(|(_, fault)| fault);
        let mut trial = Trial::new(self.steps, faults, &quarry.clean);
        let options = options.with_seed(attempt.seed);
        runner::run_with(quarry.case, quarry.profile, &options, &mut trial)
    }

    fn replay(&self, Attempt { seed, faults }: &Attempt) -> String {
        let numbers: Vec<_> = faults.iter().map(|(each, _)| each.to_string()).collect();
        match (numbers.join(","), self.args.sweep) {
            (numbers, _) if numbers.is_empty() => format!("--seed {seed} --seeds 1"),
            (numbers, true) => format!("--seed {seed} --sweep --faults {numbers}"),
            (numbers, false) => format!("--seed {seed} --chaos --faults {numbers}"),
        }
    }
}

/// The smallest set of the attempt's faults that still `fails`. There are few enough to try them all.
fn fewest(attempt: Attempt, fails: impl Fn(&Attempt) -> bool) -> Attempt {
    let mut sets: Vec<u32> = (0..(1 << attempt.faults.len()) - 1).collect();
    sets.sort_by_key(|set| set.count_ones());
    let subset = |set: u32| Attempt {
        seed: attempt.seed,
        faults: (attempt.faults.iter().enumerate())
            .filter(|(index, _)| set >> index & 1 == 1)
            .map(|(_, fault)| fault.clone())
            .collect(),
    };
    let smaller = sets.into_iter().map(subset).find(fails);
    smaller.unwrap_or(attempt)
}

impl Attempt {
    fn as_steps(&self, case: &Case, drawn: usize) -> String {
        let mut text = match (self.faults.len(), drawn) {
            (0, _) => return "\n\nIt takes no fault: this order of events is enough.".to_owned(),
            (1, 1) => "\n\nIt takes this fault.".to_owned(),
            (needed, _) => format!("\n\nIt takes {needed} of the {drawn} faults."),
        };
        text += &format!(
            " To keep the case, add this, and run with --seed {}:",
            self.seed
        );
        for faults in self.faults.chunk_by(|a, b| a.1.after == b.1.after) {
            let step = &case.scenario.steps[faults[0].1.after];
            text += &format!(
                "\n  # after line {}: {} {}",
                step.line, step.keyword, step.text
            );
            for (_, fault) in faults {
                text += &format!("\n  And right away, {}", fault.step);
            }
        }
        text
    }
}
