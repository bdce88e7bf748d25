//! An object while it is being edited.
//!
//! Kustomize edits text and settles types last, which shows in its results: a replacement keeps its
//! target's type, and the annotation `1.10` stays `1.10`. JSON values would lose that.

use std::collections::BTreeMap;

use fleetlab_manifest::yaml::{Dialect, Kind, Node, Style};
use serde_json::Value;

pub type Map = BTreeMap<String, Tree>;

#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Scalar(Scalar),
    List(Vec<Tree>),
    Map(Map),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    pub text: String,
    pub kind: Type,
    pub quoting: Quoting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Plain,
    /// In quotes, or after `|`.
    Quoted,
    /// After `>`.
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Whatever the text turns out to mean.
    Inferred,
    String,
    Null,
    Boolean,
    Number,
    Timestamp,
}

impl Type {
    /// The type of what [`Dialect::resolve`] gave.
    fn of(resolved: &Value) -> Self {
        match resolved {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) => Self::Number,
            _ => Self::Timestamp,
        }
    }
}

static ABSENT: Tree = Tree::scalar(String::new(), Type::Null);

impl Tree {
    pub const fn scalar(text: String, kind: Type) -> Self {
        Self::Scalar(Scalar {
            text,
            kind,
            quoting: Quoting::Plain,
        })
    }

    pub fn string(text: &str) -> Self {
        Self::scalar(text.to_owned(), Type::String)
    }

    pub fn inferred(text: &str) -> Self {
        Self::scalar(text.to_owned(), Type::Inferred)
    }

    pub fn empty_map() -> Self {
        Self::Map(Map::new())
    }

    pub fn is_null(&self) -> bool {
        matches!(
            self,
            Self::Scalar(Scalar {
                kind: Type::Null,
                ..
            })
        )
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(_) => self.is_null(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
        }
    }

    /// A scalar's spelling. Null and collections have none.
    pub fn text(&self) -> &str {
        match self {
            Self::Scalar(scalar) if scalar.kind != Type::Null => &scalar.text,
            _ => "",
        }
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Self)> {
        let map = match self {
            Self::Map(map) => Some(map),
            _ => None,
        };
        map.into_iter().flatten()
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(map) => map.get(key),
            _ => None,
        }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        match self {
            Self::Map(map) => map.get_mut(key),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        match self {
            Self::Map(map) => map.remove(key),
            _ => None,
        }
    }

    /// The map below `keys`. Anything on the way that is not a map is replaced by an empty one.
    pub fn map_at(&mut self, keys: &[&str]) -> &mut Map {
        match (self, keys) {
            (Self::Map(map), []) => map,
            (Self::Map(map), [key, rest @ ..]) => map
                .entry((*key).to_owned())
                .or_insert_with(Self::empty_map)
                .map_at(rest),
            (other, _) => {
                *other = Self::empty_map();
                other.map_at(keys)
            }
        }
    }

    /// Gives a scalar new text, and keeps its quotes.
    pub fn set(&mut self, text: &str, kind: Type) -> Result<(), String> {
        let Self::Scalar(scalar) = self else {
            return Err(format!("expected a scalar, found {}", self.shape()));
        };
        (scalar.text, scalar.kind) = (text.to_owned(), kind);
        Ok(())
    }

