//! Go's `html`, `js` and `urlquery`.

use super::prelude::*;
use super::{urls, variadic};

pub(super) static FUNCTIONS: &[Function] = &[
    variadic("html", &[Any], |m, a| escaped(m, a, html)),
    variadic("js", &[Any], |m, a| escaped(m, a, javascript)),
    variadic("urlquery", &[Any], |m, a| {
        escaped(m, a, |out, text| {
            out.push_str(urls::escape(text, b" ").replace(" ", "+"))
        })
    }),
];

fn escaped<'a>(
    m: &mut Machine<'a>,
    values: &[Value<'a>],
    escape: fn(&mut Vec<u8>, &[u8]),
) -> Result<Value<'a>> {
    let shown = values.iter().map(|&value| {
        if value.is_nil() {
            Value::str("<no value>")
        } else {
            value
        }
    });
    let mut text = Vec::new();
    format::print(&mut text, m.heap, &shown.collect::<Vec<_>>())?;
    m.heap.admit(6 * text.len())?;
    m.build(|out| {
        escape(out, &text);
        Ok(())
    })
}

fn html(out: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        match byte {
            0 => out.push_char(char::REPLACEMENT_CHARACTER),
            b'"' => out.push_str("&#34;"),
            b'\'' => out.push_str("&#39;"),
            b'&' => out.push_str("&amp;"),
            b'<' => out.push_str("&lt;"),
            b'>' => out.push_str("&gt;"),
            _ => out.push(byte),
        }
    }
}

fn javascript(out: &mut Vec<u8>, text: &[u8]) {
    for (start, end, c) in text.char_indices() {
        match c {
            '\\' | '\'' | '"' => out.extend([b'\\', c as u8]),
            _ if "<>&=".contains(c) || !format::is_printable(c) && c != '\x7f' => {
                out.push_str(format!("\\u{:04X}", c as u32));
            }
            _ => out.extend_from_slice(&text[start..end]),
        }
    }
}
