//! A set of quirks, chosen at run time.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Quirk, Release, UnknownName};

const _: () = assert!(Quirk::ALL.len() <= u64::BITS as usize);

/// The quirks in force. Clones share one record of the quirks that were consulted.
#[derive(Clone, Debug)]
pub struct Profile {
    name: Arc<str>,
    quirks: u64,
    consulted: Arc<AtomicU64>,
}

impl Profile {
    /// No quirks.
    pub fn fleetlab() -> Self {
        Self::new("fleetlab".into(), 0)
    }

    /// The quirks of the newest release of Fleet that is modelled.
    pub fn stock() -> Self {
        Self::of_release(&format!("fleet-{}", Release::NEWEST), Release::NEWEST)
    }

    /// This profile and one more quirk, with a record of its own.
    #[must_use]
    pub fn with(&self, quirk: Quirk) -> Self {
        if self.includes(quirk) {
            return self.fresh();
        }
        Self::new(
            format!("{} with {quirk}", self.name).into(),
            self.quirks | bit(quirk),
        )
    }

    /// This profile less one quirk, with a record of its own.
    #[must_use]
    pub fn without(&self, quirk: Quirk) -> Self {
        Self::new(
            format!("{} without {quirk}", self.name).into(),
            self.quirks & !bit(quirk),
        )
    }

    /// The same quirks, with an empty record of its own.
    #[must_use]
    pub fn fresh(&self) -> Self {
        Self::new(self.name.clone(), self.quirks)
    }

    /// Whether the quirk is in force. Ask only where the answer changes the outcome: it is recorded.
    pub fn has(&self, quirk: Quirk) -> bool {
        self.consulted.fetch_or(bit(quirk), Ordering::Relaxed);
        self.includes(quirk)
    }

    /// Whether the quirk is in force, without recording the question.
    pub fn includes(&self, quirk: Quirk) -> bool {
        self.quirks & bit(quirk) != 0
    }

    /// The quirks in force.
    pub fn quirks(&self) -> Vec<Quirk> {
        members(self.quirks)
    }

    /// The quirks that [`has`](Self::has) was asked about, in force or not.
    pub fn consulted(&self) -> Vec<Quirk> {
        members(self.consulted.load(Ordering::Relaxed))
    }

    /// The name for summaries. `stock` goes by its version, as `fleet-0.16.1`.
    pub fn name(&self) -> &str {
        &self.name
    }

    fn new(name: Arc<str>, quirks: u64) -> Self {
        Self {
            name,
            quirks,
            consulted: Arc::default(),
        }
    }

    fn of_release(name: &str, release: Release) -> Self {
        let quirks = Quirk::ALL
            .iter()
            .filter(|quirk| quirk.releases().include(release));
        Self::new(name.into(), quirks.fold(0, |set, quirk| set | bit(*quirk)))
    }
}

fn bit(quirk: Quirk) -> u64 {
    1 << quirk as u32
}

fn members(set: u64) -> Vec<Quirk> {
    Quirk::ALL
        .iter()
        .copied()
        .filter(|quirk| set & bit(*quirk) != 0)
        .collect()
}

/// Reads `0.14.0`, or `0.14` for the last patch of that minor version.
fn parse_release(version: &str) -> Option<Release> {
    let rest = version
        .strip_prefix('v')
        .unwrap_or(version)
        .strip_prefix("0.")?;
    match rest.split_once('.') {
        Some((minor, patch)) => Some(Release(minor.parse().ok()?, patch.parse().ok()?)),
        None => match rest.parse().ok()? {
            minor if minor == Release::NEWEST.0 => Some(Release::NEWEST),
            minor => Some(Release(minor, u32::MAX)),
        },
    }
}

impl FromStr for Profile {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let newest = Release::NEWEST;
        match (name, name.strip_prefix("fleet-").and_then(parse_release)) {
            ("fleetlab", _) => Ok(Self::fleetlab()),
            ("stock", _) => Ok(Self::stock()),
            (_, Some(release)) if release <= newest => Ok(Self::of_release(name, release)),
            (_, Some(_)) => Err(UnknownName(format!(
                "`{name}` is not modelled; the newest release that is, is `fleet-{newest}`"
            ))),
            (_, None) => Err(UnknownName(format!(
                "there is no profile `{name}`; use `stock`, `fleetlab`, or a release such as \
                 `fleet-0.11` or `fleet-{newest}`"
            ))),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(profile: &str, quirk: Quirk) -> bool {
        profile.parse::<Profile>().unwrap().has(quirk)
    }

    #[test]
    fn a_minor_version_means_its_last_patch() {
        assert!(has("fleet-0.14.0", Quirk::ValuesFromSourceNamespace));
        assert!(!has("fleet-0.14", Quirk::ValuesFromSourceNamespace));
    }

    #[test]
    fn a_backport_starts_within_its_own_minor_version() {
        let dropped = |profile| has(profile, Quirk::PodSecurityLabelsDropped);
        assert!(dropped("fleet-0.12.15") && dropped("fleet-0.14") && dropped("fleet-0.16.0"));
        assert!(!dropped("fleet-0.11") && !dropped("fleet-0.13.10") && !dropped("fleet-0.15.1"));
    }

    #[test]
    fn releases_beyond_the_model_are_refused() {
        assert!("fleet-0.17".parse::<Profile>().is_err());
        assert!("fleet-0.16".parse::<Profile>().is_ok());
    }

    #[test]
    fn clones_share_the_record_and_fresh_copies_do_not() {
        let profile = Profile::fleetlab();
        profile.clone().has(Quirk::NoExtensions);
        profile.fresh().has(Quirk::DelistedCopyStays);
        assert_eq!(profile.consulted(), [Quirk::NoExtensions]);
    }
}
