//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::runtime::{Key, Settings};

/// A Fleet-compatible GitOps controller
#[derive(Debug, Parser)]
#[command(name = "fleetlab-controller", version)]
pub struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Turn GitRepos and HelmOps into deployments, on the management cluster
    Manager(Manager),
    /// Deploy one cluster's bundles to it
    Agent(Agent),
    /// Print manifests for `kubectl apply --server-side -f -`
    #[command(subcommand)]
    Manifests(Manifests),
}

#[derive(Debug, Args)]
pub(super) struct Manager {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub settings: Settings,
    /// Act on Flux's image automation kinds. Leave it off where Flux itself runs
    #[arg(long)]
    pub flux_images: bool,
    /// Receive webhooks from git hosts on this address
    #[arg(long, value_name = "ADDRESS")]
    pub webhook_listen: Option<SocketAddr>,
}

#[derive(Debug, Args)]
pub(super) struct Agent {
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub membership: Membership,
    /// The way into the management cluster
    #[arg(long, value_name = "FILE")]
    pub management_kubeconfig: PathBuf,
}

#[derive(Debug, Args)]
pub(super) struct Membership {
    /// This cluster's Cluster object, whose credentials the management kubeconfig holds
    #[arg(long, value_name = "WORKSPACE/NAME", value_parser = key)]
    #[arg(required_unless_present = "register", conflicts_with_all = ["register", "client_id", "labels"])]
    pub cluster: Option<Key>,
    /// Join by this ClusterRegistrationToken, whose token the management kubeconfig holds
    #[arg(long, value_name = "WORKSPACE/NAME", value_parser = key)]
    pub register: Option<Key>,
    /// The clientID to register under [default: the UID of the namespace kube-system]
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// A label for the Cluster that registering creates. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = pair)]
    pub labels: Vec<(String, String)>,
}

impl Membership {
    /// The flags that give this.
    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.cluster.iter().map(|key| format!("--cluster={key}")));
        flags.extend(self.register.iter().map(|key| format!("--register={key}")));
        flags.extend(self.client_id.iter().map(|id| format!("--client-id={id}")));
        flags.extend(
            self.labels
                .iter()
                .map(|(key, value)| format!("--label={key}={value}")),
        );
        flags
    }
}

#[derive(Debug, Args)]
pub(super) struct Common {
    /// The cluster to run against, if not the one that this pod is in
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Serve /healthz, /readyz and /metrics on this address
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Start at once, without taking the Lease. Only for a single replica
    #[arg(long)]
    pub no_leader_election: bool,
    /// Talk to this registry over HTTP. May be repeated
    #[arg(long = "plain-http-registry", value_name = "HOST")]
    pub plain_http_registries: Vec<String>,
}

#[derive(Debug, Subcommand)]
pub(super) enum Manifests {
    /// The CustomResourceDefinitions, for the management cluster
    Crds {
        /// Add Flux's image automation kinds. Leave it off where Flux itself runs
        #[arg(long)]
        flux_images: bool,
    },
    /// The manager's namespace, RBAC and Deployment
    Manager {
        #[command(flatten)]
        pod: Pod,
        /// Act on Flux's image automation kinds
        #[arg(long)]
        flux_images: bool,
        /// Receive webhooks through the Service fleetlab-webhook
        #[arg(long)]
        webhooks: bool,
        /// Handle only objects whose label fleet.cattle.io/shard-ref has this value
        #[arg(long, value_name = "ID", default_value = "")]
        shard_id: String,
    },
    /// An agent's namespace, RBAC and Deployment. It needs the Secret fleet-agent, with a kubeconfig
    Agent {
        #[command(flatten)]
        pod: Pod,
        #[command(flatten)]
        membership: Membership,
    },
}

#[derive(Debug, Args)]
pub(super) struct Pod {
    /// An image whose entry point is fleetlab-controller
    #[arg(long)]
    pub image: String,
    /// How many pods to run. One works, and the others stand by
    #[arg(long, default_value_t = 1)]
    pub replicas: u16,
    /// Set an environment variable, such as HTTPS_PROXY. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub env: Vec<(String, String)>,
    /// More flags for the controller
    #[arg(last = true, value_name = "FLAG")]
    pub flags: Vec<String>,
}

fn key(text: &str) -> Result<Key, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [workspace, name] if !workspace.is_empty() && !name.is_empty() => {
            Ok(Key::new(workspace, name))
        }
        _ => Err("write it like fleet-default/edge-1"),
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it like NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
