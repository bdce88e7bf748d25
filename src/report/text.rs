//! A run as text: a line for each scenario, then the failures, then the count.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use clap::builder::styling::{AnsiColor, Style};

use super::indent;
use crate::feature::{Mistake, Scenario};
use crate::preview::words::inert;
use crate::runner::{Failure, Outcome, Verdict};

const PASSED: (AnsiColor, char) = (AnsiColor::Green, '✓');
const FAILED: (AnsiColor, char) = (AnsiColor::Red, '✗');
const SKIPPED: (AnsiColor, char) = (AnsiColor::Yellow, '-');

/// Writes a run to standard output as it goes.
pub struct Reporter {
    in_colour: bool,
    file: Option<Arc<Path>>,
    failures: Vec<String>,
    passed: usize,
    skipped: usize,
}

impl Default for Reporter {
    fn default() -> Self {
        Self {
            in_colour: io::stdout().is_terminal()
                && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            file: None,
            failures: Vec::new(),
            passed: 0,
            skipped: 0,
        }
    }
}

impl Reporter {
    /// Reports a scenario. `flags` are those that run it again.
    pub fn scenario(
        &mut self,
        scenario: &Scenario,
        outcome: &Outcome,
        flags: &str,
    ) -> io::Result<()> {
        let mut out = io::stdout().lock();
        if self
            .file
            .replace(scenario.file.clone())
            .is_none_or(|last| last != scenario.file)
        {
            writeln!(out, "{}", scenario.file.display())?;
        }
        let name = inert(&scenario.name);
        match &outcome.verdict {
            Verdict::Passed => {
                self.passed += 1;
                writeln!(out, "  {} {name}", self.sign(PASSED))?;
            }
            Verdict::Skipped(reason) => {
                self.skipped += 1;
                writeln!(out, "  {} {name} (skipped: {reason})", self.sign(SKIPPED))?;
            }
            Verdict::Failed(found) => {
                self.failures.push(format!(
                    "{name}\n{}",
                    indent(&failure(scenario, found, flags), 2)
                ));
                writeln!(out, "  {} {name}", self.sign(FAILED))?;
            }
        }
        let notes = outcome.notes.iter().map(|note| format!("note: {note}"));
        for note in notes {
            writeln!(out, "{}", inert(&indent(&note, 4)))?;
        }
        outcome
            .journal
            .iter()
            .try_for_each(|line| writeln!(out, "      {}", inert(line)))
    }

    /// Reports mistakes, which keep the other scenarios from running.
    pub fn refuse<'a>(&mut self, mistakes: impl IntoIterator<Item = &'a Mistake>, others: usize) {
        self.failures
            .extend(mistakes.into_iter().map(Mistake::to_string));
        self.skipped += others;
    }

    /// Writes the failures, `conditions` and the count. True if nothing failed.
    pub fn finish(self, conditions: &str) -> io::Result<bool> {
        let mut out = io::stdout().lock();
        for failure in &self.failures {
            writeln!(out, "\n{} {}", self.sign(FAILED), inert(failure))?;
        }
        writeln!(out, "\n{}", inert(conditions))?;
        writeln!(
            out,
            "{} passed, {} failed, {} skipped",
            self.passed,
            self.failures.len(),
            self.skipped
        )?;
        Ok(self.failures.is_empty())
    }

    fn sign(&self, (colour, sign): (AnsiColor, char)) -> String {
        let style = if self.in_colour {
            colour.on_default()
        } else {
            Style::new()
        };
        format!("{style}{sign}{style:#}")
    }
}

/// A failure in full: the step's place, the message, and the command that runs it again.
pub fn failure(scenario: &Scenario, failure: &Failure, flags: &str) -> String {
    let place = match failure.step.map(|index| &scenario.steps[index]) {
        Some(step) => format!(
            "{}:{}  {} {}",
            scenario.file.display(),
            step.line,
            step.keyword,
            step.text
        ),
        None => scenario.place(),
    };
    format!(
        "{place}\n\n{}\n\nrerun: fleetlab test {} {flags}",
        failure.message,
        shell_word(&scenario.place())
    )
}

/// `text` as one word of a shell's command.
pub fn shell_word(text: &str) -> String {
    match text
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-:@+,".contains(c))
    {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
