//! The events that wait for one watcher.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, Weak},
    task::{Poll, Waker},
    time::Duration,
};

use super::{Filter, Object, Revision};
use crate::status::Status;

/// A watcher that falls this far behind is disconnected, as on a real server.
const BACKLOG_BYTES: usize = 64 << 20;

pub(crate) struct Subscription {
    pub filter: Filter,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    backlog_bytes: usize,
    waker: Option<Waker>,
    state: State,
    lag: Duration,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Open,
    Ended,
    Broken,
}

pub(crate) enum Event {
    /// An object that existed when the watch began. The store holds it anyway, so it is no backlog.
    Initial(Object),
    Change(&'static str, Object),
    Bookmark {
        version: u64,
        ends_initial_events: bool,
    },
    Error(Box<Status>),
}

pub(crate) enum Next {
    Event(Event),
    Ended,
    Broken,
}

impl Subscription {
    pub fn new(filter: Filter) -> Arc<Self> {
        Arc::new(Self {
            filter,
            queue: Mutex::default(),
        })
    }

    /// Adds itself to `watchers`, dropping those that are gone rather than letting the list grow.
    pub fn join(self: &Arc<Self>, watchers: &mut Vec<Weak<Self>>) {
        if watchers.len() == watchers.capacity() {
            watchers.retain(|watcher| watcher.strong_count() > 0);
            watchers.reserve_exact(watchers.len().max(1));
        }
        watchers.push(Arc::downgrade(self));
    }

    /// Queues the event that `revision` is to this watcher, if any. Returns whether it takes more.
    pub fn offer(&self, revision: &Revision) -> bool {
        let before = revision
            .before
            .as_ref()
            .filter(|object| self.filter.matches(object));
        let after = revision
            .after
            .as_ref()
            .filter(|object| self.filter.matches(object));
        self.push(match (before, after) {
            (None, None) => return true,
            (None, Some(after)) => Event::Change("ADDED", after.clone()),
            (Some(_), Some(after)) => Event::Change("MODIFIED", after.clone()),
            (Some(before), None) => Event::Change("DELETED", before.at_version(revision.version)),
        })
    }

    /// Returns whether the watch is still open.
    pub fn push(&self, event: Event) -> bool {
        let mut queue = self.queue();
        if queue.state != State::Open {
            return false;
        }
        queue.backlog_bytes += event.backlog_bytes();
        queue.events.push_back(event);
        if queue.backlog_bytes > BACKLOG_BYTES {
            queue.break_off();
        }
        queue.wake();
        queue.state == State::Open
    }

    /// Ends the watch after the events that wait.
    pub fn end(&self) {
        let mut queue = self.queue();
        if queue.state == State::Open {
            queue.state = State::Ended;
        }
        queue.wake();
    }

    /// Ends the watch with an error event, after the events that wait.
    pub fn fail(&self, status: Status) {
        self.push(Event::Error(Box::new(status)));
        self.end();
    }

    /// How late events reach the watcher.
    pub fn lag(&self) -> Duration {
        self.queue().lag
    }

    pub fn set_lag(&self, lag: Duration) {
        self.queue().lag = lag;
    }

    /// Ends the watch with a connection error, losing the events that wait.
    pub fn break_off(&self) {
        let mut queue = self.queue();
        queue.break_off();
        queue.wake();
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Next> {
        let mut queue = self.queue();
        if let Some(event) = queue.pop() {
            return Poll::Ready(Next::Event(event));
        }
        match queue.state {
            State::Open => {
                queue.waker = Some(waker.clone());
                Poll::Pending
            }
            State::Ended => Poll::Ready(Next::Ended),
            State::Broken => {
                queue.state = State::Ended;
                Poll::Ready(Next::Broken)
            }
        }
    }

    pub fn pop(&self) -> Option<Event> {
        self.queue().pop()
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue
            .lock()
            .expect("nothing panics while it holds a queue")
    }
}

impl Queue {
    fn pop(&mut self) -> Option<Event> {
        let event = self.events.pop_front()?;
        self.backlog_bytes -= event.backlog_bytes();
        if self.events.is_empty() {
            self.events.shrink_to(4);
        }
        Some(event)
    }

    fn break_off(&mut self) {
        self.events = VecDeque::new();
        self.backlog_bytes = 0;
        self.state = State::Broken;
    }

    fn wake(&mut self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl Event {
    /// Room enough for its line, as a rule.
    pub fn size(&self) -> usize {
        match self {
            Self::Initial(object) | Self::Change(_, object) => object.size() + 32,
            _ => 256,
        }
    }

    fn backlog_bytes(&self) -> usize {
        match self {
            Self::Change(_, object) => object.size(),
            _ => 0,
        }
    }
}
