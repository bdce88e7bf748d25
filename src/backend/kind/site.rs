//! All that a run has made in Docker, and its removal.

use std::ops::Range;
use std::sync::Arc;

use fleetlab_controller::runtime::Kube;
use futures::future::try_join_all;
use tempfile::TempDir;

use super::images::Images;
use super::node::Node;
use super::slate::Slate;
use super::tools::{Tools, run_now};
use super::{ACTOR, controller, stand_ins};
use crate::backend::private_folder;
use crate::backend::real::{install, progress};

const MANAGEMENT: &str = include_str!("../../../kind-config/management.yaml");
const DOWNSTREAM: &str = include_str!("../../../kind-config/downstream.yaml");

/// The label of the run's containers. Its value is the run's id.
pub(super) const RUN_LABEL: &str = "dev.fleetlab.run";

/// The first node is the management cluster.
pub(super) struct Site {
    pub images: Arc<Images>,
    tools: Tools,
    folder: TempDir,
    is_built: bool,
    nodes: Vec<(Node, Slate)>,
    /// The clusters to delete, including any whose making was cut short.
    made: Vec<String>,
    /// How many have been made in all, so that no name is used twice.
    serial: usize,
}

impl Site {
    pub fn new() -> anyhow::Result<Self> {
        let tools = Tools::find()?;
        let folder = private_folder("fleetlab-kind-")?;
        let name = folder
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let run_id = name.trim_start_matches("fleetlab-kind-").to_lowercase();
        let images = Arc::new(Images::new(run_id)?);
        Ok(Self {
            images,
            tools,
            folder,
            is_built: false,
            nodes: Vec::new(),
            made: Vec::new(),
            serial: 0,
        })
    }

    pub fn node(&self, index: usize) -> &Node {
        &self.nodes[index].0
    }

    /// Clients of these nodes, each as clean as when it was made.
    pub async fn provide(&mut self, wanted: Range<usize>) -> anyhow::Result<Vec<kube::Client>> {
        if !self.is_built {
            progress(format_args!("building the images"));
            self.images
                .build(&self.tools, &self.folder.path().join("context"))
                .await?;
            self.is_built = true;
        }
        while self.nodes.len() < wanted.end {
            self.add_node().await?;
        }
        try_join_all(self.nodes[wanted].iter().map(async |(node, slate)| {
            let client = node.client().await?;
            slate.restore(&Kube::new(client.clone(), ACTOR)).await?;
            Ok(client)
        }))
        .await
    }

    async fn add_node(&mut self) -> anyhow::Result<()> {
        let name = format!("fleetlab-{}-{}", self.images.run_id, self.serial);
        self.serial += 1;
        self.made.push(name.clone());
        progress(format_args!("creating the kind cluster {name}"));
        let is_management = self.nodes.is_empty();
        let config = if is_management {
            MANAGEMENT
        } else {
            DOWNSTREAM
        };
        let node =
            Node::create(&self.tools, &self.images, &name, config, self.folder.path()).await?;
        let kube = Kube::new(node.client().await?, ACTOR);
        stand_ins::hold_back_pods(&kube).await?;
        install(&kube, &controller::foundation(is_management).await?).await?;
        self.nodes.push((node, Slate::take(&kube).await?));
        Ok(())
    }

    /// Gives up some nodes, each named by the part that it played, and says how to use and remove them.
    pub fn leave(&mut self, parts: Vec<(String, usize)>) -> String {
        self.folder.disable_cleanup(true);
        let mut lines = vec![
            "the clusters are still up, cut off from their sources and from each other:".to_owned(),
        ];
        let mut names = Vec::new();
        for (part, index) in parts {
            let node = self.node(index);
            lines.push(format!(
                "  {part}: --kubeconfig {}",
                node.kubeconfig.display()
            ));
            names.push(node.name.clone());
        }
        self.made.retain(|name| !names.contains(name));
        // The others are deleted with the rest, and new ones take their places.
        self.nodes.clear();
        lines.push(format!(
            "  to end them: kind delete clusters {}; rm -r {}",
            names.join(" "),
            self.folder.path().display()
        ));
        lines.join("\n")
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let Tools { docker, kind } = &self.tools;
        let mut outcomes = Vec::new();
        if !self.made.is_empty() {
            progress(format_args!("deleting the kind clusters"));
            let scratch = format!("--kubeconfig={}", self.folder.path().join("none").display());
            outcomes.push(run_now(
                kind,
                ["delete", "clusters", &scratch]
                    .into_iter()
                    .chain(self.made.iter().map(String::as_str)),
            ));
        }
        let filter = format!("--filter=label={RUN_LABEL}={}", self.images.run_id);
        for container in run_now(docker, ["ps", "--all", "--quiet", &filter])
            .unwrap_or_default()
            .lines()
        {
            outcomes.push(run_now(docker, ["rm", "--force", "--volumes", container]));
        }
        // Some may never have been built.
        let _ = run_now(
            docker,
            ["rmi".to_owned()]
                .into_iter()
                .chain(self.images.stages().map(|stage| self.images.name(stage))),
        );
        for error in outcomes.into_iter().filter_map(Result::err) {
            eprintln!("warning: could not clean up: {error:#}");
        }
    }
}
