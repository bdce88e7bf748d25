//! Copies of ConfigMaps and Secrets in a cluster's namespace, the only one that its agent can read.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, bail, ensure};
use fleetlab_plan::Quirk;
use fleetlab_plan::spec::BundleDeploymentSpec;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::api::names::{self, label};
use crate::api::{BundleDeployment, ConfigMapData, SecretData};
use crate::manager::Manager;
use crate::manager::members::Member;
use crate::manager::triggers::Watched;
use crate::runtime::{ApiError, Flat, Key, Kind, Kube, Spec};

/// The kind, in lower case, and the name of each object that a deployment needs.
pub(super) fn needed(spec: &BundleDeploymentSpec) -> impl Iterator<Item = (String, &str)> {
    let listed = spec
        .options
        .downstream_resources
        .iter()
        .map(|resource| (resource.kind.to_lowercase(), &*resource.name));
    let credentials = spec
        .helm_chart_options
        .as_ref()
        .map(|options| &*options.secret_name)
        .filter(|name| !name.is_empty());
    listed.chain(credentials.map(|name| ("secret".to_owned(), name)))
}

impl Manager {
    /// Returns a number that changes when the data of any copy does, and is 0 if there are none.
    ///
    /// After an error the deployment must not be written. Its agent would take whatever next
    /// appeared under the name, which could be another workspace's Secret.
    pub(super) async fn put_copies(
        &self,
        kube: &Kube,
        source: &str,
        member: &Member,
        spec: &BundleDeploymentSpec,
    ) -> anyhow::Result<i64> {
        let mut digest = None::<Sha256>;
        for (index, (kind, name)) in needed(spec).enumerate() {
            let source = Key::new(source, name);
            let data = match &*kind {
                "configmap" => self.copy::<ConfigMapData>(kube, &source, member).await,
                "secret" => self.copy::<SecretData>(kube, &source, member).await,
                _ => bail!("unsupported kind for object to copy to downstream: {kind:?}"),
            };
            let data = data.with_context(|| {
                format!("cannot copy {kind} {source} for cluster {}", member.key)
            })?;
            // New credentials for the chart are no reason to upgrade a release.
            if index < spec.options.downstream_resources.len() {
                // The key keeps a short password from being guessed by its digest.
                digest
                    .get_or_insert_with(|| Sha256::new_with_prefix(self.env.random_key))
                    .update(data);
            }
        }
        let bytes = digest.map(|digest| digest.finalize()).unwrap_or_default();
        Ok(bytes[..6]
            .iter()
            .fold(0, |number, byte| number << 8 | i64::from(*byte)))
    }

    /// Returns the copy's data. A copy outlives its source, as in Fleet.
    async fn copy<S>(&self, kube: &Kube, source: &Key, member: &Member) -> anyhow::Result<Vec<u8>>
    where
        S: Spec + PartialEq + Serialize,
        Flat<S>: Watched,
    {
        let key = Key::new(&member.namespace, &source.name);
        let cache = Flat::<S>::cache(self);
        let old = cache.get(&key);
        ensure!(
            old.as_ref().is_none_or(
                |old| old.metadata.label(label::BUNDLE_NAMESPACE) == Some(&source.namespace)
            ) || self.env.profile.has(Quirk::CopiesCrossWorkspaces),
            "the cluster already has one of that name, from another workspace"
        );
        let original = cache.get(source).or(old.clone()).context("not found")?;
        if old.as_ref().is_none_or(|old| old.fields != original.fields) {
            let labels = json!({
                label::MANAGED: "true",
                label::BUNDLE_NAMESPACE: source.namespace,
                label::CLUSTER_NAMESPACE: member.key.namespace,
                label::CLUSTER: member.key.name,
            });
            let mut manifest = json!(original.fields);
            manifest["apiVersion"] = json!("v1");
            manifest["kind"] = json!(S::RESOURCE.kind);
            manifest["metadata"] =
                json!({"namespace": key.namespace, "name": key.name, "labels": labels});
            let request = kube.at(S::RESOURCE, &key);
            // Creating, not applying, is what settles a race between two workspaces.
            self.wrote::<Flat<S>>(match old {
                None => request.create(&manifest).await?,
                Some(old) if json!(old.fields).get("type") == manifest.get("type") => {
                    manifest["metadata"]["resourceVersion"] = json!(old.metadata.resource_version);
                    request.replace(&manifest).await?
                }
                // A Secret's type cannot be changed.
                Some(_) => {
                    request.delete().await?;
                    request.create(&manifest).await?
                }
            });
        }
        Ok(serde_json::to_vec(&original.fields)?)
    }

    /// Deletes the copies in a cluster's namespace that none of its deployments needs.
    pub(in crate::manager) async fn sweep_copies(
        &self,
        kube: &Kube,
        namespace: &str,
        deployments: &[Rc<BundleDeployment>],
    ) -> Result<(), ApiError> {
        let specs = || deployments.iter().map(|deployment| &deployment.spec);
        let values: Vec<_> = specs()
            .map(|spec| names::values_secret(&spec.values_hash))
            .collect();
        let kept: BTreeSet<_> = (specs().flat_map(needed))
            .chain(values.iter().map(|name| ("secret".to_owned(), &**name)))
            .collect();
        self.sweep::<ConfigMapData>(kube, namespace, &kept).await?;
        self.sweep::<SecretData>(kube, namespace, &kept).await
    }

    async fn sweep<S: Spec>(
        &self,
        kube: &Kube,
        namespace: &str,
        kept: &BTreeSet<(String, &str)>,
    ) -> Result<(), ApiError>
    where
        Flat<S>: Watched,
    {
        for copy in Flat::<S>::cache(self).in_namespace(namespace) {
            let is_ours = copy.metadata.label(label::CLUSTER).is_some();
            if is_ours && !kept.contains(&(S::RESOURCE.kind.to_lowercase(), &copy.metadata.name)) {
                kube.at(S::RESOURCE, &copy.key()).delete().await?;
            }
        }
        Ok(())
    }
}
