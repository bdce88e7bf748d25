//! YAML as the Go tools around Kubernetes read and write it.
//!
//! They all build on go-yaml, which is neither YAML 1.1 nor 1.2: it takes under-indented flow
//! collections, refuses tabs that the standard allows, and reads `0644` as 420 and `08` as 8. A
//! preview has to accept and refuse the same files, so this module follows go-yaml, not the standard.
//!
//! ```
//! use fleetlab_manifest::yaml;
//!
//! let values = yaml::parse("enabled: yes\nmode: 0644\n")?;
//! assert_eq!(yaml::to_string(&values), "enabled: true\nmode: 420\n");
//! # Ok::<(), yaml::Error>(())
//! ```

mod budget;
mod comments;
mod cursor;
mod emit;
mod encoding;
mod node;
mod parser;
mod resolve;
mod scalars;
mod stream;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use budget::{Budget, MAX_NODES};
pub use comments::{TrailingComment, trailing_comments};
pub use emit::{to_string, to_string_indented};
pub use encoding::decode;
pub use node::{Key, Kind, Node, Style};
pub use stream::{parse_manifests, split_documents};

use parser::Parser;

/// How deeply collections may nest, aliases included.
pub const MAX_DEPTH: usize = 128;

/// How many nodes aliases may add to a file, beyond one for each of its bytes. Every 64 bytes of
/// text count as a node.
pub const MAX_ALIASED_NODES: usize = 250_000;

/// Why a text is not YAML, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Error {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// What is wrong there.
    pub message: String,
}

impl Error {
    fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let lone_returns = before.matches('\r').count() - before.matches("\r\n").count();
        let last_line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let line = before.matches('\n').count() + lone_returns + 1;
        let mut message = message.into();
        // It looks like a space and is text, so the error may come a line later.
        let this_line = text[before.len() - last_line.len()..].lines().next();
        let nearby = [this_line, before.rsplit('\n').nth(1)];
        if let Some(back) = nearby
            .iter()
            .position(|line| line.is_some_and(|line| line.contains('\u{a0}')))
        {
            let line = line - back;
            message += &format!("; line {line} has a no-break space: replace it with a plain one");
        }
        Self {
            line,
            column: last_line.trim_start_matches('\u{feff}').chars().count() + 1,
            message,
        }
    }
}

/// Whose reading of YAML to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Helm, Fleet and kubectl: `yes` is a boolean, keys are resolved like values, the last of two
    /// equal keys wins, and `<<` overrides the keys before it.
    Helm,
    /// Kustomize's resources: `yes` is a string, dates become timestamps, keys must be distinct
    /// strings, and `<<` overrides nothing.
    Kustomize,
}

impl Dialect {
    /// What `text` means without quotes, unless that is the text itself.
    pub fn resolve(self, text: &str) -> Option<Value> {
        match resolve::Meaning::of_plain(text, self) {
            resolve::Meaning::Text => None,
            meaning => meaning.into_value(text.into(), self).ok(),
        }
    }

    /// Reads every document that is not empty or null.
    pub fn parse_all(self, source: &[u8]) -> Result<Vec<Value>, Error> {
        let mut documents: Vec<Value> =
            Parser::new(&decode(source)?, self, &mut Budget::default())?.all()?;
        documents.retain(|document| !document.is_null());
        Ok(documents)
    }

    /// Reads every document, empty ones too, with positions.
    pub fn parse_nodes(self, source: &[u8]) -> Result<Vec<Node>, Error> {
        Parser::new(&decode(source)?, self, &mut Budget::default())?.all()
    }
}

/// Reads the first document as Helm does, ignoring what follows it. An empty text is null.
pub fn parse(source: impl AsRef<[u8]>) -> Result<Value, Error> {
    Budget::default().parse(source.as_ref())
}

/// Reads every document that is not empty or null, as Helm does.
pub fn parse_all(source: impl AsRef<[u8]>) -> Result<Vec<Value>, Error> {
    Dialect::Helm.parse_all(source.as_ref())
}

/// Like [`parse`], with positions.
pub fn parse_node(source: impl AsRef<[u8]>) -> Result<Node, Error> {
    first_node(source.as_ref())
}

/// Reads every document as Helm does, empty ones too, with positions.
pub fn parse_nodes(source: impl AsRef<[u8]>) -> Result<Vec<Node>, Error> {
    Dialect::Helm.parse_nodes(source.as_ref())
}

/// Reads the first document into a type. An empty document counts as an empty mapping.
pub fn from_slice<T: DeserializeOwned>(source: impl AsRef<[u8]>) -> Result<T, Error> {
    let node = first_node(source.as_ref())?;
    if node.is_null() {
        return T::deserialize(Value::Object(Default::default()))
            .map_err(|error| node.error(error));
    }
    node.deserialize()
}

// Not generic, so that the parser is compiled once, here, and not in every caller.
fn first_node(source: &[u8]) -> Result<Node, Error> {
    Parser::new(&decode(source)?, Dialect::Helm, &mut Budget::default())?.first()
}
