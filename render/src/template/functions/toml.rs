//! TOML, laid out as Helm's encoder does.

use super::prelude::*;
use crate::template::value::Time;

pub(super) fn to_toml<'a>(m: &mut Machine<'a>, value: Value<'a>) -> Result<Value<'a>> {
    let heap = m.heap;
    m.build(|out| {
        let mut writer = Writer {
            start: out.len(),
            out,
            heap,
            path: Vec::new(),
        };
        match value {
            _ if is_table_array(value) => {
                fail!("toml: top-level values must be Go maps or structs")
            }
            Value::Map(_) | Value::Record(_) => writer.entry(value),
            _ => writer.inline(value, 0),
        }
    })
}

fn is_table(value: Value<'_>) -> bool {
    matches!(value, Value::Map(_))
        || matches!(value, Value::Record(record) if record.text().is_none())
}

fn is_table_array(value: Value<'_>) -> bool {
    matches!(value, Value::List(list) if list.len() > 0 && list.iter().all(is_table))
}

/// The entries that are written: plain ones first, then tables.
fn members(table: Value<'_>) -> Result<Vec<(&[u8], Value<'_>)>> {
    let mut members = match table {
        Value::Record(record) => record
            .fields()?
            .iter()
            .map(|field| (field.name.as_bytes(), field.value))
            .collect(),
        _ => table.as_map().map(Map::entries).unwrap_or_default(),
    };
    members.retain(|&(_, value)| !value.holds_nil());
    members.sort_by_cached_key(|&(_, value)| is_table(value) || is_table_array(value));
    Ok(members)
}

struct Writer<'o, 'a> {
    out: &'o mut Vec<u8>,
    start: usize,
    heap: &'a Heap,
    path: Vec<&'a [u8]>,
}

impl<'a> Writer<'_, 'a> {
    /// Writes the value at the current path.
    fn entry(&mut self, value: Value<'a>) -> Result<()> {
        self.heap.visit(self.path.len())?;
        match (value, self.path.last()) {
            (Value::List(tables), _) if is_table_array(value) => {
                tables.iter().try_for_each(|table| self.table(table, 2))
            }
            (_, Some(key)) if !is_table(value) => {
                self.out.push_str("  ".repeat(self.path.len() - 1));
                self.assignment(key, value, self.path.len())
                    .map(|()| self.out.push(b'\n'))
            }
            _ => self.table(value, 1),
        }
    }

    fn table(&mut self, table: Value<'a>, brackets: usize) -> Result<()> {
        self.heap.spend(self.path.len())?;
        if let Some(depth) = self.path.len().checked_sub(1) {
            self.out.extend(
                (self.out.len() > self.start && (depth == 0 || brackets == 2)).then_some(b'\n'),
            );
            self.out
                .push_str("  ".repeat(depth) + &"[".repeat(brackets));
            for at in 0..=depth {
                self.out.extend((at > 0).then_some(b'.'));
                self.key(self.path[at])?;
            }
            self.out.push_str("]".repeat(brackets) + "\n");
        }
        for (key, value) in members(table)? {
            self.path.push(key);
            self.entry(value)?;
            self.path.pop();
        }
        Ok(())
    }

    fn assignment(&mut self, key: &[u8], value: Value<'a>, depth: usize) -> Result<()> {
        self.key(key)?;
        self.out.push_str(" = ");
        self.inline(value, depth + 1)
    }

    fn inline(&mut self, value: Value<'a>, depth: usize) -> Result<()> {
        self.heap.visit(depth)?;
        match value {
            Value::Nil => fail!("toml: cannot encode array with nil element"),
            Value::Bool(_) | Value::Int(..) => format::write(self.out, self.heap, value)?,
            Value::Float(_) => {
                let text = format::display(self.heap, value)?.to_lowercase();
                self.out.push_str(text.trim_start_matches('+'));
                self.out.push_str(if text.contains(['.', 'e', 'n']) {
                    ""
                } else {
                    ".0"
                });
            }
            Value::Time(_) => self.out.push_str(value.marshalled(self.heap)?.bytes()),
            Value::List(list) => {
                self.out.push(b'[');
                for (at, item) in list.iter().enumerate() {
                    self.out.push_str(if at > 0 { ", " } else { "" });
                    self.inline(item, depth + 1)?;
                }
                self.out.push(b']');
            }
            _ if is_table(value) => {
                self.out.push(b'{');
                for (at, (key, item)) in members(value)?.into_iter().enumerate() {
                    self.out.push_str(if at > 0 { ", " } else { "" });
                    self.assignment(key, item, depth)?;
                }
                self.out.push(b'}');
            }
            _ => self.string(format::to_text(self.heap, value)?)?,
        }
        Ok(())
    }

    fn key(&mut self, key: &[u8]) -> Result<()> {
        let bare = !key.is_empty()
            && key
                .iter()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
        if !bare {
            return self.string(key);
        }
        self.out.extend_from_slice(key);
        self.heap.admit_text(self.out.len())
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.out.push(b'"');
        for &byte in text {
            self.heap.admit_text(self.out.len())?;
            match byte {
                b'"' | b'\\' => self.out.extend([b'\\', byte]),
                8..=10 | 12 | 13 => self.out.extend([b'\\', b"btn fr"[usize::from(byte) - 8]]),
                0..32 | 127 => self.out.push_str(format!("\\u{byte:04x}")),
                _ => self.out.push(byte),
            }
        }
        self.out.push(b'"');
        Ok(())
    }
}

pub(super) fn from_toml<'a>(heap: &'a Heap, text: Value<'a>) -> Result<Value<'a>> {
    super::json::afford_parsing(heap, text.bytes())?;
    match text.text().parse() {
        Ok(table) => Ok(decoded(heap, &toml::Value::Table(table))),
        Err(error) => fail!("toml: {}", toml::de::Error::message(&error)),
    }
}

fn decoded<'a>(heap: &'a Heap, value: &toml::Value) -> Value<'a> {
    match value {
        toml::Value::String(text) => Value::copied(heap, text),
        toml::Value::Integer(number) => Value::int64(*number),
        toml::Value::Float(number) => Value::Float(*number),
        toml::Value::Boolean(flag) => Value::Bool(*flag),
        toml::Value::Datetime(moment) => {
            let text = Value::copied(heap, moment.to_string());
            let layouts = [
                "2006-01-02T15:04:05Z07:00",
                "2006-01-02T15:04:05",
                "2006-01-02",
                "15:04:05",
            ];
            let time = layouts
                .iter()
                .find_map(|layout| Time::parse(layout.as_bytes(), text.bytes()));
            time.map_or(text, |time| time.into_value(heap))
        }
        toml::Value::Array(items) => {
            Value::List(List::from_fn(heap, ListKind::Any, items.len(), |at| {
                decoded(heap, &items[at])
            }))
        }
        toml::Value::Table(table) => {
            let entries = table
                .iter()
                .map(|(key, value)| (heap.bytes(key.as_bytes()), decoded(heap, value)));
            Value::Map(Map::from_entries(heap, entries))
        }
    }
}
