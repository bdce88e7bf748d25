//! The two ways to take part in a run: watch a clean one, or trouble another and compare.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use fleetlab_manifest::object::ObjectId;
use fleetlab_sim::{Call, Simulation};

use super::faults::{Fault, Sighting};
use super::state::State;
use crate::backend::{SimBackend, lock, management};
use crate::runner::Meddler;
use crate::steps::{Bound, Role, Steps};
use crate::world::World;

fn simulation(world: &World) -> &Simulation {
    let backend = world.backend().simulated();
    backend.expect("hunts run on the simulator").simulation()
}

/// What a run without faults did, and how it ended.
#[derive(Default)]
pub(super) struct Clean {
    log: Arc<Mutex<Log>>,
    state: State,
}

#[derive(Default)]
struct Log {
    /// The last step that has run, unless no fault could strike now.
    after: Option<usize>,
    /// How often each object has been written since, and each kind read.
    counts: BTreeMap<(String, ObjectId), u32>,
    sightings: Vec<Sighting>,
}

impl Log {
    fn note(&mut self, call: &Call) {
        let Some(after) = self.after.filter(|_| SimBackend::is_controller(call.actor)) else {
            return;
        };
        let Some(mut object) = call.object() else {
            return;
        };
        let is_heartbeat = management::HEARTBEAT_KINDS.contains(&(&object.group, &object.kind));
        if is_heartbeat || (!call.is_read() && object.name.is_empty()) {
            return;
        }
        if call.is_read() {
            (object.namespace, object.name) = Default::default();
        }
        let cluster = call.cluster().to_owned();
        let nth = self.counts.entry((cluster.clone(), object.clone()));
        let nth = *nth.and_modify(|count| *count += 1).or_insert(1);
        if call.is_read() || call.code < 300 {
            self.sightings.push(Sighting {
                after,
                agent: SimBackend::cluster_of_agent(call.actor).map(str::to_owned),
                cluster,
                object,
                nth,
            });
        }
    }
}

impl Clean {
    /// The controllers' requests, in order.
    pub fn sightings(&self) -> Vec<Sighting> {
        std::mem::take(&mut lock(&self.log).sightings)
    }
}

#[async_trait(?Send)]
impl Meddler for Clean {
    fn before(&mut self, step: &Bound) {
        if step.definition.role() == Role::Stillness {
            lock(&self.log).after = None;
        }
    }

    async fn after(&mut self, index: usize, world: &mut World) -> anyhow::Result<()> {
        if index == 0 {
            let log = self.log.clone();
            simulation(world).observe_calls(move |call| lock(&log).note(call));
        }
        let mut log = lock(&self.log);
        log.after = Some(index);
        log.counts.clear();
        Ok(())
    }

    fn finish(&mut self, world: &World) -> anyhow::Result<()> {
        lock(&self.log).after = None;
        self.state = State::of(simulation(world));
        Ok(())
    }
}

/// A run that must end as the clean one did.
pub(super) struct Trial<'a> {
    /// Each with the index of the step that it follows.
    faults: Vec<(usize, Bound<'a>)>,
    clean: &'a State,
    /// Whether a check has shown that the faults took the run on another course, as they may.
    has_turned: bool,
}

impl<'a> Trial<'a> {
    pub fn new<'f>(
        steps: &'a Steps,
        faults: impl Iterator<Item = &'f Fault>,
        clean: &'a Clean,
    ) -> Self {
        let bind = |fault: &Fault| {
            let step = steps.bind_line(&fault.step);
            (fault.after, step.expect("a fault is a step"))
        };
        Self {
            faults: faults.map(bind).collect(),
            clean: &clean.state,
            has_turned: false,
        }
    }
}

#[async_trait(?Send)]
impl Meddler for Trial<'_> {
    async fn after(&mut self, index: usize, world: &mut World) -> anyhow::Result<()> {
        for (_, fault) in self.faults.iter().filter(|(after, _)| *after == index) {
            world.commit().await?;
            fault.definition.run(world, &fault.args).await?;
        }
        Ok(())
    }

    fn excuses(&mut self, index: usize, step: &Bound) -> bool {
        let follows_a_fault = self.faults.iter().any(|(after, _)| *after < index);
        let is_marked = step.barring_faults || step.right_away;
        self.has_turned |= follows_a_fault && step.barring_faults;
        follows_a_fault && (is_marked || step.definition.is_about_the_way(&step.args))
    }

    fn finish(&mut self, world: &World) -> anyhow::Result<()> {
        match self.has_turned {
            true => Ok(()),
            false => self.clean.compare(&State::of(simulation(world))),
        }
    }
}
