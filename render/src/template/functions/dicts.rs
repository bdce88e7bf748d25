//! Maps. Go lists their keys and values in any order; here it is the order of the keys.

use super::prelude::*;
use super::variadic;

pub(super) static FUNCTIONS: &[Function] = &[
    variadic("dict", &[Any], dict),
    function("get", &[Dict, Str], |m, a| {
        Ok(map_of(m, a[0]).get(a[1].bytes()).unwrap_or(Value::str("")))
    }),
    function("hasKey", &[Dict, Str], |m, a| {
        Ok(Value::Bool(map_of(m, a[0]).get(a[1].bytes()).is_some()))
    }),
    function("set", &[Dict, Str, Any], |m, a| match map_of(m, a[0]) {
        map if map.is_nil() => fail!("assignment to entry in nil map"),
        map => {
            map.insert(a[1].bytes(), a[2]);
            Ok(a[0])
        }
    }),
    function("unset", &[Dict, Str], |m, a| {
        map_of(m, a[0]).remove(a[1].bytes());
        Ok(a[0])
    }),
    variadic("pluck", &[Str, Dict], |m, a| {
        let found = a[1..]
            .iter()
            .filter_map(|map| map.as_map()?.get(a[0].bytes()));
        List::collect(m.heap, ListKind::Any, found).map(Value::List)
    }),
    variadic("keys", &[Dict], |m, a| {
        let keys = a.iter().filter_map(|map| map.as_map()).flat_map(Map::keys);
        List::collect(m.heap, ListKind::Strings, keys.map(Value::Str)).map(Value::List)
    }),
    function("values", &[Dict], |m, a| {
        List::collect(m.heap, ListKind::Any, map_of(m, a[0]).values()).map(Value::List)
    }),
    variadic("pick", &[Dict, Str], |m, a| {
        let map = map_of(m, a[0]);
        let found = a[1..]
            .iter()
            .filter_map(|key| Some((key.bytes(), map.get(key.bytes())?)));
        Ok(Value::Map(Map::from_entries(m.heap, found)))
    }),
    variadic("omit", &[Dict, Str], |m, a| {
        let map = Map::from_entries(m.heap, map_of(m, a[0]).iter());
        a[1..].iter().for_each(|key| map.remove(key.bytes()));
        Ok(Value::Map(map))
    }),
    variadic("merge", &[Dict, Dict], |m, a| merge_all(m, a, false)),
    variadic("mergeOverwrite", &[Dict, Dict], |m, a| {
        merge_all(m, a, true)
    }),
    variadic("dig", &[Any], dig),
];

/// The map of an argument that was declared one.
pub(super) fn map_of<'a>(m: &Machine<'a>, value: Value<'a>) -> Map<'a> {
    value.as_map().unwrap_or_else(|| Map::nil(m.heap))
}

fn dict<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let map = Map::new(m.heap);
    map.reserve(a.len().div_ceil(2));
    for pair in a.chunks(2) {
        map.insert(
            format::to_text(m.heap, pair[0])?,
            pair.get(1).copied().unwrap_or(Value::str("")),
        );
    }
    Ok(Value::Map(map))
}

fn merge_all<'a>(m: &mut Machine<'a>, a: &[Value<'a>], overwrite: bool) -> Result<Value<'a>> {
    let mut target = map_of(m, a[0]);
    for &source in &a[1..] {
        let source = map_of(m, source);
        if target.is_nil() && !source.is_nil() {
            target = Map::new(m.heap);
        }
        merge(m.heap, target, source, overwrite, 0)?;
    }
    Ok(Value::Map(target))
}

/// Maps merge key by key. Anything else fills a place that is empty (`false` and `0` are), or any
/// place if it may `overwrite`. What moves is shared, not copied.
fn merge<'a>(
    heap: &Heap,
    target: Map<'a>,
    source: Map<'a>,
    overwrite: bool,
    depth: usize,
) -> Result<()> {
    if target.is(source) || target.is_nil() {
        return Ok(());
    }
    for (key, new) in source.entries() {
        heap.visit(depth)?;
        let replaces = match (target.get(key), new) {
            (_, Value::Nil) => overwrite,
            (Some(Value::Map(old)), Value::Map(new)) => {
                merge(heap, old, new, overwrite, depth + 1)?;
                old.len() == 0
            }
            (old, _) => overwrite || !old.is_some_and(Value::is_true),
        };
        if replaces {
            target.insert(key, new);
        }
    }
    Ok(())
}

fn dig<'a>(_: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (keys @ [_, ..], &[default, mut value]) = a.split_at(a.len().saturating_sub(2)) else {
        fail!("dig needs at least three arguments");
    };
    let mismatch = |value: Value<'_>, wanted: Parameter| {
        let found = if value.is_nil() {
            "nil"
        } else {
            value.type_name()
        };
        format!(
            "interface conversion: interface {{}} is {found}, not {}",
            wanted.type_name()
        )
    };
    if let Some(&key) = keys.iter().find(|key| !matches!(key, Value::Str(_))) {
        return Err(mismatch(key, Str).into());
    }
    for key in keys {
        let map = value.as_map().filter(|map| map.kind == MapKind::Any);
        match map.ok_or_else(|| mismatch(value, Dict))?.get(key.bytes()) {
            Some(found) => value = found,
            None => return Ok(default),
        }
    }
    Ok(value)
}
