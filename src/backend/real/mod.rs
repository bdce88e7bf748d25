//! What all real backends share: watching, quiet windows and history, over a [`Lab`].

pub mod discovery;
mod evidence;
mod git_backend;
mod install;
pub mod interrupt;
mod lab;
mod proxy;
mod record;
mod relay;
mod timers;
mod watcher;
pub mod web;
mod workloads;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::runtime::{Kube, Resource, Settings};
use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_manifest::object::ObjectId;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Backend, ClusterId, Fault, History, NewCluster, STEPS_ACTOR, Skip, SourceChange, Unsettled,
    Version, lock,
};
use crate::report::Mask;
pub use git_backend::GitBackend;
pub use install::{agent_token, controller_flags, install, kubeconfig};
pub use lab::{Lab, Venue, eventually};
pub use proxy::{GitServer, Proxy};
use record::Record;
pub use relay::Relay;
use timers::LONGEST_DEFAULT;
use watcher::Watcher;
pub use workloads::{PODS, PodRunner, Workloads};

const TICK: Duration = Duration::from_millis(200);
const RECHECK: Duration = Duration::from_secs(1);
/// The quiet window while there is nothing for the controller to deploy.
const IDLE_WINDOW: Duration = Duration::from_millis(600);
/// A fleet that still changes after this long never settles.
const PATIENCE: Duration = Duration::from_secs(300);
/// How often discovery is read for a kind, since a new CRD takes a moment to be served.
const DISCOVERY_ATTEMPTS: u32 = 10;

/// Tells the user what a slow run is doing.
pub fn progress(message: std::fmt::Arguments) {
    // One write, so that the lines of other threads do not cut into it.
    let _ = std::io::stderr().write_all(format!("  … {message}\n").as_bytes());
}

/// The `tracing` target under which the time that is not the controllers' work is told, as
/// `starting` and `waiting`, in seconds.
pub const OVERHEAD: &str = "fleetlab::overhead";

/// A fleet of real clusters, in real time. It must be used inside a `LocalSet`.
pub struct RealBackend {
    lab: Box<dyn Lab>,
    keeps_failures: bool,
    settings: Settings,
    members: BTreeMap<ClusterId, Member>,
    has_local_agent: bool,
    record: Rc<RefCell<Record>>,
    history: Rc<Mutex<History>>,
    disturbed: Instant,
    /// Until then a controller may be silent only because it backs off, is starting, or has yet to poll.
    recovering_until: Instant,
}

struct Member {
    client: kube::Client,
    resources: RefCell<Vec<Resource>>,
}

impl RealBackend {
    /// A backend in this lab. With `keeps_failures`, a failed scenario's clusters stay up.
    pub fn new(lab: Box<dyn Lab>, keeps_failures: bool) -> Self {
        Self {
            lab,
            keeps_failures,
            settings: Settings::default(),
            members: BTreeMap::new(),
            has_local_agent: false,
            record: Rc::new(RefCell::new(Record::new())),
            history: Rc::default(),
            disturbed: Instant::now(),
            recovering_until: Instant::now(),
        }
    }

    async fn join(&mut self, cluster: &ClusterId, client: kube::Client) -> anyhow::Result<()> {
        let watcher = Watcher {
            cluster: cluster.clone(),
            kube: Kube::new(client.clone(), STEPS_ACTOR),
            record: self.record.clone(),
            history: self.history.clone(),
            watched: Rc::default(),
        };
        self.members.insert(
            cluster.clone(),
            Member {
                client,
                resources: RefCell::default(),
            },
        );
        let changes = self.record.borrow().journal.len();
        watcher.start().await?;
        // What a cluster starts with is no news.
        self.record.borrow_mut().journal.truncate(changes);
        Ok(())
    }

    /// The first answer that an object on the management cluster gives.
    fn find<T>(&self, ask: impl Fn(&ObjectId, &Value) -> Option<T>) -> Option<T> {
        self.record
            .borrow()
            .objects(&ClusterId::management())
            .find_map(|(id, object)| ask(id, object))
    }

    fn any(&self, holds: impl Fn(&ObjectId, &Value) -> bool) -> bool {
        self.find(|id, object| holds(id, object).then_some(()))
            .is_some()
    }

    async fn start_local_agent(&mut self) -> anyhow::Result<()> {
        if !std::mem::replace(&mut self.has_local_agent, true) {
            self.lab.start_agent(&ClusterId::management()).await?;
            self.disturb();
        }
        Ok(())
    }

    /// Does what must be done while the fleet is left to itself.
    async fn tend(&mut self) -> anyhow::Result<()> {
        self.lab.check_health()?;
        if let Some(reason) = self.find(|_, object| self.lab.cannot_handle(object)) {
            return Err(Skip(reason).into());
        }
        // Stock Fleet makes no deployment for a cluster until its agent has registered.
        let local = ClusterId::management();
        let (workspace, namespace) = (&local.0.namespace, local.namespace());
        if self.any(|id, _| {
            id.kind == "Bundle" && id.namespace == *workspace
                || id.kind == "BundleDeployment" && id.namespace == namespace
        }) {
            self.start_local_agent().await?;
        }
        Ok(())
    }

