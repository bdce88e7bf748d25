//! Writes values byte for byte as `sigs.k8s.io/yaml` does, because charts hash its output.

use std::cmp::Ordering;

use serde_json::{Map, Number, Value};

use super::Dialect;
use super::resolve::{Meaning, general_format, through_json};
use super::scalars::NAMED_ESCAPES;

/// A space past this column becomes a line break.
const WIDTH: usize = 80;
/// A longer key is written after `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

/// One document, ending in a line break. Helm's `toYaml` is this without the last break.
pub fn to_string(value: &Value) -> String {
    document(value, false)
}

/// One document as version 3 of go-yaml writes it, for Helm's `toYamlPretty`: lists are indented
/// under their key, lines are never folded, and a whole float may take an exponent.
pub fn to_string_indented(value: &Value) -> String {
    document(value, true)
}

fn document(value: &Value, version3: bool) -> String {
    let mut emitter = Emitter {
        out: String::new(),
        line_start: 0,
        version3,
    };
    match value {
        Value::String(text) => emitter.string(text, Some(2)),
        _ => emitter.value(value, 0),
    }
    emitter.start_line(0);
    emitter.out
}

struct Emitter {
    out: String,
    line_start: usize,
    version3: bool,
}

impl Emitter {
    /// Writes a value from here on, with later lines at `indent`.
    fn value(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Null => self.out.push_str("null"),
            Value::Bool(true) => self.out.push_str("true"),
            Value::Bool(false) => self.out.push_str("false"),
            Value::Number(number) => self.out.push_str(&spell(number, self.version3)),
            Value::String(text) => self.string(text, Some(indent)),
            Value::Array(items) if items.is_empty() => self.out.push_str("[]"),
            Value::Object(map) if map.is_empty() => self.out.push_str("{}"),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.start_line(indent);
                    }
                    self.out.push_str("- ");
                    self.value(item, indent + 2);
                }
            }
            Value::Object(map) => {
                for (index, (key, value)) in
                    in_natural_order(map, self.version3).into_iter().enumerate()
                {
                    if index > 0 {
                        self.start_line(indent);
                    }
                    self.entry(key, value, indent);
                }
            }
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
            self.out.push_str("? ");
            self.string(key, Some(indent + 2));
            self.start_line(indent);
            self.out.push_str(": ");
            return self.value(value, indent + 2);
        }
        self.string(key, None);
        self.out.push(':');
        let inner = match value {
            Value::Array(items) if !items.is_empty() => indent + 2 * usize::from(self.version3),
            Value::Object(map) if !map.is_empty() => indent + 2,
            _ => {
                self.out.push(' ');
                return self.value(value, indent + 2);
            }
        };
        self.start_line(inner);
        self.value(value, inner);
    }

    fn start_line(&mut self, indent: usize) {
        if self.out.len() > self.line_start {
            self.line_break('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent));
    }

    fn line_break(&mut self, character: char) {
        self.out.push(character);
        self.line_start = self.out.len();
    }

    /// Without an `indent` the string stays on one line.
    fn string(&mut self, text: &str, indent: Option<usize>) {
        let pair = |first: fn(char) -> bool, second: fn(char) -> bool| {
            text.chars()
                .zip(text.chars().skip(1))
                .any(|(a, b)| first(a) && second(b))
        };
        let is_space = |c| c == ' ';
        let fits = |c| is_printable(c) || c == '\t' && self.version3 && text.contains('\n');
        let ascii_line = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let multiline = !ascii_line && text.contains(is_break);
        let needs_escapes =
            !ascii_line && (!text.chars().all(fits) || multiline && pair(is_space, is_break));
        match indent {
            _ if needs_escapes => self.double_quoted(text, indent),
            Some(indent) if multiline && text.contains('\n') && !text.ends_with(' ') => {
                self.literal(text, indent);
            }
            _ if multiline && (text.contains('\n') || pair(is_break, is_space)) => {
                self.double_quoted(text, indent);
            }
            _ if looks_typed(text) => self.double_quoted(text, indent),
            _ if multiline || looks_structured(text) => {
                self.out.push('\'');
                self.folded(&text.replace('\'', "''"), indent);
                self.out.push('\'');
            }
            _ => self.folded(text, indent),
        }
    }

    /// Where the next line starts, if this one is full.
    fn overflow(&self, indent: Option<usize>) -> Option<usize> {
        let line = &self.out[self.line_start..];
        indent.filter(|_| !self.version3 && line.len() > WIDTH && line.chars().nth(WIDTH).is_some())
    }

    /// Writes text, and breaks full lines at single spaces.
    fn folded(&mut self, text: &str, indent: Option<usize>) {
        if text.is_ascii() && !text.contains(' ') {
            return self.out.push_str(text);
        }
        for (offset, character) in text.char_indices() {
            let (before, after) = (&text[..offset], &text[offset + character.len_utf8()..]);
            let is_word = |neighbour: Option<char>| neighbour.is_some_and(|c| c != ' ');
            if is_break(character) {
                self.line_break(character);
            } else if character == ' '
                && is_word(before.chars().next_back())
                && is_word(after.chars().next())
                && let Some(indent) = self.overflow(indent)
            {
                self.start_line(indent);
            } else {
                if before.ends_with(is_break) {
                    self.start_line(indent.unwrap_or_default());
                }
                self.out.push(character);
            }
        }
    }

    fn double_quoted(&mut self, text: &str, indent: Option<usize>) {
        // go-yaml means to escape each byte order mark, but only ever tests the first character.
        let escapes_all = text.starts_with('\u{feff}');
        self.out.push('"');
        for (offset, c) in text.char_indices() {
            if escapes_all || !is_printable(c) || is_break(c) || matches!(c, '"' | '\\') {
                self.escape(c);
            } else if c == ' '
                && (1..text.len() - 1).contains(&offset)
                && !text[..offset].ends_with(' ')
                && let Some(indent) = self.overflow(indent)
            {
                self.start_line(indent);
                if text[offset + 1..].starts_with(' ') {
                    self.out.push('\\');
                }
            } else {
                self.out.push(c);
            }
        }
        self.out.push('"');
    }

    fn escape(&mut self, character: char) {
        self.out.push('\\');
        match (
            NAMED_ESCAPES.iter().find(|(_, c)| *c == character),
            character as u32,
        ) {
            (Some((letter, _)), _) => self.out.push(char::from(*letter)),
            _ if matches!(character, '"' | '\\') => self.out.push(character),
            (_, code @ ..=0xFF) => self.out.push_str(&format!("x{code:02X}")),
            (_, code @ ..=0xFFFF) => self.out.push_str(&format!("u{code:04X}")),
            (_, code) => self.out.push_str(&format!("U{code:08X}")),
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.out.push('|');
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.out.push('2');
        }
        match text.strip_suffix(is_break) {
            None => self.out.push('-'),
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => self.out.push('+'),
            Some(_) => {}
        }
        self.line_break('\n');
        for line in text.split_inclusive(is_break) {
            if !line.starts_with(is_break) {
                self.start_line(indent);
            }
            self.out.push_str(line);
            if line.ends_with(is_break) {
                self.line_start = self.out.len();
            }
        }
    }
}

fn spell(number: &Number, keeps_floats: bool) -> String {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
        return number.to_string();
    };
    match through_json(float) {
        integer if !integer.is_f64() && !keeps_floats => integer.to_string(),
        _ => general_format(format!("{float:e}"), float.to_string()),
    }
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

/// Whether the text, unquoted, would be read as something other than a string.
fn looks_typed(text: &str) -> bool {
    Meaning::of_plain(text, Dialect::Helm) != Meaning::Text || is_sexagesimal(text)
}

/// `1:30` is 90 to other readers of YAML 1.1.
fn is_sexagesimal(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    let digits = |part: &str| {
        part.bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'_')
    };
    let below_sixty =
        |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    whole.split_once(':').is_some_and(|(first, rest)| {
        digits(first) && digits(fraction) && rest.split(':').all(below_sixty)
    })
}

