//! Which releases have a quirk.

use std::fmt;

/// The release `0.MINOR.PATCH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

impl Release {
    /// The newest release of Fleet that is modelled.
    pub const NEWEST: Self = Self(16, 1);
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0.{}.{}", self.0, self.1)
    }
}

/// The releases that have a quirk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Releases {
    /// Seen in the newest release of Fleet, and not dated.
    All,
    /// Fleet before this release.
    Before(Release),
    /// Fleet from the last of these on, and from each of the others within its own minor version.
    From(&'static [Release]),
    /// Seen in today's Flux, and not dated.
    Flux,
    /// Flux's image automation controller before this release. No profile includes it.
    FluxBefore(Release),
}

impl Releases {
    /// Whether this release of Fleet, beside today's Flux, is among them.
    pub fn include(self, release: Release) -> bool {
        match self {
            Self::All | Self::Flux => true,
            Self::FluxBefore(_) => false,
            Self::Before(fixed) => release < fixed,
            Self::From(firsts) => {
                firsts.last().is_some_and(|last| release >= *last)
                    || firsts
                        .iter()
                        .any(|first| release.0 == first.0 && release >= *first)
            }
        }
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.pad("all"),
            Self::Flux => f.pad("Flux, all"),
            Self::Before(fixed) => f.pad(&format!("before {fixed}")),
            Self::FluxBefore(fixed) => f.pad(&format!("Flux's controller before {fixed}")),
            Self::From(firsts) => {
                let firsts: Vec<_> = firsts.iter().map(Release::to_string).collect();
                f.pad(&format!("from {}", firsts.join(", ")))
            }
        }
    }
}
