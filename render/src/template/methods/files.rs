//! `.Files`.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::helm::Glob;
use crate::template::functions::prelude::*;
use crate::template::functions::{base_name, split, to_yaml};

pub(super) static METHODS: &[Function] = &[
    function("Get", &[Str], |_, a| Ok(Value::Str(content(a)))),
    function("GetBytes", &[Str], |_, a| Ok(Value::Bytes(content(a)))),
    function("Lines", &[Str], |m, a| match content(a) {
        [] => Ok(Value::List(List::new(m.heap, ListKind::Strings, &[]))),
        text => split(m.heap, b"\n", -1, text.strip_suffix(b"\n").unwrap_or(text)).map(Value::List),
    }),
    function("Glob", &[Str], |m, a| {
        m.heap
            .spend(a[1].bytes().len().saturating_pow(2) + a[1].bytes().len())?;
        // A pattern that is not one matches everything.
        let glob = Glob::with_alternatives(&a[1].text());
        let mut matched = Vec::new();
        for (name, content) in files(a) {
            m.heap
                .spend(1 + name.len() * glob.as_ref().map_or(0, Glob::size) / 16)?;
            if glob
                .as_ref()
                .is_none_or(|glob| glob.matches(&name.to_str_lossy()))
            {
                matched.push((name, content));
            }
        }
        Ok(Value::Map(
            Map::from_entries(m.heap, matched).with_kind(MapKind::Files),
        ))
    }),
    function("AsConfig", &[], |m, a| {
        by_base_name(m.heap, a, |_, content| Value::Str(content))
    }),
    function("AsSecrets", &[], |m, a| {
        by_base_name(m.heap, a, |heap, content| {
            Value::copied(heap, BASE64_STANDARD.encode(content))
        })
    }),
];

fn files<'a>(a: &[Value<'a>]) -> impl Iterator<Item = (&'a [u8], Value<'a>)> {
    a[0].as_map().into_iter().flat_map(Map::iter)
}

fn content<'a>(a: &[Value<'a>]) -> &'a [u8] {
    a[0].as_map()
        .and_then(|files| files.get(a[1].bytes()))
        .map_or(b"", Value::bytes)
}

fn by_base_name<'a>(
    heap: &'a Heap,
    a: &[Value<'a>],
    encode: fn(&'a Heap, &'a [u8]) -> Value<'a>,
) -> Result<Value<'a>> {
    heap.admit(files(a).map(|(_, content)| 2 * content.bytes().len()).sum())?;
    let entries = files(a).map(|(name, content)| (base_name(name), encode(heap, content.bytes())));
    to_yaml(heap, Value::Map(Map::from_entries(heap, entries)))
}