/// Whether one line of text, unquoted, would lose spaces or be taken for syntax.
fn looks_structured(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes
        .first()
        .is_some_and(|first| b" #,[]{}&*!|>'\"%@`".contains(first))
        || matches!(
            bytes,
            [b'-' | b'?']
                | [b'-' | b'?', b' ', ..]
                | [b'-', b'-', b'-', ..]
                | [b'.', b'.', b'.', ..]
                | [.., b' ' | b':']
        )
        || bytes
            .array_windows()
            .any(|pair| matches!(pair, b": " | b" #"))
}

fn in_natural_order(map: &Map<String, Value>, version3: bool) -> Vec<(&String, &Value)> {
    // By insertion: the order is not transitive for every key, and `sort_by` may panic on that.
    let mut entries: Vec<(&String, &Value)> = Vec::with_capacity(map.len());
    for entry in map {
        let precedes = |(key, _): &(&String, _)| natural_order(key, entry.0, version3).is_lt();
        if entries.last().is_none_or(precedes) {
            entries.push(entry);
        } else {
            entries.insert(entries.partition_point(precedes), entry);
        }
    }
    entries
}

/// Letters come after everything else, and runs of digits compare as numbers: `_x B a2 a10`.
/// In version 3, letters come first just after a digit.
fn natural_order(left: &str, right: &str, version3: bool) -> Ordering {
    let mut pairs = left.char_indices().zip(right.chars());
    let Some(((offset, a), b)) = pairs.find(|((_, a), b)| a != b) else {
        return left.len().cmp(&right.len());
    };
    if a.is_alphabetic() || b.is_alphabetic() {
        let letters_first = version3 && left[..offset].ends_with(|c: char| c.is_ascii_digit());
        let rank = |c: char| (c.is_alphabetic() != letters_first, c);
        return rank(a).cmp(&rank(b));
    }
    let mut shared_digits = left[..offset].bytes().rev().take_while(u8::is_ascii_digit);
    let inside_number = (a == '0' || b == '0') && shared_digits.any(|digit| digit != b'0');
    let number = |text: &str| {
        let digits = text[offset..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((i64::from(inside_number), 0), |(number, length), digit| {
            (
                number
                    .wrapping_mul(10)
                    .wrapping_add(i64::from(digit - b'0')),
                length + 1,
            )
        })
    };
    (number(left), a).cmp(&(number(right), b))
}
