//! Walks over values in the light of their schema: which paths they have, and which differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::set::{FieldSet, Node, display_step, field_step};
use crate::json;
use crate::patch::go_syntax;
use crate::schema::{Identity, List, Scalar, Schema};

/// How a value divides into parts that can have owners of their own.
#[derive(Clone, Copy)]
pub(super) enum Parts<'a> {
    Whole,
    /// Null in place of a map or list that would have parts.
    Unset,
    Fields(&'a Map<String, Value>),
    Items(&'a List, &'a [Value]),
}

impl<'a> Parts<'a> {
    pub fn of(value: &'a Value, schema: &'a Schema) -> Self {
        match (schema, value) {
            (Schema::Object(object), _) if object.is_atomic() => Self::Whole,
            (Schema::List(list), _) if list.identity == Identity::Atomic => Self::Whole,
            (Schema::Any | Schema::Object(_), Value::Object(map)) => Self::Fields(map),
            (Schema::List(list), Value::Array(items)) => Self::Items(list, items),
            (Schema::Any | Schema::Object(_) | Schema::List(_), Value::Null) => Self::Unset,
            _ => Self::Whole,
        }
    }

    pub fn is_empty(self) -> bool {
        match self {
            Self::Whole | Self::Unset => true,
            Self::Fields(map) => map.is_empty(),
            Self::Items(_, items) => items.is_empty(),
        }
    }

    fn fields(self) -> Option<&'a Map<String, Value>> {
        match self {
            Self::Fields(map) => Some(map),
            _ => None,
        }
    }

    /// The items that go by each step: more than one if the list repeats a key.
    fn items(self) -> BTreeMap<String, Vec<&'a Value>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        if let Self::Items(list, items) = self {
            for item in items {
                found.entry(item_step(item, list)).or_default().push(item);
            }
        }
        found
    }
}

/// The step that leads to an item of a set or keyed list.
pub(super) fn item_step(item: &Value, list: &List) -> String {
    let Identity::Keys(keys) = &list.identity else {
        return format!("v:{item}");
    };
    let mut step = Vec::with_capacity(48);
    step.extend(b"k:{");
    for key in keys {
        let default = || list.items.field(key)?.default.as_ref();
        if let Some(value) = item.get(key).or_else(default) {
            let separator = if step.ends_with(b"{") { "" } else { "," };
            for part in [separator, "\"", key, "\":"] {
                step.extend(part.as_bytes());
            }
            json::write(&mut step, value);
        }
    }
    step.push(b'}');
    String::from_utf8(step).expect("JSON is text")
}

impl FieldSet {
    /// The paths that a manager comes to own by applying `value`.
    pub fn of(value: &Value, schema: &Schema) -> Self {
        paths(value, schema).below
    }

    /// Adds each declared field below which the set has a path.
    pub(super) fn with_parents(mut self, schema: &Schema) -> Self {
        for (step, node) in self.nodes_mut() {
            let name = step.strip_prefix("f:");
            node.member |= name.is_some_and(|name| schema.field(name).is_some());
            let schema = name.map_or(schema.items(), |name| schema.child(name));
            node.below = std::mem::take(&mut node.below).with_parents(schema);
        }
        self
    }
}

fn paths(value: &Value, schema: &Schema) -> Node {
    let mut node = Node::default();
    match Parts::of(value, schema) {
        Parts::Whole | Parts::Unset => node.member = true,
        Parts::Fields(map) => {
            for (name, value) in map {
                let field = schema.field(name);
                let mut child = paths(
                    value,
                    field.map_or_else(|| schema.child(name), |f| &f.schema),
                );
                child.member |= field.is_none() || value.as_object().is_some_and(Map::is_empty);
                node.below.push(|| field_step(name), child);
            }
        }
        parts @ Parts::Items(list, _) => {
            for (step, items) in parts.items() {
                let below = match items[..] {
                    [item] => paths(item, &list.items).below,
                    _ => FieldSet::default(),
                };
                node.below.push(
                    || step,
                    Node {
                        member: true,
                        below,
                    },
                );
            }
        }
    }
    node
}

/// The paths at which two values differ.
#[derive(Default)]
pub(super) struct Difference {
    /// Added or modified.
    pub changed: Node,
    pub removed: Node,
}

impl Difference {
    pub fn between(old: Option<&Value>, new: Option<&Value>, schema: &Schema) -> Self {
        let mut found = Self::default();
        if old == new {
            return found;
        }
        let [before, after] = [old, new].map(|side| side.map(|value| Parts::of(value, schema)));
        match (before, after) {
            (_, None) => found.removed.member = true,
            (None | Some(Parts::Whole), _) | (_, Some(Parts::Whole)) => found.changed.member = true,
            (Some(a), Some(b)) => found.changed.member = a.is_empty() && b.is_empty(),
        }
        let [before, after] = [before, after].map(|parts| parts.unwrap_or(Parts::Unset));
        found.compare_fields(before.fields(), after.fields(), schema);
        found.compare_items(before, after, schema.items());
        found
    }

