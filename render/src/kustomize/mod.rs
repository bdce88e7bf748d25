//! Kustomize 5: from a folder with a kustomization to its objects.

use bytes::Bytes;
use fleetlab_manifest::Files;
use serde_json::Value;

/// Where a build's files come from. Paths use `/` and hold no `.` or `..`.
pub trait Source {
    /// The file at `path`, or `None` if there is no such file.
    fn read(&self, path: &str) -> std::io::Result<Option<Bytes>>;
}

impl Source for Files {
    fn read(&self, path: &str) -> std::io::Result<Option<Bytes>> {
        Ok(self.get(path).cloned())
    }
}

/// How to build. The default is that of Kustomize as a library.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether a kustomization may load files outside its own folder.
    pub unrestricted: bool,
    /// Whether to sort by kind and name where there are no `sortOptions`, as the command does.
    pub sorted: bool,
}

/// Why a build failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    /// The file at fault, as the [`Source`] names it.
    pub file: String,
    /// Counted from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

/// Builds the kustomization in `folder`.
pub fn build(_source: &dyn Source, folder: &str, _options: Options) -> Result<Vec<Value>, Error> {
    Err(Error {
        file: folder.to_owned(),
        line: None,
        message: "Kustomize is not built yet".to_owned(),
    })
}
