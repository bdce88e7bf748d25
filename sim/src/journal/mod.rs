//! The record of writes that all clusters of a simulation share.

mod change;
mod entry;
mod header;

use std::{collections::VecDeque, time::Duration};

pub use change::Change;
pub(crate) use entry::Elapsed;
pub use entry::{Entry, Verb};

const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: usize = 256 << 20;

type Observer = Box<dyn FnMut(&Entry) + Send>;

#[derive(Default)]
pub(crate) struct Journal {
    entries: VecDeque<Entry>,
    bytes: usize,
    pub heartbeats: Vec<Heartbeat>,
    pub observers: Vec<Observer>,
}

/// Writes that say only that someone is alive: all of a kind, or those to one of its fields.
pub(crate) struct Heartbeat {
    pub group: String,
    pub kind: String,
    pub field: Option<String>,
}

impl Journal {
    pub fn next_sequence(&self) -> u64 {
        self.entries.back().map_or(1, |last| last.sequence + 1)
    }

    pub fn last_change(&self) -> Duration {
        self.entries.back().map_or(Duration::ZERO, |last| last.time)
    }

    /// The entries after the one numbered `sequence`.
    pub fn since(&self, sequence: u64) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.range(
            self.entries
                .partition_point(|entry| entry.sequence <= sequence)..,
        )
    }

    pub fn record(&mut self, entry: Entry) {
        if self.is_heartbeat(&entry) {
            return;
        }
        self.observers
            .iter_mut()
            .for_each(|observer| observer(&entry));
        self.bytes += entry.revision.object().size();
        self.entries.push_back(entry);
        while self.entries.len() > MAX_ENTRIES || self.bytes > MAX_BYTES {
            self.bytes -= self
                .entries
                .pop_front()
                .map_or(0, |oldest| oldest.revision.object().size());
        }
    }

    fn is_heartbeat(&self, entry: &Entry) -> bool {
        let heartbeats = self
            .heartbeats
            .iter()
            .filter(|beat| beat.kind == entry.kind() && beat.group == entry.group());
        let Some(fields) = heartbeats
            .map(|beat| beat.field.as_deref())
            .collect::<Option<Vec<_>>>()
        else {
            return true;
        };
        let is_beat = |change: &Change| fields.iter().any(|field| change.is_within(field));
        let (Some(before), Some(after)) = (&entry.revision.before, &entry.revision.after) else {
            return false;
        };
        let is_only_change = |field: &&str| before.differs_only_at(after, field);
        !fields.is_empty()
            && (fields.iter().any(is_only_change) || entry.changes().iter().all(is_beat))
    }
}
