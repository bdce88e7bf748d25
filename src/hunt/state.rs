//! Where a fleet has ended up, less the traces of the way that it took.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use fleetlab_controller::agent::unreadiness;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_sim::{Change, Entry, Simulation, Verb};
use regex::Regex;
use serde_json::{Value, json};

use crate::backend::{RELEASE_PREFIX, SimBackend};

const MOST_DIFFERENCES: usize = 6;

/// Fields that count, date, identify or name the last writer, wherever they are.
const TRACES: [&str; 9] = [
    "fleet.cattle.io/bundledeployment",
    "lastPollingTriggered",
    "resourceVersion",
    "generation",
    "observedGeneration",
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "deployment.kubernetes.io/revision",
];

/// The types of the Secrets that hold a token, which is new in each run.
const TOKENS: [&str; 3] = [
    "kubernetes.io/service-account-token",
    "fleet.cattle.io/cluster-registration-values",
    "fleet.cattle.io/agent-credential",
];

/// Times, commits, which hold a time, uids, and the revision of a release.
static TRACES_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{40}\b|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|^([a-z0-9-]+/[a-z0-9.-]+:)\d+$")
        .expect("the pattern is valid")
});

/// The last write to each object that exists, by cluster. What Kubernetes makes by itself, such as
/// pods, is left out, and so are Helm's records and what is named after a uid.
#[derive(Default)]
pub(super) struct State(BTreeMap<(Arc<str>, ObjectId), (Entry, Value)>);

impl State {
    pub fn of(simulation: &Simulation) -> Self {
        let mut last = BTreeMap::new();
        for entry in simulation.journal() {
            let key = (entry.cluster.clone(), entry.id());
            if entry.verb == Verb::Delete {
                last.remove(&key);
            } else if !entry.name().starts_with(RELEASE_PREFIX)
                && !TRACES_IN_TEXT.is_match(entry.name())
                && (&*entry.actor != SimBackend::BUILT_IN_ACTOR || last.contains_key(&key))
            {
                last.insert(key, entry);
            }
        }
        let objects = last.into_iter().map(|(key, entry)| {
            let mut object = entry.after_without_managers().unwrap_or_default();
            erase_traces(&mut object);
            (key, (entry, object))
        });
        Self(objects.collect())
    }

    /// Fails with what is otherwise in the `troubled` run.
    pub fn compare(&self, troubled: &Self) -> anyhow::Result<()> {
        let mut lines = Vec::new();
        for key in BTreeSet::from_iter(self.0.keys().chain(troubled.0.keys())) {
            let differences = match (self.0.get(key), troubled.0.get(key)) {
                (Some((_, clean)), Some((_, found))) if clean == found => continue,
                (Some((_, clean)), Some((_, found))) => {
                    let changes = Change::between(clean.clone(), found.clone());
                    changes.iter().map(|it| format!(": {it}")).collect()
                }
                (Some(_), None) => vec![" is missing".to_owned()],
                (None, _) => vec![" exists".to_owned()],
            };
            let (cluster, id) = key;
            let differences = differences.iter().take(MOST_DIFFERENCES);
            lines.extend(differences.map(|it| format!("\n  on {cluster}, {id}{it}")));
            if let Some((write, _)) = troubled.0.get(key) {
                lines.push(format!("\n    last write: {}", SimBackend::headline(write)));
            }
            if lines.len() > MOST_DIFFERENCES {
                break;
            }
        }
        anyhow::ensure!(
            lines.is_empty(),
            "the fleet ends otherwise than in the clean run (clean → found):{}",
            lines.concat()
        );
        Ok(())
    }
}

fn erase_traces(object: &mut Value) {
    let group = object::group(object);
    // Flux's status mostly tells of the last attempt, and Kubernetes' is not the controller's work.
    let outcome = match group.ends_with("fluxcd.io") {
        true => Some(json!([
            object["status"]["latestRef"],
            unreadiness(object).is_none(),
        ])),
        false => (!group.ends_with("cattle.io")).then_some(Value::Null),
    };
    if let Some(outcome) = outcome {
        object["status"] = outcome;
    }
    let sort = object["type"].as_str().unwrap_or_default();
    if TOKENS.contains(&sort) {
        object["data"].take();
    }
    if let Some(conditions) = object.pointer_mut("/status/conditions") {
        let each = conditions.as_array().into_iter().flatten();
        let typed = each.map(|it| (it["type"].as_str().unwrap_or_default(), it.clone()));
        *conditions = typed.collect();
    }
    erase(object);
}

fn erase(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let is_time = |key: &str| key.starts_with("last") && key.ends_with("Time");
            fields.retain(|key, _| !TRACES.contains(&key.as_str()) && !is_time(key));
            fields.values_mut().for_each(erase);
        }
        Value::Array(items) => items.iter_mut().for_each(erase),
        Value::String(text) if TRACES_IN_TEXT.is_match(text) => {
            *text = TRACES_IN_TEXT.replace_all(text, "${1}…").into_owned();
        }
        _ => {}
    }
}