    pub fn shape(&self) -> &'static str {
        match self {
            Self::Scalar(_) => "a scalar",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    /// Roughly the bytes that a copy takes, and the levels of nesting.
    pub fn measure(&self) -> (usize, usize) {
        let add = |(size, depth): (usize, usize), (child_size, child_depth): (usize, usize)| {
            (size + child_size, depth.max(child_depth + 1))
        };
        match self {
            Self::Scalar(scalar) => (64 + scalar.text.len(), 0),
            Self::List(items) => items.iter().map(Self::measure).fold((64, 1), add),
            Self::Map(map) => {
                let keys: usize = map.keys().map(String::len).sum();
                map.values().map(Self::measure).fold((640 + keys, 1), add)
            }
        }
    }

    /// Settles the types. In `printed` form, quotes make a string of anything.
    pub fn into_value(self, printed: bool) -> Result<Value, String> {
        match self {
            Self::List(items) => items
                .into_iter()
                .map(|item| item.into_value(printed))
                .collect(),
            Self::Map(map) => {
                let mut object = serde_json::Map::new();
                for (key, tree) in map {
                    let value = tree
                        .into_value(printed)
                        .map_err(|error| format!("{key}: {error}"))?;
                    object.insert(key, value);
                }
                Ok(Value::Object(object))
            }
            Self::Scalar(Scalar {
                text,
                kind: Type::String | Type::Inferred,
                quoting: Quoting::Folded,
            }) if printed => Ok(refolded(text).into()),
            Self::Scalar(Scalar {
                text,
                kind: Type::String,
                ..
            })
            | Self::Scalar(Scalar {
                text,
                kind: Type::Inferred,
                quoting: Quoting::Quoted | Quoting::Folded,
            }) => Ok(text.into()),
            Self::Scalar(Scalar {
                text,
                kind,
                quoting,
            }) => match (Dialect::Kustomize.resolve(&text), kind) {
                (resolved, Type::Inferred) => Ok(resolved.unwrap_or_else(|| text.into())),
                (Some(value), _) if Type::of(&value) == kind => {
                    Ok(if printed && quoting != Quoting::Plain {
                        text.into()
                    } else {
                        value
                    })
                }
                _ => Err(format!(
                    "a replacement keeps its target's type, and its text is no {}: \
                         give the target a value of the right type",
                    format!("{kind:?}").to_lowercase()
                )),
            },
        }
    }
}

/// What is read back after Kustomize has written a text in the folded style. Whether the breaks after
/// an unindented line need one more depends on the next line, but it looks at the first.
fn refolded(text: String) -> String {
    let is_printable =
        |c| matches!(c, '\t' | '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}');
    if text.ends_with(' ') || text.contains(" \n") || !text.chars().all(is_printable) {
        return text;
    }
    let is_indented = |line: &str| line.starts_with([' ', '\t']);
    let mut rest = text.trim_start_matches('\n');
    let (mut read, adds) = (
        text[..text.len() - rest.len()].to_owned(),
        !is_indented(rest),
    );
    while !rest.is_empty() {
        let (line, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
        rest = after.trim_start_matches('\n');
        let breaks = after.len() - rest.len();
        let breaks = match rest {
            _ if is_indented(line) => breaks,
            "" => breaks + usize::from(adds && breaks > 1),
            _ => breaks + usize::from(adds) - usize::from(!is_indented(rest)),
        };
        let joint = if breaks == 0 && !rest.is_empty() {
            " "
        } else {
            ""
        };
        read.extend([line, joint, &"\n".repeat(breaks)]);
    }
    read
}

/// What is absent reads as null.
impl std::ops::Index<&str> for Tree {
    type Output = Self;

    fn index(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(&ABSENT)
    }
}

impl From<Node> for Tree {
    fn from(node: Node) -> Self {
        match node.kind {
            Kind::Sequence(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Kind::Mapping(entries) => {
                let mut map = Map::new();
                for (key, node) in entries {
                    map.insert(key.name, node.into());
                }
                Self::Map(map)
            }
            Kind::Scalar {
                value: Value::String(value),
                text,
                style,
            } if value == text || Dialect::Kustomize.resolve(&text).is_none() => {
                Self::Scalar(Scalar {
                    text: value,
                    kind: Type::String,
                    quoting: match style {
                        Style::Plain => Quoting::Plain,
                        Style::Folded => Quoting::Folded,
                        _ => Quoting::Quoted,
                    },
                })
            }
            Kind::Scalar { value, text, .. } => Self::scalar(text, Type::of(&value)),
        }
    }
}

impl From<Value> for Tree {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(map) => Self::Map(
                map.into_iter()
                    .map(|(key, value)| (key, value.into()))
                    .collect(),
            ),
            Value::String(text) => {
                let quoted = text.contains('\n') || Dialect::Helm.resolve(&text).is_some();
                Self::Scalar(Scalar {
                    text,
                    kind: Type::String,
                    quoting: if quoted {
                        Quoting::Quoted
                    } else {
                        Quoting::Plain
                    },
                })
            }
            other => Self::scalar(other.to_string(), Type::of(&other)),
        }
    }
}
