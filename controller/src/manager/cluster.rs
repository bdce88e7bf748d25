//! Cluster: its namespace on the management cluster, and the sum of its deployments.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::ensure;
use fleetlab_plan::cluster::namespace_name;
use fleetlab_plan::spec::{BundleState, ClusterSpec, Values};
use serde_json::json;

use super::store::labelled_key;
use super::{Manager, access};
use crate::api::names::{finalizer, label};
use crate::api::{
    BundleDeployment, Cluster, ClusterDisplay, ClusterStatus, Namespace, NonReadyDeployment,
    ResourceCounts, Summary,
};
use crate::runtime::{Key, Kind, Kube, Next, OwnerReference};

impl Manager {
    pub(super) async fn reconcile_cluster(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        self.uncounted.borrow_mut().remove(key);
        let Some(cluster) = self.handled::<Cluster>(key) else {
            return Ok(Next::OnChange);
        };
        let namespace = Key::global(namespace_name(&key.namespace, &key.name));
        if cluster.metadata.is_deleting() {
            kube.of::<Namespace>(&namespace).delete().await?;
            kube.set_finalizer(&*cluster, finalizer::CLUSTER, false)
                .await?;
            return Ok(Next::OnChange);
        }
        self.wrote::<Cluster>(
            kube.set_finalizer(&*cluster, finalizer::CLUSTER, true)
                .await?,
        );
        let mut status = cluster.status.clone();
        if self.store.namespaces.get(&namespace).is_none() && !status.namespace.is_empty() {
            // Somebody deleted it. Saying so first makes a failure below be retried from the top.
            status.namespace.clear();
            self.put_status(kube, &*cluster, &status).await?;
            return Ok(Next::After(super::BURST));
        }
        if status.namespace != namespace.name {
            self.provision(kube, &cluster, &namespace).await?;
            status.namespace.clone_from(&namespace.name);
        }

        let deployments = self.store.deployments.in_namespace(&namespace.name);
        match agent_settings(&cluster.spec)[..] {
            [] => status.conditions.remove("AgentManaged"),
            ref fields => {
                let message = format!(
                    "not supported: {}. The manager installs no agent: see `fleetlab-controller manifests agent`",
                    fields.join(", ")
                );
                status.conditions.set(
                    "AgentManaged",
                    false,
                    "Unsupported",
                    &message,
                    self.env.now(),
                );
            }
        }
        self.apply_schedules(key, &mut status);
        self.count_cluster(&deployments, &mut status);
        self.put_status(kube, &*cluster, &status).await?;
        self.sweep_copies(kube, &namespace.name, &deployments)
            .await?;
        Ok(Next::OnChange)
    }

    async fn provision(&self, kube: &Kube, cluster: &Cluster, key: &Key) -> anyhow::Result<()> {
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {
                "name": key.name,
                "labels": {label::MANAGED: "true"},
                "annotations": {label::CLUSTER_NAMESPACE: cluster.metadata.namespace, label::CLUSTER: cluster.metadata.name},
            },
        });
        let reply = kube.of::<Namespace>(key).apply(&manifest).await?;
        let namespace: Namespace = reply.parse()?;
        self.wrote::<Namespace>(reply);
        ensure!(
            !namespace.metadata.is_deleting(),
            "namespace {key} of an earlier Cluster of this name is still being deleted"
        );
        Ok(access::grant(kube, cluster, &OwnerReference::to(&namespace)).await?)
    }

    fn count_cluster(&self, deployments: &[Rc<BundleDeployment>], status: &mut ClusterStatus) {
        let (mut summary, mut counts) = (Summary::default(), ResourceCounts::default());
        for deployment in deployments {
            summary.count(deployment.state(), || {
                NonReadyDeployment::of(
                    deployment.key().name,
                    &deployment.status,
                    &deployment.spec.deployment_id,
                )
            });
            counts += deployment.status.resource_counts;
        }
        (status.ready_git_repos, status.desired_ready_git_repos) =
            count_sources(deployments, label::REPO_NAME);
        (status.ready_helm_ops, status.desired_ready_helm_ops) =
            count_sources(deployments, label::HELM_OP_NAME);
        status.display = ClusterDisplay {
            ready_bundles: summary.display_ready(),
            state: if status.agent.last_seen.is_empty() {
                "WaitCheckIn".to_owned()
            } else {
                summary.display_state()
            },
        };
        status
            .conditions
            .set_outcome("Processed", None, self.env.now());
        status
            .conditions
            .set_ready(&summary.complaint("Bundle"), self.env.now());
        (status.summary, status.resource_counts) = (Some(summary), Some(counts));
    }
}

/// The fields that are set, of those with which Fleet's manager installs and shapes an agent.
fn agent_settings(spec: &ClusterSpec) -> Vec<String> {
    let rest = ClusterSpec {
        paused: false,
        client_id: String::new(),
        template_values: Values::default(),
        ..spec.clone()
    };
    json!(rest)
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().cloned())
        .collect()
}

/// How many GitRepos or HelmOps are ready here, and how many there are. As in Fleet, one ready
/// deployment is enough for its source to count.
fn count_sources(
    deployments: &[Rc<BundleDeployment>],
    source_label: &str,
) -> (Option<usize>, Option<usize>) {
    let mut sources = BTreeMap::<Key, bool>::new();
    for deployment in deployments {
        if let Some(source) =
            labelled_key(&deployment.metadata, label::BUNDLE_NAMESPACE, source_label)
        {
            *sources.entry(source).or_default() |= deployment.state() == BundleState::Ready;
        }
    }
    (
        Some(sources.values().filter(|ready| **ready).count()),
        Some(sources.len()),
    )
}
