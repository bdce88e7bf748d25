//! All the state of a simulation, behind one lock.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::{task::AbortHandle, time::Instant};

use crate::{
    builtin::{self, Task},
    catalog::Definitions,
    journal::Journal,
    server::{ClusterState, Precedents, Server},
    storage::Pool,
};

/// 2026-01-01T00:00:00Z.
pub(crate) const EPOCH: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub(crate) struct World(Mutex<State>);

pub(crate) struct State {
    pub clusters: Vec<ClusterState>,
    pub by_name: BTreeMap<Arc<str>, usize>,
    pub shared: Shared,
    /// The one task that sleeps until the earliest timer.
    alarm: Option<(Duration, AbortHandle)>,
}

/// What the clusters of a simulation have in common.
pub(crate) struct Shared {
    pub clock: Clock,
    pub rng: StdRng,
    pub journal: Journal,
    pub call_observers: Vec<crate::calls::Observer>,
    pub faults_are_paused: bool,
    pub last_fault: Option<Duration>,
    pub pool: Pool,
    pub precedents: Precedents,
    pub definitions: Definitions,
    /// When, on which cluster, and what.
    pub timers: BTreeSet<(Duration, usize, Task)>,
    pub signing_key: [u8; 32],
    /// In PEM, once the simulation is served.
    pub authority: String,
}

/// Tokio's clock, counted from an epoch.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub epoch: Timestamp,
    start: Instant,
}

impl Clock {
    pub fn elapsed(self) -> Duration {
        self.start.elapsed()
    }

    pub fn now(self) -> Timestamp {
        self.epoch + self.elapsed()
    }
}

impl Shared {
    pub fn new(seed: u64, epoch: Timestamp) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        Self {
            clock: Clock {
                epoch,
                start: Instant::now(),
            },
            signing_key: rng.random(),
            rng,
            journal: Journal::default(),
            call_observers: Vec::new(),
            faults_are_paused: false,
            last_fault: None,
            pool: Pool::default(),
            precedents: Precedents::default(),
            definitions: Definitions::default(),
            timers: BTreeSet::new(),
            authority: String::new(),
        }
    }
}

impl World {
    pub fn new(shared: Shared) -> Arc<Self> {
        let state = State {
            clusters: Vec::new(),
            by_name: BTreeMap::new(),
            shared,
            alarm: None,
        };
        Arc::new(Self(Mutex::new(state)))
    }

    /// A panic in an observer fails its own test, not every later call.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets `act` use a cluster's server, then runs the built-in controllers that it gave work to.
    pub fn with_server<T>(
        self: &Arc<Self>,
        cluster: usize,
        act: impl FnOnce(&mut Server) -> T,
    ) -> T {
        let state = &mut *self.lock();
        let mut server = Server::new(&mut state.clusters[cluster], &mut state.shared);
        let result = act(&mut server);
        builtin::run(&mut server);
        self.set_alarm(state);
        result
    }

    fn set_alarm(self: &Arc<Self>, state: &mut State) {
        let Some(&(due, ..)) = state.shared.timers.first() else {
            return;
        };
        if state.alarm.as_ref().is_some_and(|(set, _)| *set <= due) {
            return;
        }
        let (world, deadline) = (Arc::downgrade(self), state.shared.clock.start + due);
        let task = tokio::spawn(async move {
            tokio::time::sleep_until(deadline).await;
            if let Some(world) = world.upgrade() {
                world.fire_timers();
            }
        });
        if let Some((_, later)) = state.alarm.replace((due, task.abort_handle())) {
            later.abort();
        }
    }

    fn fire_timers(self: &Arc<Self>) {
        let state = &mut *self.lock();
        let now = state.shared.clock.elapsed();
        while let Some((_, cluster, task)) = state
            .shared
            .timers
            .first()
            .filter(|timer| timer.0 <= now)
            .cloned()
        {
            state.shared.timers.pop_first();
            let mut server = Server::new(&mut state.clusters[cluster], &mut state.shared);
            server.cluster.agenda.add(task);
            builtin::run(&mut server);
        }
        state.alarm = None;
        self.set_alarm(state);
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some((_, alarm)) = &self.alarm {
            alarm.abort();
        }
    }
}
