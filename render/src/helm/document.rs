//! Rendered output as documents: manifests and hooks, in the order in which Helm installs them.

use std::sync::Arc;

use fleetlab_manifest::yaml;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::metadata::scalar_text;
use super::order::install_rank;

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
            text: yaml::to_string(&object).into(),
            object: Arc::new(object),
        }
    }

    /// The object's kind, or nothing.
    pub fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    fn annotation(&self, name: &str) -> Option<String> {
        scalar_text(self.object["metadata"]["annotations"].get(name)?)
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

/// Separates hooks from manifests and sorts both by kind, stably. Unknown hooks are dropped.
pub fn sort(documents: impl IntoIterator<Item = Document>) -> Sorted {
    let documents: Vec<_> = documents.into_iter().collect();
    let mut order: Vec<_> = documents.iter().collect();
    order.sort_by_cached_key(|&document| install_rank(document.kind()));
    let mut sorted = Sorted::default();
    for document in order {
        let Some(events) = document.annotation("helm.sh/hook") else {
            sorted.manifests.push(document.clone());
            continue;
        };
        let weight = document.annotation("helm.sh/hook-weight");
        let policies = document.annotation("helm.sh/hook-delete-policy");
        sorted.hooks.extend(words(&events).map(|events| {
            Hook {
                document: document.clone(),
                events,
                weight: weight.and_then(|weight| weight.parse().ok()).unwrap_or(0),
                delete_policies: policies
                    .and_then(|policies| words(&policies))
                    .unwrap_or_default(),
            }
        }));
    }
    sorted
}

/// Reads names that commas separate, in any letter case.
fn words<T: serde::de::DeserializeOwned>(list: &str) -> Option<Vec<T>> {
    let read = |word: &str| {
        T::deserialize(StrDeserializer::<serde::de::value::Error>::new(word.trim())).ok()
    };
    list.to_lowercase().split(',').map(read).collect()
}
