//! How large a value can be, for estimating what a rule costs.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

/// Text is copied and compared much faster than lists and maps.
const BYTES_PER_NODE: f64 = 256.0;

/// Upper bounds for all the values that can stand in one place. Floats, so that they never wrap.
#[derive(Clone, Default)]
pub(super) struct Size<'a> {
    /// Items, entries or bytes.
    pub length: f64,
    /// Values within it, at any depth.
    pub nodes: f64,
    /// Its magnitude, if it is a number.
    pub number: f64,
    pub fields: BTreeMap<&'a str, Rc<Self>>,
    /// What a loop over it meets: a list's items, or a map's keys.
    pub item: Option<Rc<Self>>,
}

impl<'a> Size<'a> {
    pub fn of(value: &'a Value) -> Self {
        match value {
            Value::Number(number) => Self::number(number.as_f64().unwrap_or_default().abs()),
            Value::String(text) => Self::text(text.len() as f64),
            Value::Array(items) => Self::list(items.iter().map(Self::of)),
            Value::Object(map) => {
                let mut size = Self::list(map.keys().map(|key| Self::text(key.len() as f64)));
                for (key, value) in map {
                    let field = Self::of(value);
                    size.nodes += field.nodes;
                    size.fields.insert(key, Rc::new(field));
                }
                size
            }
            Value::Null | Value::Bool(_) => Self::default(),
        }
    }

    pub fn number(number: f64) -> Self {
        Self {
            number,
            ..Self::default()
        }
    }

    pub fn text(length: f64) -> Self {
        Self {
            length,
            nodes: length / BYTES_PER_NODE,
            ..Self::default()
        }
    }

    pub fn list(items: impl Iterator<Item = Self>) -> Self {
        let (mut list, mut any) = (Self::default(), Self::default());
        for item in items {
            list.length += 1.0;
            list.nodes += 1.0 + item.nodes;
            any.include(&item);
        }
        Self {
            item: Some(Rc::new(any)),
            ..list
        }
    }

    /// A list of `length` such values.
    pub fn times(self, length: f64) -> Self {
        Self {
            length,
            nodes: length * (1.0 + self.nodes),
            item: Some(Rc::new(self)),
            ..Self::default()
        }
    }

    /// Any item, key or value of it.
    pub fn member(&self) -> Self {
        let mut any = Self::default();
        self.item
            .iter()
            .chain(self.fields.values())
            .for_each(|member| any.include(member));
        any
    }

    /// Widens the bounds to hold for `other` too.
    pub fn include(&mut self, other: &Self) {
        let widen = |own: &mut Rc<Self>, other: &Rc<Self>| {
            if !Rc::ptr_eq(own, other) {
                Rc::make_mut(own).include(other);
            }
        };
        self.length = self.length.max(other.length);
        self.nodes = self.nodes.max(other.nodes);
        self.number = self.number.max(other.number);
        for (name, field) in &other.fields {
            widen(
                self.fields.entry(name).or_insert_with(|| field.clone()),
                field,
            );
        }
        if let Some(item) = &other.item {
            widen(self.item.get_or_insert_with(|| item.clone()), item);
        }
    }
}
