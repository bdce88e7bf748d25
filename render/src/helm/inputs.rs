//! What a render depends on, besides the chart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Capabilities;
use crate::template::{Entropy, Impurity};

/// Everything that a render may read.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub release: &'a Release,
    /// Laid over the chart's own values. Null stands for none.
    pub values: &'a Value,
    pub capabilities: &'a Capabilities,
    pub lookups: Lookups<'a>,
    pub entropy: Entropy,
    pub skip_schema_validation: bool,
    /// Keeps the integers of `values` as `int64`, as `--set` does. Otherwise they are `float64`.
    pub keep_integers: bool,
}

impl<'a> Inputs<'a> {
    /// The inputs of `helm template`: no cluster to look things up in, and a fixed seed and time.
    pub fn new(release: &'a Release, values: &'a Value, capabilities: &'a Capabilities) -> Self {
        Self {
            release,
            values,
            capabilities,
            lookups: Lookups::Offline,
            entropy: Entropy::default(),
            skip_schema_validation: false,
            keep_integers: false,
        }
    }
}

/// A template's `.Release`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub revision: u32,
    pub is_upgrade: bool,
}

impl Release {
    /// The first revision of a release.
    pub fn install(name: impl Into<String>, namespace: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            namespace: namespace.into(),
            revision: 1,
            is_upgrade: false,
        }
    }
}

/// The arguments of a call of `lookup`. An empty name asks for a list; an empty namespace, for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lookup {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// What `lookup` finds.
#[derive(Clone, Copy, Debug, Default)]
pub enum Lookups<'a> {
    /// Nothing, as under `helm template`.
    #[default]
    Offline,
    /// The object or list, null for "not found", or the error that the call fails with.
    /// Any other call ends the render with [`Outcome::Needs`](super::Outcome::Needs).
    Known(&'a BTreeMap<Lookup, Result<Value, String>>),
}

/// Which inputs a render read, besides the values and the release's name and namespace.
/// It holds for any inputs that agree on these.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    /// `.Release.Revision`.
    pub revision: bool,
    /// `.Release.IsInstall` or `.Release.IsUpgrade`.
    pub is_upgrade: bool,
    /// The version of Kubernetes.
    pub kube_version: bool,
    /// What `.Capabilities.APIVersions.Has` was asked.
    pub api_versions: BTreeSet<String>,
    /// The whole list of API versions.
    pub all_api_versions: bool,
    pub lookups: BTreeSet<Lookup>,
    pub impurity: Impurity,
}
