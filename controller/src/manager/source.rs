//! What GitRepos and HelmOps have in common: they own Bundles, poll, and report on deployments.

use std::time::Duration;

use anyhow::Context;
use fleetlab_manifest::object::parse_duration;
use fleetlab_plan::Quirk;
use jiff::Timestamp;
use serde_json::json;

use super::roll_up::roll_up;
use super::{Manager, Task};
use crate::api::names::is_protected_namespace;
use crate::api::{Bundle, Namespace, RollUp};
use crate::runtime::{ApiError, Conditions, Key, Kind, Kube, Metadata};
use crate::sources::Credentials;

/// A poll that finds nothing new is written down only this often, so an idle fleet writes little.
const POLL_STAMP_INTERVAL: Duration = Duration::from_mins(15);
/// A status is rewritten whole, and names every object on every cluster. So it waits one more
/// interval for each this many objects.
const OBJECTS_PER_INTERVAL: usize = 2000;
/// Keeps a mistyped interval from becoming a flood of requests.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

impl Manager {
    /// Writes a bundle as planned.
    pub(super) async fn put_bundle(
        &self,
        kube: &Kube,
        bundle: fleetlab_plan::Bundle,
    ) -> Result<(), ApiError> {
        let key = Key::new(bundle.namespace, bundle.name);
        let metadata = Metadata {
            labels: bundle.labels,
            annotations: bundle.annotations,
            ..Metadata::named(&key)
        };
        self.put(
            kube,
            self.store.bundles.get(&key).as_deref(),
            metadata,
            &bundle.spec,
        )
        .await
    }

    /// Deletes those of a source's bundles that it no longer `keeps`, and says whether any is left over.
    pub(super) async fn prune_bundles(
        &self,
        kube: &Kube,
        source_label: &str,
        source: &Key,
        keeps: impl Fn(&Bundle) -> bool,
    ) -> Result<bool, ApiError> {
        let mut unwanted = self.store.bundles_of(source_label, source);
        unwanted.retain(|bundle| !keeps(bundle));
        for bundle in unwanted
            .iter()
            .filter(|bundle| !bundle.metadata.is_deleting())
        {
            self.wrote::<Bundle>(kube.of::<Bundle>(&bundle.key()).begin_deletion().await?);
        }
        Ok(!unwanted.is_empty())
    }

    /// `deleteNamespace` is the agents' business, but stock Fleet carries it out here.
    pub(super) async fn delete_namespace_here(
        &self,
        kube: &Kube,
        name: &str,
    ) -> Result<(), ApiError> {
        let key = Key::global(name);
        if self.store.namespaces.get(&key).is_some()
            && !is_protected_namespace(name)
            && self.env.profile.has(Quirk::DeleteNamespaceOnManagement)
        {
            kube.of::<Namespace>(&key).delete().await?;
        }
        Ok(())
    }

    /// Counts a source's deployments again if any has changed, and sets its Ready condition.
    pub(super) fn recount(
        &self,
        task: Task,
        source_label: &str,
        source: &Key,
        counted: &mut RollUp,
        conditions: &mut Conditions,
    ) {
        if !self.roll_ups.borrow_mut().insert(task) {
            return;
        }
        let bundles = self.store.bundles_of(source_label, source);
        let tallies = bundles.iter().map(|bundle| self.store.tally(&bundle.key()));
        *counted = roll_up(&Vec::from_iter(tallies));
        let now = self.env.now();
        let unready = bundles
            .iter()
            .filter_map(|bundle| bundle.status.conditions.get("Ready"))
            .find(|ready| ready.status == "False");
        if let Some(unready) = unready {
            conditions.set("Ready", false, &unready.reason, &unready.message, now);
        } else if bundles
            .iter()
            .any(|bundle| bundle.status.observed_generation != bundle.metadata.generation)
        {
            conditions.set(
                "Ready",
                false,
                "",
                "waiting for its bundles to be targeted",
                now,
            );
        } else {
            conditions.set_ready(
                &counted
                    .summary
                    .as_ref()
                    .map(|summary| summary.complaint("Bundle"))
                    .unwrap_or_default(),
                now,
            );
        }
    }

    /// The credentials in a Secret, or none if no Secret is named.
    pub(super) fn credentials(&self, namespace: &str, secret: &str) -> anyhow::Result<Credentials> {
        if secret.is_empty() {
            return Ok(Credentials::default());
        }
        let found = self.store.secrets.get(&Key::new(namespace, secret));
        let found = found
            .with_context(|| format!("Secret {secret:?} not found in namespace {namespace}"))?;
        let manifest = json!({"metadata": {"name": secret}, "data": found.fields.data});
        Ok(Credentials::from_secret(&manifest)?)
    }

    /// Notes the time of a poll, if the status `changed` anyway or the last note is old.
    pub(super) fn stamp_poll(&self, stamp: &mut String, counted: &RollUp, changed: bool) {
        let now = self.env.now();
        let objects = counted.resource_counts.unwrap_or_default().desired_ready;
        let interval = POLL_STAMP_INTERVAL.mul_f64((1 + objects / OBJECTS_PER_INTERVAL) as f64);
        let recent = stamp
            .parse::<Timestamp>()
            .is_ok_and(|last| now.duration_since(last).unsigned_abs() < interval);
        if changed || !recent {
            *stamp = now.to_string();
        }
    }
}

/// A `pollingInterval`, or nothing if it is empty or zero.
pub fn polling_interval(text: &str) -> anyhow::Result<Option<Duration>> {
    if text.is_empty() {
        return Ok(None);
    }
    let interval = parse_duration(text)
        .map_err(|error| anyhow::anyhow!("invalid pollingInterval: {error}"))?;
    Ok((!interval.is_zero()).then_some(interval.max(SHORTEST_INTERVAL)))
}
