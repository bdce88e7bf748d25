//! Groups clusters whose outcomes are alike, so that one can stand for the others.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use fleetlab_manifest::object::ObjectId;

use super::fleet::Member;

/// An outcome in two hashes: one of its outline, and one of every detail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub outline: u64,
    pub exact: u64,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Shape {
    /// Both outcomes together.
    pub fn and(self, other: Self) -> Self {
        Self {
            outline: hash((self.outline, other.outline)),
            exact: hash((self.exact, other.exact)),
        }
    }
}

/// An object's ID, such that objects named after their clusters are alike.
pub fn anonymous(id: &ObjectId, member: &Member) -> u64 {
    let name = &member.cluster.name;
    hash((
        &id.group,
        &id.kind,
        id.namespace.replace(name, ""),
        id.name.replace(name, ""),
    ))
}

/// Groups by detail if that makes at most `most` groups, and else by outline. The largest is first.
pub fn groups<T: Clone + Ord>(shapes: &[(T, Shape)], most: usize) -> Vec<Vec<T>> {
    let by = |key: fn(&Shape) -> (u64, u64)| {
        let mut groups: BTreeMap<_, Vec<T>> = BTreeMap::new();
        shapes
            .iter()
            .for_each(|(item, shape)| groups.entry(key(shape)).or_default().push(item.clone()));
        groups.into_values().collect::<Vec<_>>()
    };
    let mut groups = by(|shape| (shape.outline, shape.exact));
    if groups.len() > most {
        groups = by(|shape| (shape.outline, 0));
    }
    groups.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    groups
}
