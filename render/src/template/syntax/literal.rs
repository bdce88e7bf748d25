//! Go's spellings of strings, characters and numbers.

use bstr::{ByteSlice, ByteVec};

use super::expression::word_length;
use super::parser::Parser;
use super::{Kind, Literal, Mistake, Span};
use crate::template::error::Result;

impl Parser<'_> {
    /// Reads up to the closing quote, and returns the span between the two.
    fn quoted(&mut self, what: &str) -> Result<Span> {
        let quote = self.source[self.at];
        let start = self.at + 1;
        let mut end = start;
        loop {
            match self.source[end..] {
                [byte, ..] if byte == quote => break,
                [_, ..] if quote == b'`' => end += 1,
                [] | [b'\n', ..] | [b'\\'] | [b'\\', b'\n', ..] => {
                    return Err(self.error(format!("unterminated {what}")));
                }
                [b'\\', ..] => end += 2,
                _ => end += 1,
            }
        }
        self.at = end + 1;
        Ok(Span::new(start, end))
    }

    pub(super) fn string(&mut self) -> Result<Literal> {
        let raw = self.peek() == Some(b'`');
        let span = self.quoted(if raw {
            "raw quoted string"
        } else {
            "quoted string"
        })?;
        let mut text = &self.source[span.range()];
        if !text.contains(if raw { &b'\r' } else { &b'\\' }) {
            return Ok(Literal::Source(span));
        }
        let start = self.unit.unescaped.len();
        if raw {
            self.unit
                .unescaped
                .extend(text.iter().filter(|&&byte| byte != b'\r'));
        }
        while !raw && !text.is_empty() {
            match unescape(&mut text, b'"').ok_or_else(|| self.error("invalid syntax"))? {
                Escaped::Byte(byte) => self.unit.unescaped.push(byte),
                Escaped::Char(c) => self.unit.unescaped.push_char(c),
            }
        }
        Ok(Literal::Unescaped(Span::new(
            start,
            self.unit.unescaped.len(),
        )))
    }

    pub(super) fn character(&mut self) -> Result<Kind> {
        let whole = &self.source[self.quoted("character constant")?.range()];
        let mut text = whole;
        match unescape(&mut text, b'\'').filter(|_| text.is_empty()) {
            Some(Escaped::Byte(byte)) => Ok(Kind::Int(byte.into())),
            Some(Escaped::Char(c)) => Ok(Kind::Int(u32::from(c).into())),
            None => Err(self.error(format!(
                "malformed character constant: '{}'",
                whole.as_bstr()
            ))),
        }
    }

    pub(super) fn number(&mut self) -> Result<Kind> {
        let first = self.number_text()?;
        if matches!(self.peek(), Some(b'+' | b'-')) {
            let second = self.number_text()?;
            let parts = parse_float(&first).zip(second.strip_suffix('i').and_then(parse_float));
            let complex = parts.map(|(real, imaginary)| Kind::Complex(real, imaginary));
            return complex
                .ok_or_else(|| self.error(format!("bad number syntax: \"{first}{second}\"")));
        }
        if let Some(imaginary) = first.strip_suffix('i').and_then(parse_float) {
            return Ok(Kind::Complex(0.0, imaginary));
        }
        match (parse_integer(&first), parse_float(&first)) {
            (Some(integer), _)
                if u64::try_from(integer).is_ok() || i64::try_from(integer).is_ok() =>
            {
                Ok(i64::try_from(integer).map_or(Kind::Mistake(Mistake::Overflow), Kind::Int))
            }
            (_, Some(float)) if first.contains(['.', 'e', 'E', 'p', 'P']) => Ok(Kind::Float(float)),
            (_, Some(_)) => Err(self.error(format!("integer overflow: {first:?}"))),
            (_, None) => Err(self.error(format!("illegal number syntax: {first:?}"))),
        }
    }

    fn number_text(&mut self) -> Result<String> {
        let start = self.at;
        self.accept(b"+-");
        let (digits, exponent): (&[u8], &[u8]) = match self.rest() {
            [b'0', b'x' | b'X', ..] => (b"0123456789abcdefABCDEF_", b"pP"),
            [b'0', b'o' | b'O', ..] => (b"01234567_", b""),
            [b'0', b'b' | b'B', ..] => (b"01_", b""),
            _ => (b"0123456789_", b"eE"),
        };
        self.at += if exponent == b"eE" { 0 } else { 2 };
        while self.accept(digits) {}
        if self.accept(b".") {
            while self.accept(digits) {}
        }
        if self.accept(exponent) {
            self.accept(b"+-");
            while self.accept(b"0123456789_") {}
        }
        self.accept(b"i");
        let excess = word_length(self.rest());
        let text = self.source[start..self.at + excess.min(1)]
            .to_str_lossy()
            .into_owned();
        if excess > 0 {
            Err(self.error(format!("bad number syntax: {text:?}")))
        } else {
            Ok(text)
        }
    }

    fn accept(&mut self, any_of: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| any_of.contains(&byte));
        self.at += usize::from(found);
        found
    }
}

