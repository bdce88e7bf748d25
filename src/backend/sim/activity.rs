//! Tells changes from the noise of a fleet at rest.
//!
//! The journal has left heartbeats out already. What remains to be told apart is the retry that
//! ends in the same error: its writes are held back until its outcome is known.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fleetlab_sim::{Entry, Verb};

use crate::backend::{STEPS_ACTOR, history};

use super::{PATIENCE, QUIET};

pub(super) const BUILT_IN_ACTOR: &str = "kube-controller-manager";
/// A tight loop would take long to reach the hour after which a step gives up, or never reach it.
/// So within an hour a controller may write one object only this often,
const MOST_WRITES: usize = 100;
/// and this much more for each of Fleet's objects, since a roll-up is written for each of its parts.
const MORE_FOR_EACH_OBJECT: usize = 20;

/// The kinds that poll. Each may be the last to notice what a step has done.
const POLLERS: [&str; 4] = ["GitRepo", "HelmOp", "Image", "GitRepository"];
/// The kinds whose whole purpose is to act at a later time.
const TIMERS: [&str; 2] = ["Schedule ", "ClusterRegistrationToken "];

#[derive(Default)]
pub(super) struct Activity {
    /// When a step last acted, or something last changed.
    pub stirred: Duration,
    pub last_change: Option<Entry>,
    /// A write to an object that is rewritten without pause.
    pub runaway: Option<Entry>,
    /// The work whose last attempt failed, by actor and cause.
    failing: BTreeMap<String, BTreeMap<String, Failing>>,
    /// The clusters whose built-in controllers are answering a retry.
    retried_on: BTreeSet<Arc<str>>,
    /// When the last fault ends.
    troubled_until: Duration,
    /// By actor, how many attempts are under way, and since when some have been.
    busy: BTreeMap<String, (usize, Duration)>,
    /// The pollers that have woken the fleet since a step last acted.
    have_woken: BTreeSet<Arc<str>>,
    /// The writes that woke it for no reason, each with the time at which it had fallen calm.
    wakings: Vec<(Duration, Entry)>,
    fleet_objects: usize,
    /// Since when `writes` has counted.
    counting_since: Duration,
    writes: BTreeMap<String, usize>,
}

struct Failing {
    error: String,
    is_running: bool,
    /// The last write of the running retry.
    held: Option<Entry>,
}

impl Activity {
    pub fn wrote(&mut self, entry: &Entry) {
        if &*entry.actor == BUILT_IN_ACTOR {
            if !self.retried_on.contains(&entry.cluster) {
                (self.stirred, self.last_change) = (entry.time, Some(entry.clone()));
            }
            return;
        }
        self.fleet_objects +=
            usize::from(entry.verb == Verb::Create && entry.group() == "fleet.cattle.io");
        let failing = entry
            .cause
            .as_deref()
            .and_then(|cause| self.failing.get_mut(&*entry.actor)?.get_mut(cause));
        if let Some(retry) = failing.filter(|failing| failing.is_running) {
            retry.held = Some(entry.clone());
            self.retried_on.insert(entry.cluster.clone());
        } else {
            self.retried_on.remove(&entry.cluster);
            let calm = self.calm_since();
            if entry.time > calm + QUIET && !self.may_wake(entry) {
                self.wakings.push((calm, entry.clone()));
            }
            self.changed(entry.clone(), entry.time);
        }
    }

    /// When a step last acted, something last changed, or a fault ended.
    pub fn calm_since(&self) -> Duration {
        self.stirred.max(self.troubled_until)
    }

    pub fn trouble_until(&mut self, end: Duration) {
        self.troubled_until = self.troubled_until.max(end);
    }

    /// Whether a write to a settled fleet is asked for: by a step, a timer or a long wait.
    fn may_wake(&mut self, entry: &Entry) -> bool {
        let cause = entry.cause.clone().unwrap_or_default();
        let is_of = |kinds: &[&str]| kinds.iter().any(|kind| cause.starts_with(kind));
        let has_waited = |&(count, since): &_| count > 0 && since <= self.calm_since() + QUIET;
        [STEPS_ACTOR, super::processes::WEBHOOK].contains(&&*entry.actor)
            || self.busy.get(&*entry.actor).is_some_and(has_waited)
            || is_of(&TIMERS)
            || (is_of(&POLLERS) && self.have_woken.insert(cause.clone()))
    }

