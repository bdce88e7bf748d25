//! Moments at which a reconciler has something to do. One that is not set never comes.

use std::time::Duration;

use tokio::time::Instant;

use crate::runtime::Next;

/// When to come back for the earliest of some timers.
pub fn earliest(timers: impl IntoIterator<Item = Option<Instant>>) -> Next {
    let first = timers.into_iter().flatten().min();
    first.map_or(Next::OnChange, |first| {
        Next::After(first.saturating_duration_since(Instant::now()))
    })
}

/// Whether a timer is set and has run out.
pub fn is_due(timer: Option<Instant>) -> bool {
    timer.is_some_and(|timer| timer <= Instant::now())
}

/// A timer that runs out after `delay`.
pub fn timer(delay: Duration) -> Option<Instant> {
    Instant::now().checked_add(delay)
}
