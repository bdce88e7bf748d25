use std::{sync::Arc, time::Duration};

use fleetlab_manifest::schema::{NEWEST_MINOR, OLDEST_MINOR};
use jiff::Timestamp;

use crate::{
    Cluster, Entry, Error, bootstrap,
    journal::Heartbeat,
    world::{Clock, EPOCH, Shared, State, World},
};

/// How long nothing must change for a simulation to count as settled.
const QUIET: Duration = Duration::from_secs(60);
const PATIENCE: Duration = Duration::from_secs(3600);

/// Clusters that share a clock, a seed and a journal. Clones are the same simulation.
///
/// Make it inside the tokio runtime whose clock it is to follow.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// use std::time::Duration;
///
/// let simulation = fleetlab_sim::Simulation::new(7);
/// let (hub, edge) = (simulation.cluster("hub"), simulation.cluster("edge"));
/// simulation.advance(Duration::from_secs(24 * 3600)).await;
/// assert_eq!(simulation.now().to_string(), "2026-01-02T00:00:00Z");
/// # }
/// ```
#[derive(Clone)]
pub struct Simulation {
    pub(crate) world: Arc<World>,
    clock: Clock,
}

impl Simulation {
    /// A simulation that begins at 2026-01-01T00:00:00Z. Uids, generated names and
    /// [`Chaos`](crate::Chaos) come from `seed`.
    pub fn new(seed: u64) -> Self {
        Self::starting_at(seed, EPOCH)
    }

    /// A simulation that begins at `epoch`.
    pub fn starting_at(seed: u64, epoch: Timestamp) -> Self {
        let shared = Shared::new(seed, epoch);
        let simulation = Self {
            clock: shared.clock,
            world: World::new(shared),
        };
        simulation.heartbeat_kind("coordination.k8s.io", "Lease");
        simulation.heartbeat_kind("", "Event");
        simulation.heartbeat_kind("events.k8s.io", "Event");
        simulation
    }

    /// The cluster of this name. If there is none, it is made, with the newest known Kubernetes.
    pub fn cluster(&self, name: &str) -> Cluster {
        let state = &mut *self.world.lock();
        match state.by_name.get_key_value(name) {
            Some((name, &index)) => Cluster::at(self, index, name),
            None => self.add(state, name, NEWEST_MINOR),
        }
    }

    /// Makes a cluster that serves the APIs of Kubernetes 1.`minor`.
    pub fn cluster_at(&self, name: &str, minor: u32) -> Result<Cluster, Error> {
        let state = &mut *self.world.lock();
        if !(OLDEST_MINOR..=NEWEST_MINOR).contains(&minor) {
            return Err(Error::UnknownVersion(minor));
        }
        if state.by_name.contains_key(name) {
            return Err(Error::DuplicateCluster(name.to_owned()));
        }
        Ok(self.add(state, name, minor))
    }

    fn add(&self, state: &mut State, name: &str, minor: u32) -> Cluster {
        let (index, name) = (state.clusters.len(), Arc::<str>::from(name));
        state.clusters.push(bootstrap::cluster(
            index,
            name.clone(),
            minor,
            &mut state.shared,
        ));
        state.by_name.insert(name.clone(), index);
        Cluster::at(self, index, &name)
    }

    pub(crate) fn find(&self, index: impl FnOnce(&State) -> Option<usize>) -> Option<Cluster> {
        let state = self.world.lock();
        let cluster = state.clusters.get(index(&state)?)?;
        Some(Cluster::at(self, cluster.index, &cluster.name))
    }

    /// Every cluster, in the order in which they were made.
    pub fn clusters(&self) -> Vec<Cluster> {
        let clusters = &self.world.lock().clusters;
        clusters
            .iter()
            .map(|cluster| Cluster::at(self, cluster.index, &cluster.name))
            .collect()
    }

    /// The simulated date and time.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The simulated time since the simulation began.
    pub fn elapsed(&self) -> Duration {
        self.clock.elapsed()
    }

    /// Lets time pass, with every timer firing in its turn. On a paused clock there is no wait.
    pub async fn advance(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    /// Lets time pass until nothing but heartbeats has been written for a minute.
    ///
    /// Fails after an hour, naming the object and the fields that keep changing.
    pub async fn settle(&self) -> Result<(), Error> {
        let start = self.elapsed();
        loop {
            let last_change = self.world.lock().shared.journal.last_change();
            let left = (last_change.max(start) + QUIET).saturating_sub(self.elapsed());
            if left.is_zero() {
                return Ok(());
            }
            if last_change > start + PATIENCE
                && let Some(last) = self.world.lock().shared.journal.since(0).next_back()
            {
                return Err(Error::Unsettled(Box::new(last.clone())));
            }
            self.advance(left).await;
        }
    }

    /// The writes to all clusters, oldest first: the latest 100,000, without heartbeats.
    pub fn journal(&self) -> Vec<Entry> {
        self.journal_since(0)
    }

    /// The entries of the [journal](Self::journal) after the one with this [`Entry::sequence`].
    pub fn journal_since(&self, sequence: u64) -> Vec<Entry> {
        self.world
            .lock()
            .shared
            .journal
            .since(sequence)
            .cloned()
            .collect()
    }

    /// Calls `observer` with each later entry of the journal, as it is written.
    ///
    /// It runs inside the request, so it must not call the simulation or its clusters: that would
    /// deadlock.
    pub fn observe(&self, observer: impl FnMut(&Entry) + Send + 'static) {
        self.world
            .lock()
            .shared
            .journal
            .observers
            .push(Box::new(observer));
    }

    /// Makes every write to a kind a heartbeat, which the journal leaves out and
    /// [`settle`](Self::settle) does not wait for. Leases and Events are heartbeats from the start.
    pub fn heartbeat_kind(&self, group: &str, kind: &str) {
        self.add_heartbeat(group, kind, None);
    }

    /// Makes an update a heartbeat if it changes only fields named this way, such as
    /// `status.conditions[*].lastHeartbeatTime`.
    pub fn heartbeat_field(&self, group: &str, kind: &str, field: &str) {
        self.add_heartbeat(group, kind, Some(field.to_owned()));
    }

    fn add_heartbeat(&self, group: &str, kind: &str, field: Option<String>) {
        let heartbeat = Heartbeat {
            group: group.to_owned(),
            kind: kind.to_owned(),
            field,
        };
        self.world.lock().shared.journal.heartbeats.push(heartbeat);
    }
}
