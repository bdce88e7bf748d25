//! `--on kind`: real clusters in Docker, with the controller running in them as Deployments.
//!
//! Clusters are slow to make, so a run makes each once, lends them to one scenario at a time, and
//! wipes them in between. The git server and the registry are new for each scenario.

mod controller;
mod images;
mod node;
mod site;
mod slate;
mod sources;
mod stand_ins;
mod tools;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use fleetlab_controller::runtime::{Kube, Settings};
use fleetlab_controller::sources::hosted::Hosts;
use futures::future::try_join_all;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::real::{Lab, Relay, Venue, Workloads, agent_token, controller_flags};
use super::{ClusterId, NewCluster, Skip, SourceChange};
use controller::Installation;
use site::Site;
use sources::SourceServers;
use stand_ins::StandIns;

/// Each takes about 600 MiB of memory, and half a minute to make.
const MOST_CLUSTERS: usize = 4;
const ACTOR: &str = "fleetlab";

/// The kind clusters of a run. Dropping it deletes them, and the images that it built.
pub struct Kind {
    site: Arc<Mutex<Site>>,
}

impl Kind {
    /// Finds the programs and the engine. Nothing is started until a scenario needs it.
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self {
            site: Arc::new(Mutex::new(Site::new()?)),
        })
    }
}

impl Venue for Kind {
    fn open(&self) -> anyhow::Result<Box<dyn Lab>> {
        Ok(Box::new(KindLab {
            sources: SourceServers::new()?,
            waiting_for: self.site.clone(),
            site: None,
            members: BTreeMap::new(),
            logs: BTreeMap::new(),
        }))
    }
}

struct KindLab {
    sources: SourceServers,
    waiting_for: Arc<Mutex<Site>>,
    site: Option<OwnedMutexGuard<Site>>,
    members: BTreeMap<ClusterId, Member>,
    /// What the pods that have been killed wrote.
    logs: BTreeMap<String, String>,
}

/// A node, in the part that it plays in this scenario.
struct Member {
    node: usize,
    kube: Kube,
    workloads: Workloads,
    /// Its agent's way to the management cluster.
    relay: Option<Relay>,
}

impl KindLab {
    fn site(&self) -> &Site {
        self.site
            .as_ref()
            .expect("the management cluster is started first")
    }

    /// Lends the next nodes to these clusters, making or wiping them first.
    async fn enlist(&mut self, clusters: &[&ClusterId]) -> anyhow::Result<Vec<kube::Client>> {
        let wanted = self.members.len()..self.members.len() + clusters.len();
        let site = self
            .site
            .as_mut()
            .expect("the management cluster is started first");
        let clients = site.provide(wanted.clone()).await?;
        for ((cluster, node), client) in clusters.iter().zip(wanted).zip(&clients) {
            let kube = Kube::new(client.clone(), ACTOR);
            let workloads = Workloads::start(kube.clone(), StandIns(site.images.clone()));
            self.members.insert(
                (*cluster).clone(),
                Member {
                    node,
                    kube,
                    workloads,
                    relay: None,
                },
            );
        }
        Ok(clients)
    }

    fn installation(&self, cluster: &ClusterId) -> Installation<'_> {
        Installation {
            kube: &self.members[cluster].kube,
            image: self.site().images.name("controller"),
            proxy: self.sources.proxy(),
        }
    }

    /// Kills a controller's pods, keeping what they wrote.
    async fn kill(&mut self, cluster: &ClusterId, deployment: &str) -> anyhow::Result<()> {
        let installation = self.installation(cluster);
        let log = installation.log(deployment).await;
        installation.kill(deployment).await?;
        *self.logs.entry(log_name(cluster, deployment)).or_default() += &log;
        Ok(())
    }
}

fn log_name(cluster: &ClusterId, deployment: &str) -> String {
    format!("{deployment}-{}", cluster.label().replace('/', "_"))
}

#[async_trait(?Send)]
impl Lab for KindLab {
    fn hosts(&self) -> &Hosts {
        &self.sources.hosts
    }

