//! Why a chart could not be loaded or rendered.

use fleetlab_manifest::yaml;

use crate::template::{self, error::Fault};

/// A failure to load or render a chart.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A file of the chart is wrong. `file` is its path below the chart's folder.
    #[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
    File {
        file: String,
        line: Option<usize>,
        message: String,
    },
    /// A template failed. Its frames name files as Helm does: `CHART/templates/x.yaml`.
    #[error(transparent)]
    Template(#[from] template::Error),
    /// A template wrote something other than YAML objects. `line` counts within what it wrote.
    #[error("YAML parse error on {file}: line {line} of its output: {message}\n  {excerpt}")]
    Output {
        file: String,
        line: usize,
        message: String,
        excerpt: String,
    },
    /// The values break a `values.schema.json`; the text lists each chart's violations.
    #[error(
        "values don't meet the specifications of the schema(s) in the following chart(s):\n{0}"
    )]
    Schema(String),
    /// Any other failure, in Helm's wording.
    #[error("{0}")]
    Other(String),
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Template(fault.into())
    }
}

impl Error {
    /// The error of a subchart, as seen from its parent.
    pub(super) fn below(self, folder: &str) -> Self {
        match self {
            Self::File {
                file,
                line,
                message,
            } => Self::File {
                file: format!("{folder}/{file}"),
                line,
                message,
            },
            other => Self::file(folder, None, other),
        }
    }

    pub(super) fn yaml(file: &str, error: yaml::Error) -> Self {
        Self::file(file, Some(error.line), error.message)
    }

    pub(super) fn file(file: &str, line: Option<usize>, message: impl ToString) -> Self {
        Self::File {
            file: file.into(),
            line,
            message: message.to_string(),
        }
    }
}
