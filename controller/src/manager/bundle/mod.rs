//! Bundle: one BundleDeployment for each cluster that it targets, released as its rollout allows.

mod copies;
mod order;
mod plan;
mod rollout;
mod secret_values;
mod status;

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::StreamExt;
pub use order::{Order, dependencies_first};
pub use plan::Plan;
pub use rollout::Checked;

use super::Manager;
use crate::api::names::finalizer;
use crate::api::{Bundle, BundleDeployment};
use crate::runtime::{Key, Kind, Kube, Next, is_conflict, may_pass};

/// How many of one bundle's deployments are written at once.
const PARALLEL_WRITES: usize = 16;

/// Whether a bundle may read a ConfigMap or Secret of this name in its namespace.
pub fn reads(bundle: &Bundle, name: &str) -> bool {
    let spec = &bundle.spec;
    spec.layers().any(|(_, options)| {
        options
            .downstream_resources
            .iter()
            .any(|resource| resource.name == name)
    }) || spec
        .helm_op_options
        .as_ref()
        .is_some_and(|options| options.secret_name == name)
        || !spec.values_hash.is_empty() && bundle.metadata.name == name
}

impl Manager {
    pub(super) async fn reconcile_bundle(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let bundle = self.store.bundles.get(key);
        if let Some(patience) = bundle.as_ref().and_then(|bundle| self.hold(bundle)) {
            return Ok(Next::After(patience));
        }
        let generation = bundle.as_ref().map(|bundle| bundle.metadata.generation);
        let outcome = self.advance_bundle(kube, key, bundle).await;
        if !outcome.as_ref().is_err_and(may_pass) {
            self.let_follow(key, generation);
        }
        outcome
    }

    async fn advance_bundle(
        &self,
        kube: &Kube,
        key: &Key,
        bundle: Option<Rc<Bundle>>,
    ) -> anyhow::Result<Next> {
        if self.store.bundles.is_unreadable(key)
            || bundle
                .as_ref()
                .is_some_and(|bundle| !self.handles(&bundle.metadata))
        {
            return Ok(Next::OnChange);
        }
        let Some(bundle) = bundle
            .clone()
            .filter(|bundle| !bundle.metadata.is_deleting())
        else {
            return self.delete_bundle(kube, key, bundle).await;
        };
        self.wrote::<Bundle>(
            kube.set_finalizer(&*bundle, finalizer::BUNDLE, true)
                .await?,
        );

        self.targeted.borrow_mut().insert(key.clone());
        let mut status = bundle.status.clone();
        status.observed_generation = bundle.metadata.generation;
        let outcome = match self.plan(&bundle).await {
            Ok(targets) => self
                .roll_out(kube, &bundle, &targets, &mut status)
                .await
                .map(|()| targets.next),
            Err(refusal) => {
                status.conditions.set_outcome(
                    "Ready",
                    Some(&format!("{refusal:#}")),
                    self.env.now(),
                );
                Ok(Next::OnChange)
            }
        };
        if let Err(error) = &outcome {
            // The write that won is about to arrive, and there is nothing to tell anyone.
            if is_conflict(error) {
                return outcome;
            }
            status
                .conditions
                .set_outcome("Ready", Some(&format!("{error:#}")), self.env.now());
        }
        self.put_status(kube, &*bundle, &status).await?;
        outcome
    }

    /// Also cleans up after a bundle whose finalizer somebody lifted by hand.
    async fn delete_bundle(
        &self,
        kube: &Kube,
        key: &Key,
        bundle: Option<Rc<Bundle>>,
    ) -> anyhow::Result<Next> {
        self.plans.borrow_mut().remove(key);
        self.checked.borrow_mut().remove(key);
        self.targeted.borrow_mut().remove(key);
        let deployments = self.store.deployments_of(key);
        self.delete_deployments(
            kube,
            deployments
                .values()
                .filter(|each| self.handles(&each.metadata)),
        )
        .await?;
        if let Some(bundle) = bundle.filter(|_| deployments.is_empty()) {
            kube.set_finalizer(&*bundle, finalizer::BUNDLE, false)
                .await?;
        }
        Ok(Next::OnChange)
    }

    /// Deletes the deployments of clusters that are no longer targeted.
    async fn prune_deployments(
        &self,
        kube: &Kube,
        bundle: &Key,
        targeted: &BTreeSet<&str>,
    ) -> anyhow::Result<()> {
        let deployments = self.store.deployments_of(bundle);
        let unwanted = deployments
            .iter()
            .filter(|(namespace, _)| !targeted.contains(namespace.as_str()));
        let free = unwanted
            .map(|(_, deployment)| deployment)
            .filter(|deployment| !self.must_wait(deployment));
        self.delete_deployments(kube, free).await
    }

    /// An uninstall waits for the cluster's window, and never rests on a Cluster that cannot be read.
    fn must_wait(&self, deployment: &BundleDeployment) -> bool {
        let key = super::store::cluster_of(deployment).unwrap_or_default();
        let cluster = self.store.clusters.get(&key);
        self.store.clusters.is_unreadable(&key)
            || cluster
                .is_some_and(|cluster| cluster.status.scheduled && !cluster.status.active_schedule)
    }

    async fn delete_deployments(
        &self,
        kube: &Kube,
        deployments: impl Iterator<Item = &Rc<BundleDeployment>>,
    ) -> anyhow::Result<()> {
        in_parallel(deployments.filter(|each| !each.metadata.is_deleting()).map(
            async |deployment| {
                kube.of::<BundleDeployment>(&deployment.key())
                    .delete()
                    .await?;
                Ok(())
            },
        ))
        .await
    }
}

/// Runs every write, so that one cluster's failure holds back no other, and returns the first error,
/// unless a later one may pass.
async fn in_parallel(
    writes: impl Iterator<Item = impl Future<Output = anyhow::Result<()>>>,
) -> anyhow::Result<()> {
    let outcomes = futures::stream::iter(writes).buffered(PARALLEL_WRITES);
    outcomes
        .fold(Ok(()), async |first: anyhow::Result<()>, next| {
            match next.as_ref().is_err_and(may_pass) && !first.as_ref().is_err_and(may_pass) {
                true => next,
                false => first.and(next),
            }
        })
        .await
}
