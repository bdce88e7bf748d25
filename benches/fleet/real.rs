//! A fleet of real API servers, with fleetlab's controller or with stock Fleet.
//!
//! It is the lab of `--on local`, without that backend's watch of every kind.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use fleetlab::backend::ClusterId;
use fleetlab::backend::local::Local;
use fleetlab::backend::real::{Lab, Venue};
use fleetlab_controller::api::BundleDeployment;
use fleetlab_controller::runtime::{Cache, Kind, Kube, Metadata, Resource, Scope, Settings};
use tokio::time::sleep;

use crate::site::{self, Snapshot};
use crate::usage::{self, Role};

const PATIENCE: Duration = Duration::from_mins(15);
const TICK: Duration = Duration::from_millis(5);

/// What Kubernetes' own controllers and admission plugins ask for, whichever agent deploys.
const KUBERNETES_OWN: [&str; 13] = [
    r#"resource="pods""#,
    r#"resource="replicasets""#,
    r#"resource="controllerrevisions""#,
    r#"resource="events""#,
    r#"resource="leases""#,
    r#"resource="nodes""#,
    r#"resource="ipaddresses""#,
    r#"resource="limitranges""#,
    r#"resource="resourcequotas""#,
    r#"resource="deployments",scope="resource",subresource="status""#,
    r#"resource="daemonsets",scope="resource",subresource="status""#,
    r#"resource="serviceaccounts",scope="resource",subresource="",verb="POST""#,
    r#"subresource="/readyz""#,
];

/// The controllers to compare, by name: fleetlab's, and Fleet's if `FLEET_BIN` has it.
pub fn contenders() -> anyhow::Result<Vec<(&'static str, Local)>> {
    let mut contenders = match Local::new(None) {
        Ok(local) => vec![("fleetlab", local)],
        Err(error) => {
            println!("skipped on real API servers: {error:#}");
            return Ok(Vec::new());
        }
    };
    match std::env::var_os("FLEET_BIN").map(PathBuf::from) {
        Some(folder) => contenders.push(("Fleet", Local::new(Some(&folder))?)),
        None => println!("FLEET_BIN is not set, so nothing is compared with Fleet"),
    }
    Ok(contenders)
}

/// A Bundle, unread.
#[derive(serde::Deserialize)]
pub struct BundleName {
    metadata: Metadata,
}

impl Kind for BundleName {
    const RESOURCE: &Resource = fleetlab_controller::api::Bundle::RESOURCE;

    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

pub struct Fleet {
    pub lab: Box<dyn Lab>,
    pub hub: Kube,
    pub clusters: Vec<(ClusterId, Kube)>,
    pub bundles: Rc<Cache<BundleName>>,
    pub deployments: Rc<Cache<BundleDeployment>>,
    stirred: Rc<Cell<Instant>>,
}

/// What one piece of work took, from its start until all was quiet again.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// Until it was done.
    pub time: Duration,
    pub requests: f64,
    /// Of the agents, the manager and the control planes.
    pub cpu_seconds: [f64; 3],
}

impl Fleet {
    pub async fn start(local: &Local, clusters: usize) -> anyhow::Result<Self> {
        let mut lab = local.open()?;
        let hub = site::kube(lab.start_management().await?);
        lab.start_controller(&Settings::default()).await?;
        let clusters = site::register(&hub, clusters).await?;
        let clients = lab.start_clusters(&clusters).await?;
        for cluster in &clusters {
            lab.start_agent(&cluster.id).await?;
        }
        let stirred = Rc::new(Cell::new(Instant::now()));
        let clusters = clusters.into_iter().map(|new| new.id);
        let mut fleet = Self {
            bundles: follow(&hub, &stirred),
            deployments: follow(&hub, &stirred),
            clusters: clusters.zip(clients.into_iter().map(site::kube)).collect(),
            lab,
            hub,
            stirred,
        };
        // Fleet's programs take some seconds to start.
        sleep(fleet.lab.quiet_window()).await;
        fleet.wait_for_quiet().await?;
        Ok(fleet)
    }

