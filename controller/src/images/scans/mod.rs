//! Fleet's ImageScan: each selects a tag, and its GitRepo gets a commit with the selections.

mod commit;
mod scan;

use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use fleetlab_manifest::object::parse_duration;
use fleetlab_plan::spec::ImageScanSpec;
use serde_json::Value;

use super::{CONCURRENCY, PROGRAM};
use crate::api::names::label;
use crate::api::{API_VERSION, Crd, GitRepo};
use crate::runtime::{
    Cache, Change, Conditions, Environment, Key, Kind, Kube, Object, Queue, Resource, Scope, Spec,
};

const DEFAULT_INTERVAL: Duration = Duration::from_mins(15);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const SCANNED: &str = "ImageScanned";

/// An image whose newest tag is written to a GitRepo's repository.
pub type ImageScan = Object<ImageScanSpec>;

impl Spec for ImageScanSpec {
    const RESOURCE: &Resource = &Resource::namespaced(API_VERSION, "ImageScan", "imagescans");
    type Status = ImageScanStatus;
}

status_struct! {
    /// What the last scan selected.
    pub struct ImageScanStatus {
        /// `ImageScanned`, and `Stalled` after a failure.
        pub conditions: Conditions,
        /// The generation that was last scanned.
        pub observed_generation: i64,
        /// When the tags were last listed.
        pub last_scan_time: String,
        /// The image's name with its registry.
        pub canonical_image_name: String,
        /// That name and the tag.
        pub latest_image: String,
        /// The tag.
        pub latest_tag: String,
        /// The tag's digest.
        pub latest_digest: String,
    }
}

/// The CRD of ImageScan.
pub fn crd() -> Value {
    Crd::of::<ImageScanSpec>()
        .column("Repository", ".spec.image")
        .column("Latest", ".status.latestTag")
        .build()
}

/// Reconciles ImageScans, if the settings turn them on.
pub async fn run(client: kube::Client, env: Environment) -> Infallible {
    if !env.settings.image_scans {
        return std::future::pending().await;
    }
    let scanner = Scanner {
        kube: Kube::new(client, PROGRAM),
        env,
        queue: Queue::default(),
        scans: Cache::default(),
        repos: Cache::default(),
    };
    let repo_changed = |change: Change<GitRepo>| {
        let observed = |repo: &GitRepo| repo.status.observed_generation;
        if change.is_edit() || change.matters(|old, new| observed(old) != observed(new)) {
            scanner.queue.add(Job::Commit(change.object().key()));
        }
    };
    tokio::select! {
        biased;
        never = scanner.scans.follow(&scanner.kube, Scope::all(), |change| scanner.scan_changed(&change)) => never,
        never = scanner.repos.follow(&scanner.kube, Scope::all(), repo_changed) => never,
        never = scanner.work() => never,
    }
}

struct Scanner {
    kube: Kube,
    env: Environment,
    queue: Queue<Job>,
    scans: Cache<ImageScan>,
    repos: Cache<GitRepo>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Job {
    Scan(Key),
    Commit(Key),
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scan(key) => write!(formatter, "ImageScan {key}"),
            Self::Commit(key) => write!(formatter, "ImageCommit {key}"),
        }
    }
}

impl Scanner {
    async fn work(&self) -> Infallible {
        self.scans.synced().await;
        self.repos.synced().await;
        let reconcile = async |job: &Job| match job {
            Job::Scan(key) => self.scan(&self.kube.because(job), key).await,
            Job::Commit(key) => self.commit(&self.kube.because(job), key).await,
        };
        self.queue.run(&self.env, CONCURRENCY, reconcile).await
    }

    fn scan_changed(&self, change: &Change<ImageScan>) {
        let scan = change.object();
        if change.is_edit() {
            self.queue.add(Job::Scan(scan.key()));
        }
        if change.is_edit()
            || change.matters(|old, new| old.status.conditions != new.status.conditions)
        {
            self.queue
                .add(Job::Commit(scan.key().sibling(&*scan.spec.gitrepo_name)));
        }
    }

    /// A scan belongs to the shard of its GitRepo.
    fn is_ours(&self, repo: Option<&GitRepo>) -> bool {
        repo.and_then(|repo| repo.metadata.label(label::SHARD))
            .unwrap_or_default()
            == self.env.settings.shard_id
    }
}

fn interval(text: &str) -> anyhow::Result<Duration> {
    let stated = (!text.is_empty())
        .then(|| parse_duration(text))
        .transpose()?;
    Ok(stated
        .filter(|interval| !interval.is_zero())
        .unwrap_or(DEFAULT_INTERVAL)
        .max(SHORTEST_INTERVAL))
}
