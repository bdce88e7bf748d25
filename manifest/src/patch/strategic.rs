//! Applies strategic merge patches.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{DELETE_PREFIX, DIRECTIVE, Error, ORDER_PREFIX, RETAIN_KEYS, go_syntax, identity};
use crate::schema::Schema;

/// Applies a strategic merge patch. Lists of which `schema` knows nothing are replaced.
pub fn strategic(target: &mut Value, patch: &Value, schema: &Schema) -> Result<(), Error> {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => patch_map(target, patch, schema),
        _ => Err(Error::Malformed("invalid JSON document".to_owned())),
    }
}

fn patch_map(
    target: &mut Map<String, Value>,
    patch: &Map<String, Value>,
    schema: &Schema,
) -> Result<(), Error> {
    if let Some(directive) = patch.get(DIRECTIVE) {
        match directive.as_str() {
            Some("replace") => target.clone_from(patch),
            Some("delete") => target.clear(),
            _ => return Err(unknown_directive(directive, patch)),
        }
        target.remove(DIRECTIVE);
        return Ok(());
    }
    if let Some(retained) = patch.get(RETAIN_KEYS) {
        retain_keys(target, patch, retained)?;
    }
    for (key, value) in patch {
        if let Some(name) = key.strip_prefix(ORDER_PREFIX) {
            patch_ordered_list(target, name, patch.get(name), value, schema.child(name))?;
        }
    }
    for (key, value) in patch {
        let is_ordered = || patch.contains_key(&format!("{ORDER_PREFIX}{key}"));
        if key == RETAIN_KEYS || key.starts_with(ORDER_PREFIX) || value.is_array() && is_ordered() {
            continue;
        }
        if let Some(name) = key.strip_prefix(DELETE_PREFIX) {
            if let (Some(Value::Array(items)), Value::Array(gone)) = (target.get_mut(name), value) {
                let gone: BTreeSet<_> = gone.iter().map(Value::to_string).collect();
                items.retain(|item| !gone.contains(&item.to_string()));
            }
            continue;
        }
        let replaces = schema.field(key).is_some_and(|field| field.replaces);
        match (target.get_mut(key), value) {
            (Some(current @ Value::Object(_)), Value::Object(_)) if replaces => {
                current.clone_from(value);
            }
            (Some(Value::Object(current)), Value::Object(changes)) => {
                patch_map(current, changes, schema.child(key))?;
            }
            (Some(Value::Array(items)), Value::Array(changes)) => {
                patch_list(items, changes, None, schema.child(key))?;
            }
            _ => match literal(value) {
                Some(value) if !value.is_null() => drop(target.insert(key.clone(), value)),
                _ => drop(target.remove(key)),
            },
        }
    }
    Ok(())
}

fn retain_keys(
    target: &mut Map<String, Value>,
    patch: &Map<String, Value>,
    retained: &Value,
) -> Result<(), Error> {
    let malformed = || Error::Malformed("invalid patch format of retainKeys".to_owned());
    let retained = retained.as_array().ok_or_else(malformed)?;
    let retained: BTreeSet<_> = retained.iter().flat_map(Value::as_str).collect();
    let mut set = patch
        .iter()
        .filter(|(key, value)| !key.starts_with('$') && !value.is_null());
    if set.any(|(key, _)| !retained.contains(key.as_str())) {
        return Err(malformed());
    }
    target.retain(|key, _| retained.contains(key.as_str()));
    Ok(())
}

/// What a piece of a patch stands for where there is nothing to merge it into.
fn literal(patch: &Value) -> Option<Value> {
    Some(match patch {
        Value::Object(map) if map.contains_key(DIRECTIVE) => return None,
        Value::Object(map) => {
            let set = map.iter().filter(|(_, value)| !value.is_null());
            set.filter_map(|(key, value)| Some((key.clone(), literal(value)?)))
                .collect()
        }
        Value::Array(items) => items.iter().filter_map(literal).collect(),
        scalar => scalar.clone(),
    })
}

