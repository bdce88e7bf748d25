//! Which clusters a change is released to next.

use crate::cluster::Matcher;
use crate::spec::{IntOrString, RolloutStrategy};
use crate::{Cluster, Diagnostic};

/// From how many clusters on there are automatic partitions, unless the strategy says otherwise.
pub const DEFAULT_THRESHOLD: i64 = 200;

const DEFAULT_MAX_NEW: i64 = 50;

/// A strategy, worked out for the clusters that a bundle targets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    /// In order. They may overlap, and a cluster in none of them gets nothing.
    pub partitions: Vec<Partition>,
    /// How many clusters may be unavailable in all.
    pub max_unavailable: usize,
    /// How many partitions may be unavailable before the later ones wait.
    pub max_unavailable_partitions: usize,
    /// How many deployments one step creates.
    pub max_new: usize,
}

/// Clusters that are updated together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The name for the status.
    pub name: String,
    /// Indices into the clusters that the rollout was made for.
    pub members: Vec<usize>,
    /// How many of them may be unavailable.
    pub max_unavailable: usize,
}

/// How far one cluster has come towards the deployment ID that is wanted for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// It has a BundleDeployment.
    pub exists: bool,
    /// The bundle or the cluster is paused.
    pub paused: bool,
    /// The staged ID is the wanted one.
    pub staged: bool,
    /// The released ID is the wanted one.
    pub released: bool,
    /// The agent has applied the released ID, and reports it ready.
    pub available: bool,
}

/// The counts after a step, for the Bundle's status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Deployments that the step created.
    pub created: usize,
    /// Clusters whose deployment is unavailable.
    pub unavailable: usize,
    /// Partitions, of those reached, that are over their limit.
    pub unavailable_partitions: usize,
}

impl Standing {
    fn is_unavailable(self) -> bool {
        self.exists && !self.available
    }

    fn is_done(self) -> bool {
        self.exists && self.staged && self.released && self.available
    }
}

impl Rollout {
    /// Takes the targeted clusters, sorted by name.
    pub fn new(
        strategy: Option<&RolloutStrategy>,
        clusters: &[&Cluster],
    ) -> Result<Self, Diagnostic> {
        let default = RolloutStrategy::default();
        let strategy = strategy.unwrap_or(&default);
        let partitions = match strategy.partitions.is_empty() {
            true => automatic_partitions(strategy, clusters.len())?,
            false => manual_partitions(strategy, clusters)?,
        };
        let tolerated = strategy.max_unavailable_partitions.as_ref();
        Ok(Self {
            max_unavailable: limit(clusters.len(), strategy.max_unavailable.as_ref())?,
            max_unavailable_partitions: limit(
                partitions.len(),
                tolerated.or(Some(&IntOrString::Int(0))),
            )?,
            max_new: usize::try_from(strategy.max_new.unwrap_or(DEFAULT_MAX_NEW)).unwrap_or(0),
            partitions,
        })
    }

    /// Creates, stages and releases as many deployments as the limits allow.
    pub fn step(&self, standings: &mut [Standing]) -> Progress {
        let unavailable_in = |partition: &Partition| {
            partition
                .members
                .iter()
                .filter(|&&member| standings[member].is_unavailable())
                .count()
        };
        let mut progress = Progress {
            unavailable: standings
                .iter()
                .filter(|standing| standing.is_unavailable())
                .count(),
            ..Progress::default()
        };
        let at_start: Vec<usize> = self.partitions.iter().map(unavailable_in).collect();
        for (partition, mut unavailable) in self.partitions.iter().zip(at_start) {
            let mut behind = 0;
            for &member in &partition.members {
                let standing = &mut standings[member];
                if !standing.exists && progress.created < self.max_new {
                    progress.created += 1;
                    *standing = Standing {
                        exists: true,
                        paused: standing.paused,
                        ..Standing::default()
                    };
                }
                standing.staged = standing.exists;
                let has_room = progress.unavailable < self.max_unavailable
                    && unavailable < partition.max_unavailable;
                let waits = standing.staged && !standing.released && !standing.paused;
                if waits && (has_room || !standing.available) {
                    progress.unavailable += usize::from(standing.available);
                    unavailable += usize::from(standing.available);
                    (standing.released, standing.available) = (true, false);
                }
                behind += usize::from(!standing.is_done());
            }
            progress.unavailable_partitions += usize::from(behind > partition.max_unavailable);
            if progress.unavailable_partitions > self.max_unavailable_partitions {
                break;
            }
        }
        progress
    }
}

impl Partition {
    fn new(
        name: String,
        members: Vec<usize>,
        max: Option<&IntOrString>,
    ) -> Result<Self, Diagnostic> {
        Ok(Self {
            name,
            max_unavailable: limit(members.len(), max)?,
            members,
        })
    }
}

fn manual_partitions(
    strategy: &RolloutStrategy,
    clusters: &[&Cluster],
) -> Result<Vec<Partition>, Diagnostic> {
    let partitions = strategy.partitions.iter().map(|partition| {
        let matcher = Matcher::new(&partition.clusters)?;
        let members = (0..clusters.len()).filter(|&index| matcher.matches(clusters[index]));
        let max = partition
            .max_unavailable
            .as_ref()
            .or(strategy.max_unavailable.as_ref());
        Partition::new(partition.name.clone(), members.collect(), max)
    });
    partitions.collect()
}

fn automatic_partitions(
    strategy: &RolloutStrategy,
    count: usize,
) -> Result<Vec<Partition>, Diagnostic> {
    let max = strategy.max_unavailable.as_ref();
    let threshold = strategy
        .auto_partition_threshold
        .unwrap_or(DEFAULT_THRESHOLD);
    let size = strategy
        .auto_partition_size
        .clone()
        .unwrap_or(IntOrString::String("25%".into()));
    if matches!(size, IntOrString::Int(..=0)) || !(1..=count as i64).contains(&threshold) {
        return Ok(vec![Partition::new(
            "All".into(),
            (0..count).collect(),
            max,
        )?]);
    }
    let size = limit(count, Some(&size))?;
    let partitions = (0..count).step_by(size).map(|start| {
        let end = count.min(start + size);
        Partition::new(
            format!("Partition {start} - {end}"),
            (start..end).collect(),
            max,
        )
    });
    partitions.collect()
}

/// A number or percentage of `count`, by default all. A percentage rounds down, but never to 0.
fn limit(count: usize, setting: Option<&IntOrString>) -> Result<usize, Diagnostic> {
    let text = match setting {
        _ if count == 0 => return Ok(1),
        None => return Ok(count),
        Some(IntOrString::Int(number)) => return Ok(count.min(*number.max(&0) as usize)),
        Some(IntOrString::String(text)) => text,
    };
    if let Ok(number @ 1..) = text.parse() {
        return Ok(number);
    }
    match text
        .strip_suffix('%')
        .and_then(|percent| percent.parse::<f64>().ok())
    {
        Some(percent) => Ok(((count as f64 * percent) as usize / 100).clamp(1, count)),
        None => Err(Diagnostic::error(
            "invalid-rollout",
            format!("invalid maxUnavailable, must be int or percentage (ending with %): {text}"),
        )),
    }
}
