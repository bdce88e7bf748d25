//! What the parser builds: bare values, or nodes with positions.

use std::borrow::Cow;
use std::vec::Drain;

use serde_json::{Map, Value};

use crate::yaml::cursor::Mark;
use crate::yaml::scalars::Scalar;
use crate::yaml::{Key, Kind, Node};

pub(in crate::yaml) trait Tree: Clone {
    fn scalar(
        scalar: Scalar,
        resolve: impl FnOnce(Cow<str>) -> Result<Value, String>,
    ) -> Result<Self, String>;

    fn sequence(items: Vec<Self>, start: Mark, end: usize) -> Self;

    fn mapping(entries: Drain<(Key, Self)>, start: Mark, end: usize) -> Self;

    /// The entries that `<<` takes from a mapping, or gives back what is not one.
    fn into_entries(self) -> Result<Vec<(Key, Self)>, Self>;

    fn into_items(self) -> Option<Vec<Self>>;
}

impl Tree for Value {
    fn scalar(
        scalar: Scalar,
        resolve: impl FnOnce(Cow<str>) -> Result<Value, String>,
    ) -> Result<Self, String> {
        resolve(scalar.text)
    }

    fn sequence(items: Vec<Self>, _: Mark, _: usize) -> Self {
        Self::Array(items)
    }

    fn mapping(entries: Drain<(Key, Self)>, _: Mark, _: usize) -> Self {
        let mut map = Map::new();
        for (key, value) in entries {
            map.insert(key.name, value);
        }
        Self::Object(map)
    }

    fn into_entries(self) -> Result<Vec<(Key, Self)>, Self> {
        let Self::Object(map) = self else {
            return Err(self);
        };
        let key = |name| Key {
            name,
            line: 0,
            column: 0,
            merged: true,
        };
        Ok(map
            .into_iter()
            .map(|(name, value)| (key(name), value))
            .collect())
    }

    fn into_items(self) -> Option<Vec<Self>> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }
}

fn node(kind: Kind, start: Mark, end: usize) -> Node {
    Node {
        kind,
        line: start.line,
        column: start.column as usize + 1,
        span: start.offset..end.max(start.offset),
    }
}

impl Tree for Node {
    fn scalar(
        scalar: Scalar,
        resolve: impl FnOnce(Cow<str>) -> Result<Value, String>,
    ) -> Result<Self, String> {
        let Scalar {
            text,
            style,
            start,
            end,
        } = scalar;
        let value = resolve(Cow::Borrowed(&text))?;
        Ok(node(
            Kind::Scalar {
                value,
                text: text.into_owned(),
                style,
            },
            start,
            end,
        ))
    }

    fn sequence(mut items: Vec<Self>, start: Mark, end: usize) -> Self {
        // Room for four nodes in a list of one is more than the budget allows for.
        items.shrink_to_fit();
        node(Kind::Sequence(items), start, end)
    }

    fn mapping(entries: Drain<(Key, Self)>, start: Mark, end: usize) -> Self {
        node(Kind::Mapping(entries.collect()), start, end)
    }

    fn into_entries(self) -> Result<Vec<(Key, Self)>, Self> {
        let Kind::Mapping(mut entries) = self.kind else {
            return Err(self);
        };
        for (key, _) in &mut entries {
            key.merged = true;
        }
        Ok(entries)
    }

    fn into_items(self) -> Option<Vec<Self>> {
        match self.kind {
            Kind::Sequence(items) => Some(items),
            _ => None,
        }
    }
}
