//! What Helm adds to Sprig, or replaces in it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use fleetlab_manifest::yaml;

use super::json::{afford_parsing, from_json, or_empty};
use super::prelude::*;
use super::toml::{from_toml, to_toml};
use crate::helm::{Lookup, Lookups};
use crate::template::value::Numbers;

pub(super) static FUNCTIONS: &[Function] = &[
    function("include", &[Str, Any], |m, a| {
        m.capture(|m| m.include(a[0].bytes(), a[1]))
    }),
    function("tpl", &[Str, Any], tpl),
    function("required", &[Str, Any], |_, a| match a[1] {
        Value::Nil | Value::Str([]) => fail!("{}", a[0].text()),
        value => Ok(value),
    }),
    function("lookup", &[Str, Str, Str, Str], lookup),
    function("getHostByName", &[Str], |_, _| Ok(Value::str(""))),
    function("toYaml", &[Any], |m, a| {
        or_empty(m.heap, to_yaml(m.heap, a[0]))
    }),
    function("mustToYaml", &[Any], |m, a| to_yaml(m.heap, a[0])),
    function("toYamlPretty", &[Any], |m, a| {
        let json = a[0].to_json(m.heap, Numbers::Floats);
        or_empty(
            m.heap,
            json.and_then(|json| without_last_break(m.heap, &yaml::to_string_indented(&json))),
        )
    }),
    function("toToml", &[Any], |m, a| {
        to_toml(m, a[0]).or_else(|fault| m.heap.excuse(fault))
    }),
    function("mustToToml", &[Any], |m, a| to_toml(m, a[0])),
    function("fromToml", &[Str], |m, a| {
        as_map(m.heap, from_toml(m.heap, a[0]), "")
    }),
    function("fromYaml", &[Str], |m, a| {
        as_map(m.heap, from_yaml(m.heap, a[0]), YAML_MISMATCH)
    }),
    function("fromYamlArray", &[Str], |m, a| {
        as_list(m.heap, from_yaml(m.heap, a[0]), YAML_MISMATCH)
    }),
    function("fromJson", &[Str], |m, a| {
        as_map(m.heap, from_json(m.heap, a[0]), "")
    }),
    function("fromJsonArray", &[Str], |m, a| {
        as_list(m.heap, from_json(m.heap, a[0]), "")
    }),
];

/// What a run may ask of its cluster, and what it did ask.
#[derive(Default)]
pub(crate) struct Cluster<'a> {
    pub lookups: Lookups<'a>,
    pub looked_up: BTreeSet<Lookup>,
    /// The lookup without an answer that ended the run.
    pub unanswered: Option<Lookup>,
    pub api_versions: BTreeSet<&'a [u8]>,
}

/// Helm hides what Go prints for a missing value.
pub(crate) fn remove_no_value(text: &[u8]) -> Cow<'_, [u8]> {
    const NO_VALUE: &str = "<no value>";
    let mut starts = memchr::memchr_iter(b'<', text);
    if starts.any(|start| text[start..].starts_with(NO_VALUE.as_bytes())) {
        text.replace(NO_VALUE, "").into()
    } else {
        text.into()
    }
}

fn tpl<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let source = a[0].bytes();
    let has_actions = source.contains_str(m.options.delimiters.0);
    let text = if has_actions {
        m.capture(|m| m.interpret(source, a[1]))?
    } else {
        a[0]
    };
    match remove_no_value(text.bytes()) {
        Cow::Borrowed(_) => Ok(text),
        Cow::Owned(text) => m.string(text),
    }
}

fn lookup<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let [api_version, kind, namespace, name] = [0, 1, 2, 3].map(|at| a[at].text().into_owned());
    let request = Lookup {
        api_version,
        kind,
        namespace,
        name,
    };
    m.heap
        .spend(1_000 + 16 * a.iter().map(|text| text.bytes().len()).sum::<usize>())?;
    let answer = match m.cluster.lookups {
        Lookups::Offline => &Ok(serde_json::Value::Null),
        Lookups::Known(answers) => match answers.get(&request) {
            Some(answer) => answer,
            None => {
                m.cluster.unanswered = Some(request);
                fail!("the answer is not known yet");
            }
        },
    };
    m.cluster.looked_up.insert(request);
    match answer {
        Ok(serde_json::Value::Null) => Ok(Value::Map(Map::new(m.heap))),
        Ok(object) => Ok(Value::from_json(m.heap, object, Numbers::Integers)),
        Err(message) => fail!("{message}"),
    }
}

pub(crate) fn to_yaml<'a>(heap: &'a Heap, value: Value<'a>) -> Result<Value<'a>> {
    without_last_break(
        heap,
        &yaml::to_string(&value.to_json(heap, Numbers::Integers)?),
    )
}

fn without_last_break<'a>(heap: &'a Heap, text: &str) -> Result<Value<'a>> {
    heap.admit_text(text.len())?;
    heap.owe(text.len() / 8);
    Ok(Value::copied(heap, text.strip_suffix('\n').unwrap_or(text)))
}

fn from_yaml<'a>(heap: &'a Heap, text: Value<'a>) -> Result<Value<'a>> {
    afford_parsing(heap, text.bytes())?;
    match yaml::parse(text.bytes()) {
        Ok(json) => Ok(Value::copy_json(heap, &json, Numbers::Floats)),
        Err(error) => fail!(
            "error converting YAML to JSON: yaml: line {}: {}",
            error.line,
            error.message
        ),
    }
}

const YAML_MISMATCH: &str = "error unmarshaling JSON: while decoding JSON: ";

/// The decoded value if it is nil or of the `wanted` type, or else why not.
fn decoded<'a>(
    heap: &'a Heap,
    result: Result<Value<'a>>,
    wanted: Parameter,
    prefix: &str,
) -> Result<std::result::Result<Value<'a>, Value<'a>>> {
    let message = match result {
        Ok(value) if value.is_nil() || value.type_name() == wanted.type_name() => {
            return Ok(Ok(value));
        }
        Ok(value) => {
            let found = match value {
                Value::Map(_) => "object",
                Value::List(_) => "array",
                Value::Float(_) => "number",
                other => other.kind_name(),
            };
            format!(
                "{prefix}json: cannot unmarshal {found} into Go value of type {}",
                wanted.type_name()
            )
        }
        Err(fault) => return heap.excuse(fault).map(Err),
    };
    Ok(Err(Value::copied(heap, message)))
}

/// A failure becomes a map with the one key `Error`.
fn as_map<'a>(heap: &'a Heap, result: Result<Value<'a>>, prefix: &str) -> Result<Value<'a>> {
    Ok(match decoded(heap, result, Dict, prefix)? {
        Ok(Value::Nil) => Value::Map(if prefix.is_empty() {
            Map::nil(heap)
        } else {
            Map::new(heap)
        }),
        Ok(map) => map,
        Err(message) => Value::Map(Map::from_entries(heap, [(&b"Error"[..], message)])),
    })
}

/// A failure becomes a list of its message.
fn as_list<'a>(heap: &'a Heap, result: Result<Value<'a>>, prefix: &str) -> Result<Value<'a>> {
    Ok(match decoded(heap, result, Parameter::List, prefix)? {
        Ok(Value::Nil) if prefix.is_empty() => Value::List(List::nil(ListKind::Any)),
        Ok(Value::Nil) => Value::List(List::new(heap, ListKind::Any, &[])),
        Ok(list) => list,
        Err(message) => Value::List(List::new(heap, ListKind::Any, &[message])),
    })
}