    fn quiet_window(&self) -> Duration {
        // A busy machine may take long over the first reaction, and silence then means nothing.
        let is_unanswered = |id: &ObjectId, object: &Value| match id.kind.as_str() {
            "GitRepo" | "HelmOp" | "BundleDeployment" => object["status"]["conditions"].is_null(),
            "Job" => object["status"]["active"].is_number(),
            "Namespace" => object["status"]["phase"] == "Terminating",
            _ => false,
        };
        // Stock Fleet looks at a dependency again only after 15 seconds.
        let awaits_dependency = |id: &ObjectId, object: &Value| {
            id.kind == "BundleDeployment"
                && object["spec"]["dependsOn"].is_array()
                && object["status"]["appliedDeploymentID"] != object["spec"]["deploymentID"]
        };
        if self.any(is_unanswered) || self.lab.is_stock() && self.any(awaits_dependency) {
            LONGEST_DEFAULT
        } else if self.any(is_work) {
            self.lab.quiet_window()
        } else {
            IDLE_WINDOW
        }
    }

    fn expect_silence(&mut self, span: Duration) {
        self.recovering_until = self.recovering_until.max(Instant::now() + span);
    }

    fn last_change(&self) -> String {
        self.record
            .borrow()
            .journal
            .last()
            .cloned()
            .unwrap_or_default()
    }

    async fn save_evidence(&mut self, mask: &Mask) -> String {
        let logs = self.lab.logs().await.into_iter();
        let mut files: Vec<_> = logs
            .map(|(name, log)| (format!("{name}.log"), log))
            .collect();
        let record = self.record.borrow();
        files.push(("journal.log".to_owned(), record.journal.join("\n")));
        for cluster in self.members.keys() {
            let involved = record
                .objects(cluster)
                .map(|(_, object)| object)
                .filter(|object| evidence::is_involved(object));
            files.push((
                format!("{}.yaml", cluster.label()),
                evidence::stream(involved),
            ));
        }
        match evidence::save(&files, mask) {
            Ok(folder) => format!("logs and objects: {}", folder.display()),
            Err(error) => format!("the logs could not be saved: {error}"),
        }
    }
}

/// Whether an object gives the controller something to poll or deploy.
fn is_work(id: &ObjectId, object: &Value) -> bool {
    timers::is_gitops(object) && !id.kind.starts_with("Cluster")
}

#[async_trait(?Send)]
impl Backend for RealBackend {
    async fn start(&mut self) -> anyhow::Result<()> {
        let began = Instant::now();
        let client = self.lab.start_management().await?;
        self.join(&ClusterId::management(), client).await?;
        tracing::debug!(target: OVERHEAD, starting = began.elapsed().as_secs_f64());
        self.lab.start_controller(&self.settings).await
    }

    fn client(&self, cluster: &ClusterId) -> kube::Client {
        self.members[cluster].client.clone()
    }

    async fn kinds(&self, cluster: &ClusterId, kind: &str) -> anyhow::Result<Vec<Resource>> {
        let member = &self.members[cluster];
        let known = || {
            member
                .resources
                .borrow()
                .iter()
                .filter(|each| each.kind == kind)
                .cloned()
                .collect::<Vec<_>>()
        };
        for attempt in 0..DISCOVERY_ATTEMPTS {
            let crds = self
                .record
                .borrow()
                .objects(cluster)
                .filter(|(_, each)| each["spec"]["names"]["kind"] == kind)
                .count();
            if !known().is_empty() && known().len() >= crds {
                break;
            }
            // Two attempts are enough for the watch to have brought any CRD.
            if crds == 0 && attempt == 2 {
                break;
            }
            sleep(TICK * attempt).await;
            member.resources.replace(
                discovery::resources(&Kube::new(member.client.clone(), STEPS_ACTOR)).await?,
            );
        }
        Ok(known())
    }

    async fn start_clusters(&mut self, clusters: &[NewCluster]) -> anyhow::Result<()> {
        let began = Instant::now();
        let clients = self.lab.start_clusters(clusters).await?;
        for (NewCluster { id, minor }, client) in clusters.iter().zip(clients) {
            let version = client.apiserver_version().await?;
            if let Some(minor) =
                minor.filter(|minor| version.minor.trim_end_matches('+') != minor.to_string())
            {
                return Err(Skip(format!(
                    "it needs Kubernetes 1.{minor}, and this is {}",
                    version.git_version
                ))
                .into());
            }
            self.join(id, client).await?;
            self.lab.start_agent(id).await?;
        }
        tracing::debug!(target: OVERHEAD, starting = began.elapsed().as_secs_f64());
        Ok(())
    }

