//! What an agent reports about one deployment.

use std::fmt;

use fleetlab_plan::spec::BundleState;

use super::{BundleDeployment, ResourceCounts};
use crate::runtime::Conditions;

status_struct! {
    /// The state of one bundle on one cluster. The agent writes all of it.
    pub struct BundleDeploymentStatus {
        /// `Deployed`, `Installed`, `Monitored` and `Ready`.
        pub conditions: Conditions,
        /// The deployment ID that was last applied.
        #[serde(rename = "appliedDeploymentID")]
        pub applied_deployment_id: String,
        /// The Helm release, as `namespace/name:revision`.
        pub release: String,
        /// Whether every object is ready.
        pub ready: bool,
        /// Whether no object has drifted.
        pub non_modified: bool,
        /// The first ten objects that are not ready.
        pub non_ready_status: Vec<NonReadyStatus>,
        /// The first ten objects that have drifted.
        pub modified_status: Vec<ModifiedStatus>,
        /// Whether one of those two lists was cut short.
        pub incomplete_state: bool,
        /// The columns of `kubectl get`.
        pub display: BundleDeploymentDisplay,
        /// The `forceSyncGeneration` that was last acted on.
        pub sync_generation: Option<i64>,
        /// The objects of the release.
        pub resources: Vec<DeployedResource>,
        /// How many of them are in each state.
        pub resource_counts: Option<ResourceCounts>,
        /// The `downstreamResourcesGeneration` that was last copied.
        pub downstream_resources_generation: i64,
    }

    /// A deployment's conditions and state, in short.
    pub struct BundleDeploymentDisplay {
        pub deployed: String,
        pub monitored: String,
        pub state: String,
    }

    /// An object of a release.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct DeployedResource {
        pub api_version: String,
        pub kind: String,
        pub namespace: String,
        pub name: String,
        pub created_at: Option<String>,
    }

    /// An object that is not ready.
    pub struct NonReadyStatus {
        pub uid: String,
        pub api_version: String,
        pub kind: String,
        pub namespace: String,
        pub name: String,
        pub summary: Readiness,
    }

    /// Why an object is not ready.
    pub struct Readiness {
        /// One word, such as `updating`.
        pub state: String,
        pub error: bool,
        pub transitioning: bool,
        pub message: Vec<String>,
    }

    /// An object that is not as the release has it.
    pub struct ModifiedStatus {
        pub api_version: String,
        pub kind: String,
        pub namespace: String,
        pub name: String,
        /// The release has it and the cluster does not, or not as the release's.
        pub missing: bool,
        /// With `missing`: it is there, but belongs to somebody else.
        pub exist: bool,
        /// The cluster has it and the release no longer does.
        pub delete: bool,
        /// The merge patch that would undo the drift.
        pub patch: String,
    }
}

impl BundleDeploymentStatus {
    /// The state of a deployment that has been told to run `released`, and has `staged` waiting.
    pub fn state(&self, released: &str, staged: &str) -> BundleState {
        if self.applied_deployment_id != released {
            if self.conditions.is_false("Deployed") {
                BundleState::ErrApplied
            } else {
                BundleState::WaitApplied
            }
        } else if !self.ready {
            BundleState::NotReady
        } else if released != staged {
            BundleState::OutOfSync
        } else if !self.non_modified {
            BundleState::Modified
        } else {
            BundleState::Ready
        }
    }

    /// The most telling message of a deployment that has been told to run `released`.
    pub fn message(&self, released: &str) -> &str {
        let current = self.applied_deployment_id == released;
        [
            Some("Deployed"),
            current.then_some("Installed"),
            Some("Monitored"),
        ]
        .into_iter()
        .flatten()
        .map(|condition| self.conditions.message(condition))
        .find(|message| !message.is_empty())
        .unwrap_or_default()
    }

    /// Brings `display` in line with the rest.
    pub fn refresh_display(&mut self, released: &str, staged: &str) {
        let shown = |r#type| match self.conditions.get(r#type) {
            Some(condition) if condition.reason == "Error" => {
                format!("Error: {}", condition.message)
            }
            Some(condition) => condition.status.clone(),
            None => String::new(),
        };
        let state = self.state(released, staged).to_string();
        self.display = BundleDeploymentDisplay {
            deployed: shown("Deployed"),
            monitored: shown("Monitored"),
            state,
        };
    }
}

impl BundleDeployment {
    /// Whether it is ready on the version that has been released to it. Drift does not count.
    pub fn is_available(&self) -> bool {
        self.status.ready && self.status.applied_deployment_id == self.spec.deployment_id
    }

    /// The deployment's own state.
    pub fn state(&self) -> BundleState {
        self.status
            .state(&self.spec.deployment_id, &self.spec.staged_deployment_id)
    }
}

/// Writes `deployment.apps shop/web`. Core kinds get their version, as Fleet gives it to them.
fn write_object(
    f: &mut fmt::Formatter<'_>,
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
) -> fmt::Result {
    let group = api_version
        .split_once('/')
        .map_or(api_version, |(group, _)| group);
    let slash = if namespace.is_empty() { "" } else { "/" };
    write!(
        f,
        "{}.{group} {namespace}{slash}{name}",
        kind.to_lowercase()
    )
}

impl fmt::Display for NonReadyStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_object(
            f,
            &self.api_version,
            &self.kind,
            &self.namespace,
            &self.name,
        )?;
        let Readiness {
            state,
            error,
            transitioning,
            message,
        } = &self.summary;
        f.write_str(match (transitioning, error) {
            (false, false) => return write!(f, " {state}"),
            (true, false) => " [progressing]",
            (true, true) => " [progressing,error]",
            (false, true) => " error]",
        })?;
        if message.is_empty() {
            Ok(())
        } else {
            write!(f, " {}", message.join(", "))
        }
    }
}

impl fmt::Display for ModifiedStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_object(
            f,
            &self.api_version,
            &self.kind,
            &self.namespace,
            &self.name,
        )?;
        match self {
            Self {
                missing: true,
                exist: true,
                ..
            } => f.write_str(" is not owned by us"),
            Self { missing: true, .. } => f.write_str(" missing"),
            Self { delete: true, .. } => f.write_str(" extra"),
            Self { patch, .. } => write!(f, " modified {patch}"),
        }
    }
}
