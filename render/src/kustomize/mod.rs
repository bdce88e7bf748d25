//! Kustomize 5: from a folder with a kustomization to its objects.
//!
//! ```
//! use fleetlab_manifest::Files;
//! use fleetlab_render::kustomize::{Options, build};
//!
//! let kustomization = "namespace: shop\nconfigMapGenerator: [{name: web, literals: [a=b]}]";
//! let files = Files::from([("kustomization.yaml".into(), kustomization.into())]);
//! let objects = build(&files, ".", Options::default())?;
//! assert_eq!(objects[0]["metadata"]["name"], "web-4h2mbtbbt6");
//! # Ok::<(), fleetlab_render::kustomize::Error>(())
//! ```

mod builder;
mod decode;
mod fields;
mod generate;
mod images;
mod kinds;
mod kustomization;
mod layer;
mod loader;
mod order;
mod origin;
mod patch;
mod plugins;
mod references;
mod replace;
mod resource;
mod select;
#[cfg(test)]
mod tests;
mod transform;
mod tree;
mod vars;

use bytes::Bytes;
use fleetlab_manifest::{Files, yaml};
use serde_json::Value;

/// Where a build's files come from. Paths use `/` and hold no `.` or inner `..`.
pub trait Source {
    /// The file at `path`, or `None` if there is nothing or a folder.
    fn read(&self, path: &str) -> std::io::Result<Option<Bytes>>;

    /// The file at an HTTP or HTTPS URL, or `None` if that is not a file that this source fetches.
    fn download(&self, _url: &str) -> std::io::Result<Option<Bytes>> {
        Ok(None)
    }

    /// Where `path` leads once symbolic links are followed.
    fn resolve(&self, path: String) -> String {
        path
    }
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
    /// Whether to give what the command prints. It sorts by kind and name where there are no
    /// `sortOptions`, and a number patched over a quoted string becomes a string.
    pub printed: bool,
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
pub fn build(source: &dyn Source, folder: &str, options: Options) -> Result<Vec<Value>, Error> {
    builder::build(source, folder, options)
}

/// A failure on its way up to a caller that knows which file and line were being followed.
enum Problem {
    Unplaced(String),
    Placed(Error),
}

type Outcome<T = ()> = Result<T, Problem>;

impl Problem {
    fn at(self, file: &str, line: Option<usize>) -> Error {
        match self {
            Self::Unplaced(message) => Error {
                file: file.to_owned(),
                line,
                message,
            },
            Self::Placed(error) => error,
        }
    }

    fn syntax(file: &str, error: yaml::Error) -> Self {
        Self::from(error.message).at(file, Some(error.line)).into()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Placed(error)
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::Unplaced(message)
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::Unplaced(message.to_owned())
    }
}
