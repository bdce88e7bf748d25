//! A place in the text, and the white space and comments between tokens.

use super::Error;

const SPACES: u64 = u64::from_le_bytes([b' '; 8]);
const TOP_BITS: u64 = u64::from_le_bytes([0x80; 8]);

/// Where a token starts.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub offset: usize,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 0, in bytes.
    pub column: isize,
}

pub(super) struct Cursor<'a> {
    pub text: &'a str,
    pub bytes: &'a [u8],
    pub offset: usize,
    pub line: usize,
    line_start: usize,
    /// Whether a block collection may start here: only indentation and the indicators of outer
    /// entries precede on this line.
    pub fresh: bool,
    pub in_flow: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let start = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        Self {
            text,
            bytes: text.as_bytes(),
            offset: start,
            line: 1,
            line_start: start,
            fresh: true,
            in_flow: false,
        }
    }

    /// The byte at `offset`, or past the end 0, which no YAML text contains.
    #[inline(always)]
    pub fn byte(&self, offset: usize) -> u8 {
        if offset < self.bytes.len() {
            self.bytes[offset]
        } else {
            0
        }
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.byte(self.offset)
    }

    #[inline(always)]
    pub fn column(&self) -> isize {
        (self.offset - self.line_start) as isize
    }

    #[inline(always)]
    pub fn mark(&self) -> Mark {
        Mark {
            offset: self.offset,
            line: self.line,
            column: self.column(),
        }
    }

    /// The length of the line break at `offset`, or 0. As in YAML 1.1, NEL, LS and PS are breaks.
    #[inline(always)]
    pub fn break_width(&self, offset: usize) -> usize {
        match self.byte(offset) {
            b'\n' => 1,
            b'\r' => 1 + usize::from(self.byte(offset + 1) == b'\n'),
            0xC2 if self.byte(offset + 1) == 0x85 => 2,
            0xE2 if self.byte(offset + 1) == 0x80 && self.byte(offset + 2) & !1 == 0xA8 => 3,
            _ => 0,
        }
    }

    /// Whether a blank, a line break or the end is at `offset`.
    #[inline(always)]
    pub fn is_space(&self, offset: usize) -> bool {
        matches!(self.byte(offset), b' ' | b'\t' | 0) || self.break_width(offset) > 0
    }

    /// Whether `indicator` stands here with space after it.
    #[inline(always)]
    pub fn at_indicator(&self, indicator: u8) -> bool {
        self.peek() == indicator && self.is_space(self.offset + 1)
    }

    /// Whether `---` or `...`, as given by its character, starts this line.
    pub fn at_marker(&self, character: u8) -> bool {
        self.offset == self.line_start
            && self.bytes[self.offset..].starts_with(&[character; 3])
            && self.is_space(self.offset + 3)
    }

    /// Whether the document's content has ended.
    #[inline(always)]
    pub fn at_boundary(&self) -> bool {
        match self.peek() {
            0 => true,
            b'%' => self.offset == self.line_start,
            character @ (b'-' | b'.') => self.at_marker(character),
            _ => false,
        }
    }

    /// Steps over a line break, if one is here, and returns what it stands for in a scalar.
    #[inline(always)]
    pub fn take_break(&mut self) -> Option<&'a str> {
        let width = self.break_width(self.offset);
        if width == 0 {
            return None;
        }
        self.offset += width;
        self.line += 1;
        self.line_start = self.offset;
        Some(if width == 3 {
            &self.text[self.offset - 3..self.offset]
        } else {
            "\n"
        })
    }

    #[inline(always)]
    pub fn skip_blanks(&mut self) {
        while let b' ' | b'\t' = self.peek() {
            self.offset += 1;
        }
    }

    /// Steps over spaces, eight at a time: half of a large manifest is indentation.
    #[inline(always)]
    pub fn skip_spaces(&mut self) {
        self.skip_words(|word| word ^ SPACES);
        while self.peek() == b' ' {
            self.offset += 1;
        }
    }

    /// Steps up to the first byte in which `stops` sets a bit, or to within a word of the end.
    #[inline(always)]
    fn skip_words(&mut self, stops: impl Fn(u64) -> u64) {
        while let Some(word) = self.bytes.get(self.offset..).and_then(<[u8]>::first_chunk) {
            let passed = stops(u64::from_le_bytes(*word)).trailing_zeros() as usize / 8;
            self.offset += passed;
            if passed < word.len() {
                return;
            }
        }
    }

    pub fn skip_to_line_end(&mut self) {
        loop {
            // A byte below the space borrows, and one past ASCII has its top bit already.
            self.skip_words(|word| (word.wrapping_sub(SPACES) | word) & TOP_BITS);
            if self.peek() == 0 || self.break_width(self.offset) > 0 {
                return;
            }
            self.offset += 1;
        }
    }

    pub fn skip_to_token(&mut self) -> Result<(), Error> {
        loop {
            match self.peek() {
                b' ' => self.skip_spaces(),
                b'#' => self.skip_to_line_end(),
                b'\t' if self.fresh && !self.in_flow => {
                    return Err(self.error("found a tab in the indentation: use spaces"));
                }
                b'\t' => self.offset += 1,
                _ => match self.take_break() {
                    Some(_) => self.fresh = true,
                    None => return Ok(()),
                },
            }
        }
    }

    /// Steps over the bytes that `belongs` accepts, which must all be ASCII.
    pub fn take_while(&mut self, belongs: fn(u8) -> bool) -> &'a str {
        let start = self.offset;
        while belongs(self.peek()) {
            self.offset += 1;
        }
        &self.text[start..self.offset]
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.error_at(self.offset, message)
    }

    #[cold]
    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Error {
        Error::at(self.text, offset, message)
    }
}
