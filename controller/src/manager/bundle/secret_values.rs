//! Values that came from a Secret reach an agent in a Secret, not in its BundleDeployment.

use base64::prelude::*;
use fleetlab_plan::spec::BundleDeploymentSpec;
use fleetlab_plan::target::Deployment;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::api::names::{self, VALUES_KEY, label};
use crate::api::{Bundle, Secret};
use crate::manager::Manager;
use crate::manager::members::Member;
use crate::runtime::{Key, Kube};

impl Manager {
    /// Moves the values of a bundle with a `valuesHash` out of `spec`. Each set of values has a
    /// Secret of its own, so a deployment and its values can never be half changed.
    pub(super) async fn put_secret_values(
        &self,
        kube: &Kube,
        bundle: &Bundle,
        member: &Member,
        wanted: &Deployment,
        spec: &mut BundleDeploymentSpec,
    ) -> anyhow::Result<()> {
        let is_secret = !bundle.spec.values_hash.is_empty();
        if is_secret && let Some(helm) = &mut spec.staged_options.helm {
            helm.values = Default::default();
        }
        let (true, Some(helm)) = (spec.deployment_id == wanted.id, &mut spec.options.helm) else {
            return Ok(());
        };
        let values = &wanted.options.helm().values;
        if !is_secret {
            if !std::mem::take(&mut spec.values_hash).is_empty() {
                helm.values.clone_from(values);
            }
            return Ok(());
        }
        helm.values = Default::default();
        spec.values_hash = hex::encode(Sha256::digest(format!(
            "{} {}",
            bundle.metadata.name, wanted.id
        )));
        let key = Key::new(&member.namespace, names::values_secret(&spec.values_hash));
        if self.store.secrets.get(&key).is_none() {
            let labels = json!({
                label::MANAGED: "true",
                label::CLUSTER_NAMESPACE: member.key.namespace,
                label::CLUSTER: member.key.name,
            });
            let manifest = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"namespace": key.namespace, "name": key.name, "labels": labels},
                "data": {VALUES_KEY: BASE64_STANDARD.encode(serde_json::to_vec(values)?)},
            });
            self.wrote::<Secret>(kube.of::<Secret>(&key).apply(&manifest).await?);
        }
        Ok(())
    }
}
