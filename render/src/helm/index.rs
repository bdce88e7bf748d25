//! A chart repository's `index.yaml`.

use std::collections::BTreeMap;

use fleetlab_manifest::version::{Range, Version};
use fleetlab_manifest::yaml;
use serde_json::{Value, json};

use super::Error;
use super::metadata::scalar_text;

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
    const FILE: &str = "index.yaml";
    /// A large repository lists every version of hundreds of charts.
    const MOST_NODES: usize = 10 * yaml::MAX_NODES;

    /// Reads an `index.yaml`, which may be JSON. Entries without a valid version are left out.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let root = serde_json::from_str(text)
            .or_else(|_| yaml::Budget::new(Self::MOST_NODES).parse(text.as_bytes()));
        let root: Value = root.map_err(|error| Error::yaml(Self::FILE, error))?;
        if root["apiVersion"].is_null() {
            return Err(Error::file(
                Self::FILE,
                None,
                "no API version specified: is this a chart repository?",
            ));
        }
        let entry = |entry: &Value| {
            Some(IndexEntry {
                version: scalar_text(&entry["version"])
                    .filter(|version| Version::parse(version).is_ok())?,
                urls: entry["urls"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(scalar_text)
                    .collect(),
                digest: scalar_text(&entry["digest"])?,
            })
        };
        let charts = root["entries"].as_object().into_iter().flatten();
        let entries = charts.map(|(name, versions)| {
            (
                name.clone(),
                versions
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(entry)
                    .collect(),
            )
        });
        Ok(Self {
            entries: entries.collect(),
        })
    }

    /// The entry that [`choose_version`] picks among those of `chart`.
    pub fn choose(&self, chart: &str, wanted: &str) -> Result<&IndexEntry, Error> {
        let entries = self.entries.get(chart);
        let entries =
            entries.ok_or_else(|| Error::Other(format!("no chart name found: {chart}")))?;
        let version = choose_version(entries.iter().map(|entry| &*entry.version), wanted)?;
        let entry = entries
            .iter()
            .find(|entry| Some(&*entry.version) == version);
        entry.ok_or_else(|| Error::Other(format!("no chart version found for {chart}-{wanted}")))
    }

    /// Writes an `index.yaml`.
    pub fn to_yaml(&self) -> String {
        let charts = self.entries.iter().map(|(name, entries)| {
            let entries = entries.iter().map(|IndexEntry { version, urls, digest }| {
                json!({"apiVersion": "v2", "name": name, "version": version, "urls": urls, "digest": digest})
            });
            (name, entries.collect::<Value>())
        });
        yaml::to_string(&json!({"apiVersion": "v1", "entries": charts.collect::<Value>()}))
    }
}

/// The version spelt as `wanted`, or else the highest in that range. Empty means any release.
pub fn choose_version<'a>(
    versions: impl IntoIterator<Item = &'a str>,
    wanted: &str,
) -> Result<Option<&'a str>, Error> {
    let range = Range::parse(if wanted.is_empty() { "*" } else { wanted });
    let range = range.map_err(|error| Error::Other(error.to_string()))?;
    let ranked = versions
        .into_iter()
        .filter_map(|text| Some((text == wanted, Version::parse(text).ok()?, text)));
    let fitting = ranked.filter(|(exact, version, _)| *exact || range.matches(version));
    Ok(fitting.max().map(|(.., text)| text))
}
