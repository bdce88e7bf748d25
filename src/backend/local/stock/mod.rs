//! Stock Fleet's three programs, run as plain processes.

mod git_jobs;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use async_trait::async_trait;
use fleetlab_controller::api::names::SYSTEM_NAMESPACE;
use fleetlab_controller::api::{self, Cluster};
use fleetlab_controller::runtime::Settings;
use fleetlab_manifest::{object, yaml};
use serde_json::{Value, json};

use super::distribution::{Agent, Distribution, Stage, agent_name};
use crate::backend::real::install;
use crate::backend::{Skip, management};
pub(super) use git_jobs::GitJobs;

const PROGRAMS: [&str; 3] = ["fleet", "fleetagent", "fleetcontroller"];
const MANAGERS: [(&str, &[&str]); 3] = [
    ("fleetcontroller", &[]),
    ("gitjob", &["gitjob", "--listen=127.0.0.1:0"]),
    ("helmops", &["helmops"]),
];
/// Without these the programs refuse to start, or listen on every interface.
const VARIABLES: [(&str, &str); 9] = [
    ("NAMESPACE", SYSTEM_NAMESPACE),
    ("CATTLE_ELECTION_LEASE_DURATION", "30s"),
    ("CATTLE_ELECTION_RENEW_DEADLINE", "25s"),
    ("CATTLE_ELECTION_RETRY_PERIOD", "10s"),
    ("FLEET_HEALTHPROBE_BIND_ADDRESS", "0"),
    ("FLEET_AGENT_METRICS_BIND_ADDRESS", "0"),
    ("FLEET_AGENT_PROBE_BIND_ADDRESS", "0"),
    ("EXPERIMENTAL_SCHEDULES", "true"),
    ("EXPERIMENTAL_COPY_RESOURCES_DOWNSTREAM", "true"),
];
/// Each has one worker by default, and 50 in Fleet's chart.
const RECONCILERS: [&str; 8] = [
    "BUNDLE",
    "BUNDLEDEPLOYMENT",
    "CLUSTER",
    "CLUSTERGROUP",
    "CONTENT",
    "DRIFT",
    "GITREPO",
    "HELMOPS",
];

const NO_IMPERSONATION: &str =
    "stock Fleet's agent can act as a service account only from inside a pod";
const NO_REGISTRATION: &str = "the part of stock Fleet that registers clusters is not run";
pub(super) const NO_REGISTRY: &str = "stock Fleet reaches a registry only over TLS";

/// A folder with Fleet's programs, and perhaps its `crds.yaml`.
pub(super) struct Stock {
    folder: PathBuf,
}

impl Stock {
    pub fn at(folder: &Path) -> anyhow::Result<Self> {
        for program in PROGRAMS {
            let remedy = "build it from github.com/rancher/fleet, or take it from a release there";
            ensure!(
                folder.join(program).is_file(),
                "{} has no program {program}: {remedy}",
                folder.display()
            );
        }
        Ok(Self {
            folder: std::path::absolute(folder)?,
        })
    }
}

/// All that a git Job may get: `NAMESPACE` would override its flag `--namespace fleet-local`.
fn connections(proxy: &str, kubeconfig: &Path) -> Vec<(String, String)> {
    vec![
        ("HTTP_PROXY".into(), proxy.into()),
        ("HTTPS_PROXY".into(), proxy.into()),
        ("KUBECONFIG".into(), kubeconfig.display().to_string()),
    ]
}

fn variables(proxy: &str, kubeconfig: &Path) -> Vec<(String, String)> {
    VARIABLES
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .chain(connections(proxy, kubeconfig))
        .chain(RECONCILERS.map(|name| (format!("{name}_RECONCILER_WORKERS"), "50".to_owned())))
        .collect()
}

fn in_system(api_version: &str, kind: &str, name: &str, field: &str, content: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": SYSTEM_NAMESPACE}, field: content})
}

#[async_trait(?Send)]
impl Distribution for Stock {
    /// Fleet delays statuses, drift checks and requeues by five seconds.
    fn quiet_window(&self) -> Duration {
        Duration::from_secs(8)
    }

