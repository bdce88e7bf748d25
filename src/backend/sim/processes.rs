//! The controller and the agents, as tasks that can be killed and started again.

use std::rc::Rc;
use std::sync::{Arc, Mutex};

use fleetlab_controller::runtime::{Attempts, Environment};
use fleetlab_sim::Simulation;
use tokio::sync::Notify;

use super::activity::Activity;
use crate::backend::{ClusterId, STEPS_ACTOR, lock};

pub(super) const MANAGER: &str = "manager";
pub(super) const IMAGES: &str = "image-automation";
const AGENT_PREFIX: &str = "agent-";

/// The actor of a cluster's agent, on its own cluster and on the management cluster.
pub(super) fn agent_of(cluster: &ClusterId) -> String {
    format!("{AGENT_PREFIX}{}", cluster.label())
}

/// What a sentence calls an actor.
pub(super) fn title(actor: &str) -> &str {
    match actor {
        MANAGER => "the controller",
        IMAGES => "image automation",
        STEPS_ACTOR => "a step",
        _ if actor.starts_with(AGENT_PREFIX) => "the agent",
        _ => actor,
    }
}

/// A running task. It ends with the scenario's `LocalSet`.
#[derive(Clone)]
pub(super) struct Process {
    kill: Rc<Notify>,
}

impl Process {
    /// Runs `run`, and runs it anew after each [`Self::restart`].
    pub fn spawn<T>(
        reporter: Reporter,
        env: &Environment,
        run: impl AsyncFn(Environment) -> T + 'static,
    ) -> Self {
        let (kill, reporter) = (Rc::new(Notify::new()), Rc::new(reporter));
        let (killed, mut env) = (kill.clone(), env.clone());
        env.attempts = reporter.clone();
        tokio::task::spawn_local(async move {
            loop {
                tokio::select! {
                    biased;
                    () = killed.notified() => lock(&reporter.activity).forget(&reporter.actor),
                    _ = Box::pin(run(env.clone())) => panic!("{} has stopped", reporter.actor),
                }
            }
        });
        Self { kill }
    }

    /// The old instance takes no further step.
    pub fn restart(&self) {
        self.kill.notify_one();
    }
}

/// Passes one actor's attempts on to the [`Activity`].
pub(super) struct Reporter {
    pub actor: String,
    pub activity: Arc<Mutex<Activity>>,
    pub simulation: Simulation,
}

impl Attempts for Reporter {
    fn started(&self, cause: &str) {
        lock(&self.activity).started(&self.actor, cause);
    }

    fn finished(&self, cause: &str, error: Option<&str>) {
        let now = self.simulation.elapsed();
        lock(&self.activity).finished(&self.actor, cause, error, now);
    }
}
