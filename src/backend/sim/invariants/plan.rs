//! A Ready bundle's objects equal its plan: what was rendered for the deployment that it asks for.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::prelude::*;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::yaml;
use serde::Deserialize;
use serde_json::Value;

use super::deployments::Standing;
use super::{Invariant, Violations, last_write};
use crate::backend::RELEASE_PREFIX;
use crate::stored::{self, Items};

/// Checking a deployment costs about as much as making it, so at each rest a bundle is checked on
/// only so many of the clusters where it has changed.
const MOST_CLUSTERS: usize = 32;

/// By bundle.
#[derive(Default)]
pub(super) struct Plans(BTreeMap<String, Plan>);

/// The objects that were last rendered for a bundle. Most clusters share them.
#[derive(Default)]
struct Plan {
    deployment_id: String,
    objects: Vec<Value>,
    clusters: usize,
}

/// How a bundle is not as planned, and the object that shows it.
type Flaw = (ObjectId, String);

impl Plans {
    pub fn check(&mut self, standing: &Standing, violations: &mut Violations) {
        let (bundle, cluster) = (standing.last.name(), standing.cluster);
        let plan = self.0.entry(bundle.to_owned()).or_default();
        let is_known = plan.deployment_id == standing.spec.deployment_id;
        plan.clusters += 1;
        if plan.clusters > MOST_CLUSTERS || is_known && compare(standing, &plan.objects).is_ok() {
            return;
        }
        // A chart may render otherwise here than on the last cluster.
        let compared = rendered(standing).and_then(|objects| {
            (plan.deployment_id, plan.objects) = (standing.spec.deployment_id.clone(), objects);
            compare(standing, &plan.objects)
        });
        if let Err((id, flaw)) = compared {
            let name = cluster.name();
            let what = format!("on {name}, the bundle {bundle} is Ready, but {id} {flaw}");
            let write = last_write(cluster, &id);
            let write = write.as_ref().unwrap_or(standing.last);
            violations.add(Invariant::Planned, what, write);
        }
    }
}

/// Reads Helm's record of the revision in force, without the code that wrote it.
fn rendered(standing: &Standing) -> Result<Vec<Value>, Flaw> {
    #[derive(Deserialize)]
    struct Record {
        chart: Chart,
        #[serde(default)]
        manifest: String,
    }
    #[derive(Deserialize)]
    struct Chart {
        metadata: Value,
    }
    let release = &standing.status.release;
    let (namespace, revision) = release.split_once('/').unwrap_or_default();
    let name = format!("{RELEASE_PREFIX}v1.{}", revision.replace(':', ".v"));
    let id = ObjectId::new("", "Secret", namespace, &name);
    let read = || {
        let secret = standing.cluster.get(&id)?;
        let data = secret["data"]["release"].as_str()?;
        let gzip = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data).ok()?);
        let mut json = Vec::new();
        let gzip = gzip.ok()?;
        (flate2::read::GzDecoder::new(&*gzip).read_to_end(&mut json)).ok()?;
        let record: Record = serde_json::from_slice(&json).ok()?;
        let made_for = &record.chart.metadata["annotations"]["fleet.cattle.io/deployment-id"];
        let is_wanted = object::label(&secret, "status") == Some("deployed")
            && *made_for == standing.spec.deployment_id;
        is_wanted.then(|| yaml::parse_manifests(&record.manifest).ok())?
    };
    let objects = read();
    objects.ok_or_else(|| (id, "does not record it as deployed".to_owned()))
}

fn compare(standing: &Standing, objects: &[Value]) -> Result<(), Flaw> {
    let options = &standing.spec.options;
    let ignores_keys = (options.ignore.as_ref())
        .is_some_and(|ignore| !ignore.labels.is_empty() || !ignore.annotations.is_empty());
    let scaled: Vec<_> = objects
        .iter()
        .filter_map(|it| it["spec"].get("scaleTargetRef"))
        .collect();
    let is_scaled = |id: &ObjectId| {
        scaled
            .iter()
            .any(|it| it["kind"] == id.kind && it["name"] == id.name)
    };
    let mut seen = BTreeSet::new();
    // Of two manifests for one object, the later counts.
    for planned in objects.iter().rev() {
        let mut id = ObjectId::of(planned);
        if id.namespace.is_empty() {
            id.namespace = options.release_namespace().to_owned();
        }
        let global = ObjectId::new(&id.group, &id.kind, "", &id.name);
        let (id, live) = match standing.cluster.get(&global) {
            Some(live) => (global, Some(live)),
            None => (id.clone(), standing.cluster.get(&id)),
        };
        let mut patches = options.diff.iter().flat_map(|diff| &diff.compare_patches);
        let may_drift = patches.any(|patch| patch.kind.is_empty() || patch.kind == id.kind);
        if may_drift || !seen.insert(id.clone()) {
            continue;
        }
        let Some(live) = live else {
            return Err((id, "does not exist".to_owned()));
        };
        let holds_field = |field: &str, planned: &Value| match field {
            "apiVersion" | "status" => true,
            "metadata" => {
                let sorts = ["labels", "annotations"];
                ignores_keys || (sorts.iter()).all(|sort| holds(&live[field][sort], &planned[sort]))
            }
            "stringData" => planned
                .as_object()
                .into_iter()
                .flatten()
                .all(|(key, text)| {
                    let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
                    holds(&live["data"][key], &encoded.into())
                }),
            "spec" if is_scaled(&id) => {
                let mut fields = planned.as_object().into_iter().flatten();
                fields.all(|(key, value)| key == "replicas" || holds(&live[field][key], value))
            }
            _ => holds(&live[field], planned),
        };
        let mut fields = planned.as_object().into_iter().flatten();
        if let Some((field, _)) = fields.find(|(field, planned)| !holds_field(field, planned)) {
            return Err((id, format!("has other {field} than planned")));
        }
    }
    Ok(())
}

fn holds(live: &Value, planned: &Value) -> bool {
    stored::holds(live, planned, Items::Anywhere)
}
