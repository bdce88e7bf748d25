//! Patterns for file names, in the two dialects that Helm uses.

/// More alternatives than this, once braces are multiplied out, are not a pattern.
const MOST_ALTERNATIVES: usize = 256;

/// A compiled pattern. `*` and `?` stop at a slash.
#[derive(Clone, Debug)]
pub struct Glob(Vec<Vec<Token>>);

#[derive(Clone, Debug)]
enum Token {
    Char(char),
    One,
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    Many {
        crosses_slashes: bool,
    },
}

type Chars<'p> = std::iter::Peekable<std::str::Chars<'p>>;

impl Glob {
    /// Go's `path.Match`, as in `.helmignore`: `*`, `?`, `[^a-z]` and `\`.
    pub fn plain(pattern: &str) -> Option<Self> {
        let mut chars = pattern.chars().peekable();
        let mut tokens = Vec::new();
        while let Some(c) = chars.next() {
            tokens.push(token(c, &mut chars, '^')?);
        }
        Some(Self(vec![tokens]))
    }

    /// What `.Files.Glob` takes: also `**` and `{a,b}`, and `[!a-z]` for a negated class.
    pub(crate) fn with_alternatives(pattern: &str) -> Option<Self> {
        sequence(&mut pattern.chars().peekable(), 0).map(Self)
    }

    /// Whether the whole of `name` fits.
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|tokens| matches(tokens, name))
    }

    /// How many tokens a character may be tried against.
    pub(crate) fn size(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}

fn token(first: char, chars: &mut Chars<'_>, negation: char) -> Option<Token> {
    let member = |chars: &mut Chars<'_>| match chars.next()? {
        '\\' => chars.next(),
        ']' => None,
        c => Some(c),
    };
    Some(match first {
        '*' => Token::Many {
            crosses_slashes: false,
        },
        '?' => Token::One,
        '\\' => Token::Char(chars.next()?),
        '[' => {
            let negated = chars.next_if_eq(&negation).is_some();
            let mut ranges = Vec::new();
            while ranges.is_empty() || chars.next_if_eq(&']').is_none() {
                let low = member(chars)?;
                ranges.push((
                    low,
                    if chars.next_if_eq(&'-').is_some() {
                        member(chars)?
                    } else {
                        low
                    },
                ));
            }
            Token::Class { negated, ranges }
        }
        c => Token::Char(c),
    })
}

/// Reads up to the end of the pattern, or of one alternative within `depth` braces.
fn sequence(chars: &mut Chars<'_>, depth: usize) -> Option<Vec<Vec<Token>>> {
    let mut expanded = vec![Vec::new()];
    while let Some(c) = chars.next_if(|c| depth == 0 || !matches!(c, ',' | '}')) {
        let next = match c {
            '{' => {
                let mut choices = Vec::new();
                while depth < 16 && (choices.is_empty() || chars.next() == Some(',')) {
                    choices.extend(sequence(chars, depth + 1)?);
                    (expanded.len() * choices.len() <= MOST_ALTERNATIVES).then_some(())?;
                }
                let extended = |start: &Vec<Token>| {
                    choices
                        .iter()
                        .map(|end| [&start[..], end].concat())
                        .collect::<Vec<_>>()
                };
                expanded = expanded.iter().flat_map(extended).collect();
                continue;
            }
            '*' if chars.next_if_eq(&'*').is_some() => Token::Many {
                crosses_slashes: true,
            },
            c => token(c, chars, '!')?,
        };
        expanded
            .iter_mut()
            .for_each(|tokens| tokens.push(next.clone()));
    }
    Some(expanded)
}

fn matches(mut tokens: &[Token], mut name: &str) -> bool {
    while let [Token::Char(c), rest @ ..] = tokens {
        let Some(shorter) = name.strip_prefix(*c) else {
            return false;
        };
        (tokens, name) = (rest, shorter);
    }
    while let [rest @ .., Token::Char(c)] = tokens {
        let Some(shorter) = name.strip_suffix(*c) else {
            return false;
        };
        (tokens, name) = (rest, shorter);
    }
    // `fits[n]`: whether the tokens so far can spell the first `n` characters.
    let name: Vec<char> = name.chars().collect();
    let mut fits = vec![false; name.len() + 1];
    fits[0] = true;
    for token in tokens {
        let mut before = fits[0];
        fits[0] &= matches!(token, Token::Many { .. });
        for (at, &c) in name.iter().enumerate() {
            let now = match token {
                Token::Many { crosses_slashes } => {
                    fits[at + 1] || fits[at] && (*crosses_slashes || c != '/')
                }
                Token::Char(wanted) => before && c == *wanted,
                Token::One => before && c != '/',
                Token::Class { negated, ranges } => {
                    before
                        && *negated != ranges.iter().any(|&(low, high)| (low..=high).contains(&c))
                }
            };
            before = std::mem::replace(&mut fits[at + 1], now);
        }
    }
    fits[name.len()]
}
