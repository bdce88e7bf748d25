//! The default backend: every cluster and controller in this thread, on a paused clock.

mod activity;
mod invariants;
mod mishaps;
mod processes;
mod sources;
mod turns;

use std::cell::{Cell, RefCell};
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
use fleetlab_sim::{Change, Chaos, Cluster, Crds, Entry, Process, Simulation, Verb};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::sync::Notify;

use super::{
    Backend, ClusterId, Fault, History, NewCluster, Outside, STEPS_ACTOR, Spell, Unsettled,
    Version, Write, lock, management,
};
use activity::{Activity, describe};
use invariants::Invariants;
pub use invariants::{Invariant, Violation};
use mishaps::{Forgetful, Wire};
use processes::{IMAGES, MANAGER, Reporter, WEBHOOK, agent_of, title};
use sources::Layered;
use turns::Turns;

/// A fleet is settled once nothing has changed for this long.
const QUIET: Duration = Duration::from_secs(60);
/// Lets a timer that is due at the very end of a wait have its effect.
const MOMENT: Duration = Duration::from_millis(250);
/// A fleet that still changes after this long never settles.
const PATIENCE: Duration = Duration::from_secs(3600);
/// With any seed but 0, a controller's request takes up to this long, so events fall in another order,
const LONGEST_DELAY: Duration = Duration::from_millis(10);
/// and its watches are late by up to one of these milliseconds, which the seed picks.
const WATCH_DELAYS: [u64; 4] = [5, 20, 80, 400];
const HUB: &str = SimBackend::HUB;

static CRDS: LazyLock<Crds> =
    LazyLock::new(|| Crds::new(management::crds()).expect("the controller's CRDs are valid"));

/// A simulated fleet. It must be started, and used, inside a `LocalSet` on a paused runtime.
pub struct SimBackend {
    simulation: Simulation,
    chaos: Chaos,
    hosts: Hosts,
    sources: Rc<Layered>,
    env: Environment,
    settings: Rc<RefCell<Settings>>,
    controllers: Vec<Process>,
    controller_wires: Vec<Rc<Wire>>,
    /// Those that are on, each as often as it has begun.
    spells: Rc<RefCell<Vec<Spell>>>,
    has_partial_tags: Rc<Cell<bool>>,
    invariants: Option<Arc<Mutex<Invariants>>>,
    members: BTreeMap<ClusterId, Member>,
    activity: Arc<Mutex<Activity>>,
    history: Arc<Mutex<History>>,
    ran_away: Arc<Notify>,
    _repositories: TempDir,
}

struct Member {
    cluster: Cluster,
    client: kube::Client,
    upstream: Rc<Wire>,
    downstream: Rc<Wire>,
    is_offline: bool,
    agent: Process,
}

impl SimBackend {
    /// The label of the management cluster.
    pub(crate) const HUB: &str = "local";
    pub(crate) const BUILT_IN_ACTOR: &str = activity::BUILT_IN_ACTOR;

