//! What the agent keeps of a bundle from one pass to the next.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio::time::Instant;

use super::cluster::Declared;
use super::content::Content;
use super::helm::{Helm, History, Stamp};
use super::monitor::Monitor;
use super::pass::Pass;
use super::setback::Setback;
use super::values_from::ValuesFrom;
use crate::api::ModifiedStatus;
use crate::runtime::Key;

/// What the agent remembers of a bundle. All of it can be found again in the cluster.
#[derive(Default)]
pub struct Memory {
    pub state: State,
    /// The releases made for the bundle. A change of name or namespace leaves more than one.
    pub releases: BTreeSet<Key>,
    pub values_from: ValuesFrom,
    /// Whether the revision in force was made before an edit of what `valuesFrom` reads.
    pub has_stale_values: bool,
    /// Whether `keepResources` has been asked for, though perhaps not released yet.
    pub wants_keeping: bool,
    pub has_copies: bool,
    pub has_namespace_keys: bool,
    /// When the BundleDeployment was created, or before it is seen, when it was last released.
    pub wanted_at: Option<Timestamp>,
    /// Whether nothing is left to deploy for the BundleDeployment as it was last seen.
    pub is_done: bool,
}

/// How the bundle's latest release went.
#[derive(Default)]
pub enum State {
    /// The agent has not looked yet.
    #[default]
    Unknown,
    /// It failed, and will be tried again.
    Failing,
    /// It succeeded, but a later step failed, after which stock Fleet makes it anew.
    Unfinished,
    /// It failed, and waits for something else to be asked for.
    Halted(Stamp, Setback),
    Installed(Box<Installed>),
}

/// A release that is in force.
pub struct Installed {
    pub stamp: Stamp,
    pub monitor: Monitor,
    /// Held so that other clusters, and the next revision, find it parsed.
    pub content: Option<Rc<Content>>,
    pub id: String,
    pub since: Instant,
    /// When drift was last corrected, and the drift that outlasted that.
    pub corrected: Option<(Instant, Vec<ModifiedStatus>)>,
}

impl Installed {
    /// Starts to monitor the revision in force, which has `objects`.
    pub async fn new(
        pass: &Pass<'_>,
        helm: &Helm<'_>,
        history: &mut History,
        objects: Vec<Declared>,
        earlier: Option<Monitor>,
        stamp: Stamp,
        content: Option<Rc<Content>>,
    ) -> Result<Self> {
        helm.supersede(history).await?;
        let record = history.deployed().context("release: not found")?;
        let before = history.before(record, &pass.agent.env.profile);
        let previous = helm.objects_of(before).await?;
        let monitor =
            Monitor::new(&pass.agent.cluster, pass.bundle, objects, previous, earlier).await;
        Ok(Self {
            stamp,
            monitor,
            content,
            id: record.id(),
            since: Instant::now(),
            corrected: None,
        })
    }
}
