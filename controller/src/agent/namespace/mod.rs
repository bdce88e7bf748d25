//! The release's namespace: checking and creating it.

mod deletion;
pub mod keys;

use anyhow::{Context, Result, ensure};
use fleetlab_plan::spec::BundleDeploymentOptions;
use serde_json::{Value, json};

use super::helm::{self, Helm};
use super::pass::Pass;
use crate::api::Namespace;
use crate::runtime::{Key, Kube};
pub use deletion::delete_if_unused;

/// On a namespace that an agent created: that agent's own namespace.
const CREATED_BY: &str = "fleet.cattle.io/created-by-agent";

/// Enforces a restriction's `allowedTargetNamespaceSelector`.
pub async fn check_allowed(pass: &Pass<'_>, options: &BundleDeploymentOptions) -> Result<()> {
    let Some(selector) = &options.allowed_target_namespace_selector else {
        return Ok(());
    };
    let name = options.release_namespace();
    let namespace = pass.downstream.get::<Namespace>(&Key::global(name)).await?;
    let namespace = namespace
        .with_context(|| format!("target namespace {name} does not exist on downstream cluster"))?;
    let selector = selector
        .compile()
        .context("invalid AllowedTargetNamespaceSelector")?;
    ensure!(
        selector.matches(&namespace.metadata.labels),
        "target namespace {name} does not match AllowedTargetNamespaceSelector ({selector})"
    );
    Ok(())
}

/// Creates a release's namespace if it is missing. `is_declared` says that the release has it among
/// its objects, so that a second try at the install must find it to be its own.
pub async fn create_for(pass: &Pass<'_>, helm: &Helm<'_>, is_declared: bool) -> Result<()> {
    let key = Key::global(&*helm.release.namespace);
    let mut metadata = json!({"labels": {"name": key.name}});
    if is_declared {
        helm::mark(&mut metadata, &helm.release);
    }
    if !create(pass, &helm.kube, &key, metadata).await? && helm.impersonates {
        // Helm applies the namespace even if it exists, which takes the right to do so.
        helm.kube
            .of::<Namespace>(&key)
            .apply_unforced(&manifest(&key, json!({})))
            .await?;
    }
    Ok(())
}

/// Creates the namespace that copies go to, whatever `createNamespace` says.
pub async fn create_for_copies(pass: &Pass<'_>, name: &str) -> Result<()> {
    create(pass, &pass.downstream, &Key::global(name), json!({}))
        .await
        .map(drop)
}

/// Says whether the namespace was missing.
async fn create(pass: &Pass<'_>, kube: &Kube, key: &Key, mut metadata: Value) -> Result<bool> {
    let kind = pass.agent.cluster.followed("Namespace").await?;
    if kind.is_known_to_exist(key) {
        return Ok(false);
    }
    metadata["annotations"][CREATED_BY] = json!(pass.agent.config.agent_namespace);
    match kube
        .of::<Namespace>(key)
        .create(&manifest(key, metadata))
        .await
    {
        Err(error) if error.is_conflict() => Ok(false),
        created => {
            pass.wrote(&kind, created?);
            Ok(true)
        }
    }
}

fn manifest(key: &Key, mut metadata: Value) -> Value {
    metadata["name"] = json!(key.name);
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}