    fn compare_fields(
        &mut self,
        old: Option<&Map<String, Value>>,
        new: Option<&Map<String, Value>>,
        schema: &Schema,
    ) {
        let mut unmatched = old.into_iter().flatten().peekable();
        let mut compare = |name: &String, old, new| {
            self.record(
                || field_step(name),
                Self::between(old, new, schema.child(name)),
            );
        };
        for (name, value) in new.into_iter().flatten() {
            while let Some((gone, was)) = unmatched.next_if(|(other, _)| *other < name) {
                compare(gone, Some(was), None);
            }
            let was = unmatched.next_if(|(other, _)| *other == name);
            compare(name, was.map(|(_, was)| was), Some(value));
        }
        unmatched.for_each(|(gone, was)| compare(gone, Some(was), None));
    }

    fn compare_items(&mut self, old: Parts, new: Parts, schema: &Schema) {
        let (old, new) = (old.items(), new.items());
        for step in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let [before, after] =
                [&old, &new].map(|side| side.get(step).map_or(&[][..], |all| all));
            if before == after {
                continue;
            }
            // Items that share a key count as one value without parts.
            let [only_before, only_after] = [before, after].map(|all| match all {
                [only] => Some(*only),
                _ => None,
            });
            let mut found = Self::between(only_before, only_after, schema);
            found.changed.member |= after.len() > 1;
            found.removed.member |= before.len() > 1 && after.len() <= 1;
            self.record(|| step.clone(), found);
        }
    }

    fn record(&mut self, step: impl Fn() -> String, below: Self) {
        self.changed.below.push(&step, below.changed);
        self.removed.below.push(&step, below.removed);
    }
}

/// What keeps server-side apply from reading a value, each as `PATH: PROBLEM`.
pub(super) fn problems(value: &Value, schema: &Schema) -> Vec<String> {
    let within = |step: &dyn Fn() -> String, value, schema| {
        let below = problems(value, schema).into_iter();
        below.map(|problem| step() + &problem).collect::<Vec<_>>()
    };
    let expected = |what: &str| vec![format!(": expected {what}, got {}", go_syntax(value))];
    let mut found = Vec::new();
    match (schema, value) {
        (_, Value::Null) | (Schema::Any | Schema::Raw | Schema::Either(_), _) => {}
        (Schema::Object(object), Value::Object(map)) => {
            for (name, value) in map {
                match object.child(name) {
                    Some(schema) => found.extend(within(&|| format!(".{name}"), value, schema)),
                    None if object.tolerant => {}
                    None => found.push(format!(".{name}: field not declared in schema")),
                }
            }
        }
        (Schema::List(list), Value::Array(items)) if list.identity == Identity::Atomic => {
            for (index, item) in items.iter().enumerate() {
                found.extend(within(&|| format!("[{index}]"), item, &list.items));
            }
        }
        (Schema::List(list), Value::Array(items)) => {
            let mut seen = BTreeSet::new();
            for (index, item) in items.iter().enumerate() {
                let step = item_step(item, list);
                if let Some(problem) = unidentifiable(item, &step, list) {
                    found.push(format!(": element {index}: associative list {problem}"));
                    break;
                }
                found.extend(within(&|| display_step(&step), item, &list.items));
                if let Some(step) = seen.replace(step) {
                    let key = display_step(&step);
                    found.push(format!(": duplicate entries for key {key}"));
                }
            }
        }
        (Schema::Object(_), _) => return expected("map"),
        (Schema::List(_), _) => return expected("list"),
        (Schema::Scalar(scalar), _) => match scalar {
            Scalar::Bool if !value.is_boolean() => return expected("boolean"),
            Scalar::String | Scalar::Bytes if !value.is_string() => return expected("string"),
            Scalar::Int32 | Scalar::Int64 | Scalar::Float if !value.is_number() => {
                return expected("numeric (int or float)");
            }
            _ if value.is_object() || value.is_array() => return expected("any scalar"),
            _ => {}
        },
    }
    found
}

fn unidentifiable(item: &Value, step: &str, list: &List) -> Option<String> {
    let problem = match (&list.identity, item) {
        (Identity::Keys(keys), Value::Object(_)) if step == "k:{}" => {
            let keys = keys.join("\" \"");
            return Some(format!(
                "with keys has an element that omits all key fields [\"{keys}\"] \
                 (and doesn't have default values for any key fields)"
            ));
        }
        (Identity::Keys(_), Value::Object(_)) => return None,
        (Identity::Keys(_), Value::Null) => "with keys may not have a null element",
        (Identity::Keys(_), _) => "with keys may not have non-map elements",
        (_, Value::Null) => "without keys has an element that's an explicit null",
        (_, Value::Object(_)) => "without keys has an element that's a map type",
        _ => return None,
    };
    Some(problem.to_owned())
}