enum Escaped {
    Byte(u8),
    Char(char),
}

/// Takes one character or escape from the front of `text`.
fn unescape(text: &mut &[u8], quote: u8) -> Option<Escaped> {
    let number = |digits: std::ops::Range<usize>, radix| {
        text.get(digits)?.iter().try_fold(0, |sum, &d| {
            Some(sum * radix + char::from(d).to_digit(radix)?)
        })
    };
    let (escaped, length) = match **text {
        [b'\\', b'x', ..] => (Escaped::Byte(number(2..4, 16)? as u8), 4),
        [b'\\', b'u', ..] => (Escaped::Char(char::from_u32(number(2..6, 16)?)?), 6),
        [b'\\', b'U', ..] => (Escaped::Char(char::from_u32(number(2..10, 16)?)?), 10),
        [b'\\', b'0'..=b'7', ..] => (Escaped::Byte(number(1..4, 8)?.try_into().ok()?), 4),
        [b'\\', same, ..] if same == quote || same == b'\\' => (Escaped::Byte(same), 2),
        [b'\\', letter, ..] => (
            Escaped::Byte(b"\x07\x08\x0c\n\r\t\x0b"[b"abfnrtv".find_byte(letter)?]),
            2,
        ),
        _ => text
            .char_indices()
            .next()
            .map(|(_, end, c)| (Escaped::Char(c), end))?,
    };
    *text = &text[length..];
    Some(escaped)
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

/// The digits without underscores, each of which must stand between digits or after a base.
fn without_underscores(text: &str) -> Option<String> {
    let hex = text.starts_with("0x");
    let digit = |c: char| c.is_ascii_digit() || hex && c.is_ascii_hexdigit();
    let mut pairs = text.split('_').zip(text.split('_').skip(1));
    let placed = pairs.all(|(before, after)| {
        (before.ends_with(digit) || matches!(before, "0x" | "0o" | "0b"))
            && after.starts_with(digit)
    });
    placed.then(|| text.replace('_', ""))
}

/// Go's `strconv.ParseInt` with base 0, before its check of the range.
pub(crate) fn parse_integer(text: &str) -> Option<i128> {
    let (negative, text) = split_sign(text);
    let text = without_underscores(&text.to_ascii_lowercase())?;
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'o', ..] => (8, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        [b'0', ..] => (8, &*text),
        _ => (10, &*text),
    };
    let magnitude = i128::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with(['+', '-']))?;
    Some(if negative { -magnitude } else { magnitude })
}

/// Go's `strconv.ParseFloat`.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let (negative, text) = split_sign(text);
    let text = without_underscores(&text.to_ascii_lowercase())?;
    let magnitude = match text.strip_prefix("0x") {
        Some(hex) => {
            let (mantissa, exponent) = hex.split_once('p')?;
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
            let exponent = exponent
                .parse::<i32>()
                .ok()?
                .saturating_sub(4 * fraction.len() as i32);
            mantissa as f64 * 2f64.powi(exponent)
        }
        None if text.starts_with(['+', '-']) => return None,
        None => text.parse().ok()?,
    };
    let overflowed = magnitude.is_infinite() && !text.starts_with("inf");
    (!overflowed).then_some(if negative { -magnitude } else { magnitude })
}
