//! Copies of ConfigMaps and Secrets in a cluster's namespace, the only one that its agent can read.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, anyhow};
use fleetlab_plan::spec::BundleDeploymentSpec;
use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::api::names::label;
use crate::api::{BundleDeployment, ConfigMapData, SecretData};
use crate::manager::Manager;
use crate::manager::members::Member;
use crate::manager::triggers::Watched;
use crate::runtime::{ApiError, Flat, Key, Kind, Kube, Spec};

/// The copies of one deployment.
pub struct Copies {
    /// Changes when the data of any copy does, and is 0 if there are none.
    pub generation: i64,
    /// An error if something could not be copied. The deployment is still written, so that its
    /// own status shows what it lacks.
    pub complete: anyhow::Result<()>,
}

/// The kind, in lower case, and the name of each object that a deployment needs.
fn needed(spec: &BundleDeploymentSpec) -> impl Iterator<Item = (String, &str)> {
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
    pub(super) async fn put_copies(
        &self,
        kube: &Kube,
        source: &str,
        member: &Member,
        spec: &BundleDeploymentSpec,
    ) -> anyhow::Result<Copies> {
        let mut digest = None::<Sha256>;
        let mut complete = Ok(());
        for (index, (kind, name)) in needed(spec).enumerate() {
            let source = Key::new(source, name);
            let copied = match &*kind {
                "configmap" => self.copy::<ConfigMapData>(kube, &source, member).await?,
                "secret" => self.copy::<SecretData>(kube, &source, member).await?,
                _ => Err(anyhow!(
                    "unsupported kind for object to copy to downstream: {kind:?}"
                )),
            };
            match copied {
                // New credentials for the chart are no reason to upgrade a release.
                Ok(_) if index >= spec.options.downstream_resources.len() => {}
                // The key keeps a short password from being guessed by its digest.
                Ok(data) => digest
                    .get_or_insert_with(|| Sha256::new_with_prefix(self.env.random_key))
                    .update(data),
                Err(error) => complete = complete.and(Err(error)),
            }
        }
        let generation = digest.map_or(0, |digest| {
            digest.finalize()[..6]
                .iter()
                .fold(0, |number, byte| number << 8 | i64::from(*byte))
        });
        Ok(Copies {
            generation,
            complete,
        })
    }

    /// Returns the copy's data. A copy outlives its source, as in Fleet.
    async fn copy<S>(
        &self,
        kube: &Kube,
        source: &Key,
        member: &Member,
    ) -> anyhow::Result<anyhow::Result<Vec<u8>>>
    where
        S: Spec + PartialEq + Serialize,
        Flat<S>: Watched,
    {
        let kind = &S::RESOURCE.kind;
        let key = Key::new(&member.namespace, &source.name);
        let cache = Flat::<S>::cache(self);
        let old = cache.get(&key);
        let Some(original) = cache.get(source).or(old.clone()) else {
            return Ok(Err(anyhow!(
                "cannot copy {kind} {source} downstream: not found"
            )));
        };
        if old.as_ref().is_none_or(|old| old.fields != original.fields) {
            let mut manifest = json!(original.fields);
            let request = kube.at(S::RESOURCE, &key);
            if old.is_some_and(|old| json!(old.fields).get("type") != manifest.get("type")) {
                // A Secret's type cannot be changed.
                request.delete().await?;
            }
            let labels = json!({label::MANAGED: "true", label::CLUSTER_NAMESPACE: member.key.namespace, label::CLUSTER: member.key.name});
            manifest["apiVersion"] = json!("v1");
            manifest["kind"] = json!(kind);
            manifest["metadata"] =
                json!({"namespace": key.namespace, "name": key.name, "labels": labels});
            let reply = request.apply(&manifest).await;
            self.wrote::<Flat<S>>(reply.with_context(|| {
                format!("cannot copy {kind} {source} for cluster {}", member.key)
            })?);
        }
        Ok(Ok(serde_json::to_vec(&original.fields)?))
    }

    /// Deletes the copies in a cluster's namespace that none of its deployments needs.
    pub(in crate::manager) async fn sweep_copies(
        &self,
        kube: &Kube,
        namespace: &str,
        deployments: &[Rc<BundleDeployment>],
    ) -> Result<(), ApiError> {
        let kept: BTreeSet<_> = deployments
            .iter()
            .flat_map(|deployment| needed(&deployment.spec))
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
