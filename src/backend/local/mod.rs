//! `--on local`: real control planes and controllers, as processes on loopback.

mod control_plane;
mod distribution;
mod kubelet;
mod own;
mod pool;
mod processes;
pub mod programs;
mod snapshot;
mod stock;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::runtime::Settings;
use fleetlab_controller::sources::hosted::Hosts;
use futures::future::try_join_all;
use serde_json::Value;
use tempfile::TempDir;

use super::real::{GitBackend, GitServer, Lab, Proxy, Relay, Venue, Workloads};
use super::{ClusterId, NewCluster, Skip, SourceChange, management, private_folder};
use control_plane::ControlPlane;
use distribution::{Agent, Distribution, Stage, agent_name};
use pool::Pool;
use processes::Processes;
use programs::Programs;

/// Each takes about 400 MiB of memory.
const MOST_CLUSTERS: usize = 8;
const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// The local backend. Each scenario gets new controllers, and wiped clusters.
#[derive(Clone)]
pub struct Local {
    git: PathBuf,
    distribution: Arc<dyn Distribution>,
    management: Arc<Pool>,
    downstream: Arc<Pool>,
}

impl Local {
    /// Finds the programs: with `fleet_bin`, stock Fleet's in place of fleetlab's controller.
    pub fn new(fleet_bin: Option<&Path>) -> anyhow::Result<Self> {
        let programs = Programs::find()?;
        let distribution: Arc<dyn Distribution> = match fleet_bin {
            Some(folder) => Arc::new(stock::Stock::at(folder)?),
            None => Arc::new(own::Own {
                program: std::env::current_exe()?,
            }),
        };
        let common = [kubelet::node(), management::system_namespace()];
        let manifests = [&common[..], &distribution.manifests()?].concat();
        Ok(Self {
            management: Arc::new(Pool::new(&programs, "a management cluster", manifests)),
            downstream: Arc::new(Pool::new(&programs, "a downstream cluster", common.into())),
            git: programs.git,
            distribution,
        })
    }
}

impl Venue for Local {
    fn open(&self) -> anyhow::Result<Box<dyn Lab>> {
        let folder = private_folder("fleetlab-local-")?;
        Ok(Box::new(LocalLab {
            local: self.clone(),
            hosts: Hosts::new(repositories(&folder)),
            proxy: String::new(),
            controllers: Processes::new(folder.path()),
            planes: BTreeMap::new(),
            kubelets: BTreeMap::new(),
            relays: BTreeMap::new(),
            folder,
        }))
    }
}

fn repositories(folder: &TempDir) -> PathBuf {
    folder.path().join("git")
}

/// The fields are dropped in order, so the processes have ended before their folder goes.
struct LocalLab {
    local: Local,
    hosts: Hosts,
    proxy: String,
    controllers: Processes,
    planes: BTreeMap<ClusterId, ControlPlane>,
    kubelets: BTreeMap<ClusterId, Workloads>,
    relays: BTreeMap<ClusterId, Relay>,
    folder: TempDir,
}

impl LocalLab {
    fn stage(&mut self) -> Stage<'_> {
        Stage {
            processes: &mut self.controllers,
            hub: &self.planes[&ClusterId::management()],
            proxy: &self.proxy,
        }
    }
}

#[async_trait(?Send)]
impl Lab for LocalLab {
    fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    async fn source_changed(&mut self, change: SourceChange) -> anyhow::Result<()> {
        // The proxy serves the hosts as they are.
        match change {
            SourceChange::Tag { .. } if self.is_stock() => {
                Err(Skip(stock::NO_REGISTRY.into()).into())
            }
            _ => Ok(()),
        }
    }

    fn is_stock(&self) -> bool {
        self.local.distribution.is_stock()
    }

    fn quiet_window(&self) -> Duration {
        self.local.distribution.quiet_window()
    }

    fn cannot_handle(&self, object: &Value) -> Option<String> {
        self.local.distribution.cannot_handle(object)
    }

