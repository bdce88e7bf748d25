//! The controller and the agents, as tasks that can be killed and started again.

use std::rc::Rc;
use std::sync::{Arc, Mutex};

use fleetlab_controller::runtime::{Attempts, Environment};
use fleetlab_sim::{Process, Simulation};

use super::activity::Activity;
use crate::backend::{ClusterId, STEPS_ACTOR, lock};

pub(super) const MANAGER: &str = "manager";
pub(super) const IMAGES: &str = "image-automation";
pub(super) const WEBHOOK: &str = "webhook";
const AGENT_PREFIX: &str = "agent-";

/// The actor of a cluster's agent, on its own cluster and on the management cluster.
pub(super) fn agent_of(cluster: &ClusterId) -> String {
    format!("{AGENT_PREFIX}{}", cluster.label())
}

/// What a sentence calls an actor.
pub(super) fn title(actor: &str) -> &str {
    match actor {
        MANAGER | WEBHOOK => "the controller",
        IMAGES => "image automation",
        STEPS_ACTOR => "a step",
        _ if actor.starts_with(AGENT_PREFIX) => "the agent",
        _ => actor,
    }
}

/// Runs `run`, and runs it anew after each restart, until the scenario's `LocalSet` ends.
pub(super) fn spawn<T>(
    reporter: Reporter,
    env: &Environment,
    run: impl AsyncFn(Environment) -> T + 'static,
) -> Process {
    let (process, reporter, mut env) = (Process::default(), Rc::new(reporter), env.clone());
    env.attempts = reporter.clone();
    let switch = process.clone();
    tokio::task::spawn_local(async move {
        let start = || {
            lock(&reporter.activity).forget(&reporter.actor);
            run(env.clone())
        };
        switch.run(start).await;
        panic!("{} has stopped", reporter.actor)
    });
    process
}

/// Passes one actor's attempts on to the [`Activity`].
pub(super) struct Reporter {
    pub actor: String,
    pub activity: Arc<Mutex<Activity>>,
    pub simulation: Simulation,
}

impl Attempts for Reporter {
    fn started(&self, cause: &str) {
        let now = self.simulation.elapsed();
        lock(&self.activity).started(&self.actor, cause, now);
    }

    fn finished(&self, cause: &str, error: Option<&str>) {
        let now = self.simulation.elapsed();
        lock(&self.activity).finished(&self.actor, cause, error, now);
    }
}

impl super::SimBackend {
    /// Whether an actor is the manager, image automation or an agent.
    pub(crate) fn is_controller(actor: &str) -> bool {
        [MANAGER, IMAGES].contains(&actor) || actor.starts_with(AGENT_PREFIX)
    }

    /// The label of the cluster whose agent an actor is.
    pub(crate) fn cluster_of_agent(actor: &str) -> Option<&str> {
        actor.strip_prefix(AGENT_PREFIX)
    }

    /// A write's line of the journal, without the fields that it changed.
    pub(crate) fn headline(write: &fleetlab_sim::Entry) -> String {
        let line = write.to_string();
        line.split(": ").next().unwrap_or_default().to_owned()
    }
}
