//! Go's file name patterns: `*`, `?`, `[a-z]`, `[^a]` and `\`. Neither wildcard matches `/`.

use std::iter::Peekable;
use std::str::Chars;

/// A compiled pattern.
#[derive(Clone, Debug)]
pub struct Glob(Vec<Token>);

/// A pattern with an unclosed or empty class, or a `\` at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("syntax error in pattern")]
pub struct BadPattern;

#[derive(Clone, Debug)]
enum Token {
    Star,
    Any,
    Char(char),
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
}

/// Whether the pattern is sound and matches the whole text.
pub fn matches(pattern: &str, text: &str) -> bool {
    Glob::new(pattern).is_ok_and(|glob| glob.matches(text))
}

impl Glob {
    /// Compiles a pattern.
    pub fn new(pattern: &str) -> Result<Self, BadPattern> {
        let mut chars = pattern.chars().peekable();
        let mut tokens = Vec::new();
        while let Some(c) = chars.next() {
            tokens.push(match c {
                '*' => Token::Star,
                '?' => Token::Any,
                '\\' => Token::Char(chars.next().ok_or(BadPattern)?),
                '[' => class(&mut chars)?,
                _ => Token::Char(c),
            });
        }
        Ok(Self(tokens))
    }

    /// Whether the pattern matches the whole text.
    pub fn matches(&self, text: &str) -> bool {
        let (mut tokens, mut rest) = (&self.0[..], text.chars());
        let mut after_star = None;
        loop {
            if let [Token::Star, later @ ..] = tokens {
                tokens = later;
                after_star = Some((tokens, rest.clone()));
                continue;
            }
            match (tokens.split_first(), rest.next()) {
                (None, None) => return true,
                (Some((token, later)), Some(c)) if token.accepts(c) => tokens = later,
                _ => {
                    let Some((later, unmatched)) = &mut after_star else {
                        return false;
                    };
                    if unmatched.next().is_none_or(|c| c == '/') {
                        return false;
                    }
                    (tokens, rest) = (*later, unmatched.clone());
                }
            }
        }
    }
}

impl Token {
    fn accepts(&self, c: char) -> bool {
        match self {
            Self::Star | Self::Any => c != '/',
            Self::Char(own) => c == *own,
            Self::Class { negated, ranges } => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated
            }
        }
    }
}

fn class(chars: &mut Peekable<Chars<'_>>) -> Result<Token, BadPattern> {
    let bound = |chars: &mut Peekable<Chars<'_>>| match chars.next() {
        None | Some('-' | ']') => Err(BadPattern),
        Some('\\') => chars.next().ok_or(BadPattern),
        Some(c) => Ok(c),
    };
    let negated = chars.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    loop {
        let low = bound(chars)?;
        let high = if chars.next_if_eq(&'-').is_some() {
            bound(chars)?
        } else {
            low
        };
        ranges.push((low, high));
        if chars.next_if_eq(&']').is_some() {
            return Ok(Token::Class { negated, ranges });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_stop_at_a_slash() {
        assert!(matches("field.cattle.io/*", "field.cattle.io/projectId"));
        assert!(matches("*a*b", "xaxab") && matches("[^a-c]?", "dé") && matches(r"\*", "*"));
        assert!(!matches("*", "a/b") && !matches("a?b", "a/b") && !matches("*.yml", "a.yaml"));
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for pattern in ["[", "[]", "[a-]", "a\\", "[^"] {
            assert!(Glob::new(pattern).is_err(), "{pattern}");
        }
    }
}