fn patch_ordered_list(
    target: &mut Map<String, Value>,
    name: &str,
    changes: Option<&Value>,
    order: &Value,
    schema: &Schema,
) -> Result<(), Error> {
    let not_a_list = || Error::Failed(format!("expected a list for {ORDER_PREFIX}{name}"));
    let order = order.as_array().ok_or_else(not_a_list)?;
    let listed = changes.map(|changes| changes.as_array().ok_or_else(not_a_list));
    let listed = listed.transpose()?.map_or(&[][..], Vec::as_slice);
    let merge_key = schema.list().and_then(|list| list.merge_key);
    let mut rest = identities(order, merge_key)?.into_iter();
    for item in listed.iter().filter(|item| item.get(DIRECTIVE).is_none()) {
        let wanted = identity(item, merge_key)?;
        if !order.is_empty() && !rest.any(|each| each == wanted) {
            let [changes, order] = [listed, order].map(|list| go_syntax(&list.into()));
            return Err(Error::Failed(format!(
                "The order in patch list:\n{changes}\n doesn't match $setElementOrder list:\n{order}\n"
            )));
        }
    }
    match target.get_mut(name) {
        Some(Value::Array(items)) if changes.is_none() => {
            arrange(items, order, items.len(), merge_key)
        }
        Some(Value::Array(items)) => patch_list(items, listed, Some(order), schema),
        _ => {
            target.extend(
                changes
                    .and_then(literal)
                    .map(|list| (name.to_owned(), list)),
            );
            Ok(())
        }
    }
}

fn patch_list(
    items: &mut Vec<Value>,
    patch: &[Value],
    order: Option<&[Value]>,
    schema: &Schema,
) -> Result<(), Error> {
    let Some(list) = schema.list().filter(|list| list.merges) else {
        *items = patch.to_vec();
        return Ok(());
    };
    let length_before = items.len();
    let mut changes = Vec::new();
    let mut deleted = BTreeSet::new();
    let mut replace = false;
    for change in patch {
        match (change, change.get(DIRECTIVE)) {
            (_, Some(directive)) if directive == "replace" => replace = true,
            (_, Some(directive)) if directive == "delete" => {
                deleted.insert(identity(change, list.merge_key)?);
            }
            (Value::Object(change), Some(directive)) => {
                return Err(unknown_directive(directive, change));
            }
            _ => changes.push(change.clone()),
        }
    }
    if replace {
        *items = changes;
        return Ok(());
    }
    let mut positions = BTreeMap::new();
    for item in std::mem::take(items) {
        let key = identity(&item, list.merge_key)?;
        let repeated_scalar = list.merge_key.is_none() && positions.contains_key(&key);
        if !deleted.contains(&key) && !repeated_scalar {
            positions.entry(key).or_insert(items.len());
            items.push(item);
        }
    }
    // Under an explicit order the real server counts as many items as there were before deleting
    // as already placed, so a new item can take the rank of a deleted one.
    let placed = order.map_or(items.len(), |_| length_before);
    for change in &changes {
        let key = identity(change, list.merge_key)?;
        let position = *positions.entry(key).or_insert(items.len());
        match (items.get_mut(position), change) {
            (Some(Value::Object(item)), Value::Object(change)) => {
                patch_map(item, change, &list.items)?;
            }
            (Some(_), _) => {}
            (None, _) => items.push(change.clone()),
        }
    }
    arrange(items, order.unwrap_or(&changes), placed, list.merge_key)
}

/// Puts the items that `order` names into that order.
///
/// Each other item stays ahead of the named ones that it preceded among the first `placed` items,
/// as far as that order allows. New items come as early as they can.
fn arrange(
    items: &mut Vec<Value>,
    order: &[Value],
    placed: usize,
    merge_key: Option<&str>,
) -> Result<(), Error> {
    let ranks = first_positions(identities(order, merge_key)?);
    let keys = identities(items, merge_key)?;
    let positions = first_positions(keys.iter().take(placed));
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for (key, item) in keys.iter().zip(items.drain(..)) {
        let position = positions.get(key).copied();
        match ranks.get(key) {
            Some(rank) => named.push((rank, position, item)),
            None => others.push((position, item)),
        }
    }
    named.sort_by_key(|(rank, ..)| *rank);
    others.sort_by_key(|(position, _)| *position);
    let mut others = others.into_iter().peekable();
    for (_, position, item) in named {
        while let Some((_, earlier)) = others.next_if(|(other, _)| *other < position) {
            items.push(earlier);
        }
        items.push(item);
    }
    items.extend(others.map(|(_, item)| item));
    Ok(())
}

fn identities(items: &[Value], merge_key: Option<&str>) -> Result<Vec<String>, Error> {
    items.iter().map(|item| identity(item, merge_key)).collect()
}

fn first_positions<K: Ord>(keys: impl IntoIterator<Item = K>) -> BTreeMap<K, usize> {
    let mut positions = BTreeMap::new();
    for (position, key) in keys.into_iter().enumerate() {
        positions.entry(key).or_insert(position);
    }
    positions
}

fn unknown_directive(directive: &Value, map: &Map<String, Value>) -> Error {
    let [directive, map] = [directive, &map.clone().into()].map(go_syntax);
    Error::Failed(format!("unknown patch type: {directive} in map: {map}"))
}
