//! Counts of deployments and objects, as every roll-up shows them.

use std::ops::AddAssign;

use fleetlab_plan::spec::{BundleState, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BundleDeploymentStatus, ModifiedStatus, NonReadyStatus};

/// How many of the things that are not ready a status names.
pub const MOST_NAMED: usize = 10;
/// How many objects of one deployment a message describes, for drift and for readiness.
const MOST_DESCRIBED: usize = 4;

/// How many deployments are in each state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    pub desired_ready: usize,
    pub ready: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub not_ready: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub pending: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_sync: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub modified: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub wait_applied: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub err_applied: usize,
    /// The first ten that are not ready.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub non_ready_resources: Vec<NonReadyDeployment>,
}

status_struct! {
    /// A deployment that is not ready, named by its bundle or its cluster.
    pub struct NonReadyDeployment {
        pub name: String,
        pub bundle_state: Option<BundleState>,
        pub message: String,
        pub modified_status: Vec<ModifiedStatus>,
        pub non_ready_status: Vec<NonReadyStatus>,
    }
}

impl NonReadyDeployment {
    /// The details of a deployment that has been told to run `released`.
    pub fn of(name: String, status: &BundleDeploymentStatus, released: &str) -> Self {
        Self {
            name,
            bundle_state: None,
            message: status.message(released).to_owned(),
            modified_status: status.modified_status.clone(),
            non_ready_status: status.non_ready_status.clone(),
        }
    }
}

impl Summary {
    /// Counts one more deployment. Its `details` are asked for only if it is going to be named.
    pub fn count(&mut self, state: BundleState, details: impl FnOnce() -> NonReadyDeployment) {
        self.desired_ready += 1;
        *match state {
            BundleState::Ready => &mut self.ready,
            BundleState::NotReady => &mut self.not_ready,
            BundleState::Pending => &mut self.pending,
            BundleState::OutOfSync => &mut self.out_of_sync,
            BundleState::Modified => &mut self.modified,
            BundleState::WaitApplied => &mut self.wait_applied,
            BundleState::ErrApplied => &mut self.err_applied,
        } += 1;
        if state != BundleState::Ready && self.non_ready_resources.len() < MOST_NAMED {
            self.non_ready_resources.push(NonReadyDeployment {
                bundle_state: Some(state),
                ..details()
            });
        }
    }

    /// Whether every deployment is ready.
    pub fn is_ready(&self) -> bool {
        self.ready == self.desired_ready
    }

    /// The worst state among those named, or nothing if all are ready.
    pub fn display_state(&self) -> String {
        let worst = self
            .non_ready_resources
            .iter()
            .filter_map(|each| each.bundle_state)
            .max();
        worst.map(|state| state.to_string()).unwrap_or_default()
    }

    /// `2/3`.
    pub fn display_ready(&self) -> String {
        format!("{}/{}", self.ready, self.desired_ready)
    }

    /// What is wrong, with one example of each state, or nothing. `kind` is what the names name.
    pub fn complaint(&self, kind: &str) -> String {
        let counts = [
            (BundleState::NotReady, self.not_ready),
            (BundleState::Pending, self.pending),
            (BundleState::OutOfSync, self.out_of_sync),
            (BundleState::Modified, self.modified),
            (BundleState::WaitApplied, self.wait_applied),
            (BundleState::ErrApplied, self.err_applied),
        ];
        let mut parts = Vec::new();
        for (state, count) in counts {
            let Some(example) = self
                .non_ready_resources
                .iter()
                .find(|each| each.bundle_state == Some(state))
            else {
                continue;
            };
            let colon = if example.message.is_empty() { "" } else { ": " };
            parts.push(format!(
                "{state}({count}) [{kind} {}{colon}{}]",
                example.name, example.message
            ));
            parts.extend(
                example
                    .modified_status
                    .iter()
                    .take(MOST_DESCRIBED)
                    .map(ToString::to_string),
            );
            parts.extend(
                example
                    .non_ready_status
                    .iter()
                    .take(MOST_DESCRIBED)
                    .map(ToString::to_string),
            );
        }
        parts.sort();
        parts.join("; ")
    }
}

impl AddAssign<&Summary> for Summary {
    fn add_assign(&mut self, other: &Summary) {
        self.desired_ready += other.desired_ready;
        self.ready += other.ready;
        self.not_ready += other.not_ready;
        self.pending += other.pending;
        self.out_of_sync += other.out_of_sync;
        self.modified += other.modified;
        self.wait_applied += other.wait_applied;
        self.err_applied += other.err_applied;
        if self.non_ready_resources.len() < MOST_NAMED {
            self.non_ready_resources
                .extend_from_slice(&other.non_ready_resources);
        }
    }
}

/// How many deployed objects are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceCounts {
    pub desired_ready: usize,
    pub ready: usize,
    pub not_ready: usize,
    pub wait_applied: usize,
    pub modified: usize,
    pub missing: usize,
    pub orphaned: usize,
    pub unknown: usize,
}

impl AddAssign<Option<ResourceCounts>> for ResourceCounts {
    fn add_assign(&mut self, other: Option<ResourceCounts>) {
        let other = other.unwrap_or_default();
        self.desired_ready += other.desired_ready;
        self.ready += other.ready;
        self.not_ready += other.not_ready;
        self.wait_applied += other.wait_applied;
        self.modified += other.modified;
        self.missing += other.missing;
        self.orphaned += other.orphaned;
        self.unknown += other.unknown;
    }
}
