//! The memory and the budget of one run.
//!
//! Values live in an arena that is freed at once when the run ends. That makes them `Copy`, lets
//! them borrow from the chart, and makes a map that contains itself harmless.

use std::cell::Cell;

use bumpalo::Bump;

use super::error::{Fault, Result};
use super::limits;
use super::syntax::Unit;
use super::value::Value;

/// An arena larger than this is not kept for the thread's next run.
const KEPT_BYTES: usize = 8 << 20;

thread_local! {
    static SPARE: Cell<Option<Bump>> = const { Cell::new(None) };
}

pub(crate) struct Heap {
    bump: Bump,
    units: typed_arena::Arena<Unit>,
    bytes: Cell<usize>,
    steps: Cell<usize>,
    refused: Cell<bool>,
    /// The steps left for hashes and keys, or none once the run has become a rehearsal.
    costly_steps: Cell<Option<usize>>,
}

/// How a hash or a key is to be made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    Full,
    /// As cheaply as can be: the run's output will be thrown away.
    Rehearsal,
}

impl Heap {
    /// Does `work` in a new heap.
    ///
    /// Hashes and keys up to the limit of work take seconds. After the first few, the run goes on as
    /// a rehearsal, and is repeated in earnest only if it kept the limits.
    pub fn run<T>(work: impl Fn(&Self) -> T) -> T {
        let heap = Self::new(limits::UNREHEARSED_STEPS);
        let result = work(&heap);
        if heap.costly_steps.get().is_some() || heap.refused.get() {
            return result;
        }
        drop((result, heap));
        work(&Self::new(limits::STEPS))
    }

    fn new(costly_steps: usize) -> Self {
        Self {
            bump: SPARE.take().unwrap_or_default(),
            units: typed_arena::Arena::new(),
            bytes: Cell::new(0),
            steps: Cell::new(0),
            refused: Cell::new(false),
            costly_steps: Cell::new(Some(costly_steps)),
        }
    }

    pub fn put<T>(&self, value: T) -> &T {
        self.count(size_of::<T>());
        self.bump.alloc(value)
    }

    pub fn bytes(&self, bytes: &[u8]) -> &[u8] {
        self.count(bytes.len());
        self.bump.alloc_slice_copy(bytes)
    }

    pub fn slice<T>(&self, len: usize, item: impl FnMut(usize) -> T) -> &[T] {
        self.count(len * size_of::<T>());
        self.bump.alloc_slice_fill_with(len, item)
    }

    /// Keeps code that was compiled during the run.
    pub fn keep(&self, unit: Unit) -> &Unit {
        self.count(unit.size());
        self.units.alloc(unit)
    }

    fn count(&self, bytes: usize) {
        self.bytes.set(self.bytes.get() + bytes);
    }

    /// Counts work that the next [`Heap::spend`] will answer for.
    #[inline]
    pub fn owe(&self, steps: usize) {
        self.steps.set(self.steps.get().saturating_add(steps));
    }

    /// Counts work, and fails once the run has done or allocated too much.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.owe(steps);
        if self.steps.get() > limits::STEPS {
            return Err(self.refuse("work", limits::STEPS, "steps"));
        }
        self.admit(0)
    }

    /// Like [`Heap::spend`], for a hash or a key that is about to be made.
    pub fn spend_costly(&self, steps: usize) -> Result<Effort> {
        self.spend(steps)?;
        self.costly_steps.update(|left| left?.checked_sub(steps));
        Ok(match self.costly_steps.get() {
            Some(_) => Effort::Full,
            None => Effort::Rehearsal,
        })
    }

    /// Fails unless this many more bytes may be allocated.
    #[inline]
    pub fn admit(&self, bytes: usize) -> Result<()> {
        if self.bytes.get().saturating_add(bytes) > limits::MEMORY {
            return Err(self.refuse("memory", limits::MEMORY >> 20, "MiB"));
        }
        Ok(())
    }

    /// Fails unless a string may be this long.
    #[inline]
    pub fn admit_text(&self, len: usize) -> Result<()> {
        if len > limits::TEXT {
            return Err(self.refuse("text", limits::TEXT >> 20, "MiB"));
        }
        Ok(())
    }

    /// Counts a visit to a part of a value, this many lists and maps deep.
    #[inline]
    pub fn visit(&self, depth: usize) -> Result<()> {
        if depth > limits::VALUE_DEPTH {
            let unit = "levels (does a map contain itself?)";
            return Err(self.refuse("value depth", limits::VALUE_DEPTH, unit));
        }
        self.spend(2)
    }

    #[cold]
    pub fn refuse(&self, limit: &str, amount: usize, unit: &str) -> Fault {
        self.refused.set(true);
        format!("exceeded the {limit} limit of {amount} {unit}").into()
    }

    /// Turns an error into its message, as many of Helm's functions do, unless it came from a limit.
    pub fn excuse(&self, fault: Fault) -> Result<Value<'_>> {
        if self.refused.get() {
            Err(fault)
        } else {
            Ok(Value::copied(self, fault.0.message))
        }
    }

    /// Swallows an error, as many of Sprig's functions do, unless it came from a limit.
    pub fn forgive<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(_) if !self.refused.get() => Ok(None),
            result => result.map(Some),
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        let mut bump = std::mem::take(&mut self.bump);
        if bump.allocated_bytes() <= KEPT_BYTES {
            bump.reset();
            SPARE.set(Some(bump));
        }
    }
}
