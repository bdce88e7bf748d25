//! fleetlab's deployable controller, run as plain processes.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::manager;
use fleetlab_controller::runtime::Settings;
use fleetlab_controller::sources::hosted::RegistryHost;
use serde_json::Value;

use super::control_plane::ControlPlane;
use super::distribution::{Agent, Distribution, Stage, agent_name};
use crate::backend::management;
use crate::backend::real::{agent_token, controller_flags};

/// This very program, whose hidden command `controller` is all of `fleetlab-controller`.
pub(super) struct Own {
    pub program: PathBuf,
}

impl Own {
    fn command(&self, stage: &Stage, mode: &str, plane: &ControlPlane) -> Command {
        let mut command = stage.processes.command(&self.program);
        command.args([
            "controller",
            mode,
            "--no-leader-election",
            "--plain-http-registry",
            RegistryHost::NAME,
        ]);
        // The Kubernetes client does not read this variable, and every source's client does.
        command
            .arg("--kubeconfig")
            .arg(&plane.kubeconfig)
            .env("ALL_PROXY", stage.proxy);
        command
    }
}

#[async_trait(?Send)]
impl Distribution for Own {
    /// The agent waits up to two seconds between two looks at what it has deployed.
    fn quiet_window(&self) -> Duration {
        Duration::from_secs(3)
    }

    fn manifests(&self) -> anyhow::Result<Vec<Value>> {
        Ok([management::crds(), manager::agent_roles()].concat())
    }

    async fn start_controller(&self, stage: Stage<'_>, settings: &Settings) -> anyhow::Result<()> {
        let mut command = self.command(&stage, "manager", stage.hub);
        stage
            .processes
            .start("manager", command.args(controller_flags(settings)))
    }

    async fn start_agent(&self, stage: Stage<'_>, agent: Agent<'_>) -> anyhow::Result<()> {
        let token = agent_token(&stage.hub.kube(), agent.cluster).await?;
        let upstream = agent.plane.folder.path().join("management-kubeconfig");
        std::fs::write(
            &upstream,
            stage
                .hub
                .kubeconfig_for(agent.relay_port, &token, &agent.cluster.namespace()),
        )?;
        let mut command = self.command(&stage, "agent", agent.plane);
        command
            .args([
                "--cluster",
                &agent.cluster.0.to_string(),
                "--management-kubeconfig",
            ])
            .arg(upstream);
        stage
            .processes
            .start(&agent_name(agent.cluster), &mut command)
    }
}
