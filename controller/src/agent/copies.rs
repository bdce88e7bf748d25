//! `downstreamResources`: ConfigMaps and Secrets copied into the release's namespace.

use anyhow::{Context, Result, bail, ensure};
use fleetlab_manifest::object;
use fleetlab_plan::quirk::Quirk;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::namespace;
use super::pass::Pass;
use crate::api::{BundleDeployment, ConfigMap, Secret};
use crate::runtime::{Key, Kind, MetadataOnly, Resource, Scope};

/// On a copy: the bundle that wrote it last.
const WRITER: &str = "fleet.cattle.io/bundledeployment";
const KINDS: [&Resource; 2] = [ConfigMap::RESOURCE, Secret::RESOURCE];
const COPIED_FIELDS: [&str; 3] = ["data", "binaryData", "type"];

/// Brings the bundle's copies up to date. Returns a digest of their data, or nothing if it has none.
pub async fn sync(pass: &Pass<'_>, deployment: &BundleDeployment) -> Result<String> {
    let options = &deployment.spec.options;
    if options.downstream_resources.is_empty() {
        return Ok(String::new());
    }
    let mut sources = Vec::new();
    for listed in &options.downstream_resources {
        let Some(resource) = KINDS
            .into_iter()
            .find(|resource| resource.kind.eq_ignore_ascii_case(&listed.kind))
        else {
            bail!(
                "unknown resource type for copy to downstream cluster: {:?}",
                listed.kind
            );
        };
        let key = Key::new(&*deployment.metadata.namespace, &*listed.name);
        let source: Option<Value> = pass.management.at(resource, &key).get().await?;
        let missing = || {
            format!(
                "could not get {} {key} from upstream namespace for copying: not found",
                resource.kind
            )
        };
        sources.push((resource, &listed.name, source.with_context(missing)?));
    }

    namespace::create_for_copies(pass, options.release_namespace()).await?;
    let mut digest = Sha256::new();
    for (resource, name, source) in sources {
        let key = Key::new(options.release_namespace(), name);
        let failed = || {
            format!(
                "failed to create or update {} {key} downstream",
                resource.kind
            )
        };
        copy(pass, resource, &key, &source, options.helm().take_ownership)
            .await
            .with_context(failed)?;
        digest.update(json!([name, COPIED_FIELDS.map(|field| &source[field])]).to_string());
    }
    Ok(hex::encode(digest.finalize()))
}

async fn copy(
    pass: &Pass<'_>,
    resource: &Resource,
    key: &Key,
    source: &Value,
    may_adopt: bool,
) -> Result<()> {
    let request = pass.downstream.at(resource, key);
    let live: Option<Value> = request.get().await?;
    ensure!(
        may_adopt
            || live
                .as_ref()
                .is_none_or(|live| object::label(live, WRITER).is_some())
            || pass.has(Quirk::CopyOverwritesForeign),
        "it exists and is not a copy: delete it, or set helm.takeOwnership"
    );
    let new = || json!({"apiVersion": "v1", "kind": resource.kind, "metadata": {"name": key.name}});
    let mut wanted = live.clone().unwrap_or_else(new);
    let members = wanted
        .as_object_mut()
        .context("the server's reply is not an object")?;
    members.retain(|field, _| !COPIED_FIELDS.contains(&field.as_str()));
    members.extend(
        COPIED_FIELDS
            .iter()
            .filter_map(|field| Some((field.to_string(), source.get(field)?.clone()))),
    );

    let (metadata, own_labels) = (&mut wanted["metadata"], json!({WRITER: pass.bundle.name()}));
    metadata["labels"][WRITER] = pass.bundle.name().into();
    if (metadata["labels"] != own_labels || !metadata["annotations"].is_null())
        && pass.has(Quirk::CopyDropsForeignMetadata)
    {
        (metadata["labels"], metadata["annotations"]) = (own_labels, Value::Null);
    }
    match live {
        None => drop(request.create(&wanted).await?),
        Some(live) if live != wanted => drop(request.replace(&wanted).await?),
        Some(_) => {}
    }
    Ok(())
}

/// Gives up the copies that the bundle no longer lists, which without a `deployment` is all of them.
pub async fn release(pass: &Pass<'_>, deployment: Option<&BundleDeployment>) -> Result<()> {
    let scope = Scope::all().with_labels(format!("{WRITER}={}", pass.bundle.name()));
    for resource in KINDS {
        for MetadataOnly { metadata } in pass.downstream.list(resource, &scope).await? {
            let key = metadata.key();
            if deployment.is_some_and(|deployment| {
                lists(deployment, resource, &key) || pass.has(Quirk::DelistedCopyStays)
            }) {
                continue;
            }
            let request = pass.downstream.at(resource, &key);
            match pass
                .agent
                .deployments
                .all()
                .iter()
                .find(|other| lists(other, resource, &key))
            {
                Some(heir) if !pass.has(Quirk::SharedCopyDeleted) => {
                    request
                        .merge(&json!({"metadata": {"labels": {WRITER: heir.metadata.name}}}))
                        .await?;
                }
                _ => drop(request.delete().await?),
            }
        }
    }
    Ok(())
}

fn lists(deployment: &BundleDeployment, resource: &Resource, copy: &Key) -> bool {
    let options = &deployment.spec.options;
    let mut listed = options.downstream_resources.iter();
    options.release_namespace() == copy.namespace
        && listed.any(|listed| {
            listed.name == copy.name && listed.kind.eq_ignore_ascii_case(&resource.kind)
        })
}
