//! A Bundle's status: its deployments, counted by cluster and by partition.

use std::rc::Rc;

use fleetlab_plan::Quirk;
use fleetlab_plan::rollout::{Progress, Rollout};
use fleetlab_plan::spec::BundleState;

use super::plan::{Outcome, Targets};
use crate::api::{
    BundleDeployment, BundleDisplay, BundleStatus, NonReadyDeployment, PartitionStatus, Summary,
};
use crate::manager::Manager;
use crate::runtime::Key;

impl Manager {
    pub(super) fn count_bundle(
        &self,
        key: &Key,
        targets: &Targets,
        rollout: &Rollout,
        progress: &Progress,
        status: &mut BundleStatus,
    ) {
        let deployments = self.store.deployments_of(key);
        let states: Vec<_> = (targets.clusters.iter())
            .map(|(member, outcome)| {
                let deployment = deployments.get(&member.namespace);
                (
                    &member.key,
                    deployment,
                    self.state_for_bundle(deployment, outcome),
                )
            })
            .collect();
        let summarize = |members: &mut dyn Iterator<Item = usize>| {
            let mut summary = Summary::default();
            for (cluster, deployment, state) in members.map(|index| states[index]) {
                summary.count(state, || match deployment {
                    Some(deployment) => NonReadyDeployment::of(
                        cluster.to_string(),
                        &deployment.status,
                        &deployment.spec.deployment_id,
                    ),
                    None => NonReadyDeployment {
                        name: cluster.to_string(),
                        ..NonReadyDeployment::default()
                    },
                });
            }
            summary
        };
        status.partitions = rollout
            .partitions
            .iter()
            .map(|partition| PartitionStatus {
                name: partition.name.clone(),
                count: partition.members.len(),
                max_unavailable: partition.max_unavailable,
                unavailable: (partition
                    .members
                    .iter()
                    .filter_map(|index| states[*index].1))
                .filter(|deployment| !deployment.is_available())
                .count(),
                summary: summarize(&mut partition.members.iter().copied()),
            })
            .collect();
        status.unavailable = Some(progress.unavailable);
        status.max_unavailable = Some(rollout.max_unavailable);
        status.unavailable_partitions = Some(progress.unavailable_partitions);
        status.max_unavailable_partitions = Some(rollout.max_unavailable_partitions);

        let summary = summarize(&mut (0..states.len()));
        status.display = BundleDisplay {
            ready_clusters: summary.display_ready(),
            state: summary.display_state(),
        };
        match targets.complaint() {
            Some(error) => status
                .conditions
                .set_outcome("Ready", Some(&error), self.env.now()),
            None => status
                .conditions
                .set_ready(&summary.complaint("Cluster"), self.env.now()),
        }
        status.summary = Some(summary);
    }

    /// A deployment that has yet to be given what the bundle wants does not count as ready.
    fn state_for_bundle(
        &self,
        deployment: Option<&Rc<BundleDeployment>>,
        outcome: &Outcome,
    ) -> BundleState {
        let Some(deployment) = deployment else {
            return BundleState::Pending;
        };
        let (spec, status) = (&deployment.spec, &deployment.status);
        match outcome {
            Ok(wanted) if wanted.id == spec.deployment_id => deployment.state(),
            Ok(wanted) if self.env.profile.has(Quirk::BundleCountsHeldAsWaitApplied) => {
                status.state(&wanted.id, &spec.staged_deployment_id)
            }
            Ok(wanted) => status.state(&spec.deployment_id, &wanted.id),
            Err(_) => deployment.state(),
        }
    }
}
