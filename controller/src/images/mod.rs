//! Image automation: watches registries, and commits new tags to git.
//!
//! `flux` has Flux's kinds and `scans` Fleet's ImageScan. Both edit files through [`markers`].

pub(crate) mod flux;
pub mod markers;
mod report;
pub(crate) mod scans;
mod secrets;

use std::convert::Infallible;

use serde_json::Value;

use crate::runtime::Environment;

/// The field manager of image automation, and its name in the User-Agent.
const PROGRAM: &str = "fleetlab-images";
/// The message of a commit that has no template.
const DEFAULT_MESSAGE: &str = "Update from image update automation";
/// How many objects are reconciled at once. Most of that time is spent waiting for a host.
const CONCURRENCY: usize = 16;

/// Runs both sorts of image automation on the management cluster.
pub async fn run(client: kube::Client, env: Environment) -> Infallible {
    tokio::select! {
        biased;
        never = flux::run(client.clone(), env.clone()) => never,
        never = scans::run(client, env) => never,
    }
}

/// The CRDs that [`run`] needs.
pub fn crds() -> Vec<Value> {
    let mut crds = flux::crds();
    crds.push(scans::crd());
    crds
}
