//! Sets of paths into an object.

use std::fmt::{self, Write};

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Map;

use crate::json;

/// A set of paths, as a `fieldsV1` document holds it.
///
/// A step is spelled as in that format: `f:name` for a field, `k:{"name":"a"}` for an item of a
/// keyed list and `v:"a"` for an item of a set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldSet {
    /// Sorted by step. None is empty.
    nodes: Vec<(String, Node)>,
}

/// Which paths at and below one place are in a set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Node {
    pub member: bool,
    pub below: FieldSet,
}

impl Node {
    pub fn is_empty(&self) -> bool {
        !self.member && self.below.is_empty()
    }
}

/// Reads a `fieldsV1` document.
impl<'de> Deserialize<'de> for FieldSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Node::deserialize(deserializer)?.below)
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Node {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a set of fields")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut steps: A) -> Result<Self, A::Error> {
        while let Some(step) = steps.next_key::<String>()? {
            if step == "." {
                steps.next_value::<serde::de::IgnoredAny>()?;
                self.member = true;
            } else if step.contains(':') {
                self.below.nodes.push((step, steps.next_value()?));
            } else {
                return Err(A::Error::custom("a step has no prefix"));
            }
        }
        self.member |= self.below.is_empty();
        self.below.sort();
        Ok(self)
    }
}

impl FieldSet {
    /// Appends the `fieldsV1` document.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        self.write_below(false, out);
    }

    fn write_below(&self, is_member: bool, out: &mut Vec<u8>) {
        out.push(b'{');
        if is_member && !self.is_empty() {
            out.extend(br#"".":{},"#);
        }
        for (index, (step, node)) in self.nodes.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            json::write_text(out, step);
            out.push(b':');
            node.below.write_below(node.member, out);
        }
        out.push(b'}');
    }

    /// The set of one path of field names.
    pub fn of_path(names: &[&str]) -> Self {
        let mut set = Self::default();
        if let [name, rest @ ..] = names {
            let node = Node {
                member: rest.is_empty(),
                below: Self::of_path(rest),
            };
            set.push(|| field_step(name), node);
        }
        set
    }

    /// Whether the set has no path.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Whether the set has this path of field names.
    pub fn contains(&self, names: &[&str]) -> bool {
        let [name, rest @ ..] = names else {
            return false;
        };
        self.field(name)
            .is_some_and(|node| rest.is_empty() && node.member || node.below.contains(rest))
    }

    /// Adds the paths of `other`.
    pub fn add(&mut self, other: Self) {
        let mut new = Vec::new();
        for (step, node) in other.nodes {
            match self.position(&step) {
                Some(index) => {
                    let known = &mut self.nodes[index].1;
                    known.member |= node.member;
                    known.below.add(node.below);
                }
                None => new.push((step, node)),
            }
        }
        if !new.is_empty() {
            self.nodes.append(&mut new);
            self.sort();
        }
    }

    /// Removes the paths of `other`, but not those below them.
    pub(super) fn subtract(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.nodes.retain_mut(|(step, node)| {
            if let Some(theirs) = other.get(step) {
                node.member &= !theirs.member;
                node.below.subtract(&theirs.below);
            }
            !node.is_empty()
        });
    }

    /// The paths that are in both sets.
    pub(super) fn intersection(&self, other: &Self) -> Self {
        let mut both = Self::default();
        for (step, node) in &self.nodes {
            if let Some(theirs) = other.get(step) {
                let shared = Node {
                    member: node.member && theirs.member,
                    below: node.below.intersection(&theirs.below),
                };
                both.push(|| step.clone(), shared);
            }
        }
        both
    }

    /// Whether `other` has every path of this set.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.nodes.iter().all(|(step, node)| {
            other.get(step).is_some_and(|theirs| {
                (theirs.member || !node.member) && node.below.is_subset(&theirs.below)
            })
        })
    }

    /// Removes a path of field names and everything below it.
    pub(super) fn remove_tree(&mut self, names: &[&str]) {
        self.edit(names, &|node| *node = Node::default());
    }

    /// Removes a path of field names, but not those below it.
    pub fn remove(&mut self, names: &[&str]) {
        self.edit(names, &|node| node.member = false);
    }

    fn edit(&mut self, names: &[&str], change: &dyn Fn(&mut Node)) {
        let [name, rest @ ..] = names else { return };
        let Some(index) = self.field_position(name) else {
            return;
        };
        let node = &mut self.nodes[index].1;
        if rest.is_empty() {
            change(node);
        }
        node.below.edit(rest, change);
        if node.is_empty() {
            self.nodes.remove(index);
        }
    }

    /// Each path as conflicts name it, such as `.spec.containers[name="web"].image`.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        self.collect_paths("", &mut paths);
        paths
    }

    fn collect_paths(&self, prefix: &str, paths: &mut Vec<String>) {
        let path = |step: &str| format!("{prefix}{}", display_step(step));
        let members = self.nodes.iter().filter(|(_, node)| node.member);
        paths.extend(members.map(|(step, _)| path(step)));
        for (step, node) in &self.nodes {
            node.below.collect_paths(&path(step), paths);
        }
    }

    /// Appends a node unless it is empty. Out of order, that calls for a [`Self::sort`].
    pub(super) fn push(&mut self, step: impl FnOnce() -> String, node: Node) {
        if !node.is_empty() {
            self.nodes.push((step(), node));
        }
    }

    pub(super) fn sort(&mut self) {
        self.nodes.sort_by(|(a, _), (b, _)| a.cmp(b));
    }

    pub(super) fn nodes_mut(&mut self) -> &mut [(String, Node)] {
        &mut self.nodes
    }

    pub(super) fn get(&self, step: &str) -> Option<&Node> {
        self.position(step).map(|index| &self.nodes[index].1)
    }

    pub(super) fn field(&self, name: &str) -> Option<&Node> {
        self.field_position(name).map(|index| &self.nodes[index].1)
    }

    fn position(&self, step: &str) -> Option<usize> {
        let found = self
            .nodes
            .binary_search_by(|(each, _)| each.as_str().cmp(step));
        found.ok()
    }

    fn field_position(&self, name: &str) -> Option<usize> {
        let found = self
            .nodes
            .binary_search_by(|(step, _)| match step.strip_prefix("f:") {
                Some(each) => each.cmp(name),
                None => step.as_str().cmp("f:"),
            });
        found.ok()
    }
}

pub(super) fn field_step(name: &str) -> String {
    ["f:", name].concat()
}

pub(super) fn display_step(step: &str) -> String {
    match step.split_once(':') {
        Some(("f", name)) => format!(".{name}"),
        Some(("v", value)) => format!("[={value}]"),
        Some(("k", keys)) => {
            let keys: Map<_, _> = serde_json::from_str(keys).unwrap_or_default();
            let mut text = String::new();
            for (name, value) in keys {
                let separator = if text.is_empty() { "" } else { "," };
                let _ = write!(text, "{separator}{name}={value}");
            }
            format!("[{text}]")
        }
        Some((_, index)) => format!("[{index}]"),
        None => step.to_owned(),
    }
}