    fn cannot_handle(&self, object: &Value) -> Option<String> {
        let spec = &object["spec"];
        let reason = match object::kind(object) {
            "BundleDeployment" if spec["options"]["serviceAccount"].is_string() => NO_IMPERSONATION,
            "ServiceAccount" if object::name(object) == "fleet-default" => NO_IMPERSONATION,
            "ClusterRegistration" | "ClusterRegistrationToken" => NO_REGISTRATION,
            "Cluster" if spec["kubeConfigSecret"].is_string() => NO_REGISTRATION,
            "ImageScan" => NO_REGISTRY,
            _ if spec["contentsId"].is_string() || spec["ociRegistrySecret"].is_string() => {
                NO_REGISTRY
            }
            _ if object::group(object).ends_with(".toolkit.fluxcd.io") => {
                "stock Fleet has none of Flux's kinds"
            }
            _ => return None,
        };
        Some(reason.to_owned())
    }

    fn is_stock(&self) -> bool {
        true
    }

    fn git_jobs(&self, stage: &Stage) -> Option<GitJobs> {
        Some(GitJobs {
            kube: stage.hub.kube(),
            program: self.folder.join("fleet"),
            env: connections(stage.proxy, &stage.hub.kubeconfig),
            folder: stage.hub.folder.path().to_owned(),
        })
    }

    fn manifests(&self) -> anyhow::Result<Vec<Value>> {
        let mut objects = match self.folder.join("crds.yaml") {
            file if file.exists() => yaml::parse_manifests(std::fs::read(file)?)?,
            _ => management::crds(),
        };
        // The git Job copies its tolerations from this Deployment.
        let labels = json!({"app": "fleet-controller"});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "fleet", "image": "fleet"}]}});
        let deployment =
            json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
        objects.extend([
            in_system(
                "v1",
                "ConfigMap",
                "fleet-controller",
                "data",
                &json!({"config": r#"{"gitClientTimeout": "30s"}"#}),
            ),
            in_system(
                "v1",
                "ConfigMap",
                "known-hosts",
                "data",
                &json!({"known_hosts": "# none"}),
            ),
            in_system(
                "apps/v1",
                "Deployment",
                "fleet-controller",
                "spec",
                &deployment,
            ),
        ]);
        Ok(objects)
    }

    async fn start_controller(&self, stage: Stage<'_>, settings: &Settings) -> anyhow::Result<()> {
        if settings.no_cross_namespace_refs || !settings.shard_id.is_empty() {
            return Err(Skip("stock Fleet is not run with these flags".into()).into());
        }
        for (name, args) in MANAGERS {
            let mut command = stage
                .processes
                .command(&self.folder.join("fleetcontroller"));
            command
                .args(args)
                .args(["--leader-elect=false", "--disable-metrics"]);
            command
                .envs(variables(stage.proxy, &stage.hub.kubeconfig))
                .env("IMAGESCAN_ENABLED", settings.image_scans.to_string());
            stage.processes.start(name, &mut command)?;
        }
        Ok(())
    }

    /// Leaves what Fleet's own registration would, so that the agent skips it.
    async fn start_agent(&self, stage: Stage<'_>, agent: Agent<'_>) -> anyhow::Result<()> {
        let (key, namespace, hub) = (
            &agent.cluster.0,
            agent.cluster.namespace(),
            stage.hub.kube(),
        );
        let owner = json!({api::names::label::CLUSTER: key.name, api::names::label::CLUSTER_NAMESPACE: key.namespace});
        install(&hub, &[json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "annotations": owner}})]).await?;
        hub.of::<Cluster>(key)
            .status()
            .merge(&json!({"status": {"namespace": namespace}}))
            .await?;

        let upstream =
            stage
                .hub
                .kubeconfig_for(agent.relay_port, &stage.hub.admin_token, &namespace);
        let identity = json!({"clusterName": key.name, "clusterNamespace": key.namespace, "kubeconfig": upstream});
        let config = json!({"config": r#"{"garbageCollectionInterval": "8s"}"#});
        let registration = [
            in_system("v1", "Secret", "fleet-agent", "stringData", &identity),
            in_system("v1", "ConfigMap", "fleet-agent", "data", &config),
        ];
        install(&agent.plane.kube(), &registration).await?;

        let mut command = stage.processes.command(&self.folder.join("fleetagent"));
        command
            .arg("--leader-elect=false")
            .envs(variables(stage.proxy, &agent.plane.kubeconfig));
        stage
            .processes
            .start(&agent_name(agent.cluster), &mut command)
    }
}
