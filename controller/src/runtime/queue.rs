//! A work queue: each key is reconciled once for any number of changes, and never twice at once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;
use std::fmt::Display;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Backoff, Environment, is_conflict};

/// Long enough for the watch to bring the write that won.
const AFTER_CONFLICT: Duration = Duration::from_millis(50);

/// When a key that was reconciled without error is due again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// When something adds it.
    OnChange,
    /// After this long, or when something adds it.
    After(Duration),
}

/// Keys that wait to be reconciled. A key prints as the cause of the work done for it.
pub struct Queue<K> {
    state: RefCell<State<K>>,
    changed: Notify,
}

struct State<K> {
    due: VecDeque<K>,
    /// The keys in `due`, and the running ones that must run again.
    wanted: BTreeSet<K>,
    running: BTreeSet<K>,
    timers: BTreeSet<(Instant, K)>,
    deadlines: BTreeMap<K, Instant>,
    failures: BTreeMap<K, Backoff>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        let state = State {
            due: VecDeque::new(),
            wanted: BTreeSet::new(),
            running: BTreeSet::new(),
            timers: BTreeSet::new(),
            deadlines: BTreeMap::new(),
            failures: BTreeMap::new(),
        };
        Self {
            state: RefCell::new(state),
            changed: Notify::new(),
        }
    }
}

impl<K: Clone + Ord + Display> Queue<K> {
    /// Reconciles `key` as soon as possible.
    pub fn add(&self, key: K) {
        self.state.borrow_mut().want(key);
        self.changed.notify_one();
    }

    /// Reconciles `key` within `delay`. A key has one timer, the earliest, and a run cancels it.
    pub fn add_after(&self, key: K, delay: Duration) {
        if self.state.borrow_mut().set_timer(key, delay) {
            self.changed.notify_one();
        }
    }

    /// Works through the queue for ever, on up to `concurrency` keys at once.
    ///
    /// A key that fails is retried with [`Backoff`]. Each attempt is reported to the environment.
    pub async fn run(
        &self,
        env: &Environment,
        concurrency: usize,
        reconcile: impl AsyncFn(&K) -> anyhow::Result<Next>,
    ) -> Infallible {
        let attempt = async |key: K| {
            let cause = key.to_string();
            env.attempts.started(&cause);
            let outcome = reconcile(&key).await;
            let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
            if let Some(error) = &error {
                tracing::info!(cause, error, "reconcile failed");
            }
            env.attempts.finished(&cause, error.as_deref());
            self.state.borrow_mut().finish(key, &outcome);
        };
        let mut running = FuturesUnordered::new();
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            let deadline = {
                let mut state = self.state.borrow_mut();
                state.fire_timers();
                while running.len() < concurrency
                    && let Some(key) = state.start()
                {
                    running.push(attempt(key));
                }
                state.timers.first().map(|(deadline, _)| *deadline)
            };
            if let Some(deadline) = deadline.filter(|deadline| *deadline != timer.deadline()) {
                timer.as_mut().reset(deadline);
            }
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                () = self.changed.notified() => {}
                () = &mut timer, if deadline.is_some() => {}
            }
        }
    }
}

impl<K: Clone + Ord> State<K> {
    fn want(&mut self, key: K) {
        if self.wanted.insert(key.clone()) && !self.running.contains(&key) {
            self.due.push_back(key);
        }
    }

    fn set_timer(&mut self, key: K, delay: Duration) -> bool {
        // An interval from a user's object may lie beyond the end of time.
        let Some(deadline) = Instant::now().checked_add(delay) else {
            return false;
        };
        if self
            .deadlines
            .get(&key)
            .is_some_and(|earlier| *earlier <= deadline)
        {
            return false;
        }
        self.cancel_timer(&key);
        self.deadlines.insert(key.clone(), deadline);
        self.timers.insert((deadline, key))
    }

    fn cancel_timer(&mut self, key: &K) {
        if let Some((key, deadline)) = self.deadlines.remove_entry(key) {
            self.timers.remove(&(deadline, key));
        }
    }

    fn fire_timers(&mut self) {
        while let Some((deadline, key)) = self.timers.first()
            && *deadline <= Instant::now()
        {
            let key = key.clone();
            self.cancel_timer(&key);
            self.want(key);
        }
    }

    fn start(&mut self) -> Option<K> {
        let key = self.due.pop_front()?;
        self.wanted.remove(&key);
        self.cancel_timer(&key);
        self.running.insert(key.clone());
        Some(key)
    }

    fn finish(&mut self, key: K, outcome: &anyhow::Result<Next>) {
        self.running.remove(&key);
        let delay = match outcome {
            Ok(next) => {
                self.failures.remove(&key);
                match next {
                    Next::OnChange => None,
                    Next::After(delay) => Some(*delay),
                }
            }
            Err(error) if is_conflict(error) && !self.failures.contains_key(&key) => {
                self.failures.insert(key.clone(), Backoff::default());
                Some(AFTER_CONFLICT)
            }
            Err(_) => Some(self.failures.entry(key.clone()).or_default().next_delay()),
        };
        if self.wanted.contains(&key) {
            self.due.push_back(key);
        } else if let Some(delay) = delay {
            self.set_timer(key, delay);
        }
    }
}