    /// Starts some work, and waits until it `is_done`.
    pub async fn measure(
        &mut self,
        start: impl AsyncFnOnce(&Kube) -> anyhow::Result<()>,
        is_done: impl Fn(&Self) -> bool,
    ) -> anyhow::Result<Cost> {
        let (before, started) = (self.used().await?, Instant::now());
        start(&self.hub).await?;
        self.wait(&is_done).await?;
        let time = started.elapsed();
        self.wait_for_quiet().await?;
        ensure!(is_done(self), "the work was done, and then no longer");
        let after = self.used().await?;
        Ok(Cost {
            time,
            requests: after.requests - before.requests,
            cpu_seconds: [0, 1, 2].map(|role| after.cpu_seconds[role] - before.cpu_seconds[role]),
        })
    }

    async fn wait_for_quiet(&mut self) -> anyhow::Result<()> {
        self.stirred.set(Instant::now());
        self.wait(&|fleet| fleet.stirred.get().elapsed() > fleet.lab.quiet_window())
            .await
    }

    async fn wait(&mut self, is_done: &dyn Fn(&Self) -> bool) -> anyhow::Result<()> {
        let started = Instant::now();
        while !is_done(self) {
            self.lab.check_health()?;
            if started.elapsed() > PATIENCE {
                let all = self.deployments.all();
                let stuck = all
                    .iter()
                    .find(|it| !site::is_ready(it))
                    .map(|it| &it.status);
                anyhow::bail!("it takes too long: {stuck:#?}");
            }
            sleep(TICK).await;
        }
        Ok(())
    }

    async fn used(&self) -> anyhow::Result<Cost> {
        let mut used = Cost::default();
        for kube in self
            .clusters
            .iter()
            .map(|(_, kube)| kube)
            .chain([&self.hub])
        {
            let metrics = kube.get_path("/metrics").await?;
            for line in str::from_utf8(&metrics.0)?.lines() {
                if line.starts_with("apiserver_request_total{")
                    && !KUBERNETES_OWN.iter().any(|labels| line.contains(labels))
                    && let Some((_, count)) = line.rsplit_once(' ')
                {
                    used.requests += count.parse::<f64>()?;
                }
            }
        }
        for child in usage::children()? {
            used.cpu_seconds[child.role as usize] += child.cpu_seconds;
        }
        Ok(used)
    }

    /// The peak memory of the largest agent, and of the management processes together, in MiB.
    pub fn memory() -> anyhow::Result<[f64; 2]> {
        let children = usage::children()?;
        let of = |role| {
            children
                .iter()
                .filter(move |it| it.role == role)
                .map(|it| it.peak_memory)
        };
        Ok([of(Role::Agent).fold(0.0, f64::max), of(Role::Manager).sum()])
    }

    pub async fn snapshot(&self, bundles: usize) -> anyhow::Result<Snapshot> {
        let mut snapshot = Snapshot::new();
        for (cluster, kube) in &self.clusters {
            snapshot.extend(site::snapshot(&self.hub, cluster, kube, bundles).await?);
        }
        Ok(snapshot)
    }
}

fn follow<K: Kind>(hub: &Kube, stirred: &Rc<Cell<Instant>>) -> Rc<Cache<K>> {
    let cache = Rc::new(Cache::default());
    let (followed, hub, stirred) = (cache.clone(), hub.clone(), stirred.clone());
    tokio::task::spawn_local(async move {
        let stir = |_| stirred.set(Instant::now());
        followed.follow(&hub, Scope::all(), stir).await
    });
    cache
}

pub fn print_heading() {
    println!(
        "{:<36} {:>9} {:>9}   CPU of agents, manager, control planes",
        "", "time", "requests"
    );
}

/// Prints what each contender's work cost, and how Fleet compares.
pub fn print(work: &str, costs: &[(&str, Cost)]) {
    for (name, cost) in costs {
        let [agents, manager, planes] = cost.cpu_seconds;
        println!(
            "{:<36} {:>9.2?} {:>9}   {agents:.1} s, {manager:.1} s, {planes:.1} s",
            format!("{work}, {name}"),
            cost.time,
            cost.requests
        );
    }
    if let [(_, ours), (_, theirs)] = costs {
        println!(
            "{:<36} {:>8.1}x {:>8.1}x",
            "",
            theirs.time.div_duration_f64(ours.time),
            theirs.requests / ours.requests
        );
    }
}
