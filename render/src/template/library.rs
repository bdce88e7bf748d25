//! Compiled files whose templates can call one another by name.

use std::sync::Arc;

use bytes::Bytes;

use super::syntax::{Body, Unit};

/// A table that is only looked into, so its order cannot show.
#[expect(clippy::disallowed_types, reason = "never iterated")]
pub(crate) type Table<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

#[derive(Debug, Default)]
pub(crate) struct Library {
    files: Vec<(Arc<str>, Bytes, Arc<Unit>)>,
    templates: Table<Box<[u8]>, (usize, Body)>,
}

/// A compiled file, with its name and its text.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub file: &'a str,
    pub source: &'a [u8],
    pub unit: &'a Unit,
}

impl Library {
    /// Adds a file, as a template of that name, and its definitions. They replace earlier ones.
    pub fn add(&mut self, file: Arc<str>, source: Bytes, unit: Arc<Unit>) {
        let defined = unit
            .definitions
            .iter()
            .map(|&(name, body)| (unit.literal(&source, name), body));
        for (name, body) in std::iter::once((file.as_bytes(), unit.root)).chain(defined) {
            if !body.blank || !self.templates.contains_key(name) {
                self.templates.insert(name.into(), (self.files.len(), body));
            }
        }
        self.files.push((file, source, unit));
    }

    pub fn find(&self, name: &[u8]) -> Option<(Code<'_>, Body)> {
        let &(index, body) = self.templates.get(name)?;
        let (file, source, unit) = &self.files[index];
        Some((Code { file, source, unit }, body))
    }
}
