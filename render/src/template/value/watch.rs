//! Tells which inputs a run read, however the value that holds them was passed around.

use std::cell::Cell;

/// Records which of some keys or fields were read.
pub(crate) struct Watch {
    names: &'static [&'static str],
    seen: Cell<u32>,
}

impl Watch {
    pub fn new(names: &'static [&'static str]) -> Self {
        Self {
            names,
            seen: Cell::new(0),
        }
    }

    fn bit(&self, name: &[u8]) -> u32 {
        self.names
            .iter()
            .position(|known| known.as_bytes() == name)
            .map_or(0, |at| 1 << at)
    }

    pub(super) fn see(&self, name: &[u8]) {
        self.seen.set(self.seen.get() | self.bit(name));
    }

    pub(super) fn see_all(&self) {
        self.seen.set(u32::MAX);
    }

    pub fn saw(&self, name: &str) -> bool {
        self.seen.get() & self.bit(name.as_bytes()) != 0
    }
}
