//! The text of plain, quoted and block scalars.

use std::borrow::Cow;

use super::cursor::{Cursor, Mark};
use super::{Error, Style};

#[derive(Clone)]
pub(super) struct Scalar<'a> {
    pub text: Cow<'a, str>,
    pub style: Style,
    pub start: Mark,
    pub end: usize,
}

impl Scalar<'_> {
    pub fn empty(start: Mark) -> Self {
        Self {
            text: Cow::Borrowed(""),
            style: Style::Plain,
            start,
            end: start.offset,
        }
    }
}

/// The bytes that cannot end a plain scalar, whatever follows them.
static ORDINARY: [bool; 256] = {
    let mut table = [true; 256];
    let special = b"\0\t\n\r :,?[]{}\xC2\xE2";
    let mut index = 0;
    while index < special.len() {
        table[special[index] as usize] = false;
        index += 1;
    }
    table
};

/// The line breaks between two lines of a scalar.
#[derive(Default)]
struct Gap<'a> {
    first: &'a str,
    rest: String,
}

impl Gap<'_> {
    /// A lone newline becomes a space, and before empty lines it is dropped.
    fn fold_into(&self, text: &mut String) {
        match self.first {
            "\n" if self.rest.is_empty() => text.push(' '),
            "\n" => {}
            other => text.push_str(other),
        }
        text.push_str(&self.rest);
    }
}

