//! A chart repository's `index.yaml`.

use std::collections::BTreeMap;

use super::Error;

/// The charts of a repository, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    pub entries: BTreeMap<String, Vec<IndexEntry>>,
}

/// One version of a chart.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexEntry {
    pub version: String,
    /// Where its archive is, perhaps relative to the repository.
    pub urls: Vec<String>,
    /// The archive's SHA-256 in hex, or empty.
    pub digest: String,
}

impl Index {
    /// Reads an `index.yaml`.
    pub fn parse(_text: &str) -> Result<Self, Error> {
        Err(Error::Other("not available yet".into()))
    }

    /// The entry that [`choose_version`] picks among those of `chart`.
    pub fn choose(&self, _chart: &str, _wanted: &str) -> Result<&IndexEntry, Error> {
        Err(Error::Other("not available yet".into()))
    }

    /// Writes an `index.yaml`.
    pub fn to_yaml(&self) -> String {
        String::new()
    }
}

/// The version spelt as `wanted`, or else the highest in that range. Empty means any release.
pub fn choose_version<'a>(
    _versions: impl IntoIterator<Item = &'a str>,
    _wanted: &str,
) -> Result<Option<&'a str>, Error> {
    Err(Error::Other("not available yet".into()))
}
