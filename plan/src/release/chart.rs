//! Runs a chart's templates on what is known of a cluster.

use std::sync::Arc;

use fleetlab_render::helm::{self, Capabilities, Chart, Document, Inputs, Lookups, Reads};
use fleetlab_render::template::coverage;
use serde_json::Value;

use super::errors::without_chart_name;
use super::{Facts, Need, Object, Request, Stop, chart_error, raw};
use crate::path;
use crate::spec::Values;

/// What a chart's templates gave.
#[derive(Default)]
pub struct Templated {
    pub crds: Vec<Object>,
    pub objects: Vec<Object>,
    pub notes: String,
    pub reads: Reads,
    /// What Helm would have checked and this render could not.
    pub unchecked: Vec<String>,
}

/// The objects of the chart in `folder`, unless a fact is missing.
pub fn template(
    chart: &Chart,
    folder: &str,
    release: &helm::Release,
    values: &Values,
    request: &Request<'_>,
    facts: &Facts,
) -> Result<Templated, Stop> {
    let guessed = facts.api_versions.is_none();
    // A render that is thrown away for its guess must not count as coverage.
    if guessed && coverage::is_counting() {
        return Err(Stop::Needs(Need::ApiVersions));
    }
    let capabilities = Capabilities {
        kube_version: facts.kube_version.clone(),
        api_versions: facts.api_versions.clone().unwrap_or_default(),
    };
    let values = Value::Object((**values).clone());
    let outcome = chart.render(&Inputs {
        lookups: Lookups::Known(&facts.objects),
        entropy: request.entropy,
        skip_schema_validation: request.options.helm().skip_schema_validation,
        ..Inputs::new(release, &values, &capabilities)
    });
    let fail = |error| chart_error(&error, home(folder));
    let rendered = match outcome {
        Ok(helm::Outcome::Needs(lookup)) => return Err(Stop::Needs(Need::Object(lookup))),
        Ok(helm::Outcome::Rendered(rendered)) => *rendered,
        // It may have failed for want of an API.
        Err(_) if guessed => return Err(Stop::Needs(Need::ApiVersions)),
        Err(error) => return Err(fail(error).into()),
    };
    if guessed && (rendered.reads.all_api_versions || !rendered.reads.api_versions.is_empty()) {
        return Err(Stop::Needs(Need::ApiVersions));
    }
    let objects_of = |document: Document| {
        let source: Arc<str> = path::join(folder, without_chart_name(&document.source)).into();
        let is_blank = document.object.as_object().is_none_or(|map| map.is_empty());
        let values = if is_blank {
            Vec::new()
        } else {
            raw::flattened(document.object)
        };
        values.into_iter().map(move |value| Object {
            source: source.clone(),
            line: None,
            value,
        })
    };
    let mut crds = Vec::new();
    for crd in &rendered.crds {
        crds.extend(
            crd.documents()
                .map_err(fail)?
                .iter()
                .cloned()
                .flat_map(objects_of),
        );
    }
    let documents = rendered
        .manifests
        .into_iter()
        .chain(rendered.hooks.into_iter().map(|hook| hook.document));
    Ok(Templated {
        crds,
        objects: documents.flat_map(objects_of).collect(),
        notes: rendered.notes,
        reads: rendered.reads,
        unchecked: rendered.warnings,
    })
}

/// A chart's folder, unless it was fetched.
pub fn home(folder: &str) -> Option<&str> {
    (!folder.starts_with(".chart/")).then_some(folder)
}