impl<'a> Cursor<'a> {
    /// Reads a plain scalar whose later lines are indented by more than `parent`, and the white
    /// space after it.
    pub fn plain(&mut self, parent: isize) -> Result<Scalar<'a>, Error> {
        let start = self.mark();
        let mut end = self.plain_line();
        let mut text = Cow::Borrowed(&self.text[start.offset..end]);
        self.fresh = false;
        while let Some(first) = self.take_break() {
            let gap = self.gap(first, parent)?;
            let from = self.offset;
            self.fresh = true;
            if self.column() <= parent && !self.in_flow
                || self.at_marker(b'-')
                || self.at_marker(b'.')
            {
                break;
            }
            let line_end = self.plain_line();
            if line_end == from {
                break;
            }
            end = line_end;
            self.fresh = false;
            gap.fold_into(text.to_mut());
            text.to_mut().push_str(&self.text[from..end]);
        }
        Ok(Scalar {
            text,
            style: Style::Plain,
            start,
            end,
        })
    }

    /// Steps over one line of a plain scalar and the blanks after it, and returns where it ends.
    fn plain_line(&mut self) -> usize {
        let mut end = self.offset;
        while self.peek() != b'#' {
            let mut offset = self.offset;
            loop {
                while offset < self.bytes.len() && ORDINARY[self.bytes[offset] as usize] {
                    offset += 1;
                }
                let ends = match self.byte(offset) {
                    b':' => self.is_space(offset + 1),
                    b',' | b'?' | b'[' | b']' | b'{' | b'}' => self.in_flow,
                    _ => self.is_space(offset),
                };
                if ends {
                    break;
                }
                offset += 1;
            }
            if offset == self.offset {
                break;
            }
            end = offset;
            self.offset = offset;
            self.skip_blanks();
        }
        end
    }

    /// Steps over the empty lines and indentation that follow the break `first`.
    fn gap(&mut self, first: &'a str, parent: isize) -> Result<Gap<'a>, Error> {
        let mut rest = String::new();
        loop {
            match self.peek() {
                b'\t' if self.column() <= parent => {
                    return Err(self.error("found a tab in the indentation: use spaces"));
                }
                b' ' => self.skip_spaces(),
                b'\t' => self.offset += 1,
                _ => match self.take_break() {
                    Some(line_break) => rest.push_str(line_break),
                    None => return Ok(Gap { first, rest }),
                },
            }
        }
    }

    pub fn quoted(&mut self) -> Result<Scalar<'a>, Error> {
        let (start, quote) = (self.mark(), self.peek());
        self.offset += 1;
        self.fresh = false;
        let mut text = String::new();
        let mut from = self.offset;
        let text = loop {
            let byte = self.peek();
            if byte == quote && (quote == b'"' || self.byte(self.offset + 1) != quote) {
                let rest = &self.text[from..self.offset];
                self.offset += 1;
                break if text.is_empty() {
                    Cow::Borrowed(rest)
                } else {
                    Cow::Owned(text + rest)
                };
            } else if byte == quote {
                text.push_str(&self.text[from..=self.offset]);
                self.offset += 2;
            } else if byte == b'\\' && quote == b'"' {
                text.push_str(&self.text[from..self.offset]);
                self.offset += 1;
                match self.take_break() {
                    Some(_) => self.gap("", -1)?.fold_into(&mut text),
                    None => text.push(self.escape()?),
                }
            } else if byte == 0 {
                return Err(self.error_at(start.offset, "this quote is never closed"));
            } else if matches!(byte, b' '..=b'~') {
                self.offset += 1;
                continue;
            } else {
                let line_end = self.offset;
                let Some(first) = self.take_break() else {
                    self.offset += 1;
                    continue;
                };
                text.push_str(self.text[from..line_end].trim_end_matches([' ', '\t']));
                self.gap(first, -1)?.fold_into(&mut text);
            }
            if self.at_marker(b'-') || self.at_marker(b'.') {
                let message = "this quote is not closed before the document ends";
                return Err(self.error_at(start.offset, message));
            }
            from = self.offset;
        };
        let style = if quote == b'"' {
            Style::DoubleQuoted
        } else {
            Style::SingleQuoted
        };
        Ok(Scalar {
            text,
            style,
            start,
            end: self.offset,
        })
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<char, Error> {
        let backslash = self.offset - 1;
        let letter = self.peek();
        self.offset += 1;
        let digits = match letter {
            b'x' => 2,
            b'u' => 4,
            b'U' => 8,
            b' ' | b'\t' | b'"' | b'\'' | b'\\' => return Ok(char::from(letter)),
            _ => {
                let named = NAMED_ESCAPES.iter().find(|(name, _)| *name == letter);
                let message = "found unknown escape character: write `\\\\` or use single quotes";
                return named
                    .map(|(_, c)| *c)
                    .ok_or_else(|| self.error_at(backslash, message));
            }
        };
        let character = (self.text.get(self.offset..self.offset + digits))
            .filter(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .and_then(|hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?))
            .ok_or_else(|| self.error_at(backslash, "found invalid Unicode character escape"))?;
        self.offset += digits;
        Ok(character)
    }

    /// Reads a `|` or `>` scalar that belongs to a collection at column `parent`.
    pub fn block_scalar(&mut self, parent: isize) -> Result<Scalar<'a>, Error> {
        let start = self.mark();
        let folds = self.peek() == b'>';
        self.offset += 1;
        let (mut chomping, mut indent) = (None, None);
        loop {
            match self.peek() {
                sign @ (b'+' | b'-') if chomping.is_none() => chomping = Some(sign),
                digit @ b'1'..=b'9' if indent.is_none() => {
                    indent = Some(parent.max(0) + isize::from(digit - b'0'));
                }
                _ => break,
            }
            self.offset += 1;
        }
        let mut end = self.offset;
        self.skip_blanks();
        if self.peek() == b'#' {
            self.skip_to_line_end();
        }
        if self.take_break().is_none() && self.peek() != 0 {
            return Err(self.error("a block scalar's text must start on the next line"));
        }

        let mut gap = Gap::default();
        let deepest = self.block_indentation(indent.unwrap_or(isize::MAX), &mut gap.rest)?;
        let indent = indent.unwrap_or(deepest.max(parent + 1).max(1));
        let mut text = String::new();
        let mut previous_folds = false;
        while self.column() == indent && self.peek() != 0 {
            let line_folds = folds && !matches!(self.peek(), b' ' | b'\t');
            if line_folds && previous_folds {
                gap.fold_into(&mut text);
            } else {
                text.push_str(gap.first);
                text.push_str(&gap.rest);
            }
            previous_folds = line_folds;
            let from = self.offset;
            self.skip_to_line_end();
            end = self.offset;
            text.push_str(&self.text[from..end]);
            gap.first = self.take_break().unwrap_or_default();
            gap.rest.clear();
            self.block_indentation(indent, &mut gap.rest)?;
        }
        if chomping != Some(b'-') {
            text.push_str(gap.first);
        }
        if chomping == Some(b'+') {
            text.push_str(&gap.rest);
        }
        self.fresh = true;
        let style = if folds { Style::Folded } else { Style::Literal };
        Ok(Scalar {
            text: Cow::Owned(text),
            style,
            start,
            end,
        })
    }

    /// Steps over empty lines and up to `indent` spaces, and returns the deepest column reached.
    fn block_indentation(&mut self, indent: isize, breaks: &mut String) -> Result<isize, Error> {
        let mut deepest = 0;
        loop {
            if self.column() < indent {
                self.skip_spaces();
                self.offset -= (self.column() - indent).max(0) as usize;
            }
            deepest = deepest.max(self.column());
            if self.peek() == b'\t' && self.column() < indent {
                return Err(self.error("found a tab in the indentation: use spaces"));
            }
            match self.take_break() {
                Some(line_break) => breaks.push_str(line_break),
                None => return Ok(deepest),
            }
        }
    }
}

/// The letter after a backslash, and the character that the pair stands for.
pub(super) const NAMED_ESCAPES: [(u8, char); 13] = [
    (b'n', '\n'),
    (b't', '\t'),
    (b'r', '\r'),
    (b'0', '\0'),
    (b'a', '\u{7}'),
    (b'b', '\u{8}'),
    (b'v', '\u{b}'),
    (b'f', '\u{c}'),
    (b'e', '\u{1b}'),
    (b'N', '\u{85}'),
    (b'_', '\u{a0}'),
    (b'L', '\u{2028}'),
    (b'P', '\u{2029}'),
];
