//! Adds up the deployments of a GitRepo or a HelmOp.

use std::collections::BTreeMap;
use std::rc::Rc;

use fleetlab_plan::spec::BundleState;

use super::store::cluster_of;
use crate::api::{
    BundleDeployment, NonReadyDeployment, ResourceCounts, ResourceStatus, RollUp, SourceDisplay,
    Summary,
};

/// How many bytes of cluster names the list of objects may hold. The object must still fit in etcd.
const CLUSTER_NAMES_BUDGET: usize = 512 << 10;

/// An object's API version, kind, namespace and name.
type Identity<'a> = [&'a String; 4];

pub fn roll_up(deployments: &[Rc<BundleDeployment>]) -> RollUp {
    let (mut summary, mut counts) = (Summary::default(), ResourceCounts::default());
    let mut clusters = BTreeMap::<String, Vec<&BundleDeployment>>::new();
    for deployment in deployments {
        summary.count(deployment.state(), || {
            NonReadyDeployment::of(
                deployment.metadata.name.clone(),
                &deployment.status,
                &deployment.spec.deployment_id,
            )
        });
        counts += deployment.status.resource_counts;
        clusters
            .entry(cluster_of(deployment).unwrap_or_default().to_string())
            .or_default()
            .push(deployment);
    }
    let is_ready = |deployment: &&BundleDeployment| deployment.state() == BundleState::Ready;
    let worst = deployments
        .iter()
        .rev()
        .max_by_key(|deployment| deployment.state());
    let worst = worst.map(|worst| &**worst).filter(|worst| !is_ready(worst));
    let message = worst.map_or("", |worst| worst.status.message(&worst.spec.deployment_id));
    let count_cluster = |(cluster, deployments): (&String, &Vec<&BundleDeployment>)| {
        let mut counts = ResourceCounts::default();
        deployments
            .iter()
            .for_each(|deployment| counts += deployment.status.resource_counts);
        (cluster.clone(), counts)
    };
    // Each entry is some 150 bytes, whatever the cluster's name.
    let listed_clusters = clusters.iter().take(CLUSTER_NAMES_BUDGET / 150);
    RollUp {
        ready_clusters: Some(
            clusters
                .values()
                .filter(|deployments| deployments.iter().all(is_ready))
                .count(),
        ),
        desired_ready_clusters: Some(clusters.len()),
        display: SourceDisplay {
            ready_bundle_deployments: summary.display_ready(),
            state: worst
                .map(|worst| worst.state().to_string())
                .unwrap_or_default(),
            message: message.to_owned(),
            error: !message.is_empty(),
        },
        resources: resources(&clusters),
        resource_counts: Some(counts),
        per_cluster_resource_counts: listed_clusters.map(count_cluster).collect(),
        summary: Some(summary),
    }
}

fn resources(clusters: &BTreeMap<String, Vec<&BundleDeployment>>) -> Vec<ResourceStatus> {
    let mut resources = BTreeMap::<Identity, ResourceStatus>::new();
    let mut budget = CLUSTER_NAMES_BUDGET;
    for (cluster, deployments) in clusters {
        for deployment in deployments {
            for (identity, state) in states(deployment) {
                let resource = resources
                    .entry(identity)
                    .or_insert_with(|| describe(identity));
                resource.incomplete_state |= deployment.status.incomplete_state;
                if resource.state == "Ready" {
                    state.clone_into(&mut resource.state);
                }
                budget = budget.saturating_sub(cluster.len() + r#""","#.len());
                if let Some(list) = list_name(state).filter(|_| budget > 0) {
                    resource
                        .per_cluster_state
                        .entry(list.to_owned())
                        .or_default()
                        .push(cluster.clone());
                }
            }
        }
    }
    let mut resources: Vec<_> = resources.into_values().collect();
    resources.sort_by(|a, b| (&a.r#type, &a.id).cmp(&(&b.r#type, &b.id)));
    resources
}

/// The state of each object of one deployment.
fn states(deployment: &BundleDeployment) -> BTreeMap<Identity<'_>, &str> {
    let status = &deployment.status;
    let usual = match deployment.state() {
        BundleState::NotReady | BundleState::Modified if status.incomplete_state => "Unknown",
        BundleState::NotReady | BundleState::Modified | BundleState::Ready => "Ready",
        BundleState::Pending => "Pending",
        BundleState::OutOfSync => "OutOfSync",
        BundleState::WaitApplied => "WaitApplied",
        BundleState::ErrApplied => "ErrApplied",
    };
    let all = status
        .resources
        .iter()
        .map(|it| ([&it.api_version, &it.kind, &it.namespace, &it.name], usual));
    let unready = status.non_ready_status.iter().map(|it| {
        (
            [&it.api_version, &it.kind, &it.namespace, &it.name],
            &*it.summary.state,
        )
    });
    let drifted = status.modified_status.iter().map(|it| {
        let state = match (it.delete, it.missing) {
            (true, _) => "Orphaned",
            (_, true) => "Missing",
            _ => "Modified",
        };
        ([&it.api_version, &it.kind, &it.namespace, &it.name], state)
    });
    all.chain(unready).chain(drifted).collect()
}

fn describe([api_version, kind, namespace, name]: Identity) -> ResourceStatus {
    let kind_name = kind.to_lowercase();
    ResourceStatus {
        r#type: api_version
            .split_once('/')
            .map_or(kind_name.clone(), |(group, _)| {
                format!("{group}.{kind_name}")
            }),
        id: if namespace.is_empty() {
            name.clone()
        } else {
            format!("{namespace}/{name}")
        },
        api_version: api_version.clone(),
        kind: kind.clone(),
        namespace: namespace.clone(),
        name: name.clone(),
        state: "Ready".to_owned(),
        ..ResourceStatus::default()
    }
}

/// The list of `perClusterState` that a state belongs in, if Fleet has one for it.
fn list_name(state: &str) -> Option<&'static str> {
    Some(match state {
        "Ready" => "ready",
        "WaitApplied" => "waitApplied",
        "Pending" => "pending",
        "Modified" => "modified",
        "NotReady" | "updating" | "error" => "notReady",
        "Orphaned" => "orphaned",
        "Missing" => "missing",
        "Unknown" => "unknown",
        _ => return None,
    })
}