    /// A simulation with no cluster yet.
    pub fn new(profile: Profile, seed: u64) -> anyhow::Result<Self> {
        let simulation = Simulation::new(seed);
        let repositories = repositories_folder().context("cannot make a temporary folder")?;
        let hosts = Hosts::new(repositories.path());
        let sources = Layered::new(hosts.clone());
        let clock = simulation.clone();
        // The same under every seed, so that a hunt can compare what charts generate.
        let random_key = Sha256::digest(0u64.to_le_bytes()).into();
        let (mut reachable, has_partial_tags) = (sources.sources(), Rc::<Cell<_>>::default());
        reachable.registry = Rc::new(Forgetful {
            registry: reachable.registry,
            is_partial: has_partial_tags.clone(),
        });
        let chaos = Chaos {
            delay: LONGEST_DELAY,
            watch_delay: Duration::from_millis(WATCH_DELAYS[(seed % 4) as usize]),
            ..Chaos::default()
        };
        Ok(Self {
            env: Environment::new(profile, reachable, move || clock.now(), random_key),
            simulation,
            chaos: if seed == 0 { Chaos::default() } else { chaos },
            controller_wires: Vec::new(),
            spells: Rc::default(),
            has_partial_tags,
            invariants: None,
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

    /// Has the invariants checked, from the start on.
    pub fn with_invariants(mut self) -> Self {
        let invariants = Arc::<Mutex<Invariants>>::default();
        let (of_writes, of_calls) = (invariants.clone(), invariants.clone());
        let simulation = &self.simulation;
        simulation.observe(move |entry| lock(&of_writes).wrote(entry));
        simulation.observe_calls(move |call| lock(&of_calls).called(call));
        self.invariants = Some(invariants);
        self
    }

    /// The first breaches of the invariants, as of when the fleet last settled.
    pub fn violations(&self) -> Vec<Violation> {
        let invariants = self.invariants.iter();
        invariants
            .flat_map(|it| lock(it).violations.0.clone())
            .collect()
    }

    fn judge(&self) {
        let mut activity = lock(&self.activity);
        let last_fault = self.simulation.last_fault();
        let wakings = activity.wakings(last_fault);
        if let Some(invariants) = &self.invariants {
            let mut invariants = lock(invariants);
            wakings.iter().for_each(|write| invariants.woke(write));
            invariants.judge(&invariants::Rest {
                members: &self.members,
                activity: &activity,
            });
        }
    }

    fn hub(&self) -> Cluster {
        self.simulation.cluster(HUB)
    }

    fn wire(&self, cluster: &Cluster, actor: &str) -> Rc<Wire> {
        let link = cluster.link(actor);
        link.set_chaos(self.chaos);
        Wire::new(link)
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
        &mut self,
        actor: &str,
        hub: &Cluster,
        run: impl AsyncFn(kube::Client, Environment) -> T + 'static,
    ) -> Process {
        let wire = self.wire(hub, actor);
        let (client, settings) = (wire.link.client(), self.settings.clone());
        self.controller_wires.push(wire);
        processes::spawn(self.reporter(actor), &self.env, async move |mut env| {
            env.settings = settings.borrow().clone();
            run(client.clone(), env).await
        })
    }

    fn join(&mut self, id: ClusterId, cluster: Cluster) {
        let actor = agent_of(&id);
        let wires = [&self.hub(), &cluster].map(|each| self.wire(each, &actor));
        let upstream = (wires[0].link).service_account_client(&id.namespace(), AGENT_ACCOUNT);
        let (downstream, key) = (wires[1].link.client(), id.0.clone());
        let agent = processes::spawn(self.reporter(&actor), &self.env, async move |env| {
            // By then the controller has made the agent's service account.
            tokio::time::sleep(MOMENT).await;
            let config = agent::Config::new(&key.namespace, &key.name);
            let turns = env.shared::<Turns>();
            let agent = agent::run(upstream.clone(), downstream.clone(), config, env);
            turns.take(agent).await
        });
        let [upstream, downstream] = wires;
        self.members.insert(
            id,
            Member {
                client: cluster.client_as(STEPS_ACTOR),
                cluster,
                upstream,
                downstream,
                is_offline: false,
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
            Fault::Link { cluster, up } => {
                let member = self.members.get_mut(&cluster).expect("it has been started");
                if std::mem::replace(&mut member.is_offline, !up) == up {
                    member.upstream.set_cut(!up);
                }
            }
            Fault::RestartController(settings) => {
                if let Some(settings) = settings {
                    self.settings.replace(settings);
                }
                self.controllers.iter().for_each(Process::restart);
            }
            Fault::RestartAgent(cluster) => self.members[&cluster].agent.restart(),
            Fault::Mishap(mishap) => self.arm(mishap)?,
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
            Receiver::new(self.hub().client_as(WEBHOOK), self.env.clone())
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
        self.invariants.iter().for_each(|it| lock(it).disturb());
    }

    async fn settle(&mut self) -> anyhow::Result<()> {
        let start = self.simulation.elapsed();
        let limit = start + PATIENCE;
        loop {
            let now = self.simulation.elapsed();
            let last_fault = self.simulation.last_fault().unwrap_or_default();
            let wait = {
                let activity = lock(&self.activity);
                let due = activity.calm_since().max(last_fault) + QUIET + MOMENT;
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
                    None if now < limit.min(due.max(start) + 2 * QUIET) && is_retrying() => MOMENT,
                    None => break,
                }
            };
            self.sleep(wait).await?;
        }
        self.judge();
        Ok(())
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

    fn simulated(&self) -> Option<&SimBackend> {
        Some(self)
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
