//! Paths to one field, such as `spec.containers[0].image`.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

/// Why a text is not a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a path: write it like `spec.ports[0].name` or `data[\"app.conf\"]`")]
pub struct PathError(String);

/// One step of a [`Path`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Into a map.
    Field(String),
    /// Into a list.
    Index(usize),
}

/// The way from an object's root to one field. A key with dots is written `["a.b"]` or `a\.b`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// Reads a path. A leading dot is allowed.
    pub fn parse(text: &str) -> Result<Self, PathError> {
        let mut steps = Vec::new();
        let mut rest = text;
        while !rest.is_empty() || steps.is_empty() {
            let step = match (rest.strip_prefix('['), rest.strip_prefix('.')) {
                (Some(inner), _) => bracketed(inner),
                (_, Some(name)) => field(name),
                _ if steps.is_empty() => field(rest),
                _ => None,
            };
            let (step, after) = step.ok_or_else(|| PathError(text.to_owned()))?;
            steps.push(step);
            rest = after;
        }
        Ok(Self(steps))
    }

    /// The value at this path.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Field(name) => value.get(name),
            Step::Index(index) => value.get(index),
        })
    }

    /// Sets the value, creating maps on the way and appending at a list's length. Returns false if
    /// something else is in the way.
    pub fn set(&self, root: &mut Value, new: Value) -> bool {
        let place = self.0.iter().try_fold(root, |value, step| match step {
            Step::Field(name) => (value.is_null() || value.is_object()).then(|| &mut value[name]),
            Step::Index(index) => {
                if value.is_null() {
                    *value = Value::Array(Vec::new());
                }
                let items = value.as_array_mut()?;
                if *index == items.len() {
                    items.push(Value::Null);
                }
                items.get_mut(*index)
            }
        });
        place.map(|place| *place = new).is_some()
    }

    /// Takes the value out.
    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (last, way) = self.0.split_last()?;
        let parent = way.iter().try_fold(root, |value, step| match step {
            Step::Field(name) => value.get_mut(name),
            Step::Index(index) => value.get_mut(index),
        })?;
        match (parent, last) {
            (Value::Object(map), Step::Field(name)) => map.remove(name),
            (Value::Array(items), &Step::Index(index)) if index < items.len() => {
                Some(items.remove(index))
            }
            _ => None,
        }
    }
}

fn field(text: &str) -> Option<(Step, &str)> {
    let mut ends = text.match_indices(['.', '[']).map(|(offset, _)| offset);
    let end = ends
        .find(|&offset| !text[..offset].ends_with('\\'))
        .unwrap_or(text.len());
    let name = text[..end].replace("\\.", ".").replace("\\[", "[");
    (end > 0).then(|| (Step::Field(name), &text[end..]))
}

fn bracketed(text: &str) -> Option<(Step, &str)> {
    for (open, close) in [("\"", "\"]"), ("'", "']")] {
        if let Some(quoted) = text.strip_prefix(open) {
            return quoted
                .split_once(close)
                .map(|(name, rest)| (Step::Field(name.to_owned()), rest));
        }
    }
    let (index, rest) = text.split_once(']')?;
    Some((Step::Index(index.parse().ok()?), rest))
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        Self::parse(text)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(position, step)| match step {
                Step::Index(index) => write!(f, "[{index}]"),
                Step::Field(name) if name.is_empty() || name.contains(['.', '[', '\\']) => {
                    write!(f, "[\"{name}\"]")
                }
                Step::Field(name) if position == 0 => f.write_str(name),
                Step::Field(name) => write!(f, ".{name}"),
            })
    }
}
