//! Reads `types.txt`, which has a line for each Go struct, sorted by name.
//!
//! Tabs separate the struct's name from its fields. A field is its name, type, protobuf number and
//! presence, then any attributes, of which `enum=` is last because its values may hold spaces.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use super::{Field, Identity, List, Object, ObjectRef, Presence, Scalar, Schema, Target};

static DEFINITIONS: LazyLock<Vec<Definition>> = LazyLock::new(|| {
    let lines = include_str!("types.txt").lines().skip(1);
    lines.map(Definition::new).collect()
});

/// A line of the table, parsed when it is first looked into.
pub(super) struct Definition {
    name: &'static str,
    atomic: bool,
    fields: &'static str,
    object: OnceLock<Box<Object>>,
    schema: OnceLock<Schema>,
}

pub(super) fn definition(name: &str) -> Option<&'static Definition> {
    let found = DEFINITIONS.binary_search_by(|definition| definition.name.cmp(name));
    found.ok().map(|index| &DEFINITIONS[index])
}

/// A reference to a struct that the table is known to have.
pub(super) fn reference(name: &str) -> ObjectRef {
    definition(name).expect("a type in the table").reference()
}

impl Definition {
    fn new(line: &'static str) -> Self {
        let (head, fields) = line.split_once('\t').unwrap_or((line, ""));
        let atomic_name = head.strip_suffix(" atomic");
        Self {
            name: atomic_name.unwrap_or(head),
            atomic: atomic_name.is_some(),
            fields,
            object: OnceLock::new(),
            schema: OnceLock::new(),
        }
    }

    fn reference(&'static self) -> ObjectRef {
        ObjectRef {
            target: Target::Named(self),
            atomic: None,
        }
    }

    pub(super) fn schema(&'static self) -> &'static Schema {
        self.schema.get_or_init(|| Schema::Object(self.reference()))
    }

    pub(super) fn object(&self) -> &Object {
        self.object.get_or_init(|| {
            Box::new(Object {
                name: self.name,
                fields: self.fields.split_terminator('\t').map(field).collect(),
                atomic: self.atomic,
                ..Object::default()
            })
        })
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

fn field(column: &'static str) -> Field {
    let (column, choices) = column.split_once(" enum=").unwrap_or((column, ""));
    let mut words = column.split(' ');
    let mut word = || words.next().expect("four words in each field");
    let (name, spelled, numbers) = (word(), word(), word());
    let presence = match word() {
        "optional" => Presence::Optional,
        "omitempty" => Presence::OmitEmpty,
        "nullable" => Presence::Nullable,
        _ => Presence::Always,
    };
    let mut field = Field::new(name.into(), schema(spelled), presence);
    field.choices = choices.split_terminator('|').collect();
    field.protobuf = numbers.split('.').flat_map(str::parse).collect();
    for attribute in words {
        let (key, value) = attribute.split_once('=').unwrap_or((attribute, ""));
        match (key, &mut field.schema) {
            ("required", _) => field.required = true,
            ("default", _) => field.default = serde_json::from_str(value).ok(),
            ("replace", _) => field.replaces = true,
            ("retainKeys", _) => field.retains_keys = true,
            ("atomic" | "granular", Schema::Object(object)) => {
                object.atomic = Some(key == "atomic");
            }
            ("set", Schema::List(list)) => list.identity = Identity::Set,
            ("keys", Schema::List(list)) => list.identity = Identity::keys(value.split(',')),
            ("merge", Schema::List(list)) => {
                list.merges = true;
                list.merge_key = Some(value).filter(|key| !key.is_empty());
            }
            _ => {}
        }
    }
    field
}

fn schema(spelled: &str) -> Schema {
    if let Some(items) = spelled.strip_prefix("[]") {
        return List::of(schema(items), Identity::Atomic);
    }
    if let Some(values) = spelled.strip_prefix("{}") {
        return Schema::from(Object {
            values: Some(schema(values)),
            ..Object::default()
        });
    }
    if let Some(name) = spelled.strip_prefix('?') {
        return Schema::Either(reference(name));
    }
    Schema::Scalar(match spelled {
        "bool" => Scalar::Bool,
        "i32" => Scalar::Int32,
        "i64" => Scalar::Int64,
        "float" => Scalar::Float,
        "string" => Scalar::String,
        "bytes" => Scalar::Bytes,
        "quantity" => Scalar::Quantity,
        "intorstring" => Scalar::IntOrString,
        "time" => Scalar::Time,
        "microtime" => Scalar::MicroTime,
        "raw" => return Schema::Raw,
        name => return Schema::Object(reference(name)),
    })
}

impl List {
    pub(super) fn of(items: Schema, identity: Identity) -> Schema {
        Schema::List(Box::new(Self {
            items,
            identity,
            merges: false,
            merge_key: None,
        }))
    }
}

impl Identity {
    pub(super) fn keys<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        Self::Keys(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_parses_and_is_sorted() {
        assert!(DEFINITIONS.is_sorted_by_key(|definition| definition.name));
        for definition in DEFINITIONS.iter() {
            let fields = &definition.object().fields;
            assert!(fields.is_sorted_by_key(|field| &field.name));
            assert!(fields.iter().all(|field| !field.protobuf.is_empty()));
        }
    }
}
