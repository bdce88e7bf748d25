//! A scenario's writes and final states, in the form that the page's script reads.

use std::io::BufWriter;

use flate2::Compression;
use flate2::write::GzEncoder;
use fleetlab_controller::api::{BundleDeployment, names::label};
use fleetlab_controller::runtime::{Key, Kind, Scope};
use fleetlab_sim::Change;
use serde::Serialize;
use serde_json::Value;

use super::Mark;
use crate::backend::{ClusterId, DEFAULT_WORKSPACE, RELEASE_PREFIX, Write};
use crate::report::mask::{MASKED, Mask};
use crate::report::shortened;
use crate::world::World;

const MOST_FIELDS: usize = 100;
/// What every object has, and nobody chose.
const BOOKKEEPING: [&str; 9] = [
    "apiVersion",
    "kind",
    "metadata.name",
    "metadata.namespace",
    "metadata.uid",
    "metadata.creationTimestamp",
    "metadata.generation",
    "metadata.resourceVersion",
    "metadata.managedFields",
];
/// A bundle's files may be compressed, so the mask would not find a Secret in them.
const FILES: [(&str, &str); 2] = [("Bundle", "spec.resources"), ("Content", "content")];

#[derive(Serialize)]
struct Trace {
    writes: Vec<Row>,
    states: Vec<State>,
}

#[derive(Serialize)]
struct Row {
    millis: u128,
    /// The index of the last step before it that did something.
    step: Option<usize>,
    cluster: String,
    verb: String,
    object: String,
    actor: String,
    cause: Option<String>,
    /// Each field's path, and its value before and after as JSON.
    fields: Vec<(String, Option<String>, Option<String>)>,
    /// How many more fields have changed.
    more: usize,
}

#[derive(Serialize)]
struct State {
    bundle: String,
    cluster: String,
    state: String,
    details: Vec<String>,
}

/// The trace as gzipped JSON.
pub(super) async fn packed(
    world: &World,
    marks: &[Mark],
    mask: &Mask,
    show_secrets: bool,
) -> Vec<u8> {
    let trace = Trace {
        writes: (world.backend().writes())
            .map(|write| row(write, marks, mask, show_secrets))
            .collect(),
        // A scenario may have failed for want of a management cluster.
        states: match marks.is_empty() {
            true => Vec::new(),
            false => states(world, mask).await.unwrap_or_default(),
        },
    };
    let mut packed = Vec::new();
    let encoder = BufWriter::new(GzEncoder::new(&mut packed, Compression::new(4)));
    serde_json::to_writer(encoder, &trace).expect("a Vec takes any write");
    packed
}

fn row(mut write: Write, marks: &[Mark], mask: &Mask, show_secrets: bool) -> Row {
    let is_dull = |change: &Change| BOOKKEEPING.iter().any(|field| change.is_within(field));
    write.changes.retain(|change| !is_dull(change));
    let field = |change: &Change| {
        let is_file =
            |(kind, field): &(&str, &str)| write.id.kind == *kind && change.is_within(field);
        let is_release = change.is_secret && write.id.name.starts_with(RELEASE_PREFIX);
        let show = |value: &Value| match () {
            () if FILES.iter().any(is_file) => "(the bundle's files)".to_owned(),
            () if is_release => "(Helm's record)".to_owned(),
            () if change.is_secret && !show_secrets => MASKED.to_owned(),
            () => shortened(&mask.apply(&value.to_string())),
        };
        let [before, after] = [&change.before, &change.after].map(|side| side.as_ref().map(show));
        (mask.apply(&change.path), before, after)
    };
    Row {
        millis: write.time.as_millis(),
        step: (marks.iter()).rposition(|mark| !mark.is_check && mark.time <= write.time),
        fields: write.changes.iter().take(MOST_FIELDS).map(field).collect(),
        more: write.changes.len().saturating_sub(MOST_FIELDS),
        object: mask.apply(&write.id.to_string()),
        verb: write.verb.to_string(),
        cluster: write.cluster,
        actor: write.actor,
        cause: write.cause.map(|cause| mask.apply(&cause)),
    }
}

async fn states(world: &World, mask: &Mask) -> anyhow::Result<Vec<State>> {
    let hub = world.kube(&ClusterId::management());
    let all: Vec<BundleDeployment> = hub.list(BundleDeployment::RESOURCE, &Scope::all()).await?;
    let state = |deployment: &BundleDeployment| {
        let (metadata, status) = (&deployment.metadata, &deployment.status);
        let label = |key| metadata.label(key).unwrap_or_default();
        let cluster = Key::new(label(label::CLUSTER_NAMESPACE), label(label::CLUSTER));
        let details = std::iter::once(status.message(&deployment.spec.deployment_id).to_owned())
            .chain(status.non_ready_status.iter().map(ToString::to_string))
            .chain(status.modified_status.iter().map(ToString::to_string));
        State {
            bundle: match label(label::BUNDLE_NAMESPACE) {
                DEFAULT_WORKSPACE => metadata.name.clone(),
                workspace => format!("{workspace}/{}", metadata.name),
            },
            cluster: ClusterId(cluster).label(),
            state: deployment.state().to_string(),
            details: (details.filter(|detail| !detail.is_empty()))
                .map(|detail| shortened(&mask.apply(&detail)))
                .collect(),
        }
    };
    Ok(all.iter().map(state).collect())
}
