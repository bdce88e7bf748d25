//! Makes patches from the differences between objects.
//!
//! A three-way patch sets whatever `modified` has and `current` lacks, and removes whatever
//! `original` had and `modified` dropped. What only `current` has is left alone. A two-way patch is
//! the case where `current` is `original`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde_json::{Map, Value, json};

use super::{DELETE_PREFIX, DIRECTIVE, Error, ORDER_PREFIX, RETAIN_KEYS, identity};
use crate::schema::Schema;

/// The merge patch that turns `original` into `modified`: `{}` if they are equal.
pub fn create_merge(original: &Value, modified: &Value) -> Value {
    three_way_merge(original, modified, original)
}

/// The merge patch that brings `current` in line with `modified`, whose last version was `original`.
pub fn three_way_merge(original: &Value, modified: &Value, current: &Value) -> Value {
    let Value::Object(wanted) = modified else {
        return modified.clone();
    };
    let mut patch = dropped_keys(original, wanted);
    for (key, value) in wanted {
        let change = match (value, &current[key]) {
            (Value::Null, _) if original.get(key) == Some(value) => continue,
            (Value::Object(_), live @ Value::Object(_)) => {
                let change = three_way_merge(&original[key], value, live);
                if change.as_object().is_some_and(Map::is_empty) {
                    continue;
                }
                change
            }
            (_, live) if live == value && !value.is_null() => continue,
            _ => value.clone(),
        };
        patch.insert(key.clone(), change);
    }
    patch.into()
}

/// The strategic merge patch that turns `original` into `modified`: `{}` if they are equal.
pub fn create_strategic(
    original: &Value,
    modified: &Value,
    schema: &Schema,
) -> Result<Value, Error> {
    three_way_strategic(original, modified, original, schema)
}

/// The strategic merge patch that brings `current` in line with `modified`, whose last version was
/// `original`. It fails if an item of a merged list lacks its merge key.
pub fn three_way_strategic(
    original: &Value,
    modified: &Value,
    current: &Value,
    schema: &Schema,
) -> Result<Value, Error> {
    let sides = Sides {
        original,
        modified,
        current,
    };
    sides.diff_map(schema, false).map(Value::Object)
}

fn dropped_keys(original: &Value, wanted: &Map<String, Value>) -> Map<String, Value> {
    let keys = original.as_object().into_iter().flat_map(Map::keys);
    keys.filter(|key| !wanted.contains_key(*key))
        .map(|key| (key.clone(), Value::Null))
        .collect()
}

/// One place in all three objects. A side that lacks it has null.
#[derive(Clone, Copy)]
struct Sides<'a> {
    original: &'a Value,
    modified: &'a Value,
    current: &'a Value,
}

impl Sides<'_> {
    fn diff_map(self, schema: &Schema, retains_keys: bool) -> Result<Map<String, Value>, Error> {
        let Value::Object(wanted) = self.modified else {
            return Err(Error::Malformed("invalid JSON document".to_owned()));
        };
        let mut patch = dropped_keys(self.original, wanted);
        for (key, modified) in wanted {
            let current = self.current.get(key);
            let sides = Sides {
                original: &self.original[key],
                modified,
                current: current.unwrap_or(&Value::Null),
            };
            if current == Some(modified) && sides.original == modified {
                continue;
            }
            let field = schema.field(key);
            let retains_keys = field.is_some_and(|field| field.retains_keys);
            let replaces = field.is_some_and(|field| field.replaces);
            let child = schema.child(key);
            let merges = child.list().is_some_and(|list| list.merges);
            match (modified, current) {
                (Value::Object(_), Some(Value::Object(_))) if !replaces => {
                    let changes = sides.diff_map(child, retains_keys)?;
                    if !changes.is_empty() {
                        patch.insert(key.clone(), changes.into());
                    }
                }
                (Value::Array(_), Some(Value::Array(live))) if merges && !live.is_empty() => {
                    sides.diff_list(key, child, retains_keys, &mut patch)?;
                }
                _ if current == Some(modified) => {}
                _ => drop(patch.insert(key.clone(), modified.clone())),
            }
        }
        if retains_keys {
            let mut live = self.current.as_object().into_iter().flatten();
            let has_foreign =
                live.any(|(key, value)| !value.is_null() && !wanted.contains_key(key));
            let set = wanted.iter().filter(|(_, value)| !value.is_null());
            let retained: Vec<_> = set.map(|(key, _)| key.as_str()).collect();
            if !retained.is_empty() && (has_foreign || !patch.is_empty()) {
                patch.insert(RETAIN_KEYS.to_owned(), retained.into());
            }
        }
        Ok(patch)
    }

    fn diff_list(
        self,
        name: &str,
        schema: &Schema,
        retains_keys: bool,
        patch: &mut Map<String, Value>,
    ) -> Result<(), Error> {
        let merge_key = schema.list().and_then(|list| list.merge_key);
        let mut originals = by_identity(self.original, merge_key)?;
        let mut currents = by_identity(self.current, merge_key)?;
        let (mut changes, mut order) = (Vec::new(), Vec::new());
        let mut wanted = BTreeSet::new();
        let mut reordered = items(self.modified).len() != items(self.current).len();
        for (position, modified) in items(self.modified).iter().enumerate() {
            let key = identity(modified, merge_key)?;
            let original = originals.get_mut(&key).and_then(VecDeque::pop_front);
            let current = currents.get_mut(&key).and_then(VecDeque::pop_front);
            reordered |= current.is_none_or(|(was, _)| was != position);
            wanted.insert(key);
            order.push(merge_key.map_or_else(|| modified.clone(), |k| json!({ k: modified[k] })));
            match (current, merge_key) {
                (None, _) => changes.push(modified.clone()),
                (Some(_), None) => {}
                (Some((_, current)), Some(key)) => {
                    let sides = Sides {
                        original: original.map_or(&Value::Null, |(_, item)| item),
                        modified,
                        current,
                    };
                    let mut change = sides.diff_map(schema.items(), retains_keys)?;
                    if !change.is_empty() {
                        change.insert(key.to_owned(), modified[key].clone());
                        changes.push(change.into());
                    }
                }
            }
        }
        if merge_key.is_none() {
            originals.retain(|key, _| !wanted.contains(key));
        }
        let dropped = originals.into_values().flatten().map(|(_, item)| item);
        let mut dropped_scalars = Vec::new();
        match merge_key {
            Some(key) => {
                changes.extend(dropped.map(|it| json!({ DIRECTIVE: "delete", key: it[key] })))
            }
            None => dropped_scalars.extend(dropped.cloned()),
        }
        if !reordered && changes.is_empty() && dropped_scalars.is_empty() {
            return Ok(());
        }
        for (prefix, list) in [
            ("", changes),
            (DELETE_PREFIX, dropped_scalars),
            (ORDER_PREFIX, order),
        ] {
            if !list.is_empty() {
                patch.insert(format!("{prefix}{name}"), list.into());
            }
        }
        Ok(())
    }
}

type Occurrences<'a> = VecDeque<(usize, &'a Value)>;

fn by_identity<'a>(
    list: &'a Value,
    merge_key: Option<&str>,
) -> Result<BTreeMap<String, Occurrences<'a>>, Error> {
    let mut found = BTreeMap::<_, Occurrences>::new();
    for (position, item) in items(list).iter().enumerate() {
        let key = identity(item, merge_key)?;
        found.entry(key).or_default().push_back((position, item));
    }
    Ok(found)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