    /// Takes the writes that woke a settled fleet for no reason, not even a fault.
    pub fn wakings(&mut self, last_fault: Option<Duration>) -> Vec<Entry> {
        let unprovoked = (self.wakings.drain(..)).filter(|(calm, _)| last_fault <= Some(*calm));
        unprovoked.map(|(_, write)| write).collect()
    }

    /// Whether an actor has an attempt under way.
    pub fn is_busy(&self, actor: &str) -> bool {
        self.busy.get(actor).is_some_and(|(count, _)| *count > 0)
    }

    /// Whether an actor's last attempt at the object of this name failed.
    pub fn is_retrying(&self, actor: &str, name: &str) -> bool {
        let mut causes = self.failing.get(actor).into_iter().flat_map(BTreeMap::keys);
        causes.any(|cause| cause.rsplit('/').next() == Some(name))
    }

    fn changed(&mut self, entry: Entry, now: Duration) {
        if now > self.counting_since + PATIENCE {
            self.counting_since = now;
            self.writes.clear();
        }
        let allowed = MOST_WRITES + MORE_FOR_EACH_OBJECT * self.fleet_objects;
        // An object is created again only after a deletion, which counts.
        if entry.verb != Verb::Create {
            let key = history::key(&entry.cluster, &entry.id());
            let writes = self.writes.entry(key).or_default();
            *writes += 1;
            if *writes > allowed {
                self.runaway.get_or_insert_with(|| entry.clone());
            }
        }
        (self.stirred, self.last_change) = (now, Some(entry));
    }

    pub fn disturb(&mut self, now: Duration) {
        self.stirred = now;
        self.have_woken.clear();
        self.retried_on.clear();
        self.writes.clear();
    }

    pub fn started(&mut self, actor: &str, cause: &str, now: Duration) {
        if let Some((count, since)) = self.busy.get_mut(actor) {
            *since = if *count == 0 { now } else { *since };
            *count += 1;
        }
        if let Some(failing) = self
            .failing
            .get_mut(actor)
            .and_then(|causes| causes.get_mut(cause))
        {
            failing.is_running = true;
        }
    }

    pub fn finished(&mut self, actor: &str, cause: &str, error: Option<&str>, now: Duration) {
        if let Some((count, _)) = self.busy.get_mut(actor) {
            *count -= 1;
        }
        let before = self
            .failing
            .get_mut(actor)
            .and_then(|causes| causes.remove(cause));
        if let Some(held) = before
            .filter(|before| Some(&*before.error) != error)
            .and_then(|before| before.held)
        {
            self.retried_on.remove(&held.cluster);
            self.changed(held, now);
        }
        if let Some(error) = error {
            let failing = Failing {
                error: error.to_owned(),
                is_running: false,
                held: None,
            };
            self.failing
                .entry(actor.to_owned())
                .or_default()
                .insert(cause.to_owned(), failing);
        }
    }

    /// A process that starts has nothing under way, and remembers no failure.
    pub fn forget(&mut self, actor: &str) {
        self.busy.insert(actor.to_owned(), Default::default());
        self.failing.remove(actor);
    }

    /// When a retry that is still running last wrote.
    pub fn last_retry_write(&self) -> Option<Duration> {
        let held = self
            .failing
            .values()
            .flat_map(BTreeMap::values)
            .filter_map(|failing| failing.held.as_ref());
        held.map(|entry| entry.time).max()
    }

    /// Each error that is being retried, with its actor and cause.
    pub fn errors(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.failing.iter().flat_map(|(actor, causes)| {
            causes.iter().map(move |(cause, failing)| {
                (actor.as_str(), cause.as_str(), failing.error.as_str())
            })
        })
    }
}

/// Names a write's object, and the fields that it changed.
pub(super) fn describe(entry: &Entry) -> String {
    let fields: Vec<_> = entry
        .changes()
        .into_iter()
        .map(|change| change.path)
        .take(3)
        .collect();
    let what = match fields.is_empty() {
        true => format!("{}d", entry.verb),
        false => format!("changed in {}", fields.join(", ")),
    };
    format!(
        "{} on {} was {what} by {}",
        entry.id(),
        entry.cluster,
        super::processes::title(&entry.actor)
    )
}
