//! Feature files, read into flat scenarios: backgrounds prepended and outlines expanded.

mod outline;
mod parse;
mod source;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use parse::{parse, read};

/// One runnable scenario, or one row of an outline's examples.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The feature file, as the user named it.
    pub file: Arc<Path>,
    /// The line of its heading, or of its row of examples.
    pub line: usize,
    /// Its name, with an outline's placeholders filled in.
    pub name: String,
    /// The prose under its heading.
    pub description: String,
    /// The Feature that it is in.
    pub feature: Arc<Heading>,
    /// The Rule that it is in.
    pub rule: Option<Arc<Heading>>,
    /// Its own tags and those it inherits, without the `@`.
    pub tags: Vec<String>,
    /// The steps of its backgrounds, then its own.
    pub steps: Vec<Step>,
    selected_by: Vec<RangeInclusive<usize>>,
}

impl Scenario {
    /// Whether `FILE:LINE` means this scenario: one of its own lines, or a heading above it.
    pub fn is_at(&self, line: usize) -> bool {
        self.selected_by.iter().any(|lines| lines.contains(&line))
    }

    /// `FILE:LINE`, which selects exactly this scenario.
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.display(), self.line)
    }
}

/// What a Feature or Rule says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    /// Its line in the file.
    pub line: usize,
    /// What follows the keyword.
    pub name: String,
    /// The prose under it.
    pub description: String,
}

/// A step as it is written.
#[derive(Clone, Debug)]
pub struct Step {
    /// `Given`, `And` and so on.
    pub keyword: String,
    /// What follows the keyword.
    pub text: String,
    /// Its line in the file.
    pub line: usize,
    /// Whether it comes from a Background.
    pub in_background: bool,
    /// What stands under it.
    pub attachment: Attachment,
}

/// What stands under a step.
#[derive(Clone, Debug)]
pub enum Attachment {
    /// Nothing.
    None,
    /// A doc string.
    Text {
        /// Its lines, without indentation or a final newline.
        text: String,
        /// The line of the file on which the text starts.
        first_line: usize,
    },
    /// A table's rows, the heading first.
    Table(Vec<Vec<String>>),
}

/// A mistake in a feature file, found before anything runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub struct Mistake {
    /// The feature file.
    pub file: PathBuf,
    /// Where in it.
    pub line: usize,
    /// What is wrong, and how to fix it.
    pub message: String,
}

impl Mistake {
    pub(crate) fn new(file: &Path, line: usize, message: impl Into<String>) -> Self {
        Self {
            file: file.to_owned(),
            line,
            message: message.into(),
        }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line, self.message)
    }
}
