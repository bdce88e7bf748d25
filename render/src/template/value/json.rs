//! Values to and from JSON, as Go's `encoding/json` has them.

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use serde_json::Value as Json;

use super::{List, ListKind, Map, Value};
use crate::template::error::{Result, fail};
use crate::template::format;
use crate::template::heap::Heap;

/// What whole numbers are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Numbers {
    /// `float64`, as when Go decodes into `any`.
    Floats,
    /// `int64`, as in Kubernetes' unstructured objects.
    Integers,
}

/// About what a node of a JSON tree takes in memory.
const NODE_BYTES: usize = 96;
/// A map has room for eleven entries from the start.
const MAP_BYTES: usize = 640;

impl<'a> Value<'a> {
    /// A value that borrows from `json`.
    pub fn from_json(heap: &'a Heap, json: &'a Json, numbers: Numbers) -> Self {
        match json {
            Json::String(text) => Self::str(text),
            Json::Array(items) => {
                Self::List(List::from_fn(heap, ListKind::Any, items.len(), |at| {
                    Self::from_json(heap, &items[at], numbers)
                }))
            }
            Json::Object(object) => Self::Map(Map::from_json(heap, object, numbers)),
            scalar => Self::from_scalar(scalar, numbers),
        }
    }

    /// A value that outlives `json`.
    pub fn copy_json(heap: &'a Heap, json: &Json, numbers: Numbers) -> Self {
        match json {
            Json::String(text) => Self::copied(heap, text),
            Json::Array(items) => {
                Self::List(List::from_fn(heap, ListKind::Any, items.len(), |at| {
                    Self::copy_json(heap, &items[at], numbers)
                }))
            }
            Json::Object(object) => Self::Map(Map::from_entries(
                heap,
                object.iter().map(|(key, value)| {
                    (
                        heap.bytes(key.as_bytes()),
                        Self::copy_json(heap, value, numbers),
                    )
                }),
            )),
            scalar => Self::from_scalar(scalar, numbers),
        }
    }

    fn from_scalar(json: &Json, numbers: Numbers) -> Self {
        match (json, json.as_i64(), numbers) {
            (Json::Bool(value), ..) => Self::Bool(*value),
            (_, Some(integer), Numbers::Integers) => Self::int64(integer),
            _ => json.as_f64().map_or(Self::Nil, Self::Float),
        }
    }

    /// What Go would marshal in place of the value: nil, a bool, a number, a string, a list or a map.
    pub fn marshalled(self, heap: &'a Heap) -> Result<Self> {
        Ok(match self {
            _ if self.holds_nil() => Self::Nil,
            Self::Float(number) if !number.is_finite() => {
                fail!("json: unsupported value: {}", format::display(heap, self)?)
            }
            Self::Complex(..) | Self::Pairs(_) => {
                fail!("json: unsupported type: {}", self.type_name())
            }
            Self::Bytes(bytes) => Self::copied(heap, BASE64_STANDARD.encode(bytes)),
            Self::Time(time) => {
                Self::copied(heap, time.format(b"2006-01-02T15:04:05.999999999Z07:00"))
            }
            Self::Record(record) if record.fields()?.iter().all(|field| field.json.is_none()) => {
                Self::Str(record.text().unwrap_or_default())
            }
            other => other,
        })
    }

    /// The value as JSON. `whole` says what a float without a fraction becomes.
    pub fn to_json(self, heap: &'a Heap, whole: Numbers) -> Result<Json> {
        self.json_within(heap, whole, 0, &mut 0)
    }

    fn json_within(
        self,
        heap: &'a Heap,
        whole: Numbers,
        depth: usize,
        size: &mut usize,
    ) -> Result<Json> {
        heap.visit(depth)?;
        heap.owe(4);
        // Writing a string can make it several times as long.
        *size += NODE_BYTES + 8 * self.bytes().len();
        heap.admit(*size)?;
        let mut object = |entries: &mut dyn Iterator<Item = (&[u8], Self)>| {
            let mut object = serde_json::Map::new();
            *size += MAP_BYTES;
            for (key, value) in entries {
                *size += key.len();
                let value = value.json_within(heap, whole, depth + 1, size)?;
                object.insert(key.to_str_lossy().into_owned(), value);
            }
            Ok(Json::Object(object))
        };
        match self.marshalled(heap)? {
            Self::Bool(value) => Ok(value.into()),
            Self::Int(number, _) => Ok(number.into()),
            Self::Float(number)
                if whole == Numbers::Integers && number.fract() == 0.0 && number.abs() < 1e15 =>
            {
                Ok((number as i64).into())
            }
            Self::Float(number) => Ok(number.into()),
            text @ Self::Str(_) => Ok(text.text().into()),
            Self::Map(map) => object(&mut map.iter()),
            Self::Record(record) => {
                let fields = record.fields()?.iter();
                object(&mut fields.filter_map(|field| Some((field.json?.as_bytes(), field.value))))
            }
            Self::List(list) => list
                .iter()
                .map(|item| item.json_within(heap, whole, depth + 1, size))
                .collect(),
            _ => Ok(Json::Null),
        }
    }
}
