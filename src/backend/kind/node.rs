//! One kind cluster, of one node.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::Context;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;

use super::images::{FOR_NODES, Images};
use super::tools::{Tools, run};

/// Overrides the node image that kind would choose.
const NODE_IMAGE: &str = "KIND_NODE_IMAGE";

/// How a cluster is reached.
#[derive(Clone)]
pub(super) struct Node {
    pub name: String,
    pub kubeconfig: PathBuf,
    /// Its API server's port on loopback.
    pub port: u16,
    /// The host's address on Docker's network `kind`, at which pods reach it.
    pub gateway: IpAddr,
    authority: Option<String>,
}

impl Node {
    /// Makes a cluster from a kind configuration, and loads the images into it.
    pub async fn create(
        tools: &Tools,
        images: &Images,
        name: &str,
        config: &str,
        folder: &Path,
    ) -> anyhow::Result<Self> {
        let (kubeconfig, config_file) = (
            folder.join(format!("{name}.kubeconfig")),
            folder.join(format!("{name}.yaml")),
        );
        std::fs::write(&config_file, config)?;
        let flags = [
            format!("--name={name}"),
            format!("--config={}", config_file.display()),
            format!("--kubeconfig={}", kubeconfig.display()),
        ];
        let image = std::env::var(NODE_IMAGE)
            .ok()
            .map(|image| format!("--image={image}"));
        run(
            &tools.kind,
            ["create", "cluster", "--wait=5m"]
                .map(String::from)
                .into_iter()
                .chain(flags)
                .chain(image),
        )
        .await?;
        let load = ["load", "docker-image", "--name", name].map(String::from);
        run(
            &tools.kind,
            load.into_iter()
                .chain(FOR_NODES.map(|stage| images.name(stage))),
        )
        .await?;

        let container = format!("{name}-control-plane");
        let gateway = run(
            &tools.docker,
            [
                "inspect",
                "--format={{.NetworkSettings.Networks.kind.Gateway}}",
                &container,
            ],
        )
        .await?;
        let cluster = Kubeconfig::read_from(&kubeconfig)?
            .clusters
            .pop()
            .and_then(|named| named.cluster)
            .context("kind wrote no cluster")?;
        let port = url::Url::parse(&cluster.server.unwrap_or_default())?
            .port()
            .context("kind's API server has no port")?;
        Ok(Self {
            name: name.to_owned(),
            kubeconfig,
            port,
            gateway: gateway
                .trim()
                .parse()
                .context("Docker's network `kind` has no gateway")?,
            authority: cluster.certificate_authority_data,
        })
    }

    /// An administrator's client. It belongs to the runtime of the scenario that asks for it.
    pub async fn client(&self) -> anyhow::Result<kube::Client> {
        let kubeconfig = Kubeconfig::read_from(&self.kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(config.try_into()?)
    }

    /// A kubeconfig for a pod, which reaches this cluster through a port of the host.
    pub fn kubeconfig_through(&self, port: u16, token: &str) -> String {
        let server = format!("https://{}:{port}", self.gateway);
        let cluster = json!({"server": server, "tls-server-name": "kubernetes", "certificate-authority-data": self.authority});
        crate::backend::real::kubeconfig(cluster, token, "default")
    }
}
