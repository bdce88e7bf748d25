//! Lets the agents that wake at one instant work a few at a time.
//!
//! Left to the runtime, ten thousand agents would each send one request in turn. All would hold a
//! rendered release at once, and none would find its data in the processor's cache again. Waiting
//! for a turn takes no simulated time.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::{Poll, Waker};

/// A fleet of up to this size never waits.
const AT_ONCE: usize = 8;

/// Who works in the current round, and who waits for a later one.
#[derive(Default)]
pub(super) struct Turns {
    round: Cell<u64>,
    admitted: Cell<usize>,
    /// Whether anybody has worked since this was last reset.
    is_busy: Cell<bool>,
    waiting: RefCell<VecDeque<(Rc<Ticket>, Waker)>>,
}

#[derive(Default)]
struct Ticket {
    round: Cell<Option<u64>>,
    is_waiting: Cell<bool>,
}

impl Turns {
    /// Runs `work`, but only while it has a turn.
    pub async fn take<T>(self: Rc<Self>, work: impl Future<Output = T>) -> T {
        let (ticket, mut work) = (Rc::default(), pin!(work));
        poll_fn(|context| match self.admits(&ticket, context.waker()) {
            true => work.as_mut().poll(context),
            false => Poll::Pending,
        })
        .await
    }

    fn admits(self: &Rc<Self>, ticket: &Rc<Ticket>, waker: &Waker) -> bool {
        if ticket.round.get() != Some(self.round.get()) {
            if ticket.is_waiting.get() {
                return false;
            }
            if self.admitted.get() == AT_ONCE {
                let mut waiting = self.waiting.borrow_mut();
                if waiting.is_empty() {
                    tokio::task::spawn_local(self.clone().hand_on());
                }
                ticket.is_waiting.set(true);
                waiting.push_back((ticket.clone(), waker.clone()));
                return false;
            }
            self.admit(ticket);
        }
        self.is_busy.set(true);
        true
    }

    fn admit(&self, ticket: &Ticket) {
        self.admitted.update(|count| count + 1);
        ticket.round.set(Some(self.round.get()));
        ticket.is_waiting.set(false);
    }

    /// Begins a new round whenever the last has come to rest, until nobody waits.
    async fn hand_on(self: Rc<Self>) {
        loop {
            // A request passes through a task of its client, so one look may find all agents idle.
            let mut idle_looks = 0;
            while idle_looks < 2 {
                tokio::task::yield_now().await;
                idle_looks = if self.is_busy.take() {
                    0
                } else {
                    idle_looks + 1
                };
            }
            self.round.update(|round| round + 1);
            self.admitted.set(0);
            let mut waiting = self.waiting.borrow_mut();
            let count = waiting.len().min(AT_ONCE);
            for (ticket, waker) in waiting.drain(..count) {
                self.admit(&ticket);
                waker.wake();
            }
            if waiting.is_empty() {
                return;
            }
        }
    }
}
