//! Semantic versions.

use fleetlab_manifest::version::{Range, Version};

use super::prelude::*;
use crate::template::value::{Field, Record};

pub(crate) const VERSION: &str = "*semver.Version";

pub(super) static FUNCTIONS: &[Function] = &[
    function("semver", &[Str], |m, a| {
        Ok(version(m.heap, &parse(&a[0].text())?))
    }),
    function("semverCompare", &[Str, Str], |m, a| {
        m.heap.spend(20 + a[0].bytes().len())?;
        let range = Range::parse(&a[0].text()).map_err(|error| error.to_string())?;
        Ok(Value::Bool(range.matches(&parse(&a[1].text())?)))
    }),
];

pub(crate) fn parse(text: &str) -> Result<Version> {
    Version::parse(text).map_err(|error| error.to_string().into())
}

pub(crate) fn version<'a>(heap: &'a Heap, version: &Version) -> Value<'a> {
    let number = |number: u64| Value::Int(number as i64, IntKind::Uint64);
    let fields = [
        Field::method("Major", number(version.major)),
        Field::method("Minor", number(version.minor)),
        Field::method("Patch", number(version.patch)),
        Field::method("Prerelease", Value::copied(heap, &version.prerelease)),
        Field::method("Metadata", Value::copied(heap, &version.metadata)),
        Field::method("Original", Value::copied(heap, &version.original)),
        Field::method("String", Value::copied(heap, version.to_string())),
    ];
    Record::new(heap, VERSION, &fields).into_value()
}
