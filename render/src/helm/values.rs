//! Values as users give them: in files, and with `--set`.

use fleetlab_manifest::yaml::{self, Budget};
use serde_json::{Value, json};

use super::Error;

/// Reads a values file. Later documents are merged over earlier ones.
pub fn parse_values(source: &[u8]) -> Result<Value, yaml::Error> {
    parse_values_within(source, &mut Budget::default())
}

pub(super) fn parse_values_within(
    source: &[u8],
    budget: &mut Budget,
) -> Result<Value, yaml::Error> {
    let mut values = json!({});
    for (lines_before, text) in yaml::split_documents(&yaml::decode(source)?)? {
        let located = |error: yaml::Error| yaml::Error {
            line: error.line + lines_before,
            ..error
        };
        let ended = if text.ends_with('\n') {
            budget.parse(text.as_bytes())
        } else {
            budget.parse(format!("{text}\n").as_bytes())
        };
        let wrong = |message| {
            located(yaml::Error {
                line: 1,
                column: 1,
                message,
            })
        };
        let document = ended.map_err(located)?;
        match document {
            Value::Null => {}
            Value::Object(_) => merge_values(&mut values, document),
            _ => return Err(wrong("values must be a map".into())),
        }
    }
    Ok(values)
}

/// Lays `over` on `base` as a later `-f` does: maps merge, and anything else replaces.
pub fn merge_values(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) if !base.is_empty() => {
            for (key, value) in over {
                merge_values(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// How the right side of an assignment is read.
#[derive(Clone, Copy)]
pub enum Assignment<'r> {
    /// `--set`: `true`, `null` and integers have their types, and `{a,b}` is a list.
    Typed,
    /// `--set-string`.
    Text,
    /// `--set-json`.
    Json,
    /// `--set-literal`: the rest of the argument, commas included.
    Literal,
    /// `--set-file`, with the way to read a file.
    File(&'r dyn Fn(&str) -> std::io::Result<String>),
}

const MAX_STEPS: usize = 30;
const MAX_INDEX: usize = 65_536;

/// Applies an argument such as `image.tag=1.2,ports[0].name=web`.
pub fn assign(values: &mut Value, argument: &str, how: Assignment<'_>) -> Result<(), Error> {
    let mut reader = Reader {
        rest: argument,
        how,
    };
    while !reader.rest.is_empty() {
        let assigned = reader
            .place(values)
            .and_then(|place| reader.value().map(|value| *place = value));
        assigned
            .map_err(|problem| Error::Other(format!("failed parsing {argument:?}: {problem}")))?;
    }
    Ok(())
}

struct Reader<'t, 'r> {
    rest: &'t str,
    how: Assignment<'r>,
}

impl Reader<'_, '_> {
    /// Reads up to and including the first of `stops` that no backslash escapes.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let mut text = String::new();
        let mut chars = self.rest.chars();
        let stop = loop {
            match chars.next() {
                Some('\\') if !matches!(self.how, Assignment::Literal) => text.extend(chars.next()),
                Some(c) if !stops.contains(c) => text.push(c),
                stop => break stop,
            }
        };
        self.rest = chars.as_str();
        (text, stop)
    }

    /// Reads a path and its `=`, making the maps and lists on the way.
    fn place<'v>(&mut self, mut place: &'v mut Value) -> Result<&'v mut Value, String> {
        let mut mark = '.';
        for _ in 0..=MAX_STEPS {
            let (name, stop) = self.until(if mark == '[' { "]" } else { "=[,." });
            let stop = if mark == '[' {
                let index = name
                    .parse::<usize>()
                    .ok()
                    .filter(|&index| index <= MAX_INDEX);
                let index =
                    index.ok_or(format!("index {name:?} is not between 0 and {MAX_INDEX}"))?;
                let mut items =
                    serde_json::from_value::<Vec<Value>>(place.take()).unwrap_or_default();
                items.resize(items.len().max(index + 1), Value::Null);
                *place = items.into();
                place = &mut place[index];
                Some(self.until("=[,."))
                    .filter(|(between, _)| between.is_empty())
                    .and_then(|(_, stop)| stop)
            } else {
                if !place.is_object() && !place.is_null() {
                    return Err(format!("key {name:?} is below a value that is not a map"));
                }
                place = &mut place[&name];
                stop
            };
            match stop {
                Some('=') => return Ok(place),
                Some(next @ ('.' | '[')) => mark = next,
                _ => return Err(format!("key {name:?} has no value")),
            }
        }
        Err(format!("the path is deeper than the limit of {MAX_STEPS}"))
    }

    fn value(&mut self) -> Result<Value, String> {
        let value = match (self.how, self.rest.strip_prefix('{')) {
            (Assignment::Literal, _) => return Ok(std::mem::take(&mut self.rest).into()),
            (Assignment::Json, _) if self.rest.is_empty() || self.rest.starts_with(',') => {
                Value::Null
            }
            (Assignment::Json, _) => {
                let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter();
                let value = stream
                    .next()
                    .unwrap_or(Ok(Value::Null))
                    .map_err(|error| error.to_string())?;
                self.rest = self.rest[stream.byte_offset()..].trim_start();
                value
            }
            (_, Some(rest)) => {
                self.rest = rest;
                let mut items = Vec::new();
                loop {
                    let (text, stop) = self.until(",}");
                    items.push(self.scalar(text)?);
                    if stop.ok_or("list must terminate with '}'")? == '}' {
                        break items.into();
                    }
                }
            }
            (_, None) => {
                let (text, _) = self.until(",");
                return self.scalar(text);
            }
        };
        self.rest = self.rest.strip_prefix(',').unwrap_or(self.rest);
        Ok(value)
    }

    fn scalar(&self, text: String) -> Result<Value, String> {
        Ok(match (self.how, &*text.to_ascii_lowercase()) {
            (Assignment::File(read), _) => read(&text)
                .map_err(|error| format!("{text}: {error}"))?
                .into(),
            (Assignment::Typed, word @ ("true" | "false")) => (word == "true").into(),
            (Assignment::Typed, "null") => Value::Null,
            (Assignment::Typed, digits) if digits == "0" || !digits.starts_with('0') => {
                digits.parse::<i64>().map_or(text.into(), Value::from)
            }
            _ => text.into(),
        })
    }
}
