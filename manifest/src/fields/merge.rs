//! Merges an applied configuration into an object, and removes what its manager gave up.

use std::collections::BTreeMap;

use serde_json::Value;

use super::set::FieldSet;
use super::typed::{Parts, item_step};
use crate::schema::{List, Schema};

pub(super) fn merge(live: &mut Value, config: &Value, schema: &Schema) {
    if Parts::of(live, schema).is_empty() {
        live.clone_from(config);
        return;
    }
    match (Parts::of(config, schema), live) {
        (Parts::Unset, _) => {}
        (Parts::Fields(fields), Value::Object(live)) => {
            for (name, value) in fields {
                match live.get_mut(name) {
                    Some(current) if current == value => {}
                    Some(current) => merge(current, value, schema.child(name)),
                    None => drop(live.insert(name.clone(), value.clone())),
                }
            }
        }
        (Parts::Items(list, items), Value::Array(live)) => merge_items(live, items, list),
        (_, live) => live.clone_from(config),
    }
}

/// The configured items come out in their own order, and the others keep their places among them.
fn merge_items(live: &mut Vec<Value>, config: &[Value], list: &List) {
    let ranks: BTreeMap<_, _> = config
        .iter()
        .map(|item| item_step(item, list))
        .zip(0..)
        .collect();
    let mut counterparts = vec![Vec::new(); config.len()];
    let mut places = Vec::new();
    for item in live.drain(..) {
        places.push(match ranks.get(&item_step(&item, list)) {
            Some(&rank) => {
                let same_key: &mut Vec<_> = &mut counterparts[rank];
                same_key.push(item);
                Place::Configured(rank)
            }
            None => Place::Foreign(item),
        });
    }
    let mut shared: Vec<_> = (0..config.len()).rev().collect();
    shared.retain(|&rank| !counterparts[rank].is_empty());
    let mut places = places.into_iter().peekable();
    for (rank, (wanted, counterpart)) in config.iter().zip(counterparts).enumerate() {
        // Everything up to the next item that both lists have goes first.
        let next_shared = shared.last().copied();
        let is_anchor = |place: &Place| matches!(place, Place::Configured(other) if next_shared.is_none_or(|next| next == *other));
        while let Some(place) = places.next_if(|place| !is_anchor(place)) {
            live.extend(place.foreign());
        }
        if next_shared.is_none_or(|next| next == rank) {
            shared.pop();
            places.next();
        }
        let mut item = <[Value; 1]>::try_from(counterpart).map_or(Value::Null, |[only]| only);
        merge(&mut item, wanted, &list.items);
        live.push(item);
    }
    live.extend(places.filter_map(Place::foreign));
}

/// What a position of the live list holds.
enum Place {
    /// The counterpart of this item of the configuration.
    Configured(usize),
    Foreign(Value),
}

impl Place {
    fn foreign(self) -> Option<Value> {
        match self {
            Self::Configured(_) => None,
            Self::Foreign(item) => Some(item),
        }
    }
}

/// Removes what was `applied` last time and is not `owned` by anyone now.
///
/// A struct goes as a whole, defaults included, once nobody owns anything in it.
pub(super) fn prune(object: &mut Value, applied: FieldSet, owned: FieldSet, schema: &Schema) {
    let paths = |value: &Value| FieldSet::of(value, schema).with_parents(schema);
    let left_without = |gone: &FieldSet| {
        let mut rest = object.clone();
        remove(&mut rest, gone, schema);
        paths(&rest)
    };
    let applied = applied.with_parents(schema);
    let mut unreachable = paths(object);
    let mut abandoned = unreachable.clone();
    abandoned.subtract(&left_without(&applied));
    abandoned.subtract(&owned.with_parents(schema));
    unreachable.subtract(&left_without(&abandoned));
    remove(object, &unreachable.intersection(&applied), schema);
}

/// A map or list that loses its last part becomes null.
fn remove(value: &mut Value, gone: &FieldSet, schema: &Schema) {
    if gone.is_empty() {
        return;
    }
    match (Parts::of(value, schema), schema.list()) {
        (Parts::Whole | Parts::Unset, _) => return,
        (_, Some(list)) => value.as_array_mut().into_iter().for_each(|items| {
            items.retain_mut(|item| {
                gone.get(&item_step(item, list)).is_none_or(|node| {
                    remove(item, &node.below, &list.items);
                    !node.member
                })
            });
        }),
        (_, None) => value.as_object_mut().into_iter().for_each(|map| {
            map.retain(|name, value| {
                gone.field(name).is_none_or(|node| {
                    remove(value, &node.below, schema.child(name));
                    !node.member
                })
            });
        }),
    }
    if Parts::of(value, schema).is_empty() {
        *value = Value::Null;
    }
}
