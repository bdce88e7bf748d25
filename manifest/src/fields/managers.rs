//! The entries of `metadata.managedFields`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::FieldSet;
use crate::json;

/// Beyond this many managers that update, the oldest are folded into one.
const MOST_UPDATERS: usize = 10;
const FOLDED_MANAGER: &str = "ancient-changes";

/// The fields that one manager owns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub manager: String,
    /// Whether the operation is `Apply`, not `Update`.
    pub applied: bool,
    pub api_version: String,
    pub subresource: String,
    pub time: Option<String>,
    pub fields: FieldSet,
}

/// An object's `metadata.managedFields`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Managers(pub Vec<Entry>);

/// An entry as the API spells it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spelled {
    manager: Option<String>,
    operation: Operation,
    api_version: String,
    subresource: Option<String>,
    time: Option<String>,
    fields_type: String,
    fields_v1: Option<FieldSet>,
}

#[derive(Deserialize, PartialEq)]
enum Operation {
    Apply,
    Update,
}

impl Entry {
    fn of(entry: Spelled) -> Option<Self> {
        (entry.fields_type == "FieldsV1" && !entry.api_version.is_empty()).then(|| Self {
            manager: entry.manager.unwrap_or_default(),
            applied: entry.operation == Operation::Apply,
            api_version: entry.api_version,
            subresource: entry.subresource.unwrap_or_default(),
            time: entry.time,
            fields: entry.fields_v1.unwrap_or_default(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(br#"{"apiVersion":"#);
        json::write_text(out, &self.api_version);
        out.extend(br#","fieldsType":"FieldsV1","fieldsV1":"#);
        self.fields.write(out);
        let operation = if self.applied { "Apply" } else { "Update" };
        for (lead, text) in [
            (r#","manager":"#, &*self.manager),
            (r#","operation":"#, operation),
            (r#","subresource":"#, &self.subresource),
            (r#","time":"#, self.time.as_deref().unwrap_or_default()),
        ] {
            if !text.is_empty() {
                out.extend(lead.as_bytes());
                json::write_text(out, text);
            }
        }
        out.push(b'}');
    }

    /// Whether both belong to one manager. One that updates has an entry for each version.
    pub fn same_manager(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    fn identity(&self) -> (&str, bool, &str, &str) {
        let version = if self.applied { "" } else { &self.api_version };
        (&self.manager, !self.applied, version, &self.subresource)
    }

    /// The manager as a conflict names it.
    pub(super) fn describe(&self) -> String {
        let mut text = format!("{:?}", self.manager);
        if !self.subresource.is_empty() {
            text += &format!(" with subresource {:?}", self.subresource);
        }
        if !self.applied {
            text += &format!(" using {}", self.api_version);
        }
        text
    }
}

impl Managers {
    /// Reads an object's entries: none if any of them is malformed.
    pub fn of(object: &Value) -> Self {
        Self::from_entries(Vec::deserialize(&object["metadata"]["managedFields"]))
    }

    /// Reads what [`Self::to_json`] wrote.
    pub fn from_json(json: &[u8]) -> Self {
        match json {
            [] => Self::default(),
            _ => Self::from_entries(serde_json::from_slice(json)),
        }
    }

    fn from_entries(entries: serde_json::Result<Vec<Spelled>>) -> Self {
        let entries = entries.unwrap_or_default().into_iter().map(Entry::of);
        let mut entries: Vec<_> = entries.collect::<Option<_>>().unwrap_or_default();
        entries.reverse();
        entries.sort_by(|a, b| a.identity().cmp(&b.identity()));
        entries.dedup_by(|a, b| a.same_manager(b));
        Self(entries)
    }

    /// The entries that own something, in the order in which the API lists them.
    fn listed(&self) -> Vec<&Entry> {
        let mut entries = Vec::from_iter(self.0.iter().filter(|entry| !entry.fields.is_empty()));
        entries.sort_by_key(|entry| (!entry.applied, &entry.time, entry.identity()));
        entries
    }

    /// The list as JSON, or no bytes if nobody owns anything.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(2048);
        for entry in self.listed() {
            json.push(if json.is_empty() { b'[' } else { b',' });
            entry.write(&mut json);
        }
        if !json.is_empty() {
            json.push(b']');
        }
        json
    }

    /// Whether both list the same, but perhaps for when each manager last wrote.
    pub fn same_but_for_times(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(Self::listed);
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(a, b)| {
                a.same_manager(b) && a.api_version == b.api_version && a.fields == b.fields
            })
    }

    /// Replaces an object's entries.
    pub fn write(&self, object: &mut Value) {
        let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
            return;
        };
        match serde_json::from_slice(&self.to_json()) {
            Ok(entries) => metadata.insert("managedFields".to_owned(), entries),
            Err(_) => metadata.remove("managedFields"),
        };
    }

    /// Takes out the entry of the same manager as `like`.
    pub(super) fn take(&mut self, like: &Entry) -> Option<Entry> {
        let index = self.0.iter().position(|entry| entry.same_manager(like))?;
        Some(self.0.remove(index))
    }

    pub(super) fn disown(&mut self, fields: &FieldSet) {
        self.0.retain_mut(|entry| {
            entry.fields.subtract(fields);
            !entry.fields.is_empty()
        });
    }

    /// Folds the oldest entries of each version together, until few enough are left.
    pub(super) fn fold_oldest(&mut self) {
        let updaters = self.0.iter().filter(|entry| !entry.applied).count();
        let mut excess = updaters.saturating_sub(MOST_UPDATERS);
        if excess == 0 {
            return;
        }
        self.0
            .sort_by(|a, b| (&a.time, a.identity()).cmp(&(&b.time, b.identity())));
        let mut oldest = BTreeMap::<String, Entry>::new();
        for entry in std::mem::take(&mut self.0) {
            let foldable = !entry.applied && (excess > 0 || entry.manager == FOLDED_MANAGER);
            match oldest.get_mut(&entry.api_version) {
                _ if !foldable => self.0.push(entry),
                None => drop(oldest.insert(entry.api_version.clone(), entry)),
                Some(folded) => {
                    folded.manager = FOLDED_MANAGER.to_owned();
                    folded.subresource.clear();
                    folded.time = entry.time;
                    folded.fields.add(entry.fields);
                    excess = excess.saturating_sub(1);
                }
            }
        }
        self.0.extend(oldest.into_values());
    }
}
