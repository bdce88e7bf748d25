//! Ranges such as `^1.2`, `>=1.19-0 <2` and `1.2 - 1.4 || 2.x`.

use std::str::FromStr;

use super::{Error, Version, Written, digits};

const LONGEST_RANGE: usize = 512;
const MOST_ALTERNATIVES: usize = 32;
const SPACES: [char; 5] = [' ', '\t', '\n', '\r', '\x0c'];

/// A set of versions. A prerelease only matches an alternative that names some prerelease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    alternatives: Vec<Vec<Comparison>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Comparison {
    operator: Operator,
    /// With zeros for the numbers left open.
    bound: Version,
    /// How many numbers precede the first that is a wildcard or left out.
    given: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longest first.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("=", Operator::Equal),
    ("", Operator::Equal),
];

impl Range {
    /// Reads a range. An empty text is not one.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > LONGEST_RANGE {
            return Err(Error::Limit(LONGEST_RANGE, "bytes"));
        }
        if text.split("||").count() > MOST_ALTERNATIVES {
            return Err(Error::Limit(MOST_ALTERNATIVES, "alternatives"));
        }
        let parse = |text: &str| comparisons(text).ok_or_else(|| Error::Range(text.to_owned()));
        Ok(Self {
            alternatives: text.split("||").map(parse).collect::<Result<_, _>>()?,
        })
    }

    /// Whether the version is in the range.
    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|comparisons| {
            let names_prerelease =
                |comparison: &Comparison| !comparison.bound.prerelease.is_empty();
            (version.prerelease.is_empty() || comparisons.iter().any(names_prerelease))
                && comparisons
                    .iter()
                    .all(|comparison| comparison.holds_for(version))
        })
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

fn comparisons(text: &str) -> Option<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(SPACES);
        let (symbol, operator) = OPERATORS
            .into_iter()
            .find(|(symbol, _)| rest.starts_with(symbol))?;
        rest = &rest[symbol.len()..];
        let first = Comparison::take(operator, &mut rest)?;
        let hyphen = rest.trim_start_matches(SPACES).strip_prefix('-');
        match hyphen.filter(|after| symbol.is_empty() && after.starts_with(SPACES)) {
            Some(after) => {
                rest = after;
                comparisons.push(Comparison {
                    operator: Operator::AtLeast,
                    ..first
                });
                comparisons.push(Comparison::take(Operator::AtMost, &mut rest)?);
            }
            None => comparisons.push(first),
        }
        rest = rest.trim_start_matches(SPACES);
        if rest.is_empty() {
            return Some(comparisons);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest);
    }
}

impl Comparison {
    /// Takes a version that may have wildcards from the start of `rest`.
    fn take(operator: Operator, rest: &mut &str) -> Option<Self> {
        let text = rest.trim_start_matches(SPACES);
        let end = text
            .find(|c| c == ',' || SPACES.contains(&c))
            .unwrap_or(text.len());
        *rest = &text[end..];
        let written = Written::split(&text[..end]).filter(Written::has_valid_prerelease)?;
        let well_formed = |number: &&str| {
            !number.is_empty()
                && number
                    .chars()
                    .all(|c| c.is_ascii_digit() || "xX*".contains(c))
        };
        if !written.numbers.iter().all(well_formed) {
            return None;
        }
        let given = written
            .numbers
            .iter()
            .take_while(|n| !matches!(**n, "x" | "X" | "*"))
            .count();
        let number = |index: usize| {
            if index < given {
                digits(written.numbers[index])
            } else {
                Some(0)
            }
        };
        let bound = Version {
            major: number(0)?,
            minor: number(1)?,
            patch: number(2)?,
            prerelease: written.prerelease.to_owned(),
            ..Version::default()
        };
        Some(Self {
            operator,
            bound,
            given,
        })
    }

    fn holds_for(&self, version: &Version) -> bool {
        let Self { bound, given, .. } = self;
        let by_first = |count: usize| version.numbers()[..count].cmp(&bound.numbers()[..count]);
        let within = |count: usize| version >= bound && by_first(count).is_eq();
        match (self.operator, *given) {
            (Operator::AtLeast, _) => version >= bound,
            (Operator::Below, _) => version < bound,
            (Operator::Above, 1 | 2) => by_first(*given).is_gt(),
            (Operator::Above, _) => version > bound,
            (Operator::AtMost, 3) => version <= bound,
            (Operator::AtMost, 1) => by_first(1).is_le(),
            (Operator::AtMost, _) => by_first(2).is_le(),
            (Operator::NotEqual, 1) => by_first(1).is_ne(),
            (Operator::NotEqual, 2) => {
                by_first(2).is_ne() || version.prerelease != bound.prerelease
            }
            (Operator::NotEqual, _) => version != bound,
            (Operator::Equal, 3) => version == bound,
            (Operator::Tilde, 3) if bound.numbers() == [0; 3] => within(0),
            (Operator::Equal | Operator::Tilde, given) => within(given.min(2)),
            (Operator::Caret, given) if bound.major > 0 || given == 1 => within(1),
            (Operator::Caret, given) if bound.minor > 0 || given == 2 => within(2),
            (Operator::Caret, _) => within(3),
        }
    }
}
