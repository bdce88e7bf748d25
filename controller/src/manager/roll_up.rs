//! Adds up the deployments of a GitRepo or a HelmOp.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use fleetlab_plan::spec::BundleState;

use super::store::{Deployments, cluster_of};
use crate::api::{
    BundleDeployment, NonReadyDeployment, ResourceCounts, ResourceStatus, RollUp, SourceDisplay,
    Summary,
};

/// How many bytes of cluster names the list of objects may hold. The object must still fit in etcd.
const CLUSTER_NAMES_BUDGET: usize = 512 << 10;

/// An object's API version, kind, namespace and name.
type Identity<'a> = [&'a String; 4];

/// What a roll-up needs of one bundle's deployments, so that it need not read them again when
/// another bundle's change.
#[derive(Default)]
pub struct Tally(Vec<Row>);

struct Row {
    cluster: String,
    state: BundleState,
    counts: Option<ResourceCounts>,
    /// Whether it has the same objects as one on an earlier cluster, and nothing to report of them.
    is_echo: bool,
    deployment: Rc<BundleDeployment>,
}

impl Tally {
    pub fn of(deployments: &Deployments) -> Self {
        let mut rows: Vec<_> = (deployments.values())
            .map(|deployment| Row {
                cluster: cluster_of(deployment).unwrap_or_default().to_string(),
                state: deployment.state(),
                counts: deployment.status.resource_counts,
                is_echo: false,
                deployment: deployment.clone(),
            })
            .collect();
        let mut by_cluster = Vec::from_iter(&mut rows);
        by_cluster.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        let mut earlier = None::<&Row>;
        for row in by_cluster {
            let status = &row.deployment.status;
            row.is_echo = row.state == BundleState::Ready
                && !status.incomplete_state
                && status.non_ready_status.is_empty()
                && status.modified_status.is_empty()
                && earlier
                    .is_some_and(|it| identities(&it.deployment).eq(identities(&row.deployment)));
            earlier = Some(row);
        }
        Self(rows)
    }
}

pub fn roll_up(tallies: &[Rc<Tally>]) -> RollUp {
    let rows = || tallies.iter().flat_map(|tally| &tally.0);
    let (mut summary, mut counts) = (Summary::default(), ResourceCounts::default());
    let mut clusters = BTreeMap::<&str, Vec<&Row>>::new();
    for row in rows() {
        summary.count(row.state, || {
            let BundleDeployment {
                metadata,
                spec,
                status,
            } = &*row.deployment;
            NonReadyDeployment::of(metadata.name.clone(), status, &spec.deployment_id)
        });
        counts += row.counts;
        clusters.entry(&row.cluster).or_default().push(row);
    }
    let is_ready = |row: &&Row| row.state == BundleState::Ready;
    let worst = rows().rev().max_by_key(|row| row.state);
    let worst = worst
        .filter(|worst| !is_ready(worst))
        .map(|worst| &worst.deployment);
    let message = worst.map_or("", |worst| worst.status.message(&worst.spec.deployment_id));
    let count_cluster = |(cluster, rows): (&&str, &Vec<&Row>)| {
        let mut counts = ResourceCounts::default();
        rows.iter().for_each(|row| counts += row.counts);
        ((*cluster).to_owned(), counts)
    };
    // Each entry is some 150 bytes, whatever the cluster's name.
    let listed_clusters = clusters.iter().take(CLUSTER_NAMES_BUDGET / 150);
    RollUp {
        ready_clusters: Some(
            clusters
                .values()
                .filter(|rows| rows.iter().all(is_ready))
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
        resources: Arc::new(resources(clusters.values().flatten().copied())),
        resource_counts: Some(counts),
        per_cluster_resource_counts: Arc::new(listed_clusters.map(count_cluster).collect()),
        summary: Some(summary),
    }
}

/// `rows` are in the order of their clusters.
fn resources<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<ResourceStatus> {
    let mut resources = BTreeMap::<Identity, ResourceStatus>::new();
    let mut budget = CLUSTER_NAMES_BUDGET;
    for row in rows {
        if row.is_echo && budget == 0 {
            continue;
        }
        for (identity, state) in states(&row.deployment) {
            let resource = resources
                .entry(identity)
                .or_insert_with(|| describe(identity));
            resource.incomplete_state |= row.deployment.status.incomplete_state;
            if resource.state == "Ready" {
                state.clone_into(&mut resource.state);
            }
            budget = budget.saturating_sub(row.cluster.len() + r#""","#.len());
            if let Some(list) = list_name(state).filter(|_| budget > 0) {
                resource
                    .per_cluster_state
                    .entry(list.to_owned())
                    .or_default()
                    .push(row.cluster.clone());
            }
        }
    }
    let mut resources: Vec<_> = resources.into_values().collect();
    resources.sort_by(|a, b| (&a.r#type, &a.id).cmp(&(&b.r#type, &b.id)));
    resources
}

fn identities(deployment: &BundleDeployment) -> impl Iterator<Item = Identity<'_>> {
    let resources = deployment.status.resources.iter();
    resources.map(|it| [&it.api_version, &it.kind, &it.namespace, &it.name])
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
    let all = identities(deployment).map(|identity| (identity, usual));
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
