//! Go's `fmt`.

mod number;
mod printf;
mod quote;

use bstr::{ByteSlice, ByteVec};

pub(crate) use number::shortest_digits;
pub(crate) use printf::printf;
pub(crate) use quote::{is_printable, quote};

use super::error::Result;
use super::heap::Heap;
use super::value::{IntKind, Time, Value};

/// Writes `%v`.
#[inline]
pub(crate) fn write<'a>(out: &mut Vec<u8>, heap: &'a Heap, value: Value<'a>) -> Result<()> {
    match value {
        Value::Str(text) => {
            heap.admit_text(out.len() + text.len())?;
            out.extend_from_slice(text);
            Ok(())
        }
        _ => Printer {
            out,
            heap,
            spec: Spec::default(),
        }
        .value(value, 'v', 0),
    }
}

/// `%v`, for a message.
pub(crate) fn display<'a>(heap: &'a Heap, value: Value<'a>) -> Result<String> {
    let mut out = Vec::new();
    write(&mut out, heap, value)?;
    Ok(out.into_string_lossy())
}

/// A string's own bytes, and `%v` of anything else.
pub(crate) fn to_text<'a>(heap: &'a Heap, value: Value<'a>) -> Result<&'a [u8]> {
    if let Value::Str(text) | Value::Bytes(text) = value {
        return Ok(text);
    }
    let mut out = Vec::new();
    write(&mut out, heap, value)?;
    heap.admit(out.len())?;
    Ok(heap.bytes(&out))
}

/// Writes what `fmt.Sprint` does: a space goes between neighbours of which neither is a string.
pub(crate) fn print<'a>(out: &mut Vec<u8>, heap: &'a Heap, values: &[Value<'a>]) -> Result<()> {
    let mut after_string = true;
    for &value in values {
        let is_string = matches!(value, Value::Str(_));
        if !is_string && !after_string {
            out.push(b' ');
        }
        write(out, heap, value)?;
        after_string = is_string;
    }
    Ok(())
}

/// Writes a signed count of nanoseconds as Go writes a duration.
pub(crate) fn duration(nanoseconds: i64) -> String {
    let length = std::time::Duration::from_nanos(nanoseconds.unsigned_abs());
    let sign = if nanoseconds < 0 { "-" } else { "" };
    format!(
        "{sign}{}",
        fleetlab_manifest::object::format_duration(length)
    )
}

/// What stands between `%` and a verb.
#[derive(Clone, Copy, Default)]
struct Spec {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%#v`.
    go_syntax: bool,
    /// `%+v`.
    field_names: bool,
    width: usize,
    precision: Option<usize>,
}

struct Printer<'o, 'a> {
    out: &'o mut Vec<u8>,
    heap: &'a Heap,
    spec: Spec,
}

