use std::{
    collections::BTreeSet,
    fmt::{self, Write},
};

use serde_json::{Map, Value};

/// Values are cut to this many characters when printed.
const PRINTED_LENGTH: usize = 60;

/// Where a Secret's data can be: kubectl copies all of it into an annotation.
const SECRET_FIELDS: [&str; 2] = [
    "data",
    "metadata.annotations[kubectl.kubernetes.io/last-applied-configuration]",
];

/// One field that a write changed.
#[derive(Clone, PartialEq)]
pub struct Change {
    /// Such as `spec.containers[0].image` or `metadata.labels[example.com/tier]`.
    pub path: String,
    /// The earlier value, if the field was there.
    pub before: Option<Value>,
    /// The new value, if the field is still there.
    pub after: Option<Value>,
    /// Whether this is a Secret's data, which printing masks.
    pub is_secret: bool,
}

impl Change {
    /// The fields in which two versions of an object differ. Null stands for no object.
    pub fn between(before: Value, after: Value) -> Vec<Self> {
        let is_secret = |object: &Value| object["kind"] == "Secret" && object["apiVersion"] == "v1";
        let in_secret = is_secret(&before) || is_secret(&after);
        let [before, after] = [before, after].map(|object| match object {
            Value::Object(fields) => fields,
            _ => Map::new(),
        });
        between(before, after, in_secret)
    }

    /// Whether this is the field `pattern` or lies below it. `[*]` stands for any index or key.
    pub fn is_within(&self, pattern: &str) -> bool {
        let mut parts = pattern.split("[*]");
        let start = self.path.strip_prefix(parts.next().unwrap_or_default());
        let rest = parts.fold(start, |rest, part| {
            rest?
                .strip_prefix('[')?
                .split_once(']')?
                .1
                .strip_prefix(part)
        });
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    fn print(&self, value: Option<&Value>) -> String {
        let text = match value {
            None => return "(absent)".to_owned(),
            Some(_) if self.is_secret => return "(masked)".to_owned(),
            Some(value) => value.to_string(),
        };
        match text.char_indices().nth(PRINTED_LENGTH) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, after) = (
            self.print(self.before.as_ref()),
            self.print(self.after.as_ref()),
        );
        write!(f, "{} {before} → {after}", self.path)
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub(super) fn between(
    before: Map<String, Value>,
    after: Map<String, Value>,
    in_secret: bool,
) -> Vec<Change> {
    let mut changes = Vec::new();
    compare(
        &mut String::new(),
        Some(&before.into()),
        Some(&after.into()),
        &mut changes,
    );
    for change in &mut changes {
        change.is_secret = in_secret && SECRET_FIELDS.iter().any(|field| change.is_within(field));
    }
    changes
}

/// Goes down to single values, also in a map that only one side has, so that each has its own path.
fn compare(
    path: &mut String,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<Change>,
) {
    if before == after {
        return;
    }
    let length = path.len();
    let sides = || before.into_iter().chain(after);
    let keys: BTreeSet<_> = sides()
        .filter_map(Value::as_object)
        .flat_map(Map::keys)
        .collect();
    match (before, after) {
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                write!(path, "[{index}]").expect("a String takes any write");
                compare(path, old.get(index), new.get(index), changes);
                path.truncate(length);
            }
        }
        _ if !keys.is_empty() && sides().all(Value::is_object) => {
            for key in keys {
                path.extend(match length {
                    _ if key.contains(['.', '[', ']']) => ["[", key, "]"],
                    0 => ["", key, ""],
                    _ => [".", key, ""],
                });
                compare(
                    path,
                    before.and_then(|old| old.get(key)),
                    after.and_then(|new| new.get(key)),
                    changes,
                );
                path.truncate(length);
            }
        }
        _ => changes.push(Change {
            path: path.clone(),
            before: before.cloned(),
            after: after.cloned(),
            is_secret: false,
        }),
    }
}
