//! JSON, byte for byte as Go writes it.

use serde_json::Value as Json;

use super::prelude::*;
use crate::template::value::Numbers;

pub(super) static FUNCTIONS: &[Function] = &[
    function("toJson", &[Any], |m, a| {
        or_empty(m.heap, to_json(m, a[0], Style::Compact))
    }),
    function("toPrettyJson", &[Any], |m, a| {
        or_empty(m.heap, to_json(m, a[0], Style::Pretty))
    }),
    function("toRawJson", &[Any], |m, a| to_json(m, a[0], Style::Raw)),
    function("mustToJson", &[Any], |m, a| {
        to_json(m, a[0], Style::Compact)
    }),
    function("mustToPrettyJson", &[Any], |m, a| {
        to_json(m, a[0], Style::Pretty)
    }),
    function("fromJson", &[Str], |m, a| {
        Ok(m.heap
            .forgive(from_json(m.heap, a[0]))?
            .unwrap_or(Value::Nil))
    }),
    function("mustFromJson", &[Str], |m, a| from_json(m.heap, a[0])),
];

/// An empty string in place of an error.
pub(super) fn or_empty<'a>(heap: &Heap, result: Result<Value<'a>>) -> Result<Value<'a>> {
    Ok(heap.forgive(result)?.unwrap_or(Value::str("")))
}

/// Pays for parsing a text into a tree of JSON, and for copying that.
pub(super) fn afford_parsing(heap: &Heap, text: &[u8]) -> Result<()> {
    let count = |&byte: &u8| memchr::memchr_iter(byte, text).count();
    let nodes: usize = b",:\n[{-".iter().map(count).sum();
    heap.admit(2 * text.len() + 200 * nodes + 400 * count(&b'{'))?;
    heap.spend(20 + text.len() / 8 + 4 * nodes)
}

pub(super) fn from_json<'a>(heap: &'a Heap, text: Value<'a>) -> Result<Value<'a>> {
    afford_parsing(heap, text.bytes())?;
    match serde_json::from_str::<Json>(&text.text()) {
        Ok(json) => Ok(Value::copy_json(heap, &json, Numbers::Floats)),
        Err(error) if error.is_eof() => fail!("unexpected end of JSON input"),
        Err(error) => Err(syntax_error(text.bytes(), &error).into()),
    }
}

/// Go's wording, for the mistakes that charts test for.
fn syntax_error(text: &[u8], error: &serde_json::Error) -> String {
    let line = text
        .split(|&byte| byte == b'\n')
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let found = line
        .get(error.column().saturating_sub(1))
        .map_or('\n', |&byte| char::from(byte));
    let message = error.to_string();
    let context = match message.split(" at line ").next().unwrap_or_default() {
        "trailing comma" if found != '}' => "looking for beginning of value",
        "expected value" => "looking for beginning of value",
        "key must be a string" | "trailing comma" => "looking for beginning of object key string",
        "trailing characters" => "after top-level value",
        "expected `:`" => "after object key",
        "expected `,` or `}`" => "after object key:value pair",
        "expected `,` or `]`" => "after array element",
        _ => return message,
    };
    format!("invalid character {found:?} {context}")
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Compact,
    Pretty,
    /// Compact, with `<`, `>` and `&` as they are.
    Raw,
}

fn to_json<'a>(m: &mut Machine<'a>, value: Value<'a>, style: Style) -> Result<Value<'a>> {
    let heap = m.heap;
    m.build(|out| Writer { out, heap, style }.value(value, 0))
}

struct Writer<'o, 'a> {
    out: &'o mut Vec<u8>,
    heap: &'a Heap,
    style: Style,
}

impl<'a> Writer<'_, 'a> {
    fn value(&mut self, value: Value<'a>, depth: usize) -> Result<()> {
        self.heap.visit(depth)?;
        match value.marshalled(self.heap)? {
            Value::Bool(value) => self.out.push_str(value.to_string()),
            Value::Int(number, _) => self.out.push_str(number.to_string()),
            Value::Float(number) if number == 0.0 || (1e-6..1e21).contains(&number.abs()) => {
                self.out.push_str(number.to_string());
            }
            Value::Float(number) if number.abs() < 1.0 => self.out.push_str(format!("{number:e}")),
            Value::Float(number) => self.out.push_str(format!("{number:e}").replace('e', "e+")),
            Value::Str(text) => self.string(text)?,
            Value::List(list) => {
                self.members(*b"[]", &mut list.iter().map(|item| (None, item)), depth)?
            }
            Value::Map(map) => self.members(
                *b"{}",
                &mut map.iter().map(|(key, item)| (Some(key), item)),
                depth,
            )?,
            Value::Record(record) => {
                let fields = record.fields()?.iter();
                let mut members =
                    fields.filter_map(|field| Some((Some(field.json?.as_bytes()), field.value)));
                self.members(*b"{}", &mut members, depth)?;
            }
            _ => self.out.push_str("null"),
        }
        Ok(())
    }

    fn members(
        &mut self,
        [open, close]: [u8; 2],
        members: &mut dyn Iterator<Item = (Option<&'a [u8]>, Value<'a>)>,
        depth: usize,
    ) -> Result<()> {
        self.out.push(open);
        let start = self.out.len();
        for (key, value) in members {
            self.out.extend((self.out.len() > start).then_some(b','));
            self.new_line(depth + 1);
            if let Some(key) = key {
                self.string(key)?;
                self.out.push_str(if self.style == Style::Pretty {
                    ": "
                } else {
                    ":"
                });
            }
            self.value(value, depth + 1)?;
            self.heap.admit_text(self.out.len())?;
        }
        if self.out.len() > start {
            self.new_line(depth);
        }
        self.out.push(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.style == Style::Pretty {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.out.push(b'"');
        for chunk in <[u8]>::utf8_chunks(text) {
            for c in chunk.valid().chars() {
                match c {
                    '"' | '\\' => self.out.extend([b'\\', c as u8]),
                    '\x08'..='\n' | '\x0c' | '\r' => {
                        self.out.extend([b'\\', b"btn fr"[c as usize - 8]])
                    }
                    '<' | '>' | '&' if self.style == Style::Raw => self.out.push(c as u8),
                    '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                        self.heap.admit_text(self.out.len())?;
                        self.out.push_str(format!("\\u{:04x}", c as u32));
                    }
                    _ => self.out.push_char(c),
                }
            }
            self.heap.admit_text(self.out.len())?;
            self.out.push_str("\\ufffd".repeat(chunk.invalid().len()));
        }
        self.out.push(b'"');
        Ok(())
    }
}
