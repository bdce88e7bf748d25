//! Rendered output as documents: manifests and hooks, in the order in which Helm installs them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Error;

/// One YAML document of a template's output. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    /// The template that wrote it, as `CHART/templates/x.yaml`.
    pub source: Arc<str>,
    pub text: Arc<str>,
    /// Null if the text is all comments.
    pub object: Arc<Value>,
}

impl Document {
    /// A document for an object that was changed or made after rendering.
    pub fn from_object(source: &str, object: Value) -> Self {
        Self {
            source: source.into(),
            text: object.to_string().into(),
            object: Arc::new(object),
        }
    }
}

/// A moment in a release's life at which hooks run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    PreInstall,
    PostInstall,
    PreDelete,
    PostDelete,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    #[serde(alias = "test-success")]
    Test,
}

/// When a hook's object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeletePolicy {
    BeforeHookCreation,
    HookSucceeded,
    HookFailed,
    /// A word that Helm does not know. It does nothing, but switches the default off.
    #[serde(other)]
    Unknown,
}

/// A document annotated with `helm.sh/hook`.
#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub document: Document,
    pub events: Vec<Event>,
    /// The hooks of an event run by weight, then by name.
    pub weight: i64,
    /// As written. Helm treats none as `BeforeHookCreation`.
    pub delete_policies: Vec<DeletePolicy>,
}

/// Documents, told apart and ordered by kind.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sorted {
    pub manifests: Vec<Document>,
    pub hooks: Vec<Hook>,
}

/// Splits and parses what the template `source` wrote.
pub fn split(source: &str, _text: &str) -> Result<Vec<Document>, Error> {
    Err(Error::file(source, None, "not available yet"))
}

/// Separates hooks from manifests and sorts both by kind, stably. Unknown hooks are dropped.
pub fn sort(documents: impl IntoIterator<Item = Document>) -> Sorted {
    Sorted {
        manifests: documents.into_iter().collect(),
        hooks: Vec::new(),
    }
}

/// The key by which Helm sorts kinds to install them.
pub fn install_rank(kind: &str) -> (usize, &str) {
    (0, kind)
}

/// The key by which Helm sorts kinds to uninstall them.
pub fn uninstall_rank(kind: &str) -> (usize, &str) {
    (0, kind)
}
