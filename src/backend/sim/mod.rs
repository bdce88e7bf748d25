//! The default backend: every cluster and controller in this thread, on a paused clock.

mod activity;
mod processes;
mod sources;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use fleetlab_controller::api::names::AGENT_ACCOUNT;
use fleetlab_controller::runtime::{Environment, Kube, Resource, Settings};
use fleetlab_controller::sources::hosted::Hosts;
use fleetlab_controller::webhook::Receiver;
use fleetlab_controller::{agent, images, manager};
use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::quirk::Profile;
use fleetlab_sim::{Change, Chaos, Cluster, Crds, Entry, Link, Requests, Simulation, Verb};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::sync::Notify;

use super::{
    Backend, ClusterId, Fault, History, NewCluster, Outside, STEPS_ACTOR, Unsettled, Version,
    Write, lock, management,
};
use activity::{Activity, describe};
use processes::{IMAGES, MANAGER, Process, Reporter, agent_of, title};
use sources::Layered;

/// A fleet is settled once nothing has changed for this long.
const QUIET: Duration = Duration::from_secs(60);
/// Lets a timer that is due at the very end of a wait have its effect.
const MOMENT: Duration = Duration::from_millis(250);
/// A fleet that still changes after this long never settles.
const PATIENCE: Duration = Duration::from_secs(3600);
/// With any seed but 0, a controller's request takes up to this long, so events fall in another order.
const LONGEST_DELAY: Duration = Duration::from_millis(10);

static CRDS: LazyLock<Crds> =
    LazyLock::new(|| Crds::new(management::crds()).expect("the controller's CRDs are valid"));

/// A simulated fleet. It must be started, and used, inside a `LocalSet` on a paused runtime.
pub struct SimBackend {
    simulation: Simulation,
    delay: Duration,
    hosts: Hosts,
    sources: Rc<Layered>,
    env: Environment,
    settings: Rc<RefCell<Settings>>,
    controllers: Vec<Process>,
    members: BTreeMap<ClusterId, Member>,
    activity: Arc<Mutex<Activity>>,
    history: Arc<Mutex<History>>,
    ran_away: Arc<Notify>,
    _repositories: TempDir,
}

struct Member {
    cluster: Cluster,
    client: kube::Client,
    link: Link,
    agent: Process,
}

impl SimBackend {
    /// A simulation with no cluster yet.
    pub fn new(profile: Profile, seed: u64) -> anyhow::Result<Self> {
        let simulation = Simulation::new(seed);
        let repositories = repositories_folder().context("cannot make a temporary folder")?;
        let hosts = Hosts::new(repositories.path());
        let sources = Layered::new(hosts.clone());
        let clock = simulation.clone();
        let random_key = Sha256::digest(seed.to_le_bytes()).into();
        Ok(Self {
            env: Environment::new(profile, sources.sources(), move || clock.now(), random_key),
            simulation,
            delay: if seed == 0 {
                Duration::ZERO
            } else {
                LONGEST_DELAY
            },
            hosts,
            sources,
            settings: Rc::default(),
            controllers: Vec::new(),
            members: BTreeMap::new(),
            activity: Arc::default(),
            history: Arc::default(),
            ran_away: Arc::default(),
            _repositories: repositories,
        })
    }

    /// The clusters, each under its [`ClusterId::label`], with their clock and journal.
    pub fn simulation(&self) -> &Simulation {
        &self.simulation
    }

    fn hub(&self) -> Cluster {
        self.simulation.cluster(&ClusterId::management().label())
    }

    fn link(&self, cluster: &Cluster, actor: &str) -> Link {
        let link = cluster.link(actor);
        link.set_chaos(Chaos {
            delay: self.delay,
            ..Chaos::default()
        });
        link
    }

    fn observe(&self) {
        for (group, kind, field) in management::HEARTBEAT_FIELDS {
            self.simulation.heartbeat_field(group, kind, field);
        }
        let (activity, history, ran_away) = (
            self.activity.clone(),
            self.history.clone(),
            self.ran_away.clone(),
        );
        self.simulation.observe(move |entry| {
            remember(&mut lock(&history), entry);
            let mut activity = lock(&activity);
            activity.wrote(entry);
            if activity.runaway.is_some() {
                ran_away.notify_one();
            }
        });
    }

    fn reporter(&self, actor: &str) -> Reporter {
        Reporter {
            actor: actor.to_owned(),
            activity: self.activity.clone(),
            simulation: self.simulation.clone(),
        }
    }

