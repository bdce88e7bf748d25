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

/// An [`Error`] on its way up, boxed to keep results small.
#[derive(Debug)]
pub(crate) struct Fault(pub Box<Error>);

pub(crate) type Result<T> = std::result::Result<T, Fault>;

/// How many frames are kept at each end of a chain.
const CHAIN_END: usize = 6;

impl Fault {
    /// Adds the next frame outwards.
    pub fn within(mut self, frame: Frame) -> Self {
        if self.0.frames.len() == 2 * CHAIN_END {
            self.0.frames.remove(CHAIN_END);
        }
        self.0.frames.push(frame);
        self
    }
}

impl From<String> for Fault {
    #[cold]
    fn from(message: String) -> Self {
        Self(Box::new(Error {
            message,
            frames: Vec::new(),
        }))
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        *fault.0
    }
}

impl Frame {
    /// The frame of a syntax error at a byte of `source`.
    pub(crate) fn at(file: &str, source: &[u8], offset: usize) -> Self {
        let before = &source[..offset.min(source.len())];
        Self {
            file: file.into(),
            line: 1 + memchr::memchr_iter(b'\n', before).count(),
            column: before.len() - memchr::memrchr(b'\n', before).map_or(0, |at| at + 1),
            template: file.into(),
            expression: String::new(),
        }
    }
}

/// Returns a [`Fault`] with a formatted message.
macro_rules! fail {
    ($($arguments:tt)*) => {
        return Err(format!($($arguments)*).into())
    };
}
pub(crate) use fail;
