//! `deleteNamespace`, which must take nothing along that anybody meant to keep.

use std::time::Duration;

use anyhow::Result;
use fleetlab_plan::quirk::Quirk;

use super::CREATED_BY;
use crate::agent::helm::{self, Helm};
use crate::agent::pass::Pass;
use crate::api::{Namespace, names};
use crate::runtime::{ApiError, Key, MetadataOnly, Scope};

/// Moving a folder removes one bundle and then adds another, which needs the same namespace.
const GRACE: Duration = Duration::from_secs(15);

/// Deletes the namespace if this agent created it and no other release uses it.
pub async fn delete_if_unused(pass: &Pass<'_>, helm: &Helm<'_>) -> Result<()> {
    let name = &helm.release.namespace;
    let key = Key::global(name);
    let Some(Namespace { metadata, .. }) = pass.downstream.get(&key).await? else {
        return Ok(());
    };
    if names::is_protected_namespace(name)
        || metadata.annotations.get(CREATED_BY) != Some(&pass.agent.config.agent_namespace)
        || is_in_use(pass, &helm.release).await?
        || holds_kept_objects(pass, name).await?
        || pass.has(Quirk::DeleteNamespaceOnManagement)
    {
        return Ok(());
    }
    pass.aside(tokio::time::sleep(GRACE)).await;
    if !is_in_use(pass, &helm.release).await? {
        helm.kube
            .of::<Namespace>(&key)
            .delete_exactly(Some(&metadata.uid))
            .await?;
    }
    Ok(())
}

async fn is_in_use(pass: &Pass<'_>, leaving: &Key) -> Result<bool> {
    let (agent, name) = (pass.agent, &leaving.namespace);
    let is_wanted = agent.deployments.all().iter().any(|deployment| {
        let spec = &deployment.spec;
        [&spec.options, &spec.staged_options]
            .iter()
            .any(|options| options.release_namespace() == name)
    });
    Ok(is_wanted
        || agent.cluster.has_monitored_objects_in(name)
        || helm::has_neighbours(&pass.downstream, leaving).await?)
}

/// What `keepResources` or a resource policy left behind still has Helm's marks, and nothing else does.
async fn holds_kept_objects(pass: &Pass<'_>, namespace: &str) -> Result<bool> {
    let is_kept = |MetadataOnly { metadata }: &MetadataOnly| {
        metadata.annotations.contains_key(helm::RELEASE_NAME)
            && metadata.owner_references.is_empty()
            && !metadata.is_deleting()
    };
    let scope = Scope::namespace(namespace).with_labels(format!("{}=Helm", helm::MANAGED_BY));
    let discovery = &pass.agent.cluster.discovery;
    for resource in discovery.namespaced_resources().await? {
        let objects = match pass.downstream.list(&resource, &scope).await {
            // Some kinds cannot be listed.
            Err(ApiError::Refused(status)) if matches!(status.code, 404 | 405) => continue,
            objects => objects?,
        };
        if objects.iter().any(is_kept) {
            return Ok(true);
        }
    }
    Ok(false)
}
