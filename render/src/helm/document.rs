//! Rendered output as documents: manifests and hooks, in the order in which Helm installs them.

use std::sync::Arc;

use bstr::ByteSlice;
use fleetlab_manifest::yaml::{self, Budget};
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Error;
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

/// Splits and parses what the template `source` wrote.
pub fn split(source: &str, text: &str) -> Result<Vec<Document>, Error> {
    split_within(source, text, &mut Budget::default())
}

pub(super) fn split_within(
    source: &str,
    text: &str,
    budget: &mut Budget,
) -> Result<Vec<Document>, Error> {
    let parsed = split_again(&source.into(), text.as_bytes(), &[], budget)?;
    Ok(parsed.into_iter().map(|parsed| parsed.document).collect())
}

/// A document, and how many nodes it has.
#[derive(Clone, Debug)]
pub(super) struct Parsed {
    pub document: Document,
    nodes: usize,
}

/// Like [`split`], but shares each document that is as it was `before`.
pub(super) fn split_again(
    source: &Arc<str>,
    output: &[u8],
    before: &[Parsed],
    budget: &mut Budget,
) -> Result<Vec<Parsed>, Error> {
    let mut read = |index: usize, text: &[u8]| match before.get(index) {
        Some(same) if same.document.text.as_bytes() == text => {
            budget.spend(same.nodes).map_err(|message| (1, message))?;
            Ok(same.clone())
        }
        _ => {
            let spent = budget.spent();
            let document = parse(source, text, budget)?;
            let nodes = budget.spent() - spent;
            Ok(Parsed { document, nodes })
        }
    };
    let located = |offset: usize, (line, message): (usize, String)| {
        let line = line + memchr::memchr_iter(b'\n', &output[..offset]).count();
        let excerpt = output
            .lines()
            .nth(line - 1)
            .unwrap_or_default()
            .trim_ascii();
        let excerpt = excerpt.chars().take(EXCERPT_CHARS).collect();
        Error::Output {
            file: source.to_string(),
            line,
            message,
            excerpt,
        }
    };
    let pieces = pieces(output).enumerate();
    pieces
        .map(|(index, (offset, text))| {
            read(index, text).map_err(|problem| located(offset, problem))
        })
        .collect()
}

const EXCERPT_CHARS: usize = 120;

/// The texts between lines that start with `---`, each with its offset. Helm cuts there without
/// regard to YAML, and lets a separator swallow the white space on both sides.
fn pieces(output: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let start = output.trim_start_with(char::is_whitespace);
    let mut rest = Some(start.strip_prefix(b"---").unwrap_or(start));
    let pieces = std::iter::from_fn(move || {
        let text = rest?.trim_start_with(char::is_whitespace);
        let cut = text.split_once_str("\n---");
        rest = cut.map(|(_, after)| after);
        Some((
            output.len() - text.len(),
            cut.map_or(text, |(before, _)| before.trim_ascii_end()),
        ))
    });
    pieces.filter(|(_, text)| !text.is_empty())
}

/// The error has a line of `text`.
fn parse(source: &Arc<str>, text: &[u8], budget: &mut Budget) -> Result<Document, (usize, String)> {
    let object = budget
        .parse(text)
        .map_err(|error| (error.line, error.message))?;
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let is_text = |value: &Value| !value.is_object() && !value.is_array();
    let metadata = &object["metadata"];
    let annotations = &metadata["annotations"];
    let problem = match () {
        () if !is_map(&object) => "a document must be a map",
        () if !is_map(metadata) => "metadata must be a map",
        () if !is_map(annotations) => "metadata.annotations must be a map",
        () if ![&object["apiVersion"], &object["kind"], &metadata["name"]]
            .into_iter()
            .all(is_text) =>
        {
            "apiVersion, kind and metadata.name must be strings"
        }
        () if !annotations
            .as_object()
            .is_none_or(|all| all.values().all(is_text)) =>
        {
            "each of metadata.annotations must be a string"
        }
        () => {
            let text = String::from_utf8_lossy(text).into();
            return Ok(Document {
                source: source.clone(),
                text,
                object: Arc::new(object),
            });
        }
    };
    Err((1, problem.into()))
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
