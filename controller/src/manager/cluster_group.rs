//! ClusterGroup: the sum of its clusters.

use fleetlab_manifest::selector::Selector;

use super::Manager;
use crate::api::{
    ClusterGroup, ClusterGroupDisplay, ClusterGroupStatus, MOST_NAMED, ResourceCounts, Summary,
};
use crate::runtime::{Key, Kube, Next};

impl Manager {
    pub(super) async fn reconcile_cluster_group(
        &self,
        kube: &Kube,
        key: &Key,
    ) -> anyhow::Result<Next> {
        let Some(group) = self.handled::<ClusterGroup>(key) else {
            return Ok(Next::OnChange);
        };
        let mut status = group.status.clone();
        let selector = group
            .spec
            .selector
            .as_ref()
            .map(|selector| selector.compile())
            .transpose();
        let error = selector
            .map(|selector| self.count_group(&key.namespace, selector, &mut status))
            .err();
        status.conditions.set_outcome(
            "Processed",
            error.map(|error| error.to_string()).as_deref(),
            self.env.now(),
        );
        self.put_status(kube, &*group, &status).await?;
        Ok(Next::OnChange)
    }

    fn count_group(
        &self,
        namespace: &str,
        selector: Option<Selector>,
        status: &mut ClusterGroupStatus,
    ) {
        let mut clusters = self.store.clusters.in_namespace(namespace);
        clusters.retain(|cluster| {
            selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&cluster.metadata.labels))
        });
        let (mut summary, mut counts) = (Summary::default(), ResourceCounts::default());
        let mut unready = Vec::new();
        for cluster in &clusters {
            counts += cluster.status.resource_counts;
            if let Some(own) = &cluster.status.summary {
                summary += own;
                unready.extend((!own.is_ready()).then_some(&cluster.metadata.name));
            }
        }
        status.cluster_count = Some(clusters.len());
        status.non_ready_cluster_count = Some(unready.len());
        status.non_ready_clusters = unready.iter().copied().take(MOST_NAMED).cloned().collect();
        let mut ready_clusters = format!("{}/{}", clusters.len() - unready.len(), clusters.len());
        if !unready.is_empty() {
            ready_clusters += &format!(" ({})", status.non_ready_clusters.join(","));
        }
        status.display = ClusterGroupDisplay {
            ready_clusters,
            ready_bundles: summary.display_ready(),
            state: summary.display_state(),
        };
        status
            .conditions
            .set_ready(&summary.complaint("Bundle"), self.env.now());
        (status.summary, status.resource_counts) = (Some(summary), Some(counts));
    }
}
