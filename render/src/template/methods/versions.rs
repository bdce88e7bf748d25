//! What `semver` returns.

use std::cmp::Ordering;

use fleetlab_manifest::version::Version;

use crate::template::functions::prelude::*;
use crate::template::functions::{VERSION, parse_version, version};

const OTHER: &[Parameter] = &[Parameter::Named(VERSION)];

pub(super) static METHODS: &[Function] = &[
    function("Compare", OTHER, |_, a| Ok(Value::int(order(a)? as i64))),
    function("Equal", OTHER, |_, a| Ok(Value::Bool(order(a)?.is_eq()))),
    function("LessThan", OTHER, |_, a| Ok(Value::Bool(order(a)?.is_lt()))),
    function("LessThanEqual", OTHER, |_, a| {
        Ok(Value::Bool(order(a)?.is_le()))
    }),
    function("GreaterThan", OTHER, |_, a| {
        Ok(Value::Bool(order(a)?.is_gt()))
    }),
    function("GreaterThanEqual", OTHER, |_, a| {
        Ok(Value::Bool(order(a)?.is_ge()))
    }),
    function("IncMajor", &[], |m, a| {
        released(m.heap, a[0], |old| [old.major.wrapping_add(1), 0, 0])
    }),
    function("IncMinor", &[], |m, a| {
        released(m.heap, a[0], |old| {
            [old.major, old.minor.wrapping_add(1), 0]
        })
    }),
    function("IncPatch", &[], |m, a| {
        released(m.heap, a[0], |old| {
            [
                old.major,
                old.minor,
                old.patch.wrapping_add(old.prerelease.is_empty().into()),
            ]
        })
    }),
    function("SetPrerelease", &[Str], |m, a| {
        changed(
            m.heap,
            Version {
                prerelease: a[1].text().into(),
                ..version_of(a[0])?
            },
        )
    }),
    function("SetMetadata", &[Str], |m, a| {
        changed(
            m.heap,
            Version {
                metadata: a[1].text().into(),
                ..version_of(a[0])?
            },
        )
    }),
];

fn version_of(value: Value<'_>) -> Result<Version> {
    let original = if let Value::Record(record) = value {
        record.get(b"Original")?
    } else {
        None
    };
    parse_version(&original.unwrap_or(value).text())
}

fn order(pair: &[Value<'_>]) -> Result<Ordering> {
    Ok(version_of(pair[0])?.cmp(&version_of(pair[1])?))
}

fn released<'a>(
    heap: &'a Heap,
    old: Value<'a>,
    next: fn(&Version) -> [u64; 3],
) -> Result<Value<'a>> {
    let old = version_of(old)?;
    let [major, minor, patch] = next(&old);
    changed(
        heap,
        Version {
            major,
            minor,
            patch,
            original: old.original,
            ..Version::default()
        },
    )
}

/// A version with new parts, which keeps the `v` of its original.
fn changed(heap: &Heap, new: Version) -> Result<Value<'_>> {
    let prefix = if new.original.starts_with('v') {
        "v"
    } else {
        ""
    };
    Ok(version(heap, &parse_version(&format!("{prefix}{new}"))?))
}
