//! Uninstalls what is wanted no more: a removed bundle, or the old release of a renamed one.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fleetlab_plan::names;
use fleetlab_plan::quirk::Quirk;
use fleetlab_plan::spec::BundleDeploymentOptions;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::helm::{Helm, History};
use super::memory::Memory;
use super::namespace::keys::Keys;
use super::pass::Pass;
use super::{check_in, copies, namespace};
use crate::api::{BundleDeployment, Secret};
use crate::runtime::{ApiError, Key};

/// How long the manager gets to fill the namespace of a Cluster that was registered anew.
const GRACE: Duration = Duration::from_mins(15);
/// Fleet installs its agent as a bundle of this name and the cluster's, which must not remove itself.
const AGENT_BUNDLE: &str = "fleet-agent";

/// On the latest record of a release: `keepResources` is asked for, though no revision has it yet.
const KEEPING: &str = "fleet.cattle.io/keep-resources";

/// Notes whether `keepResources` is asked for, where a restart does not lose it.
pub async fn note_keeping(pass: &Pass<'_>, memory: &mut Memory, is_wanted: bool) -> Result<()> {
    for release in &memory.releases {
        let history = History::load(&pass.downstream, release.clone()).await?;
        if let Some(last) = history.last().filter(|last| !last.origin().keep_resources) {
            let patch = json!({"metadata": {"labels": {KEEPING: is_wanted.then_some("true")}}});
            let key = last.secret_key();
            pass.downstream.of::<Secret>(&key).merge(&patch).await?;
        }
    }
    memory.wants_keeping = is_wanted;
    Ok(())
}

async fn is_keeping_noted(pass: &Pass<'_>, history: &History) -> Result<bool> {
    let Some(key) = history.last().map(|last| last.secret_key()) else {
        return Ok(false);
    };
    let record: Option<Value> = pass.downstream.of::<Secret>(&key).get().await?;
    Ok(record.is_some_and(|record| record["metadata"]["labels"][KEEPING] == "true"))
}

/// Removes all that the agent installed for a bundle whose BundleDeployment has gone.
pub async fn remove_bundle(pass: &Pass<'_>, memory: &mut Memory) -> Result<()> {
    (memory.state, memory.values_from) = Default::default();
    if memory.releases.is_empty() && !memory.has_copies {
        return Ok(());
    }
    if let Err(doubt) = confirm_removal(pass, memory).await
        && !pass.has(Quirk::DeletedClusterUninstalls)
    {
        return Err(doubt.context("nothing is uninstalled"));
    }
    if memory.releases.is_empty() {
        return copies::release(pass, None).await;
    }
    sweep(pass, memory, None).await
}

/// A bundle's absence from the cache is not enough to uninstall, since the link may be at fault.
async fn confirm_removal(pass: &Pass<'_>, memory: &Memory) -> Result<()> {
    confirm_registration(pass, memory).await?;
    let key = pass.agent.deployment_key(pass.bundle);
    let found: Option<IgnoredAny> = pass.management.of::<BundleDeployment>(&key).get().await?;
    ensure!(found.is_none(), "the BundleDeployment exists again");
    Ok(())
}

/// Deleting a Cluster takes its BundleDeployments along, but must leave its workloads running.
async fn confirm_registration(pass: &Pass<'_>, memory: &Memory) -> Result<()> {
    let cluster = check_in::once(pass.agent, &pass.management).await?;
    ensure!(!cluster.is_deleting(), "the Cluster is being deleted");
    let registered = cluster.creation_timestamp.unwrap_or_default();
    let was_wanted_by_it = memory.wanted_at.is_some_and(|time| time >= registered);
    ensure!(
        was_wanted_by_it || pass.agent.env.now() >= registered + GRACE,
        "the Cluster has just been registered"
    );
    Ok(())
}

/// Uninstalls the bundle's releases, but for the one that is `wanted`.
pub async fn sweep(pass: &Pass<'_>, memory: &mut Memory, wanted: Option<&Key>) -> Result<()> {
    while let Some(release) = memory
        .releases
        .iter()
        .find(|release| Some(*release) != wanted)
        .cloned()
    {
        retire(pass, release.clone(), wanted, memory)
            .await
            .with_context(|| format!("failed to delete release {}", release.name))?;
        memory.releases.remove(&release);
    }
    Ok(())
}

fn is_the_agent(pass: &Pass<'_>) -> bool {
    let (name, cluster) = (pass.bundle.name(), &pass.agent.config.cluster.name);
    name.starts_with(AGENT_BUNDLE)
        && (name == names::concatenate(&[AGENT_BUNDLE, cluster])
            || pass.has(Quirk::AgentPrefixKept))
}

async fn retire(
    pass: &Pass<'_>,
    release: Key,
    successor: Option<&Key>,
    memory: &mut Memory,
) -> Result<()> {
    let mut history = History::load(&pass.downstream, release).await?;
    let Some(origin) = history.last().map(|last| last.origin().clone()) else {
        return if successor.is_none() && memory.has_copies {
            copies::release(pass, None).await
        } else {
            Ok(())
        };
    };
    // Another bundle may have upgraded the release, and so made it its own.
    if origin.bundle != pass.bundle.name()
        || origin.agent_namespace != pass.agent.config.agent_namespace
    {
        return Ok(());
    }
    let options = BundleDeploymentOptions {
        service_account: origin.service_account,
        ..Default::default()
    };
    let helm = Helm::new(pass, history.release.clone(), &options).await?;
    if origin.keep_resources
        || successor.is_none()
            && (memory.wants_keeping || is_keeping_noted(pass, &history).await?)
            && !pass.has(Quirk::KeepResourcesNeedsRelease)
        || is_the_agent(pass)
    {
        // A retry may find the records gone, and must not take the copies for leftovers.
        memory.has_copies &= successor.is_some();
        if helm.release.name != origin.bundle && pass.has(Quirk::KeptReleaseRecordStays) {
            return Ok(());
        }
        return history.purge(&helm.kube).await;
    }

    helm.uninstall(&mut history, &[]).await?;
    if successor.is_none() {
        copies::release(pass, None).await?;
    }
    if successor.is_none_or(|successor| successor.namespace != helm.release.namespace) {
        let has_keys = history
            .records()
            .iter()
            .any(|record| record.origin().namespace_keys);
        let left = async {
            if has_keys && let Some(keys) = Keys::read(pass, &helm).await? {
                keys.set(&options, false).await?;
            }
            if origin.delete_namespace {
                namespace::delete_if_unused(pass, &helm).await?;
            }
            anyhow::Ok(())
        };
        match left.await {
            Err(error) if error.downcast_ref().and_then(ApiError::code) == Some(403) => {
                tracing::warn!(release = %helm.release, error = format!("{error:#}"), "left the namespace as it is");
            }
            left => left?,
        }
    }
    history.purge(&helm.kube).await
}
