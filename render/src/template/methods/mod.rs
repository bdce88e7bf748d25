//! The methods of the Go types that templates meet. Each gets its receiver as its first argument.

mod files;
mod times;
mod versions;

use super::functions::prelude::*;
use super::functions::{VERSION, to_yaml};

static VALUES: &[Function] = &[
    function("AsMap", &[], |_, a| {
        Ok(a[0]
            .as_map()
            .map_or(a[0], |map| Value::Map(map.with_kind(MapKind::Any))))
    }),
    function("YAML", &[], |m, a| {
        m.string([to_yaml(m.heap, a[0])?.bytes(), b"\n"].concat())
    }),
    function("Table", &[Str], |_, a| {
        match a[0].as_map().and_then(|map| map.table(a[1].bytes())) {
            Some(table) => Ok(Value::Map(table.with_kind(MapKind::Values))),
            None => fail!("{:?} is not a table", a[1].text()),
        }
    }),
    function("PathValue", &[Str], |_, a| {
        match a[0].as_map().and_then(|map| map.leaf(a[1].bytes())) {
            Some(value) => Ok(value),
            None => fail!("{:?} is not a value", a[1].text()),
        }
    }),
];

static API_VERSIONS: &[Function] = &[function("Has", &[Str], |m, a| {
    m.cluster.api_versions.insert(a[1].bytes());
    Ok(Value::Bool(
        matches!(a[0], Value::List(list) if list.has_sorted(a[1].bytes())),
    ))
})];

#[inline]
pub(super) fn find(receiver: Value<'_>, name: &[u8]) -> Option<&'static Function> {
    let methods = match receiver {
        _ if !name.first().is_some_and(u8::is_ascii_uppercase) => return None,
        Value::Map(map) if map.kind == MapKind::Values => VALUES,
        Value::Map(map) if map.kind == MapKind::Files => files::METHODS,
        Value::List(list) if list.kind == ListKind::ApiVersions => API_VERSIONS,
        Value::Record(record) if record.name == VERSION => versions::METHODS,
        Value::Time(_) => times::OF_TIME,
        Value::Int(_, IntKind::Duration) => times::OF_DURATION,
        Value::Int(_, IntKind::Month | IntKind::Weekday) => times::OF_NAMED_NUMBER,
        _ => return None,
    };
    methods.iter().find(|method| method.name.as_bytes() == name)
}