    fn spawn_controller<T>(
        &self,
        actor: &str,
        hub: &Cluster,
        run: impl AsyncFn(kube::Client, Environment) -> T + 'static,
    ) -> Process {
        let (client, settings) = (self.link(hub, actor).client(), self.settings.clone());
        Process::spawn(self.reporter(actor), &self.env, async move |mut env| {
            env.settings = settings.borrow().clone();
            run(client.clone(), env).await
        })
    }

    fn join(&mut self, id: ClusterId, cluster: Cluster) {
        let actor = agent_of(&id);
        let link = self.link(&self.hub(), &actor);
        let upstream = link.service_account_client(&id.namespace(), AGENT_ACCOUNT);
        let (downstream, key) = (self.link(&cluster, &actor).client(), id.0.clone());
        let agent = Process::spawn(self.reporter(&actor), &self.env, async move |env| {
            // By then the controller has made the agent's service account.
            tokio::time::sleep(MOMENT).await;
            let config = agent::Config::new(&key.namespace, &key.name);
            agent::run(upstream.clone(), downstream.clone(), config, env).await
        });
        self.members.insert(
            id,
            Member {
                client: cluster.client_as(STEPS_ACTOR),
                cluster,
                link,
                agent,
            },
        );
    }

    async fn sleep(&self, span: Duration) -> Result<(), Unsettled> {
        tokio::select! {
            biased;
            () = self.ran_away.notified() => {}
            () = tokio::time::sleep(span) => {}
        }
        match &lock(&self.activity).runaway {
            Some(entry) => Err(Unsettled(format!("again and again, {}", describe(entry)))),
            None => Ok(()),
        }
    }
}

/// In memory where there is such a place: on a disk, git's small files cost milliseconds a scenario.
fn repositories_folder() -> std::io::Result<TempDir> {
    const PREFIX: &str = "fleetlab-";
    let in_memory = || super::private_folder_in(PREFIX, Path::new("/dev/shm")).ok();
    let is_unchosen = std::env::var_os("TMPDIR").is_none();
    is_unchosen
        .then(in_memory)
        .flatten()
        .map_or_else(|| super::private_folder(PREFIX), Ok)
}

fn remember(history: &mut History, entry: &Entry) {
    let is_secret = entry.kind() == "Secret" && entry.group().is_empty();
    if is_secret && entry.id().name.starts_with(super::RELEASE_PREFIX) {
        // Large, and neither deployed by a bundle nor the user's own.
    } else if entry.verb == Verb::Delete {
        history.deleted(&entry.cluster, &entry.before().unwrap_or_default());
    } else if is_secret {
        history.saw_secret(&entry.after().unwrap_or_default());
    }
    if entry.verb == Verb::Create {
        history.created(&entry.cluster, entry.id(), entry.sequence);
    }
}

#[async_trait(?Send)]
impl Backend for SimBackend {
    async fn start(&mut self) -> anyhow::Result<()> {
        self.observe();
        let hub = self.hub();
        hub.install(&CRDS);
        super::real::install(
            &Kube::new(hub.client_as(STEPS_ACTOR), STEPS_ACTOR),
            &manager::agent_roles(),
        )
        .await?;
        self.controllers = vec![
            self.spawn_controller(MANAGER, &hub, manager::run),
            self.spawn_controller(IMAGES, &hub, images::run),
        ];
        self.join(ClusterId::management(), hub);
        Ok(())
    }

    fn client(&self, cluster: &ClusterId) -> kube::Client {
        self.members[cluster].client.clone()
    }

    async fn kinds(&self, cluster: &ClusterId, kind: &str) -> anyhow::Result<Vec<Resource>> {
        let served = self.members[cluster]
            .cluster
            .find_kinds(kind)
            .into_iter()
            .map(|info| Resource {
                api_version: [info.group.as_str(), &info.version]
                    .join("/")
                    .trim_start_matches('/')
                    .to_owned()
                    .into(),
                kind: info.kind.into(),
                plural: info.plural.into(),
                namespaced: info.namespaced,
            });
        Ok(served.collect())
    }

    async fn start_clusters(&mut self, clusters: &[NewCluster]) -> anyhow::Result<()> {
        for NewCluster { id, minor } in clusters {
            let cluster = match minor {
                Some(minor) => self.simulation.cluster_at(&id.label(), *minor)?,
                None => self.simulation.cluster(&id.label()),
            };
            self.join(id.clone(), cluster);
        }
        Ok(())
    }

    fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    fn reach_outside(&mut self, outside: Outside) -> anyhow::Result<()> {
        self.sources
            .outside
            .set(outside)
            .map_err(|_| anyhow::anyhow!("a scenario loads its project only once"))
    }

