//! Semantic versions and ranges as Helm, Fleet and Flux read them, through Masterminds/semver.
//!
//! ```
//! use fleetlab_manifest::version::{Range, Version};
//!
//! let range = Range::parse(">=1.19-0 <2 || 3.x")?;
//! assert!(range.matches(&Version::parse("v1.30.2-eks.1")?));
//! # Ok::<(), fleetlab_manifest::version::Error>(())
//! ```

mod range;

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

pub use range::Range;

const LONGEST_VERSION: usize = 256;

/// Why a text is not a version or a range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Not a version.
    #[error("invalid semantic version {0:?}")]
    Version(String),
    /// Not a range.
    #[error("improper constraint: {0:?}")]
    Range(String),
    /// Past a limit of size.
    #[error("a version or range may have at most {0} {1}")]
    Limit(usize, &'static str),
}

/// A version. Order and equality follow precedence, which ignores the metadata and the spelling.
#[derive(Clone, Debug, Default)]
pub struct Version {
    /// The first number.
    pub major: u64,
    /// The second number, or 0.
    pub minor: u64,
    /// The third number, or 0.
    pub patch: u64,
    /// What follows `-`, or nothing.
    pub prerelease: String,
    /// What follows `+`, or nothing.
    pub metadata: String,
    /// The text that was parsed.
    pub original: String,
}

impl Version {
    /// Reads a version, allowing a `v`, leading zeros and fewer than three numbers.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > LONGEST_VERSION {
            return Err(Error::Limit(LONGEST_VERSION, "bytes"));
        }
        let version = || {
            let written = Written::split(text).filter(Written::has_valid_prerelease)?;
            let number = |index| {
                written
                    .numbers
                    .get(index)
                    .map_or(Some(0), |n: &&str| digits(n))
            };
            Some(Self {
                major: number(0)?,
                minor: number(1)?,
                patch: number(2)?,
                prerelease: written.prerelease.to_owned(),
                metadata: written.metadata.to_owned(),
                original: text.to_owned(),
            })
        };
        version().ok_or_else(|| Error::Version(text.to_owned()))
    }

    /// Reads a version that follows SemVer 2 to the letter.
    pub fn parse_strict(text: &str) -> Result<Self, Error> {
        let version = Self::parse(text)?;
        if version.to_string() == text {
            Ok(version)
        } else {
            Err(Error::Version(version.original))
        }
    }

    fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }
}

/// The parts of a version, whose numbers may still be wildcards.
struct Written<'a> {
    numbers: Vec<&'a str>,
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Written<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let is_identifier = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let cut = |text: &'a str, separator| match text.split_once::<char>(separator) {
            Some(parts) => parts.1.split('.').all(is_identifier).then_some(parts),
            None => Some((text, "")),
        };
        let (rest, metadata) = cut(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (rest, prerelease) = cut(rest, '-')?;
        let numbers: Vec<&str> = rest.split('.').collect();
        (numbers.len() <= 3).then_some(Self {
            numbers,
            prerelease,
            metadata,
        })
    }

    fn has_valid_prerelease(&self) -> bool {
        let is_padded = |part: &str| {
            part.len() > 1
                && part.starts_with('0')
                && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        !self.prerelease.split('.').any(is_padded)
    }
}

fn digits(text: &str) -> Option<u64> {
    text.parse().ok()
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        // `Ok` sorts before `Err`, as numbers do before words.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version
                .prerelease
                .split('.')
                .map(|part| digits(part).ok_or(part))
        }
        (self.numbers(), self.prerelease.is_empty())
            .cmp(&(other.numbers(), other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text)
    }
}

/// Prints all three numbers and no `v`.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        [('-', &self.prerelease), ('+', &self.metadata)]
            .into_iter()
            .filter(|(_, part)| !part.is_empty())
            .try_for_each(|(separator, part)| write!(f, "{separator}{part}"))
    }
}
