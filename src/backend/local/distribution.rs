//! Whose controller runs on the local clusters: fleetlab's, or stock Fleet's.

use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::runtime::Settings;
use serde_json::Value;

use super::control_plane::ControlPlane;
use super::processes::Processes;
use super::stock::GitJobs;
use crate::backend::ClusterId;

/// What a controller's processes are started into.
pub(super) struct Stage<'a> {
    pub processes: &'a mut Processes,
    /// The management cluster.
    pub hub: &'a ControlPlane,
    /// The URL of the proxy that serves the sources.
    pub proxy: &'a str,
}

/// An agent that is to be started.
pub(super) struct Agent<'a> {
    pub cluster: &'a ClusterId,
    pub plane: &'a ControlPlane,
    /// Where it finds the management cluster.
    pub relay_port: u16,
}

/// The name of an agent's process and log.
pub(super) fn agent_name(cluster: &ClusterId) -> String {
    // No name in Kubernetes has an underscore.
    format!("agent-{}", cluster.label().replace('/', "_"))
}

#[async_trait(?Send)]
pub(super) trait Distribution: Send + Sync {
    fn quiet_window(&self) -> Duration;

    fn cannot_handle(&self, _object: &Value) -> Option<String> {
        None
    }

    fn is_stock(&self) -> bool {
        false
    }

    /// What runs the Jobs that this controller reads repositories with.
    fn git_jobs(&self, _stage: &Stage) -> Option<GitJobs> {
        None
    }

    /// What the management cluster needs first: CRDs and configuration.
    fn manifests(&self) -> anyhow::Result<Vec<Value>>;

    async fn start_controller(&self, stage: Stage<'_>, settings: &Settings) -> anyhow::Result<()>;

    async fn start_agent(&self, stage: Stage<'_>, agent: Agent<'_>) -> anyhow::Result<()>;
}
