//! Fleets in the simulator.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::ensure;
use fleetlab::backend::{Backend, ClusterId, SimBackend};
use fleetlab_controller::runtime::Kube;
use fleetlab_controller::sources::Changes;
use fleetlab_plan::Profile;
use serde::{Deserialize, Serialize};

use crate::site::{self, Snapshot};
use crate::{plot, repository, usage};

/// Numbers of bundles, and of the clusters that get them.
const SIZES: [(usize, [usize; 3]); 2] = [(50, [100, 300, 1_000]), (5, [1_000, 3_000, 10_000])];

pub struct Fleet {
    backend: SimBackend,
    hub: Kube,
    clusters: Vec<ClusterId>,
    bundles: usize,
}

impl Fleet {
    /// Clusters whose agents have checked in.
    pub async fn start(clusters: usize, bundles: usize) -> anyhow::Result<Self> {
        let mut backend = SimBackend::new(Profile::fleetlab(), 0)?.with_invariants();
        backend.start().await?;
        let hub = site::kube(backend.client(&ClusterId::management()));
        let clusters = site::register(&hub, clusters).await?;
        backend.start_clusters(&clusters).await?;
        backend.disturb();
        backend.settle().await?;
        Ok(Self {
            clusters: clusters.into_iter().map(|new| new.id).collect(),
            backend,
            hub,
            bundles,
        })
    }

    /// The time from a commit until a simulated minute later, when all must be Ready.
    pub async fn release(&mut self, changes: Changes) -> anyhow::Result<Duration> {
        let spec = site::commit(self.backend.hosts(), changes)?;
        let start = Instant::now();
        site::deploy(&self.hub, spec).await?;
        self.backend.disturb();
        tokio::time::sleep(Duration::from_mins(1)).await;
        let time = start.elapsed();
        self.releases().await?;
        Ok(time)
    }

    /// The time that a scenario would then spend on its invariants.
    async fn settle(&mut self) -> anyhow::Result<Duration> {
        let start = Instant::now();
        self.backend.settle().await?;
        let violations = self.backend.violations();
        ensure!(violations.is_empty(), "{}", violations[0]);
        Ok(start.elapsed())
    }

    /// The release of each deployment, all of which must be Ready.
    async fn releases(&self) -> anyhow::Result<Vec<String>> {
        let mut releases = Vec::new();
        for cluster in &self.clusters {
            let deployments = site::deployments(&self.hub, cluster, self.bundles).await?;
            releases.extend(deployments.into_iter().map(|it| it.status.release));
        }
        Ok(releases)
    }

    pub async fn snapshot(&self) -> anyhow::Result<Snapshot> {
        let mut snapshot = Snapshot::new();
        for cluster in &self.clusters {
            let kube = site::kube(self.backend.client(cluster));
            snapshot.extend(site::snapshot(&self.hub, cluster, &kube, self.bundles).await?);
        }
        Ok(snapshot)
    }
}

/// What one size of fleet took.
#[derive(Serialize, Deserialize)]
pub struct Point {
    pub clusters: usize,
    pub bundles: usize,
    pub starting_seconds: f64,
    pub seconds: f64,
    pub checking_seconds: f64,
    pub mebibytes: f64,
}

