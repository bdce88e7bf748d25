//! The entries of `metadata.managedFields`.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::FieldSet;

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

impl Entry {
    fn from_json(entry: &Value) -> Option<Self> {
        let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        let api_version = text("apiVersion");
        if entry["fieldsType"] != "FieldsV1" || api_version.is_empty() {
            return None;
        }
        Some(Self {
            manager: text("manager"),
            applied: match entry["operation"].as_str()? {
                "Apply" => true,
                "Update" => false,
                _ => return None,
            },
            api_version,
            subresource: text("subresource"),
            time: entry["time"].as_str().map(str::to_owned),
            fields: match &entry["fieldsV1"] {
                Value::Null => FieldSet::default(),
                fields => FieldSet::from_json(fields)?,
            },
        })
    }

    fn into_json(self) -> Value {
        let operation = if self.applied { "Apply" } else { "Update" };
        let mut entry = Map::new();
        entry.insert("fieldsV1".to_owned(), self.fields.into_json());
        for (key, text) in [
            ("apiVersion", self.api_version),
            ("fieldsType", "FieldsV1".to_owned()),
            ("manager", self.manager),
            ("operation", operation.to_owned()),
            ("subresource", self.subresource),
            ("time", self.time.unwrap_or_default()),
        ] {
            if !text.is_empty() {
                entry.insert(key.to_owned(), text.into());
            }
        }
        entry.into()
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
        let entries = object["metadata"]["managedFields"].as_array();
        let entries = entries.into_iter().flatten().map(Entry::from_json);
        let mut entries: Vec<_> = entries.collect::<Option<_>>().unwrap_or_default();
        entries.reverse();
        entries.sort_by(|a, b| a.identity().cmp(&b.identity()));
        entries.dedup_by(|a, b| a.same_manager(b));
        Self(entries)
    }

    /// Replaces an object's entries. Those that own nothing are left out.
    pub fn write(mut self, object: &mut Value) {
        let Some(object) = object.as_object_mut() else {
            return;
        };
        self.0.retain(|entry| !entry.fields.is_empty());
        self.0.sort_by(|a, b| {
            (!a.applied, &a.time, a.identity()).cmp(&(!b.applied, &b.time, b.identity()))
        });
        let metadata = object.entry("metadata").or_insert(Value::Null);
        if !self.0.is_empty() && (metadata.is_object() || metadata.is_null()) {
            metadata["managedFields"] = self.0.into_iter().map(Entry::into_json).collect();
        } else if let Value::Object(metadata) = metadata {
            metadata.remove("managedFields");
        }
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
