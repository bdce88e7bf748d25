//! Field ownership: server-side apply, and `metadata.managedFields` for every other write.
//!
//! The entries travel beside the object and not in it, since as JSON values they outweigh it.
//!
//! ```
//! use fleetlab_manifest::fields::{ApplyError, Managers, Writer};
//! use fleetlab_manifest::schema::Schema;
//! use serde_json::json;
//!
//! let writer = |manager| Writer {
//!     schema: Schema::of("v1", "ConfigMap").unwrap(),
//!     manager,
//!     api_version: "v1",
//!     subresource: "",
//!     time: "2025-01-01T00:00:00Z",
//!     ignored: &[],
//! };
//! let (first, second) = (json!({"data": {"k": "a"}}), json!({"data": {"k": "b"}}));
//! let mut managers = Managers::default();
//! let live = writer("one").apply(None, &first, false, &mut managers).unwrap();
//! let refused = writer("two").apply(Some(&live), &second, false, &mut managers);
//! assert!(matches!(refused, Err(ApplyError::Conflicts(_))));
//! ```

mod managers;
mod merge;
mod set;
#[cfg(test)]
mod tests;
mod typed;

use std::fmt;

use serde_json::{Map, Value, json};

pub use managers::{Entry, Managers};
pub use set::FieldSet;
use typed::Difference;

use crate::schema::Schema;

/// Where `kubectl apply` keeps the configuration that it applied client-side.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Paths that nobody owns.
const UNOWNED: [&[&str]; 11] = [
    &["apiVersion"],
    &["kind"],
    &["metadata"],
    &["metadata", "creationTimestamp"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "resourceVersion"],
    &["metadata", "selfLink"],
    &["metadata", "uid"],
];

/// Who writes, when, and to what.
#[derive(Debug, Clone, Copy)]
pub struct Writer<'a> {
    pub schema: &'a Schema,
    pub manager: &'a str,
    pub api_version: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
    /// RFC 3339, in UTC and whole seconds.
    pub time: &'a str,
    /// Paths that this write cannot change, such as `["status"]`, and so does not come to own.
    pub ignored: &'a [&'a [&'a str]],
}

/// Why a configuration was not applied.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ApplyError {
    /// The configuration does not fit the schema.
    Malformed(String),
    /// It would change fields that others own.
    Conflicts(Vec<Conflict>),
}

/// A field that an apply would change, and its owner.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// Such as `"kubectl-edit" using apps/v1`.
    pub owner: String,
    /// Such as `.spec.replicas`.
    pub path: String,
}