    fn hosts(&self) -> &Hosts {
        self.lab.hosts()
    }

    async fn source_changed(&mut self, change: SourceChange) -> anyhow::Result<()> {
        let until_noticed = match change {
            SourceChange::Reachability => LONGEST_DEFAULT,
            _ => timers::SHORT_POLL + self.lab.quiet_window(),
        };
        if self.any(is_work) {
            self.expect_silence(until_noticed);
        }
        self.lab.source_changed(change).await
    }

    fn prepare(&self, object: &mut Value) -> anyhow::Result<()> {
        timers::shorten(object);
        self.lab
            .cannot_handle(object)
            .map_or(Ok(()), |reason| Err(Skip(reason).into()))
    }

    async fn inject(&mut self, fault: Fault) -> anyhow::Result<()> {
        let recovery = match fault {
            Fault::Link { up: true, .. } => LONGEST_DEFAULT,
            Fault::RestartController(_) | Fault::RestartAgent(_) => 2 * self.lab.quiet_window(),
            _ => Duration::ZERO,
        };
        self.expect_silence(recovery);
        match fault {
            Fault::Link { cluster, up } => {
                if cluster.is_management() {
                    self.start_local_agent().await?;
                }
                self.lab.set_link(&cluster, up).await
            }
            Fault::RestartController(settings) => {
                self.settings = settings.unwrap_or_else(|| self.settings.clone());
                self.lab.start_controller(&self.settings).await
            }
            Fault::RestartAgent(cluster) => {
                self.has_local_agent |= cluster.is_management();
                self.lab.start_agent(&cluster).await
            }
            Fault::Image {
                cluster,
                image,
                crashes,
            } => self.lab.set_image(&cluster, &image, crashes).await,
            Fault::Mishap(_) => Err(Skip(
                "only the simulator has faults that strike one request or pass by themselves"
                    .into(),
            )
            .into()),
        }
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "real clusters live by the wall clock"
    )]
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }

    fn disturb(&mut self) {
        self.disturbed = Instant::now();
        self.record.borrow_mut().stirred = self.disturbed;
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        let began = Instant::now();
        let limit = began + PATIENCE;
        loop {
            self.tend().await?;
            let is_quiet = self.record.borrow().stirred.elapsed() >= self.quiet_window();
            if is_quiet && Instant::now() >= self.recovering_until {
                let quiet_since = self.record.borrow().stirred.max(began);
                tracing::debug!(target: OVERHEAD, waiting = quiet_since.elapsed().as_secs_f64());
                return Ok(());
            }
            if Instant::now() > limit {
                return Err(
                    Unsettled(format!("after five minutes, still {}", self.last_change())).into(),
                );
            }
            sleep(TICK).await;
        }
    }

    async fn pass(&mut self, span: Duration) -> anyhow::Result<Option<String>> {
        let outlasting = |cluster| {
            self.record
                .borrow()
                .objects(cluster)
                .find_map(|(_, object)| timers::outlasting(object, span))
        };
        if let Some(reason) = self.members.keys().find_map(outlasting) {
            return Err(Skip(reason).into());
        }
        let (changes, end) = (
            self.record.borrow().journal.len(),
            Instant::now() + span.min(LONGEST_DEFAULT),
        );
        while Instant::now() < end {
            self.tend().await?;
            sleep(TICK).await;
        }
        tracing::debug!(target: OVERHEAD, waiting = span.min(LONGEST_DEFAULT).as_secs_f64());
        Ok((self.record.borrow().journal.len() > changes).then(|| self.last_change()))
    }

    async fn worth_rechecking(&mut self) -> bool {
        let last_chance = self.record.borrow().stirred + LONGEST_DEFAULT + self.lab.quiet_window();
        let is_worth_it = Instant::now() < last_chance.min(self.disturbed + PATIENCE / 2);
        if is_worth_it {
            sleep(RECHECK).await;
        }
        is_worth_it
    }

    fn is_stock(&self) -> bool {
        self.lab.is_stock()
    }

    fn is_deterministic(&self) -> bool {
        false
    }

    fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    fn versions(&self, cluster: &ClusterId, object: &ObjectId) -> Vec<Version> {
        self.record.borrow().versions(cluster, object)
    }

    fn writes(&self) -> Box<dyn Iterator<Item = super::Write>> {
        Box::new(self.record.borrow().writes().into_iter())
    }

    fn journal(&self) -> Vec<String> {
        self.record.borrow().journal.clone()
    }

    async fn finish(&mut self, failure: Option<&Mask>) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(mask) = failure {
            notes.push(self.save_evidence(mask).await);
        }
        notes.extend(
            self.lab
                .close(self.keeps_failures && failure.is_some())
                .await,
        );
        notes
    }
}
