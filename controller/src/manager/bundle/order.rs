//! Which of two bundles that change together reaches the agents first.
//!
//! An agent judges by the deployments that it has. So a dependency's change must come before its
//! dependant's, and a moved bundle must come before the old one takes its namespace along.

use std::collections::BTreeMap;
use std::iter::successors;
use std::time::Duration;

use fleetlab_plan::Quirk;
use tokio::time::Instant;

use crate::api::Bundle;
use crate::api::names::label;
use crate::manager::{Manager, Task};
use crate::runtime::{Key, Kind};

/// A write that keeps failing for one cluster must not hold the other clusters for good.
const LONGEST_HOLD: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Order {
    /// The generation of each bundle that has got as far as it can.
    rolled_out: BTreeMap<Key, i64>,
    /// The bundles that are held back, each with the one that it waits for, and since when.
    held: BTreeMap<Key, (Key, Instant)>,
}

/// Puts each bundle after those that it depends on.
pub fn dependencies_first(bundles: Vec<fleetlab_plan::Bundle>) -> Vec<fleetlab_plan::Bundle> {
    let mut rest: Vec<_> = bundles.into_iter().map(Some).collect();
    let (mut ordered, mut chain) = (Vec::new(), Vec::new());
    for first in 0..rest.len() {
        chain.extend(rest[first].take());
        while let Some(last) = chain.pop() {
            let needed = last.spec.depends_on.iter().find_map(|entry| {
                (rest.iter_mut()).find_map(|it| it.take_if(|it| entry.means(&it.name, &it.labels)))
            });
            match needed {
                Some(needed) => chain.extend([last, needed]),
                None => ordered.push(last),
            }
        }
    }
    ordered
}

impl Manager {
    /// Whether a bundle's removal may delete a downstream namespace.
    pub(in crate::manager) fn takes_namespace_along(&self, bundle: &Bundle) -> bool {
        (bundle.spec.layers()).any(|(_, options)| options.delete_namespace)
            && !self.env.profile.has(Quirk::DeleteNamespaceOnManagement)
    }

    /// Holds a bundle back if another must go first, until that has been reconciled, and says
    /// for how long at most.
    pub(super) fn hold(&self, bundle: &Bundle) -> Option<Duration> {
        let key = bundle.key();
        let mut order = self.order.borrow_mut();
        let is_on_its_way = |it: &Bundle| {
            order.rolled_out.get(&it.key()) != Some(&it.metadata.generation)
                && self.handles(&it.metadata)
                && !it.metadata.is_deleting()
        };
        let waits_for_this = |other: &Key| {
            successors(Some(other), |it| Some(&order.held.get(*it)?.0)).any(|it| *it == key)
        };
        let entries = &bundle.spec.depends_on;
        let mut earlier = Vec::new();
        if bundle.metadata.is_deleting() {
            if let Some(repo) = bundle.metadata.label(label::REPO_NAME)
                && self.takes_namespace_along(bundle)
            {
                earlier = self.store.bundles_of(label::REPO_NAME, &key.sibling(repo));
            }
        } else if !entries.is_empty() && is_on_its_way(bundle) {
            earlier = self.store.bundles.in_namespace(&key.namespace);
            earlier.retain(|it| {
                (entries.iter()).any(|entry| entry.means(&it.metadata.name, &it.metadata.labels))
            });
        }
        let first = (earlier.iter().filter(|it| is_on_its_way(it)))
            .map(|it| it.key())
            .find(|other| !waits_for_this(other));
        let since = (order.held.remove(&key)).map_or_else(Instant::now, |(_, since)| since);
        let patience =
            Some(LONGEST_HOLD.saturating_sub(since.elapsed())).filter(|it| !it.is_zero())?;
        order.held.insert(key, (first?, since));
        Some(patience)
    }

    /// Notes how far a bundle has been rolled out, and wakes those that wait for it.
    pub(super) fn let_follow(&self, key: &Key, generation: Option<i64>) {
        let mut order = self.order.borrow_mut();
        match generation {
            Some(generation) => order.rolled_out.insert(key.clone(), generation),
            None => order.rolled_out.remove(key),
        };
        for (follower, _) in order.held.extract_if(.., |_, (first, _)| first == key) {
            self.queue.add(Task::Bundle(follower));
        }
    }
}
