//! Cuts a template's output into documents, and parses only what differs from its last output.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bstr::ByteSlice;
use fleetlab_manifest::yaml::Budget;
use serde_json::{Map, Value};

use super::{Document, Error};

const EXCERPT_CHARS: usize = 120;
/// What keeping a document counts for, besides its content.
const DOCUMENT_NODES: usize = 4;
/// What follows the metadata is remembered by itself from this size on.
const LARGE_BODY_BYTES: usize = 2048;

/// Splits and parses what the template `source` wrote.
pub fn split(source: &str, text: &str) -> Result<Vec<Document>, Error> {
    Latest::default().split(&source.into(), text.as_bytes(), &mut Budget::default())
}

/// The documents that a template wrote last. A gap is one that some render is parsing anew.
#[derive(Debug, Default)]
pub(super) struct Latest(Mutex<Vec<Option<Parsed>>>);

#[derive(Debug)]
struct Parsed {
    document: Document,
    nodes: usize,
    body: Option<Body>,
}

/// The entries after a document's metadata. A CRD's labels vary between renders, its schema not.
#[derive(Debug)]
struct Body {
    bytes: usize,
    keys: Vec<String>,
    nodes: usize,
}

/// A message, and the line of its document that it is about.
type Problem = (usize, String);

impl Latest {
    pub fn split(
        &self,
        source: &Arc<str>,
        output: &[u8],
        budget: &mut Budget,
    ) -> Result<Vec<Document>, Error> {
        let mut documents = Vec::new();
        for (offset, text) in pieces(output) {
            let document = self.document(documents.len(), source, text, budget);
            documents.push(document.map_err(|problem| locate(source, output, offset, problem))?);
        }
        Ok(documents)
    }

    fn document(
        &self,
        index: usize,
        source: &Arc<str>,
        text: &[u8],
        budget: &mut Budget,
    ) -> Result<Document, Problem> {
        budget
            .spend(DOCUMENT_NODES)
            .map_err(|message| (1, message))?;
        let earlier = match &mut self.up_to(index)[index] {
            Some(same) if same.document.text.as_bytes() == text => {
                budget.spend(same.nodes).map_err(|message| (1, message))?;
                return Ok(same.document.clone());
            }
            other => other.take(),
        };
        let (spent, decoded) = (budget.spent(), text.to_str());
        let in_two = (decoded.as_ref().ok()).and_then(|text| parse_in_two(text, earlier, budget));
        let (object, body) = match in_two {
            Some((object, body)) => (object, Some(body)),
            None => {
                let whole = budget.parse(text);
                (whole.map_err(|error| (error.line, error.message))?, None)
            }
        };
        check_head(&object).map_err(|message| (1, message.into()))?;
        let document = Document {
            source: source.clone(),
            text: decoded.map_or_else(|_| text.to_str_lossy().into(), Arc::from),
            object: Arc::new(object),
        };
        self.up_to(index)[index] = Some(Parsed {
            document: document.clone(),
            nodes: budget.spent() - spent,
            body,
        });
        Ok(document)
    }

    /// The documents, with a place for the one at `index`.
    fn up_to(&self, index: usize) -> MutexGuard<'_, Vec<Option<Parsed>>> {
        let mut documents = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let length = documents.len().max(index + 1);
        documents.resize_with(length, || None);
        documents
    }
}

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

/// Parses up to the end of the metadata, and takes the rest from the `earlier` document if it ends
/// alike. Gives nothing, and spends nothing, unless the two parts are independent and sound.
fn parse_in_two(text: &str, earlier: Option<Parsed>, budget: &mut Budget) -> Option<(Value, Body)> {
    let (head, rest) = text.split_at(body_start(text.as_bytes())?);
    let mut left = *budget;
    let mut object = left.parse_entries(head)?;
    let (entries, body) = match earlier.and_then(|earlier| earlier.into_body(rest)) {
        Some((entries, body)) => left.spend(body.nodes).ok().map(|()| (entries, body))?,
        None => {
            let spent = left.spent();
            let entries = left.parse_entries(rest)?;
            let body = Body {
                bytes: rest.len(),
                keys: entries.keys().cloned().collect(),
                nodes: left.spent() - spent,
            };
            (entries, body)
        }
    };
    object.extend(entries);
    *budget = left;
    Some((object.into(), body))
}

/// Where the key after `metadata` stands, if much follows.
fn body_start(text: &[u8]) -> Option<usize> {
    let text = text.get(..text.len().checked_sub(LARGE_BODY_BYTES)?)?;
    let metadata = text.find("\nmetadata:")? + 1;
    memchr::memchr_iter(b'\n', &text[metadata..])
        .map(|line_break| metadata + line_break + 1)
        .find(|&line| text.get(line).is_some_and(u8::is_ascii_alphabetic))
}

impl Parsed {
    /// The body, if it was written as `text`. It is copied only while a render still holds it.
    fn into_body(self, text: &str) -> Option<(Map<String, Value>, Body)> {
        let body = (self.body)
            .filter(|body| body.bytes == text.len() && self.document.text.ends_with(text))?;
        let Value::Object(mut entries) = Arc::unwrap_or_clone(self.document.object) else {
            return None;
        };
        let kept = body.keys.iter().filter_map(|key| entries.remove_entry(key));
        Some((kept.collect(), body))
    }
}

/// Refuses what Helm cannot sort.
fn check_head(object: &Value) -> Result<(), &'static str> {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let is_text = |value: &Value| !value.is_object() && !value.is_array();
    let metadata = &object["metadata"];
    let annotations = &metadata["annotations"];
    let names = [&object["apiVersion"], &object["kind"], &metadata["name"]];
    if !is_map(object) {
        Err("a document must be a map")
    } else if !is_map(metadata) {
        Err("metadata must be a map")
    } else if !is_map(annotations) {
        Err("metadata.annotations must be a map")
    } else if !names.into_iter().all(is_text) {
        Err("apiVersion, kind and metadata.name must be strings")
    } else if !(annotations.as_object()).is_none_or(|all| all.values().all(is_text)) {
        Err("each of metadata.annotations must be a string")
    } else {
        Ok(())
    }
}

/// The error for a problem in the document at `offset`.
fn locate(source: &str, output: &[u8], offset: usize, (line, message): Problem) -> Error {
    let line = line + memchr::memchr_iter(b'\n', &output[..offset]).count();
    let excerpt = output.lines().nth(line - 1).unwrap_or_default();
    Error::Output {
        file: source.into(),
        line,
        message,
        excerpt: excerpt.trim_ascii().chars().take(EXCERPT_CHARS).collect(),
    }
}