    async fn source_changed(&mut self, change: SourceChange) -> anyhow::Result<()> {
        match change {
            SourceChange::Tag {
                image,
                tag,
                artifact,
            } => {
                let images = self.site().images.clone();
                self.sources.set_tag(&images, &image, &tag, artifact).await
            }
            _ => Ok(()),
        }
    }

    /// Twice a shortened poll, and time for a pod to start.
    fn quiet_window(&self) -> Duration {
        Duration::from_secs(5)
    }

    async fn start_management(&mut self) -> anyhow::Result<kube::Client> {
        self.site = Some(self.waiting_for.clone().lock_owned().await);
        let client = self.enlist(&[&ClusterId::management()]).await?.remove(0);
        let (images, gateway) = (self.site().images.clone(), self.site().node(0).gateway);
        self.sources.start(&images, gateway).await?;
        Ok(client)
    }

    async fn start_clusters(
        &mut self,
        clusters: &[NewCluster],
    ) -> anyhow::Result<Vec<kube::Client>> {
        if self.members.len() - 1 + clusters.len() > MOST_CLUSTERS {
            return Err(Skip(format!("it has more than {MOST_CLUSTERS} clusters")).into());
        }
        self.enlist(&clusters.iter().map(|new| &new.id).collect::<Vec<_>>())
            .await
    }

    async fn start_controller(&mut self, settings: &Settings) -> anyhow::Result<()> {
        let hub = ClusterId::management();
        self.kill(&hub, controller::MANAGER).await?;
        self.installation(&hub)
            .start_manager(&controller_flags(settings))
            .await
    }

    async fn start_agent(&mut self, cluster: &ClusterId) -> anyhow::Result<()> {
        let token = agent_token(&self.members[&ClusterId::management()].kube, cluster).await?;
        let hub = self.site().node(0).clone();
        let member = self
            .members
            .get_mut(cluster)
            .context("the cluster has not been started")?;
        let relay = match &mut member.relay {
            Some(relay) => relay,
            none => none.insert(Relay::on(hub.gateway, hub.port).await?),
        };
        let kubeconfig = hub.kubeconfig_through(relay.port, &token);
        self.kill(cluster, controller::AGENT).await?;
        self.installation(cluster)
            .start_agent(cluster, &kubeconfig)
            .await
    }

    async fn set_link(&mut self, cluster: &ClusterId, up: bool) -> anyhow::Result<()> {
        self.members[cluster]
            .relay
            .as_ref()
            .context("the cluster has no agent")?
            .set_up(up);
        Ok(())
    }

    async fn set_image(
        &mut self,
        cluster: &ClusterId,
        image: &str,
        crashes: bool,
    ) -> anyhow::Result<()> {
        self.members[cluster]
            .workloads
            .set_crashing(image, crashes)
            .await
    }

    async fn logs(&mut self) -> Vec<(String, String)> {
        let mut logs = self.logs.clone();
        for cluster in self.members.keys() {
            for deployment in [controller::MANAGER, controller::AGENT] {
                *logs.entry(log_name(cluster, deployment)).or_default() +=
                    &self.installation(cluster).log(deployment).await;
            }
        }
        logs.into_iter()
            .filter(|(_, log)| !log.is_empty())
            .collect()
    }

    async fn close(&mut self, keep: bool) -> Option<String> {
        self.sources.stop().await;
        if keep && !self.members.is_empty() {
            let parts = self
                .members
                .iter()
                .map(|(cluster, member)| (cluster.to_string(), member.node))
                .collect();
            return Some(self.site.as_mut()?.leave(parts));
        }
        // An agent that ran on would undo the wiping of a cluster that the next scenario does not use.
        let stops = self.members.keys().flat_map(|cluster| {
            [controller::MANAGER, controller::AGENT].map(|name| (cluster, name))
        });
        let stopped = try_join_all(
            stops.map(async |(cluster, name)| self.installation(cluster).kill(name).await),
        )
        .await;
        stopped
            .err()
            .map(|error| format!("could not stop the controllers: {error:#}"))
    }
}