    async fn inject(&mut self, fault: Fault) -> anyhow::Result<()> {
        match fault {
            Fault::Link { cluster, up: true } => self.members[&cluster].link.restore(),
            Fault::Link { cluster, up: false } => self.members[&cluster].link.cut(),
            Fault::RestartController(settings) => {
                if let Some(settings) = settings {
                    self.settings.replace(settings);
                }
                self.controllers.iter().for_each(Process::restart);
            }
            Fault::RestartAgent(cluster) => self.members[&cluster].agent.restart(),
            Fault::KillAgentAfterWrite {
                agent,
                cluster,
                object,
            } => {
                let write = Requests::writes().to(object).by(&agent_of(&agent));
                let mut hold = self.members[&cluster].cluster.hold_next_reply(write);
                let process = self.members[&agent].agent.clone();
                tokio::task::spawn_local(async move {
                    hold.reached().await;
                    process.restart();
                });
            }
            Fault::FailNextWrite {
                cluster,
                object,
                code,
            } => {
                self.members[&cluster]
                    .cluster
                    .fail_next(Requests::writes().to(object).not_by(STEPS_ACTOR), code);
            }
            Fault::Image {
                cluster,
                image,
                crashes: true,
            } => self.members[&cluster].cluster.crash_image(&image),
            Fault::Image {
                cluster,
                image,
                crashes: false,
            } => self.members[&cluster].cluster.run_image(&image),
        }
        Ok(())
    }

    async fn deliver_webhook(
        &self,
        request: http::Request<bytes::Bytes>,
    ) -> anyhow::Result<http::StatusCode> {
        Ok(
            Receiver::new(self.hub().client_as(MANAGER), self.env.clone())
                .handle(&request)
                .await
                .status(),
        )
    }

    fn now(&self) -> jiff::Timestamp {
        self.simulation.now()
    }

    fn disturb(&mut self) {
        let now = self.simulation.elapsed();
        lock(&self.activity).disturb(now);
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        let limit = self.simulation.elapsed() + PATIENCE;
        loop {
            let now = self.simulation.elapsed();
            let wait = {
                let activity = lock(&self.activity);
                let due = activity.stirred + QUIET + MOMENT;
                if let Some(entry) = activity
                    .last_change
                    .as_ref()
                    .filter(|_| activity.stirred > limit)
                {
                    return Err(
                        Unsettled(format!("after an hour, still {}", describe(entry))).into(),
                    );
                }
                // Retries that overlap without end leave no gap to wait for.
                let is_retrying = || {
                    activity
                        .last_retry_write()
                        .is_some_and(|time| now < time + QUIET)
                };
                match due.checked_sub(now).filter(|wait| !wait.is_zero()) {
                    Some(wait) => wait,
                    None if now < limit.min(due + 2 * QUIET) && is_retrying() => MOMENT,
                    None => return Ok(()),
                }
            };
            self.sleep(wait).await?;
        }
    }

    async fn pass(&mut self, span: Duration) -> anyhow::Result<Option<String>> {
        let start = self.simulation.elapsed();
        self.sleep(span).await?;
        let activity = lock(&self.activity);
        Ok(activity
            .last_change
            .as_ref()
            .filter(|_| activity.stirred > start)
            .map(describe))
    }

    fn is_deterministic(&self) -> bool {
        true
    }

    fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.history)
    }

    fn versions(&self, cluster: &ClusterId, object: &ObjectId) -> Vec<Version> {
        let label = cluster.label();
        let entries = self.simulation.journal().into_iter();
        let about = entries.filter(|entry| {
            *entry.cluster == label && entry.kind() == object.kind && entry.id() == *object
        });
        let versions = about.map(|entry| Version {
            time: entry.time,
            actor: title(&entry.actor).to_owned(),
            cause: entry.cause.as_deref().map(str::to_owned),
            object: entry.after().unwrap_or_default(),
        });
        versions.collect()
    }

    fn retried_errors(&self) -> Vec<(String, String)> {
        let activity = lock(&self.activity);
        activity
            .errors()
            .map(|(actor, cause, error)| (format!("{actor}, for {cause}"), error.to_owned()))
            .collect()
    }

    fn writes(&self) -> Box<dyn Iterator<Item = Write>> {
        Box::new(self.simulation.journal().into_iter().map(|entry| Write {
            time: entry.time,
            cluster: entry.cluster.to_string(),
            id: entry.id(),
            verb: entry.verb,
            actor: title(&entry.actor).to_owned(),
            cause: entry.cause.as_deref().map(str::to_owned),
            changes: match entry.verb {
                Verb::Create => Change::between(().into(), entry.after().into()),
                Verb::Update | Verb::Delete => entry.changes(),
            },
        }))
    }

    fn journal(&self) -> Vec<String> {
        self.simulation
            .journal()
            .iter()
            .map(Entry::to_string)
            .collect()
    }
}