impl<'a> Printer<'_, 'a> {
    fn value(&mut self, value: Value<'a>, verb: char, depth: usize) -> Result<()> {
        self.heap.visit(depth)?;
        self.heap.admit_text(self.out.len() + value.bytes().len())?;
        if matches!(verb, 'q' | 'x' | 'X') || self.spec.go_syntax {
            self.heap.spend(2 * value.bytes().len())?;
        }
        let takes_text = matches!(verb, 'v' | 's' | 'q' | 'x' | 'X');
        if takes_text
            && !self.spec.go_syntax
            && let Some(text) = own_text(value)
        {
            self.string(&text, verb);
            return Ok(());
        }
        let known = match value {
            _ if verb == 'T' => self.string(value.type_name().as_bytes(), 's'),
            Value::Absent | Value::Nil if depth > 0 && self.spec.go_syntax => {
                self.pad(b"interface {}(nil)")
            }
            Value::Absent | Value::Nil => (verb == 'v' || depth > 0) && self.pad(b"<nil>"),
            Value::Bool(value) => {
                matches!(verb, 'v' | 't') && self.pad(value.to_string().as_bytes())
            }
            Value::Int(number, kind) => self.integer(number, kind, verb),
            Value::Float(number) => self.float(number, verb),
            Value::Complex(real, imaginary) => self.complex(real, imaginary, verb),
            Value::Str(text) => self.string(text, verb),
            Value::Bytes(bytes) if takes_text && verb != 'v' => self.string(bytes, verb),
            _ => return self.container(value, verb, depth),
        };
        if !known {
            self.out.push_str(format!("%!{verb}("));
            if !value.is_nil() {
                self.out.push_str(format!("{}=", value.type_name()));
            }
            self.value(value, 'v', depth)?;
            self.out.push(b')');
        }
        Ok(())
    }

    fn container(&mut self, value: Value<'a>, verb: char, depth: usize) -> Result<()> {
        let go_syntax = self.spec.go_syntax;
        let (mut open, mut close) = ("[", "]");
        let mut parts: Vec<(Option<Value<'a>>, Value<'a>)> = Vec::new();
        match value {
            Value::Bytes(bytes) => {
                self.heap.admit(bytes.len() * size_of::<(Value, Value)>())?;
                parts.extend(
                    bytes
                        .iter()
                        .map(|&byte| (None, Value::Int(byte.into(), IntKind::Uint8))),
                );
            }
            Value::List(list) => parts.extend(list.iter().map(|item| (None, item))),
            Value::Map(map) => {
                open = "map[";
                parts.extend(map.iter().map(|(key, item)| (Some(Value::Str(key)), item)));
            }
            Value::Pairs(pairs) => {
                open = "map[";
                parts.extend(pairs.iter().map(|&(key, item)| (Some(key), item)));
            }
            Value::Record(record) => {
                (open, close) = (
                    if record.name.starts_with('*') {
                        "&{"
                    } else {
                        "{"
                    },
                    "}",
                );
                let fields = record.fields()?.iter().filter(|field| field.json.is_some());
                let named = go_syntax || self.spec.field_names;
                parts.extend(
                    fields.map(|field| (named.then_some(Value::str(field.name)), field.value)),
                );
            }
            _ => {}
        }
        if go_syntax {
            self.out
                .push_str(value.type_name().replace('*', "&").replace("uint8", "byte"));
            (open, close) = if value.holds_nil() {
                ("(nil", ")")
            } else {
                ("{", "}")
            };
        }
        self.out.push_str(open);
        for (at, (key, item)) in parts.into_iter().enumerate() {
            if at > 0 {
                self.out.push_str(if go_syntax { ", " } else { " " });
            }
            match (key, value) {
                (Some(name), Value::Record(_)) => self.out.push_str(name.bytes()),
                (Some(key), _) => self.value(key, verb, depth + 1)?,
                (None, _) => {}
            }
            self.out.extend(key.map(|_| b':'));
            self.value(item, verb, depth + 1)?;
        }
        self.out.push_str(close);
        Ok(())
    }

    /// Writes text, padded to the width. Like the others here, it says whether it knew the verb.
    fn pad(&mut self, text: &[u8]) -> bool {
        let Spec {
            width, minus, zero, ..
        } = self.spec;
        let missing = if width == 0 {
            0
        } else {
            width.saturating_sub(text.chars().count())
        };
        let (before, after) = if minus { (0, missing) } else { (missing, 0) };
        self.out
            .extend(std::iter::repeat_n(if zero { b'0' } else { b' ' }, before));
        self.out.extend_from_slice(text);
        self.out.extend(std::iter::repeat_n(b' ', after));
        true
    }

    fn string(&mut self, text: &[u8], verb: char) -> bool {
        let Spec {
            plus,
            sharp,
            space,
            go_syntax,
            precision,
            ..
        } = self.spec;
        let end = match (precision, verb) {
            (Some(bytes), 'x' | 'X') => bytes.min(text.len()),
            (Some(chars), _) => text
                .char_indices()
                .nth(chars)
                .map_or(text.len(), |(start, ..)| start),
            (None, _) => text.len(),
        };
        let text = &text[..end];
        let mut spelt = Vec::new();
        match verb {
            's' => return self.pad(text),
            'v' if !go_syntax => return self.pad(text),
            'q' if sharp && quote::fits_backquotes(text) => spelt = [b"`", text, b"`"].concat(),
            'q' | 'v' => quote(&mut spelt, text, '"', plus),
            'x' | 'X' => {
                for (at, byte) in text.iter().enumerate() {
                    let gap = if space && at > 0 { " " } else { "" };
                    let prefix = if sharp && (space || at == 0) {
                        "0x"
                    } else {
                        ""
                    };
                    spelt.push_str(format!("{gap}{prefix}{byte:02x}"));
                }
                if verb == 'X' {
                    spelt.make_ascii_uppercase();
                }
            }
            _ => return false,
        }
        self.pad(&spelt)
    }
}

/// What the value's `String` method returns, if it has one.
fn own_text(value: Value<'_>) -> Option<Vec<u8>> {
    Some(match value {
        Value::Int(number, IntKind::Duration) => duration(number).into(),
        Value::Int(number, IntKind::Month) => Time::month_name(number as usize).into(),
        Value::Int(number, IntKind::Weekday) => Time::day_name(number as usize).into(),
        Value::Time(time) => time.format(b"2006-01-02 15:04:05.999999999 -0700 MST"),
        Value::Record(record) => record.text()?.into(),
        _ => return None,
    })
}
