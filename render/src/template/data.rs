//! Input for templates that expect Go structs.

use super::heap::Heap;
use super::value::{Field, List, ListKind, Numbers, Record, Value};

/// A Go value, for templates written against more than JSON.
#[derive(Clone, Debug)]
pub enum Data {
    /// JSON, whose numbers are all `float64`.
    Json(serde_json::Value),
    /// A struct: any other field is an error.
    Struct {
        /// The type's name in errors, such as `update.Change`.
        name: &'static str,
        /// Fields, and methods without arguments.
        fields: Vec<(&'static str, Data)>,
        /// What its `String` method returns, if it has one.
        text: Option<String>,
    },
    /// A slice.
    List(Vec<Data>),
    /// A map with keys of any type, in the order in which `range` visits them.
    Map(Vec<(Data, Data)>),
}

impl Data {
    pub(super) fn to_value<'a>(&'a self, heap: &'a Heap) -> Value<'a> {
        match self {
            Self::Json(json) => Value::from_json(heap, json, Numbers::Floats),
            Self::Struct { name, fields, text } => {
                let fields = fields
                    .iter()
                    .map(|(name, data)| Field::new(name, data.to_value(heap)));
                let string = text
                    .as_ref()
                    .map(|text| Field::method("String", Value::str(text)));
                Record::new(heap, name, &fields.chain(string).collect::<Vec<_>>()).into_value()
            }
            Self::List(items) => {
                Value::List(List::from_fn(heap, ListKind::Any, items.len(), |at| {
                    items[at].to_value(heap)
                }))
            }
            Self::Map(pairs) => Value::Pairs(heap.slice(pairs.len(), |at| {
                (pairs[at].0.to_value(heap), pairs[at].1.to_value(heap))
            })),
        }
    }
}