    async fn start_management(&mut self) -> anyhow::Result<kube::Client> {
        let (hosts, git) = (self.hosts.clone(), self.local.git.clone());
        let git = GitServer::Program(GitBackend {
            git,
            repositories: repositories(&self.folder),
        });
        self.proxy = Proxy {
            hosts,
            git,
            registry: Default::default(),
        }
        .serve(LOOPBACK)
        .await?;
        let id = ClusterId::management();
        let hub = self.local.management.take().await?;
        let client = hub.client.clone();
        self.planes.insert(id.clone(), hub);
        let git_jobs = self.local.distribution.clone().git_jobs(&self.stage());
        self.kubelets
            .insert(id, kubelet::start(client.clone(), git_jobs));
        Ok(client)
    }

    async fn start_clusters(
        &mut self,
        clusters: &[NewCluster],
    ) -> anyhow::Result<Vec<kube::Client>> {
        if self.planes.len() - 1 + clusters.len() > MOST_CLUSTERS {
            return Err(Skip(format!("it has more than {MOST_CLUSTERS} clusters")).into());
        }
        let planes = try_join_all(clusters.iter().map(|_| self.local.downstream.take())).await?;
        let clients = planes.iter().map(|plane| plane.client.clone()).collect();
        for (new, plane) in clusters.iter().zip(planes) {
            self.kubelets
                .insert(new.id.clone(), kubelet::start(plane.client.clone(), None));
            self.planes.insert(new.id.clone(), plane);
        }
        Ok(clients)
    }

    async fn start_controller(&mut self, settings: &Settings) -> anyhow::Result<()> {
        self.local
            .distribution
            .clone()
            .start_controller(self.stage(), settings)
            .await
    }

    async fn start_agent(&mut self, cluster: &ClusterId) -> anyhow::Result<()> {
        let hub = &self.planes[&ClusterId::management()];
        if !self.relays.contains_key(cluster) {
            self.relays
                .insert(cluster.clone(), Relay::on(LOOPBACK, hub.port).await?);
        }
        let stage = Stage {
            processes: &mut self.controllers,
            hub,
            proxy: &self.proxy,
        };
        let agent = Agent {
            cluster,
            plane: &self.planes[cluster],
            relay_port: self.relays[cluster].port,
        };
        self.local.distribution.start_agent(stage, agent).await
    }

    async fn set_link(&mut self, cluster: &ClusterId, up: bool) -> anyhow::Result<()> {
        self.relays[cluster].set_up(up);
        if up && !self.controllers.reap(&agent_name(cluster)) {
            self.start_agent(cluster).await?;
        }
        Ok(())
    }

    async fn set_image(
        &mut self,
        cluster: &ClusterId,
        image: &str,
        crashes: bool,
    ) -> anyhow::Result<()> {
        self.kubelets[cluster].set_crashing(image, crashes).await
    }

    fn check_health(&mut self) -> anyhow::Result<()> {
        self.planes
            .values_mut()
            .try_for_each(|plane| plane.processes.check())?;
        // Stock Fleet's agent gives up if it starts offline, and a kubelet would start it again.
        for (cluster, relay) in &self.relays {
            if !relay.is_up() && self.local.distribution.is_stock() {
                self.controllers.reap(&agent_name(cluster));
            }
        }
        self.controllers.check()
    }

    async fn logs(&mut self) -> Vec<(String, String)> {
        self.controllers.logs().collect()
    }

    async fn close(&mut self, keep: bool) -> Option<String> {
        self.controllers.end();
        if !keep || self.planes.is_empty() {
            for (cluster, plane) in std::mem::take(&mut self.planes) {
                let pool = if cluster.is_management() {
                    &self.local.management
                } else {
                    &self.local.downstream
                };
                pool.give_back(plane);
            }
            return None;
        }
        let mut folders = String::new();
        let (mut lines, mut ids) = (
            vec!["the clusters are still up, without their controllers:".to_owned()],
            String::new(),
        );
        for (cluster, plane) in &mut self.planes {
            lines.push(format!(
                "  {cluster}: --kubeconfig {}",
                plane.kubeconfig.display()
            ));
            plane.folder.disable_cleanup(true);
            folders += &format!(" {}", plane.folder.path().display());
            ids.extend(plane.processes.release().iter().map(|id| format!(" {id}")));
        }
        lines.push(format!("  to end them: kill -9{ids}; rm -r{folders}"));
        Some(lines.join("\n"))
    }
}
