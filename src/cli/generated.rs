//! `fleetlab test --generate`.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;

use fleetlab_plan::Profile;

use crate::hunt::{self, generate};
use crate::runner::{self, Options, Verdict};
use crate::steps::Steps;

/// One bug fails many seeds, and each failure is shrunk and printed in full.
const MOST_FAILURES: usize = 10;

/// What is to be generated.
pub struct Batch<'a> {
    pub hunt: &'a hunt::Args,
    pub seeds: Vec<u64>,
    pub profile: Profile,
    /// The flags that choose the profile again.
    pub profile_flags: String,
}

impl Batch<'_> {
    /// Prints the feature files.
    pub fn print(&self) -> anyhow::Result<ExitCode> {
        for seed in &self.seeds {
            writeln!(io::stdout(), "{}", generate::feature(*seed))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Runs the scenarios, and prints those that fail.
    pub fn run(
        &self,
        steps: &Steps,
        options: &Options,
        jobs: NonZeroUsize,
    ) -> anyhow::Result<ExitCode> {
        let (started, mut out) = (Instant::now(), io::stdout());
        let (mut passed, mut failed) = (0, 0);
        let work =
            |&seed: &u64| generate::run(self.hunt, steps, &self.profile, &options.with_seed(seed));
        let ended = runner::in_parallel(&self.seeds, jobs, work, |seed, played| {
            let (scenario, outcome) = (played.scenario, played.outcome);
            for line in outcome.journal.iter().chain(&outcome.notes) {
                writeln!(out, "{line}").map_err(Some)?;
            }
            let Verdict::Failed(failure) = outcome.verdict else {
                passed += 1;
                return Ok(());
            };
            failed += 1;
            let step = failure.step.map(|index| &scenario.steps[index]);
            let place = step.map(|step| format!(", at line {}: {}", step.line, step.text));
            writeln!(
                out,
                "✗ {}{}\n\n{}\nrerun: fleetlab test --generate 1 {} --seed {seed}{}\n",
                scenario.name,
                place.unwrap_or_default(),
                failure.message,
                self.profile_flags,
                self.hunt.fault_flag(),
            )
            .map_err(Some)?;
            if failed < MOST_FAILURES {
                Ok(())
            } else {
                Err(None::<io::Error>)
            }
        });
        if let Err(Some(error)) = ended {
            return Err(error.into());
        }
        writeln!(
            out,
            "generated, as {}, on sim, with {}, in {:.2} s\n{passed} passed, {failed} failed, {} skipped",
            self.profile.name(),
            self.hunt.describe(options.seed),
            started.elapsed().as_secs_f64(),
            self.seeds.len() - passed - failed,
        )?;
        Ok(match failed {
            0 => ExitCode::SUCCESS,
            _ => ExitCode::FAILURE,
        })
    }
}
