//! The files that `fleetlab test` writes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::report::{Coverage, Recording, Results};
use crate::runner::{Case, Outcome, Suite, Verdict};

/// Which reports to write.
#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct ReportArgs {
    /// Write one page with the features, the failures, and each scenario's timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write Cucumber JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write which template branches and customizations have run, as lcov
    #[arg(long, value_name = "FILE", conflicts_with_all = ["watch", "dry_run"])]
    coverage: Option<PathBuf>,
}

/// The reports of a run, as they fill.
pub struct Reports<'a> {
    args: &'a ReportArgs,
    results: Option<Results>,
    coverage: Option<Coverage>,
}

impl ReportArgs {
    /// The files to be written.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let all = [&self.html, &self.junit, &self.json, &self.coverage];
        all.into_iter().filter_map(Option::as_deref)
    }

    /// Empties the files, so that a wrong path shows at once and no earlier result outlives a
    /// run that breaks off.
    pub fn open(&self, is_real: bool, show_secrets: bool) -> anyhow::Result<Reports<'_>> {
        ensure!(
            self.coverage.is_none() || !is_real,
            "--coverage counts inside the simulator: leave out --on"
        );
        let mut seen = BTreeSet::new();
        for path in self.paths() {
            let is_feature = path
                .extension()
                .is_some_and(|ending| ending.eq_ignore_ascii_case("feature"));
            ensure!(
                !is_feature && !path.is_dir(),
                "a report would replace {}: give the report's own file after its flag",
                path.display()
            );
            ensure!(
                seen.insert(path),
                "two reports would be written to {}",
                path.display()
            );
        }
        self.paths().try_for_each(|path| write(path, ""))?;
        let tells_results = self.html.is_some() || self.junit.is_some() || self.json.is_some();
        Ok(Reports {
            args: self,
            results: tells_results.then(|| Results::start(show_secrets)),
            coverage: self.coverage.is_some().then(Coverage::start),
        })
    }
}

impl Reports<'_> {
    /// What the runner must record for them.
    pub fn recording(&self) -> Option<Recording> {
        self.args.paths().next().map(|_| Recording {
            trace: self.args.html.is_some(),
            coverage: self.coverage.is_some(),
        })
    }

    /// Adds a scenario. `flags` are those that run it again.
    pub fn add(&mut self, case: &Case, outcome: Outcome, flags: &str) {
        if let Some(coverage) = &mut self.coverage {
            coverage.add(&case.root, outcome.record.as_ref());
        }
        if let Some(results) = &mut self.results {
            results.add(&case.scenario, outcome, flags);
        }
    }

    /// Writes the reports of a suite that does not run, for this reason.
    pub fn refuse(mut self, suite: &Suite, reason: &str) -> anyhow::Result<()> {
        self.coverage = None;
        for case in &suite.cases {
            self.add(case, Verdict::Skipped(reason.to_owned()).into(), "");
        }
        if let Some(results) = &mut self.results {
            suite
                .mistakes
                .iter()
                .for_each(|mistake| results.add_mistake(mistake));
        }
        self.finish(reason).map(drop)
    }

    /// Writes the reports, and returns the lines to print about them.
    pub fn finish(self, conditions: &str) -> anyhow::Result<String> {
        if let Some(mut results) = self.results {
            results.conditions = conditions.to_owned();
            let ReportArgs {
                html, junit, json, ..
            } = self.args;
            html.iter()
                .try_for_each(|path| write(path, &results.html()))?;
            junit
                .iter()
                .try_for_each(|path| write(path, &results.junit()))?;
            json.iter()
                .try_for_each(|path| write(path, &results.cucumber_json()))?;
        }
        let Some((coverage, path)) = self.coverage.zip(self.args.coverage.as_ref()) else {
            return Ok(String::new());
        };
        let covered = coverage.finish()?;
        write(path, &covered.lcov())?;
        Ok(covered.summary() + "\n")
    }
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}
