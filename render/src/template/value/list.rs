//! Go's slices.

use std::cell::Cell;
use std::ops::Range;

use super::Value;
use crate::template::error::Result;
use crate::template::heap::Heap;

/// A list. Cells past its length hold [`Value::Absent`] until an append claims them.
#[derive(Clone, Copy)]
pub(crate) struct List<'a> {
    cells: &'a [Cell<Value<'a>>],
    len: u32,
    nil: bool,
    pub kind: ListKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListKind {
    Any,
    Strings,
    Ints,
    Lists,
    /// Sorted strings, with the method `Has`.
    ApiVersions,
}

impl ListKind {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Any => "[]interface {}",
            Self::Strings => "[]string",
            Self::Ints => "[]int",
            Self::Lists => "[][]interface {}",
            Self::ApiVersions => "common.VersionSet",
        }
    }
}

impl<'a> List<'a> {
    /// A nil slice: empty, but `null` in JSON.
    pub fn nil(kind: ListKind) -> Self {
        Self {
            cells: &[],
            len: 0,
            nil: true,
            kind,
        }
    }

    pub fn new(heap: &'a Heap, kind: ListKind, items: &[Value<'a>]) -> Self {
        Self::from_fn(heap, kind, items.len(), |index| items[index])
    }

    pub fn from_fn(
        heap: &'a Heap,
        kind: ListKind,
        len: usize,
        mut item: impl FnMut(usize) -> Value<'a>,
    ) -> Self {
        let cells = heap.slice(len, |index| Cell::new(item(index)));
        Self {
            cells,
            len: len as u32,
            nil: false,
            kind,
        }
    }

    /// Collects any number of items, within the run's budget.
    pub fn collect(
        heap: &'a Heap,
        kind: ListKind,
        items: impl IntoIterator<Item = Value<'a>>,
    ) -> Result<Self> {
        let mut collected = Vec::new();
        for item in items {
            collected.push(item);
            heap.admit(2 * size_of_val(collected.as_slice()))?;
        }
        Ok(Self::new(heap, kind, &collected))
    }

    pub fn len(self) -> usize {
        self.len as usize
    }

    pub fn is_nil(self) -> bool {
        self.nil
    }

    pub fn get(self, index: usize) -> Option<Value<'a>> {
        self.cells[..self.len()].get(index).map(Cell::get)
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator {
        self.cells[..self.len()].iter().map(Cell::get)
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        Self {
            len: range.len() as u32,
            cells: &self.cells[range],
            ..self
        }
    }

    pub fn with_kind(self, kind: ListKind) -> Self {
        Self { kind, ..self }
    }

    /// The list with one more item. Appending in a loop takes linear time and memory.
    pub fn appended(self, heap: &'a Heap, item: Value<'a>) -> Self {
        let len = self.len();
        let cells = match self.cells.get(len).map(Cell::get) {
            Some(Value::Absent) if self.kind == ListKind::Any => self.cells,
            _ => heap.slice(len + len / 2 + 2, |at| {
                Cell::new(self.get(at).unwrap_or(Value::Absent))
            }),
        };
        cells[len].set(item);
        Self {
            cells,
            len: self.len + 1,
            nil: false,
            kind: ListKind::Any,
        }
    }

    /// Sorts strings where they are, as `sortAlpha` does, so that other holders of the list see it.
    pub fn sorted_in_place(self) -> Self {
        let mut texts: Vec<_> = self.iter().map(Value::bytes).collect();
        texts.sort_unstable();
        self.cells
            .iter()
            .zip(texts)
            .for_each(|(cell, text)| cell.set(Value::Str(text)));
        self
    }

    /// Whether a sorted list of strings has `wanted`.
    pub fn has_sorted(self, wanted: &[u8]) -> bool {
        self.cells[..self.len()]
            .binary_search_by(|cell| cell.get().bytes().cmp(wanted))
            .is_ok()
    }
}
