//! Go's regular expressions, run by the `regex` crate.
//!
//! The two agree on matching but not on spelling. In Go `\d`, `\w`, `\s` and `\b` are ASCII, a brace
//! that starts no repetition is text, `\Q…\E` quotes, and a class knows no nesting or set operators.

use std::fmt::Write;

pub use regex::Regex;

const MOST_REPEATS: u32 = 1000;

/// Why a pattern is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("error parsing regexp: {problem}: `{pattern}`")]
pub struct Error {
    problem: String,
    pattern: String,
}

/// Compiles a pattern written for Go.
pub fn compile(pattern: &str) -> Result<Regex, Error> {
    let error = |problem: &str| Error {
        problem: problem.to_owned(),
        pattern: pattern.to_owned(),
    };
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
    };
    translator.run().map_err(error)?;
    Regex::new(&translator.out).map_err(|cause| {
        // The message's other lines quote the translated pattern, which the user never wrote.
        error(
            cause
                .to_string()
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: "),
        )
    })
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

type Problem = &'static str;

impl Translator<'_> {
    fn run(&mut self) -> Result<(), Problem> {
        let mut after_repetition = false;
        while !self.rest.is_empty() {
            let is_repetition = self.repetition()?;
            if is_repetition && after_repetition {
                return Err("invalid nested repetition operator");
            }
            after_repetition = is_repetition;
            if !is_repetition {
                self.atom()?;
            }
        }
        Ok(())
    }

    fn repetition(&mut self) -> Result<bool, Problem> {
        let length = if self.rest.starts_with(['*', '+', '?']) {
            1
        } else {
            counts(self.rest)?
        };
        if length > 0 {
            self.copy(length + usize::from(self.rest[length..].starts_with('?')));
        }
        Ok(length > 0)
    }

    fn atom(&mut self) -> Result<(), Problem> {
        if self.take("[") {
            self.class()?;
        } else if let Some(group) = self.rest.strip_prefix("(?") {
            let after_flags = group.trim_start_matches(['i', 'm', 's', 'U', '-']);
            let is_named = group.starts_with("P<") || group.starts_with('<');
            if !is_named && !after_flags.starts_with([':', ')']) {
                return Err("invalid or unsupported Perl syntax");
            }
            self.copy(2);
        } else if self.take(r"\Q") {
            let (text, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.out.push_str(&regex::escape(text));
            self.rest = rest;
        } else if self.take(r"\b") {
            self.out.push_str(r"(?-u:\b)");
        } else if self.take(r"\B") {
            self.out.push_str(r"(?-u:\B)");
        } else if self.rest.starts_with(r"\A") || self.rest.starts_with(r"\z") {
            self.copy(2);
        } else if self.rest.starts_with(['(', ')', '|', '.', '^', '$']) {
            self.copy(1);
        } else if !self.named_class()? {
            self.character()?;
        }
        Ok(())
    }

    fn class(&mut self) -> Result<(), Problem> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            if self.rest.starts_with("[:")
                && let Some(length) = self.rest[2..].find(":]")
            {
                self.copy(length + 4);
            } else if !self.named_class()? {
                self.character()?;
                if self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                    self.copy(1);
                    self.character()?;
                }
            }
            if self.rest.starts_with(']') {
                self.copy(1);
                return Ok(());
            }
        }
    }

    /// Translates `\d`, `\p{Greek}` and their like.
    fn named_class(&mut self) -> Result<bool, Problem> {
        let class = match self.rest.as_bytes() {
            [b'\\', b'd', ..] => "[0-9]",
            [b'\\', b'D', ..] => "[^0-9]",
            [b'\\', b'w', ..] => "[0-9A-Za-z_]",
            [b'\\', b'W', ..] => "[^0-9A-Za-z_]",
            [b'\\', b's', ..] => r"[\t\n\f\r ]",
            [b'\\', b'S', ..] => r"[^\t\n\f\r ]",
            [b'\\', letter @ (b'p' | b'P'), ..] => {
                self.rest = &self.rest[2..];
                let parts = match self.rest.strip_prefix('{') {
                    Some(braced) => braced.split_once('}'),
                    None => self.rest.split_at_checked(1),
                };
                let (name, rest) = parts.ok_or("invalid character class range")?;
                let letter = if (*letter == b'P') == name.starts_with('^') {
                    'p'
                } else {
                    'P'
                };
                let _ = write!(self.out, r"\{letter}{{{}}}", name.trim_start_matches('^'));
                self.rest = rest;
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.out.push_str(class);
        self.rest = &self.rest[2..];
        Ok(true)
    }

    /// Translates one character that stands for itself, escaped or not.
    fn character(&mut self) -> Result<(), Problem> {
        let character = if self.take(r"\") {
            self.escape().ok_or("invalid escape sequence")?
        } else {
            self.next().ok_or("missing closing ]")?
        };
        self.out
            .push_str(&regex::escape(character.encode_utf8(&mut [0; 4])));
        Ok(())
    }

    fn escape(&mut self) -> Option<char> {
        let octal = self
            .rest
            .bytes()
            .take(3)
            .take_while(|byte| matches!(byte, b'0'..=b'7'))
            .count();
        let (radix, (digits, rest)) = if octal > 1 || self.rest.starts_with('0') {
            (8, self.rest.split_at(octal))
        } else if self.take("x{") {
            (16, self.rest.split_once('}')?)
        } else if self.take("x") {
            (16, self.rest.split_at_checked(2)?)
        } else {
            return match self.next()? {
                'a' => Some('\x07'),
                'f' => Some('\x0c'),
                'n' => Some('\n'),
                'r' => Some('\r'),
                't' => Some('\t'),
                'v' => Some('\x0b'),
                other => (other.is_ascii() && !other.is_alphanumeric()).then_some(other),
            };
        };
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    }

    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn copy(&mut self, length: usize) {
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
    }
}

/// The length of the `{n}`, `{n,}` or `{n,m}` that starts `text`, or 0.
fn counts(text: &str) -> Result<usize, Problem> {
    let Some(inner) = text.strip_prefix('{') else {
        return Ok(0);
    };
    let length = inner
        .bytes()
        .take_while(|byte| matches!(byte, b'0'..=b'9' | b','))
        .count();
    let counts = inner[..length]
        .strip_suffix(',')
        .filter(|least| !least.contains(','));
    let counts: Vec<&str> = counts.unwrap_or(&inner[..length]).split(',').collect();
    let is_count = |count: &&str| *count == "0" || !(count.is_empty() || count.starts_with('0'));
    if !inner[length..].starts_with('}') || counts.len() > 2 || !counts.iter().all(is_count) {
        return Ok(0);
    }
    if counts
        .iter()
        .all(|count| count.parse().is_ok_and(|count: u32| count <= MOST_REPEATS))
    {
        Ok(length + 2)
    } else {
        Err("invalid repeat count")
    }
}
