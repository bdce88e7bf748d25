//! Reads a format string, and complains in the output as Go does.

use bstr::{ByteSlice, ByteVec};

use super::{Printer, Spec};
use crate::template::error::Result;
use crate::template::heap::Heap;
use crate::template::value::Value;

/// Go takes no larger width, precision or index.
const LARGEST_NUMBER: usize = 1_000_000;

pub(crate) fn printf<'a>(
    out: &mut Vec<u8>,
    heap: &'a Heap,
    format: &[u8],
    values: &[Value<'a>],
) -> Result<()> {
    let mut reader = Reader {
        rest: format,
        values,
        next: 0,
        reordered: false,
        bad_index: false,
    };
    let mut printer = Printer {
        out,
        heap,
        spec: Spec::default(),
    };
    while let Some(at) = reader.rest.iter().position(|&byte| byte == b'%') {
        printer.out.extend_from_slice(&reader.rest[..at]);
        reader.rest = &reader.rest[at + 1..];
        if let ([b's' | b'v', rest @ ..], Some(&text @ Value::Str(_))) =
            (reader.rest, values.get(reader.next))
        {
            super::write(printer.out, heap, text)?;
            (reader.rest, reader.next) = (rest, reader.next + 1);
            continue;
        }
        printer.spec = reader.spec(printer.out);
        let Some((_, end, verb)) = reader.rest.char_indices().next() else {
            printer.out.push_str("%!(NOVERB)");
            break;
        };
        reader.rest = &reader.rest[end..];
        match values.get(reader.next) {
            _ if verb == '%' => printer.out.push(b'%'),
            _ if reader.bad_index => printer.out.push_str(format!("%!{verb}(BADINDEX)")),
            None => printer.out.push_str(format!("%!{verb}(MISSING)")),
            Some(&value) => {
                if verb == 'v' {
                    printer.spec.go_syntax = std::mem::take(&mut printer.spec.sharp);
                    printer.spec.field_names = std::mem::take(&mut printer.spec.plus);
                }
                printer.value(value, verb, 0)?;
                reader.next += 1;
            }
        }
    }
    out.extend_from_slice(reader.rest);
    if !reader.reordered && reader.next < values.len() {
        for (at, &value) in values[reader.next..].iter().enumerate() {
            out.push_str(if at == 0 { "%!(EXTRA " } else { ", " });
            if !value.is_nil() {
                out.push_str(format!("{}=", value.type_name()));
            }
            super::write(out, heap, value)?;
        }
        out.push(b')');
    }
    Ok(())
}

struct Reader<'f, 'a> {
    rest: &'f [u8],
    values: &'f [Value<'a>],
    next: usize,
    /// Whether any verb had an index, which excuses values that are left over.
    reordered: bool,
    bad_index: bool,
}

impl Reader<'_, '_> {
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.rest.first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn spec(&mut self, complaints: &mut Vec<u8>) -> Spec {
        let mut spec = Spec::default();
        self.bad_index = false;
        while let [flag, rest @ ..] = self.rest {
            match flag {
                b'#' => spec.sharp = true,
                b'0' => spec.zero = true,
                b'+' => spec.plus = true,
                b'-' => spec.minus = true,
                b' ' => spec.space = true,
                _ => break,
            }
            self.rest = rest;
        }
        let mut indexed = self.index();
        if self.eat(b'*') {
            let width = self.starred();
            complaints.push_str(if width.is_none() { "%!(BADWIDTH)" } else { "" });
            spec.minus |= width.is_some_and(i64::is_negative);
            (spec.width, indexed) = (width.unwrap_or(0).unsigned_abs() as usize, false);
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.bad_index |= indexed;
        }
        if self.rest.len() > 1 && self.eat(b'.') {
            self.bad_index |= indexed;
            indexed = self.index();
            if self.eat(b'*') {
                spec.precision = self
                    .starred()
                    .and_then(|precision| precision.try_into().ok());
                complaints.push_str(if spec.precision.is_none() {
                    "%!(BADPREC)"
                } else {
                    ""
                });
                indexed = false;
            } else {
                spec.precision = Some(self.number().unwrap_or(0));
            }
        }
        if !indexed {
            self.index();
        }
        spec
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self
            .rest
            .split_at(self.rest.iter().take_while(|b| b.is_ascii_digit()).count());
        let number = digits
            .to_str()
            .ok()?
            .parse()
            .ok()
            .filter(|number| number / 10 <= LARGEST_NUMBER);
        self.rest = if number.is_some() || digits.is_empty() {
            rest
        } else {
            &[]
        };
        number
    }

    /// Reads `[n]`, and says whether there was one.
    fn index(&mut self) -> bool {
        if !self.eat(b'[') {
            return false;
        }
        self.reordered = true;
        let (digits, rest) = self.rest.split_once_str("]").unwrap_or((&[], self.rest));
        let index = digits
            .to_str()
            .ok()
            .and_then(|digits| digits.parse::<usize>().ok());
        self.rest = rest;
        match index.filter(|index| (1..=self.values.len()).contains(index)) {
            Some(index) => self.next = index - 1,
            None => self.bad_index = true,
        }
        index.is_some()
    }

    /// Takes the value for a `*`.
    fn starred(&mut self) -> Option<i64> {
        let value = *self.values.get(self.next)?;
        self.next += 1;
        match value {
            Value::Int(number, _) if number.unsigned_abs() <= LARGEST_NUMBER as u64 => Some(number),
            _ => None,
        }
    }
}
