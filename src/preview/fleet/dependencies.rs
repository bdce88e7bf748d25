//! Which bundles wait for which.

use std::collections::{BTreeSet, VecDeque};

use fleetlab_plan::spec::BundleRef;

use super::Planned;

impl Planned {
    /// Whether one of this bundle's `dependsOn` entries means the other bundle.
    pub fn entry_means(&self, entry: &BundleRef, other: &Self) -> bool {
        (entry.name.is_empty() || self.bundle.namespace == other.bundle.namespace)
            && entry.means(&other.bundle.name, &other.bundle.labels)
    }

    pub fn depends_on(&self, other: &Self) -> bool {
        self.bundle
            .spec
            .depends_on
            .iter()
            .any(|entry| self.entry_means(entry, other))
    }

    /// The names along a shortest chain by which this bundle waits for `goal`, among `bundles`.
    pub fn chain_to<'a>(&'a self, goal: &Self, bundles: &[&'a Self]) -> Option<Vec<&'a str>> {
        let mut seen = BTreeSet::new();
        let mut pending = VecDeque::from([(self, vec![self.bundle.name.as_str()])]);
        while let Some((last, chain)) = pending.pop_front() {
            for next in bundles
                .iter()
                .filter(|next| last.depends_on(next) && seen.insert(&next.key))
            {
                let chain = [&chain[..], &[&next.bundle.name]].concat();
                if next.key == goal.key {
                    return Some(chain);
                }
                pending.push_back((next, chain));
            }
        }
        None
    }
}