/// Each size runs in a process of its own, for its peak of memory.
pub fn sizes() -> anyhow::Result<()> {
    println!("clusters bundles  starting  commit to Ready  deployments/s  invariants     memory");
    let mut series = Vec::new();
    for (bundles, sizes) in SIZES {
        let mut points = Vec::new();
        for clusters in sizes {
            let output = Command::new(std::env::current_exe()?)
                .args(["size", &clusters.to_string(), &bundles.to_string()])
                .stderr(Stdio::inherit())
                .output()?;
            ensure!(output.status.success(), "{clusters} clusters failed");
            let point: Point = serde_json::from_slice(&output.stdout)?;
            println!(
                "{clusters:>8} {bundles:>7} {:>7.1} s {:>14.1} s {:>14.0} {:>9.1} s {:>6.0} MiB",
                point.starting_seconds,
                point.seconds,
                (clusters * bundles) as f64 / point.seconds,
                point.checking_seconds,
                point.mebibytes
            );
            points.push(point);
        }
        series.push(points);
    }
    let [deep, wide] = [0, 1].map(|index| &series[index][series[index].len() - 1]);
    println!(
        "{} clusters take {:.2} times the time of {}, and {:.2} times the memory",
        wide.clusters,
        wide.seconds / deep.seconds,
        deep.clusters,
        wide.mebibytes / deep.mebibytes
    );
    if let Some(file) = std::env::var_os("PLOT") {
        std::fs::write(file, plot::svg(&series))?;
    }
    Ok(())
}

pub fn one_size(clusters: usize, bundles: usize) -> anyhow::Result<()> {
    site::run(true, async {
        let start = Instant::now();
        let mut fleet = Fleet::start(clusters, bundles).await?;
        let starting = start.elapsed();
        let time = fleet.release(repository::first(bundles)?).await?;
        let checking = fleet.settle().await?;
        let point = Point {
            clusters,
            bundles,
            starting_seconds: starting.as_secs_f64(),
            seconds: time.as_secs_f64(),
            checking_seconds: checking.as_secs_f64(),
            mebibytes: usage::peak_memory("self")?,
        };
        println!("{}", serde_json::to_string(&point)?);
        // Taking the fleet apart would take seconds.
        std::process::exit(0)
    })
}

/// One bundle changes among 50, and where it is the only one.
pub fn one_commit() -> anyhow::Result<()> {
    const CLUSTERS: usize = 300;
    const COMMITS: [&str; 3] = ["second", "third", "fourth"];
    let change_one = async |bundles| {
        let mut fleet = Fleet::start(CLUSTERS, bundles).await?;
        fleet.release(repository::first(bundles)?).await?;
        let mut times = Vec::new();
        for name in COMMITS {
            times.push(fleet.release(repository::release(0..1, name)).await?);
        }
        let releases = fleet.releases().await?;
        let count = |revision: usize| {
            let ending = format!(":{revision}");
            releases.iter().filter(|it| it.ends_with(&ending)).count()
        };
        ensure!(
            (count(1), count(1 + COMMITS.len())) == (CLUSTERS * (bundles - 1), CLUSTERS),
            "not the one bundle alone was upgraded"
        );
        times.sort();
        Ok(times[times.len() / 2])
    };
    let alone = site::run(true, change_one(1))?;
    let among_others = site::run(true, change_one(50))?;
    println!(
        "one bundle changes on {CLUSTERS} clusters: {alone:.0?} alone, {among_others:.0?} among 50 ({:.2} times as long)",
        among_others.div_duration_f64(alone)
    );
    Ok(())
}

pub fn idle_day() -> anyhow::Result<()> {
    const CLUSTERS: usize = 100;
    for bundles in [5, 50] {
        site::run(true, async {
            let mut fleet = Fleet::start(CLUSTERS, bundles).await?;
            fleet.release(repository::first(bundles)?).await?;
            // As most do, it follows a branch from here on.
            let mut spec =
                site::commit(fleet.backend.hosts(), repository::release(0..1, "second"))?;
            fleetlab_manifest::object::map_at(&mut spec, &[]).remove("revision");
            site::deploy(&fleet.hub, spec).await?;
            fleet.backend.disturb();
            fleet.backend.settle().await?;
            let start = Instant::now();
            let change = fleet.backend.pass(Duration::from_hours(24)).await?;
            let time = start.elapsed();
            ensure!(change.is_none(), "the fleet was not idle: {change:?}");
            fleet.releases().await?;
            println!("a day of {CLUSTERS} idle clusters with {bundles} bundles: {time:.2?}");
            Ok(())
        })?;
    }
    Ok(())
}
