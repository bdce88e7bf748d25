//! Why a template could not be compiled or run.

use std::fmt;

/// A failure, with the chain of calls that led to it. It prints in Go's wording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The cause alone, such as `map has no entry for key "zone"`.
    pub message: String,
    /// Where it happened, and then each call that led there. The middle of a long chain is left out.
    pub frames: Vec<Frame>,
}

/// A place in a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The name given to the text that holds the place.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Bytes from the start of the line, as Go counts them.
    pub column: usize,
    /// The template that was running: a file's name or a `define`'s.
    pub template: String,
    /// What was being evaluated. Empty for a syntax error.
    pub expression: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((at, callers)) = self.frames.split_first() else {
            return f.write_str(&self.message);
        };
        write!(f, "template: {}:{}", at.file, at.line)?;
        if !at.expression.is_empty() {
            let Frame {
                column,
                template,
                expression,
                ..
            } = at;
            write!(f, ":{column}: executing {template:?} at <{expression}>")?;
        }
        write!(f, ": {}", self.message)?;
        for Frame {
            file,
            line,
            column,
            expression,
            ..
        } in callers
        {
            write!(f, "\n  from {file}:{line}:{column}: {expression}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