impl Writer<'_> {
    /// Records in `managers` that the manager owns whatever differs from `live`.
    ///
    /// `new` may bring entries of its own, or clear them all with `[]` or `[{}]`. It loses them.
    pub fn update(&self, live: Option<&Value>, new: &mut Value, managers: &mut Managers) {
        let stated = new["metadata"]["managedFields"].as_array();
        if let Some(entries) = stated.filter(|_| self.subresource.is_empty()) {
            let cleared = match &entries[..] {
                [] => true,
                [only] => only.as_object().is_some_and(Map::is_empty),
                _ => false,
            };
            let stated = Managers::of(new);
            if cleared || !stated.0.is_empty() {
                *managers = stated;
            }
        }
        remove_entries(new);
        // An object without entries is not tracked again until somebody applies to it.
        if live.is_none() || !managers.0.is_empty() {
            let blank = live.is_none().then(|| self.blank());
            self.track(live.or(blank.as_ref()), new, managers);
        }
    }

    /// The object that results from applying `config` to `live`, before defaults.
    ///
    /// After a refusal, `managers` is of no further use.
    pub fn apply(
        &self,
        live: Option<&Value>,
        config: &Value,
        force: bool,
        managers: &mut Managers,
    ) -> Result<Value, ApplyError> {
        self.check(config)?;
        let blank = live.is_none().then(|| self.blank());
        let before = live.or(blank.as_ref()).unwrap_or(&Value::Null);
        if managers.0.is_empty() && live.is_some() {
            let manager = "before-first-apply";
            Self { manager, ..*self }.track(Some(&self.blank()), before, managers);
        }
        let mut entry = self.entry(true, FieldSet::of(config, self.schema));
        let mut object = before.clone();
        merge::merge(&mut object, config, self.schema);
        remove_entries(&mut object);
        if let Some(last) = managers.take(&entry) {
            entry.time = last.time;
            if !last.fields.is_subset(&entry.fields) {
                let mut owned = entry.fields.clone();
                managers
                    .0
                    .iter()
                    .for_each(|other| owned.add(other.fields.clone()));
                merge::prune(&mut object, last.fields, owned, self.schema);
            }
        }
        if *before != object {
            entry.time = Some(self.time.to_owned());
            // With no other manager, there is nobody to conflict with or to take fields from.
            if !managers.0.is_empty() {
                let (changed, removed) = self.difference(Some(before), &object);
                if !force {
                    self.refuse_conflicts(before, changed.clone(), managers)?;
                }
                managers.disown(&changed);
                managers.disown(&removed);
            }
        }
        strip_unowned(&mut entry.fields);
        managers.0.push(entry);
        if self.manager == "kubectl" {
            refresh_last_applied(&mut object, config);
        }
        Ok(object)
    }

    fn check(&self, config: &Value) -> Result<(), ApplyError> {
        let problems = typed::problems(config, self.schema);
        match &problems[..] {
            [] => Ok(()),
            [only] => Err(ApplyError::Malformed(only.clone())),
            _ => Err(ApplyError::Malformed(format!(
                "errors:\n  {}",
                problems.join("\n  ")
            ))),
        }
    }

    /// What an object is compared with when it is created.
    fn blank(&self) -> Value {
        match self.schema.zero() {
            Value::Null => json!({}),
            zero => zero,
        }
    }

    fn entry(&self, applied: bool, mut fields: FieldSet) -> Entry {
        self.ignored
            .iter()
            .for_each(|path| fields.remove_tree(path));
        let manager = Some(self.manager).filter(|name| !name.is_empty());
        Entry {
            manager: manager.unwrap_or("unknown").to_owned(),
            applied,
            api_version: self.api_version.to_owned(),
            subresource: self.subresource.to_owned(),
            time: None,
            fields,
        }
    }

    /// The paths that were changed, and those that were removed.
    fn difference(&self, old: Option<&Value>, new: &Value) -> (FieldSet, FieldSet) {
        let Difference { changed, removed } = Difference::between(old, Some(new), self.schema);
        let (mut changed, mut removed) = (changed.below, removed.below);
        for path in self.ignored {
            changed.remove_tree(path);
            removed.remove_tree(path);
        }
        (changed, removed)
    }

    fn track(&self, old: Option<&Value>, new: &Value, managers: &mut Managers) {
        let (mut changed, removed) = self.difference(old, new);
        managers.disown(&changed);
        managers.disown(&removed);
        strip_unowned(&mut changed);
        if !changed.is_empty() {
            let mut entry = self.entry(false, changed);
            if let Some(mut earlier) = managers.take(&entry) {
                std::mem::swap(&mut earlier.fields, &mut entry.fields);
                entry.fields.add(earlier.fields);
            }
            entry.time = Some(self.time.to_owned());
            managers.0.push(entry);
        }
        managers.fold_oldest();
    }

    fn refuse_conflicts(
        &self,
        live: &Value,
        mut changed: FieldSet,
        others: &Managers,
    ) -> Result<(), ApplyError> {
        if self.manager == "kubectl" {
            changed.subtract(&self.applied_client_side(live).unwrap_or_default());
        }
        let mut conflicts = Vec::new();
        for other in &others.0 {
            for path in other.fields.intersection(&changed).paths() {
                let owner = other.describe();
                conflicts.push(Conflict { owner, path });
            }
        }
        if conflicts.is_empty() {
            Ok(())
        } else {
            Err(ApplyError::Conflicts(conflicts))
        }
    }

    /// The fields that still have the value that kubectl gave them, which it may take over.
    fn applied_client_side(&self, live: &Value) -> Option<FieldSet> {
        let text = live["metadata"]["annotations"][LAST_APPLIED].as_str()?;
        let last: Value = serde_json::from_str(text).ok()?;
        self.check(&last)
            .ok()
            .filter(|()| last["apiVersion"] == self.api_version)?;
        let mut fields = FieldSet::of(&last, self.schema);
        let Difference { changed, removed } =
            Difference::between(Some(&last), Some(live), self.schema);
        fields.subtract(&changed.below);
        fields.subtract(&removed.below);
        Some(fields)
    }
}

fn strip_unowned(fields: &mut FieldSet) {
    UNOWNED.iter().for_each(|path| fields.remove(path));
}

fn refresh_last_applied(object: &mut Value, config: &Value) {
    let path = "/metadata/annotations";
    let annotation = object
        .pointer_mut(path)
        .and_then(|all| all.get_mut(LAST_APPLIED));
    if let Some(annotation) = annotation.filter(|text| *text != "") {
        let mut config = config.clone();
        if let Some(Value::Object(annotations)) = config.pointer_mut(path) {
            annotations.remove(LAST_APPLIED);
        }
        *annotation = format!("{config}\n").into();
    }
}

fn remove_entries(object: &mut Value) {
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
}

impl fmt::Display for ApplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let conflicts = match self {
            Self::Malformed(problem) => return f.write_str(problem),
            Self::Conflicts(conflicts) => conflicts,
        };
        if let [Conflict { owner, path }] = &conflicts[..] {
            return write!(
                f,
                "Apply failed with 1 conflict: conflict with {owner}: {path}"
            );
        }
        write!(f, "Apply failed with {} conflicts:", conflicts.len())?;
        let mut separator = " ";
        for owned in conflicts.chunk_by(|a, b| a.owner == b.owner) {
            write!(f, "{separator}conflicts with {}:", owned[0].owner)?;
            owned
                .iter()
                .try_for_each(|conflict| write!(f, "\n- {}", conflict.path))?;
            separator = "\n";
        }
        Ok(())
    }
}

impl std::error::Error for ApplyError {}
