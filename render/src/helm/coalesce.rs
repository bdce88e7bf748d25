//! Lays a user's values over the defaults of a chart and of its subcharts.

use super::instance::Instance;
use crate::template::error::{Result, fail};
use crate::template::heap::Heap;
use crate::template::value::{Map, Value};

const GLOBAL: &[u8] = b"global";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nulls {
    /// A null deletes the default that it covers, and itself.
    Remove,
    /// Nulls stay, to take effect in a later pass.
    Keep,
}

/// Adds to `values` what they lack of the chart's defaults, and does the same for each subchart's part.
pub(super) fn coalesce<'a>(
    heap: &'a Heap,
    instance: &Instance<'a>,
    values: Map<'a>,
    nulls: Nulls,
) -> Result<()> {
    for (key, default) in instance.defaults(heap)?.iter() {
        match (values.get(key), default) {
            (Some(Value::Nil), _) if nulls == Nulls::Remove => values.remove(key),
            (Some(Value::Map(given)), Value::Map(defaults)) => {
                let for_child = instance
                    .children
                    .iter()
                    .any(|child| child.name.as_bytes() == key);
                let nulls = if for_child { Nulls::Keep } else { nulls };
                if nulls == Nulls::Remove {
                    defaults.remove_nulls();
                }
                fill(heap, given, defaults, nulls, 0)?;
            }
            (Some(_), _) => {}
            (None, Value::Nil) if nulls == Nulls::Remove => {}
            (None, _) => {
                if let (Value::Map(defaults), Nulls::Remove) = (default, nulls) {
                    defaults.remove_nulls();
                }
                values.insert(key, default);
            }
        }
    }
    for child in &instance.children {
        let part = match values.get(child.name) {
            Some(Value::Map(part)) => part,
            Some(other) => fail!(
                "type mismatch on {}: its values must be a map, not {}",
                child.name,
                other.type_name()
            ),
            None => Map::new(heap),
        };
        values.insert(child.name.as_bytes(), Value::Map(part));
        pass_globals(heap, values, part)?;
        coalesce(heap, child, part, nulls)?;
    }
    Ok(())
}

/// Adds to `given` what it lacks of `defaults`, at every depth.
pub(super) fn fill<'a>(
    heap: &Heap,
    given: Map<'a>,
    defaults: Map<'a>,
    nulls: Nulls,
    depth: usize,
) -> Result<()> {
    if given.is(defaults) {
        return Ok(());
    }
    heap.visit(depth)?;
    let mut missing = Vec::new();
    for (key, default) in defaults.entries() {
        match (given.get(key), default) {
            (None, _) => missing.push((key, default)),
            (Some(Value::Nil), _) if nulls == Nulls::Remove && !default.is_nil() => {
                given.remove(key)
            }
            (Some(Value::Map(given)), Value::Map(defaults)) => {
                fill(heap, given, defaults, nulls, depth + 1)?
            }
            _ => {}
        }
    }
    given.extend(missing);
    Ok(())
}

/// Lays the parent's globals over the child's. Where one has a map and the other not, the child's stays.
fn pass_globals<'a>(heap: &'a Heap, parent: Map<'a>, child: Map<'a>) -> Result<()> {
    let globals = |values: Map<'a>| {
        values
            .get(GLOBAL)
            .map_or(Some(Map::new(heap)), Value::as_map)
    };
    let (Some(inherited), Some(own)) = (globals(parent), globals(child)) else {
        return Ok(());
    };
    for (key, value) in inherited.entries() {
        match (value, own.get(key)) {
            (Value::Map(map), below @ (None | Some(Value::Map(_)))) => {
                let copy = Map::from_entries(heap, map.iter());
                if let Some(Value::Map(below)) = below {
                    fill(heap, copy, below, Nulls::Keep, 0)?;
                }
                own.insert(key, Value::Map(copy));
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            _ => own.insert(key, value),
        }
    }
    child.insert(GLOBAL, Value::Map(own));
    Ok(())
}
