//! A loaded chart.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use fleetlab_manifest::Files;
use fleetlab_manifest::yaml::Budget;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::archive::{MAX_CHART_BYTES, unpack_within};
use super::layout::Layouts;
use super::schema::Schema;
use super::values::parse_values_within;
use super::{Dependency, Error, Inputs, Metadata, Outcome};
use crate::template::syntax::Unit;

/// How deep subcharts may nest.
const MAX_DEPTH: usize = 16;

/// A chart with its subcharts, parsed once. Cheap to clone; many threads may render it at once.
#[derive(Clone, Debug)]
pub struct Chart(Arc<Loaded>);

#[derive(Debug, Default)]
pub(super) struct Loaded {
    pub metadata: Metadata,
    pub values: Value,
    pub schema: Option<Schema>,
    pub templates: Vec<Source>,
    /// What `.Files` holds.
    pub files: Vec<(String, Bytes)>,
    pub subcharts: Vec<Loaded>,
    pub layouts: Layouts,
    lock: Option<(Value, Vec<Dependency>)>,
    record: OnceLock<Box<RawValue>>,
}

/// A file of `templates/`, compiled when a render first needs it: a disabled subchart's never are.
#[derive(Debug)]
pub(super) struct Source {
    pub path: String,
    pub text: Bytes,
    pub unit: OnceLock<Arc<Unit>>,
}

impl Chart {
    /// Loads the files of a chart's folder, all of them: see [`without_ignored`](super::without_ignored).
    pub fn load(files: &Files) -> Result<Self, Error> {
        Self::load_within(files, MAX_CHART_BYTES)
    }

    /// Loads a `.tgz`.
    pub fn from_archive(archive: &[u8]) -> Result<Self, Error> {
        let mut allowance = MAX_CHART_BYTES;
        let files = unpack_within(archive, &mut allowance)?;
        Self::load_within(&files, allowance)
    }

    /// Loads files whose archives may unpack to `allowance` bytes.
    fn load_within(files: &Files, mut allowance: u64) -> Result<Self, Error> {
        let loaded = Loaded::new(files, 0, &mut allowance, &mut Budget::default())?;
        Ok(Self(Arc::new(loaded)))
    }

    /// Its `Chart.yaml`.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// Its `values.yaml`.
    pub fn values(&self) -> &Value {
        &self.0.values
    }

    /// The dependencies that `charts/` lacks, at the versions of `Chart.lock` if there is one.
    /// Add each as `charts/NAME-VERSION.tgz` and load again.
    pub fn missing_dependencies(&self) -> Vec<Dependency> {
        let locked = self.0.lock.as_ref().map_or(&[][..], |(_, locked)| locked);
        let listed = self.0.metadata.dependencies.iter();
        let missing = listed.filter(|wanted| {
            !self
                .0
                .subcharts
                .iter()
                .any(|chart| chart.metadata.name == wanted.name)
        });
        let pinned = |wanted: &Dependency| {
            let lock = locked
                .iter()
                .find(|lock| lock.name == wanted.name && wanted.admits(&lock.version));
            Dependency {
                version: lock.unwrap_or(wanted).version.clone(),
                ..wanted.clone()
            }
        };
        missing.map(pinned).collect()
    }

    /// The `chart` field of a Helm release record, made at most once. Helm leaves subcharts out of it.
    pub fn record(&self) -> &RawValue {
        const NO_TIME: &str = "0001-01-01T00:00:00Z";
        let Loaded {
            metadata,
            values,
            schema,
            templates,
            files,
            lock,
            record,
            ..
        } = &*self.0;
        let file = |name: &str, data: &Bytes| json!({"name": name, "modtime": NO_TIME, "data": BASE64_STANDARD.encode(data)});
        record.get_or_init(|| {
            let record = json!({
                "metadata": metadata,
                "lock": lock.as_ref().map(|(lock, _)| lock),
                "templates": templates.iter().map(|source| file(&source.path, &source.text)).collect::<Value>(),
                "values": values,
                "schema": schema.as_ref().map(|schema| BASE64_STANDARD.encode(&schema.source)),
                "schemamodtime": NO_TIME,
                "files": files.iter().map(|(path, data)| file(path, data)).collect::<Value>(),
            });
            serde_json::value::to_raw_value(&record).unwrap_or_default()
        })
    }

    /// Renders the chart as `helm install` or `helm upgrade` would.
    pub fn render(&self, inputs: &Inputs<'_>) -> Result<Outcome, Error> {
        super::render::render(&self.0, inputs)
    }
}

impl Loaded {
    fn new(
        files: &Files,
        depth: usize,
        allowance: &mut u64,
        budget: &mut Budget,
    ) -> Result<Self, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::Other(format!(
                "subcharts nest deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let mut chart = Self {
            metadata: Metadata::read(files)?,
            values: json!({}),
            ..Self::default()
        };
        let mut folders = BTreeMap::<&str, Files>::new();
        for (path, content) in files {
            let content = content.slice(if content.starts_with("\u{feff}".as_bytes()) {
                3..
            } else {
                0..
            });
            let in_file = |error| Error::yaml(path, error);
            let describes = matches!(
                &**path,
                "Chart.yaml" | "Chart.lock" | "requirements.yaml" | "requirements.lock"
            );
            if describes {
                let described = budget.parse(&content).map_err(in_file)?;
                if path.ends_with(".lock") {
                    let locked = Dependency::parse_list(&content).map_err(in_file)?;
                    chart.lock = Some((described, locked));
                }
            }
            match (&**path, path.strip_prefix("charts/")) {
                ("Chart.yaml" | "Chart.lock", _) => {}
                ("requirements.yaml" | "requirements.lock", _)
                    if chart.metadata.api_version != "v1" => {}
                ("values.yaml", _) => {
                    chart.values = parse_values_within(&content, budget).map_err(in_file)?
                }
                ("values.schema.json", _) => {
                    budget
                        .spend_on_json(&content)
                        .map_err(|message| Error::file(path, None, message))?;
                    chart.schema = Some(Schema::new(content));
                }
                _ if path.starts_with("templates/") => {
                    chart.templates.push(Source {
                        path: path.clone(),
                        text: content,
                        unit: OnceLock::new(),
                    });
                }
                (_, Some(below)) if !path.ends_with(".prov") => {
                    let (name, inner) = below.split_once('/').unwrap_or((below, ""));
                    folders
                        .entry(name)
                        .or_default()
                        .insert(inner.into(), content);
                }
                _ => chart.files.push((path.clone(), content)),
            }
        }
        for (name, files) in folders
            .into_iter()
            .filter(|(name, _)| !name.starts_with(['_', '.']))
        {
            let files = match files.get("") {
                Some(archive) if name.ends_with(".tgz") => unpack_within(archive, allowance),
                _ => Ok(files),
            };
            let subchart = files.and_then(|files| Self::new(&files, depth + 1, allowance, budget));
            chart
                .subcharts
                .push(subchart.map_err(|error| error.below(&format!("charts/{name}")))?);
        }
        Ok(chart)
    }
}
