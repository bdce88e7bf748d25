//! Values that are held on the cluster.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fleetlab_manifest::yaml;
use fleetlab_render::helm::Lookup;
use serde_json::{Map, Value};

use super::{Facts, Need, Request, Stop};
use crate::spec::{BundleDeploymentOptions, KeyRef, Values};
use crate::{Diagnostic, Profile, Quirk, values};

/// One key of a ConfigMap or Secret that `valuesFrom` reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValuesSource {
    /// Where the agent looks.
    pub object: Lookup,
    /// The key.
    pub key: String,
    /// Whether `downstreamResources` copies an object of that kind and name to the cluster.
    pub copied: bool,
}

/// What `valuesFrom` reads, the one that wins last.
pub fn values_sources(options: &BundleDeploymentOptions, profile: &Profile) -> Vec<ValuesSource> {
    let release_namespace = options.release_namespace();
    let source = |kind: &str, reference: &KeyRef| {
        let copied = (options.downstream_resources.iter())
            .any(|copy| copy.name == reference.name && copy.kind.eq_ignore_ascii_case(kind));
        let at_release = ["", release_namespace].contains(&reference.namespace.as_str())
            || copied && !profile.has(Quirk::ValuesFromSourceNamespace);
        let object = Lookup {
            api_version: "v1".into(),
            kind: kind.into(),
            namespace: if at_release {
                release_namespace
            } else {
                &reference.namespace
            }
            .into(),
            name: reference.name.clone(),
        };
        let key = if reference.key.is_empty() {
            "values.yaml"
        } else {
            &reference.key
        };
        ValuesSource {
            object,
            key: key.into(),
            copied,
        }
    };
    let references = options.helm().values_from.iter().flat_map(|entry| {
        [
            ("ConfigMap", &entry.config_map_key_ref),
            ("Secret", &entry.secret_key_ref),
        ]
    });
    references
        .filter_map(|(kind, reference)| Some(source(kind, reference.as_ref()?)))
        .collect()
}

impl ValuesSource {
    /// The values in the object, which is null if it does not exist.
    pub fn read(&self, object: &Value) -> Result<Map<String, Value>, Diagnostic> {
        let Lookup {
            kind,
            namespace,
            name,
            ..
        } = &self.object;
        let (key, noun) = (&self.key, kind.to_lowercase());
        let fail = |message| Diagnostic::error("values-from", message);
        if object.is_null() {
            return Err(fail(format!(
                "valuesFrom: {noun}s {name:?} not found in namespace {namespace}"
            )));
        }
        let Some(text) = object["data"][key].as_str() else {
            return Err(fail(format!(
                "key {key} is missing from {noun} {namespace}/{name}, can't use it in valuesFrom"
            )));
        };
        let parsed = match kind.as_str() {
            "Secret" => yaml::parse_manifests(STANDARD.decode(text).unwrap_or_default()),
            _ => yaml::parse_manifests(text),
        };
        // The parser's own words could quote a secret.
        let flaw = match parsed.map(|documents| documents.into_iter().next()) {
            Ok(Some(Value::Object(mut map))) => {
                map.values_mut().for_each(values::round_numbers);
                return Ok(map);
            }
            Ok(None) if text.is_empty() => "is empty".to_owned(),
            Ok(None) => return Ok(Map::new()),
            Ok(Some(_)) => "does not hold a map".to_owned(),
            Err(error) => format!("is not valid YAML at line {}", error.line),
        };
        Err(fail(format!(
            "key {key} of {noun} {namespace}/{name} {flaw}, can't use it in valuesFrom"
        )))
    }
}

/// The values that Helm is given.
pub(super) fn supplied(
    request: &Request<'_>,
    facts: &Facts,
    profile: &Profile,
) -> Result<Values, Stop> {
    let mut supplied = request.options.helm().values.clone();
    let release_namespace = request.options.release_namespace();
    for source in values_sources(request.options, profile) {
        let Some(found) = facts.objects.get(&source.object) else {
            return Err(Stop::Needs(Need::Object(source.object)));
        };
        let object = found
            .as_ref()
            .map_err(|cause| Diagnostic::error("values-from", format!("valuesFrom: {cause}")))?;
        let more = source.read(object).map_err(|error| match source.copied && source.object.namespace != release_namespace {
            true => error
                .hint(format!("`downstreamResources` copied it to namespace {release_namespace}: leave `namespace` out of this entry"))
                .caused_by(Quirk::ValuesFromSourceNamespace),
            false => error,
        })?;
        values::merge(supplied.to_mut(), &more);
    }
    match request
        .previous_values
        .filter(|previous| supplied.is_empty() && !previous.is_empty())
    {
        Some(previous) if profile.has(Quirk::EmptyValuesReusePrevious) => Ok(previous.clone()),
        _ => Ok(supplied),
    }
}
