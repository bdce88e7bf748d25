//! A loaded chart.

use std::sync::Arc;

use bytes::Bytes;
use fleetlab_manifest::Files;
use serde_json::Value;

use super::{Dependency, Document, Error, Hook, Inputs, Lookup, Metadata, Reads};

/// A chart with its subcharts, parsed once. Cheap to clone; many threads may render it at once.
#[derive(Clone, Debug)]
pub struct Chart(Arc<(Metadata, Value)>);

/// How a render ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    Rendered(Box<Rendered>),
    /// A template called `lookup` for something not yet known: fetch it and render again.
    Needs(Lookup),
}

/// What a chart makes of its inputs.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// The files of `crds/`, of the chart and its enabled subcharts.
    pub crds: Vec<Crd>,
    /// In install order.
    pub manifests: Vec<Document>,
    pub hooks: Vec<Hook>,
    pub notes: String,
    pub reads: Reads,
}

/// A file of `crds/`.
#[derive(Clone, Debug)]
pub struct Crd {
    /// As `CHART/crds/x.yaml`.
    pub source: String,
    pub text: Bytes,
}

impl Crd {
    /// The file's documents, parsed at most once for all renders of its chart.
    pub fn documents(&self) -> Result<&[Document], Error> {
        Err(unavailable())
    }
}

fn unavailable() -> Error {
    Error::Other("not available yet".into())
}

impl Chart {
    /// Loads the files of a chart's folder, all of them: see [`without_ignored`].
    pub fn load(_files: &Files) -> Result<Self, Error> {
        Err(unavailable())
    }

    /// Loads a `.tgz`.
    pub fn from_archive(archive: &[u8]) -> Result<Self, Error> {
        Self::load(&unpack(archive)?)
    }

    /// Its `Chart.yaml`.
    pub fn metadata(&self) -> &Metadata {
        &self.0.0
    }

    /// Its `values.yaml`.
    pub fn values(&self) -> &Value {
        &self.0.1
    }

    /// The dependencies that `charts/` lacks, at the versions of `Chart.lock` if there is one.
    /// Add each as `charts/NAME-VERSION.tgz` and load again.
    pub fn missing_dependencies(&self) -> Vec<Dependency> {
        Vec::new()
    }

    /// The `chart` field of a Helm release record, made at most once.
    pub fn record(&self) -> &serde_json::value::RawValue {
        serde_json::value::RawValue::NULL
    }

    /// Renders the chart as `helm install` or `helm upgrade` would.
    pub fn render(&self, _inputs: &Inputs<'_>) -> Result<Outcome, Error> {
        Err(unavailable())
    }
}

/// The files of a `.tgz`, without its top folder.
pub fn unpack(_archive: &[u8]) -> Result<Files, Error> {
    Err(unavailable())
}

/// Makes the `.tgz` of a chart's files. The same files give the same bytes.
pub fn package(_files: &Files) -> Result<Vec<u8>, Error> {
    Err(unavailable())
}

/// The files that `.helmignore` and Helm's default rule leave.
pub fn without_ignored(_files: &Files) -> Result<Files, Error> {
    Err(unavailable())
}
