//! One render, from inputs to sorted documents.

use fleetlab_manifest::version::{Range, Version};
use fleetlab_manifest::yaml::Budget;

use super::chart::Loaded;
use super::coalesce::{Nulls, coalesce};
use super::context::Context;
use super::instance::Instance;
use super::{Crd, Document, Error, Hook, Inputs, Lookup, Reads, Sorted, schema, sort};
use crate::template::functions::remove_no_value;
use crate::template::heap::Heap;
use crate::template::machine::Machine;
use crate::template::value::{Map, Numbers, Value};
use crate::template::{Functions, MissingKey, Options};

pub(super) const OPTIONS: Options = Options {
    delimiters: ("{{", "}}"),
    functions: Functions::Helm,
    missing_key: MissingKey::Zero,
};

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
    /// What Helm would have checked and this render could not.
    pub warnings: Vec<String>,
}

pub(super) fn render(chart: &Loaded, inputs: &Inputs<'_>) -> Result<Outcome, Error> {
    Heap::run(|heap| render_in(heap, chart, inputs))
}

fn render_in(heap: &Heap, chart: &Loaded, inputs: &Inputs<'_>) -> Result<Outcome, Error> {
    let numbers = if inputs.keep_integers {
        Numbers::Integers
    } else {
        Numbers::Floats
    };
    let values = match inputs.values {
        serde_json::Value::Object(values) => Map::from_json(heap, values, numbers),
        serde_json::Value::Null => Map::new(heap),
        _ => return Err(Error::Other("values must be a map".into())),
    };
    let instance = Instance::resolve(heap, chart, values)?;
    coalesce(heap, &instance, values, Nulls::Remove)?;
    let warnings = if inputs.skip_schema_validation {
        Vec::new()
    } else {
        schema::validate(heap, &instance, values)?
    };
    check_kube_version(chart, inputs)?;

    let layout = chart.layouts.of(&instance)?;
    let context = Context::new(heap, inputs.release, inputs.capabilities);
    let mut roots = Vec::new();
    context.roots(&instance, values, &mut roots);
    let mut machine = Machine::new(heap, &layout.library, OPTIONS, &inputs.entropy);
    machine.cluster.lookups = inputs.lookups;

    let mut notes = String::new();
    let mut outputs = Vec::new();
    let mut budget = Budget::default();
    // A template that fails says more than the broken YAML of one that ran before it.
    let mut broken = None;
    for page in &layout.pages {
        context.name_template(roots[page.chart], &page.name, &page.base_path);
        let output = match machine.execute(&page.name, Value::Map(roots[page.chart])) {
            Ok(output) => remove_no_value(output),
            Err(fault) => {
                return machine
                    .cluster
                    .unanswered
                    .map(Outcome::Needs)
                    .ok_or(fault.into());
            }
        };
        if page.chart == 0 && page.name.strip_prefix(&*page.base_path) == Some("/NOTES.txt") {
            notes = String::from_utf8_lossy(&output).into();
        } else if !page.name.ends_with("NOTES.txt")
            && !output.trim_ascii().is_empty()
            && broken.is_none()
        {
            match page.documents(&output, &mut budget) {
                Ok(documents) => outputs.push((page.rank, documents)),
                Err(error) => broken = Some(error),
            }
        }
    }
    broken.map_or(Ok(()), Err)?;
    outputs.sort_by_key(|&(rank, _)| rank);
    let Sorted { manifests, hooks } =
        sort(outputs.into_iter().flat_map(|(_, documents)| documents));
    let reads = Reads {
        revision: context.release_reads.saw("Revision"),
        is_upgrade: context.release_reads.saw("IsInstall")
            || context.release_reads.saw("IsUpgrade"),
        kube_version: context.capability_reads.saw("KubeVersion")
            || !chart.metadata.kube_version.is_empty(),
        api_versions: machine
            .cluster
            .api_versions
            .iter()
            .map(|asked| String::from_utf8_lossy(asked).into())
            .collect(),
        all_api_versions: context.capability_reads.saw("APIVersions"),
        lookups: machine.cluster.looked_up,
        impurity: machine.impurity,
    };
    Ok(Outcome::Rendered(Box::new(Rendered {
        crds: layout.crds.clone(),
        manifests,
        hooks,
        notes,
        reads,
        warnings,
    })))
}

fn check_kube_version(chart: &Loaded, inputs: &Inputs<'_>) -> Result<(), Error> {
    let (wanted, actual) = (
        &chart.metadata.kube_version,
        &inputs.capabilities.kube_version,
    );
    if wanted.is_empty() || is_in_range(&actual.normalized(), wanted) {
        return Ok(());
    }
    let actual = &actual.version;
    Err(Error::Other(format!(
        "chart requires kubeVersion: {wanted} which is incompatible with Kubernetes {actual}"
    )))
}

/// False, too, if either cannot be read.
pub(super) fn is_in_range(version: &str, range: &str) -> bool {
    matches!((Range::parse(range), Version::parse(version)), (Ok(range), Ok(version)) if range.matches(&version))
}
