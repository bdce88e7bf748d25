//! Where a bundle's options and values were written.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleetlab_manifest::yaml::Node;
use serde_json::Value;

use crate::Place;

/// One of the sets of options that are merged for a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// The bundle's own.
    Root,
    /// An entry of the bundle's `targets`, by index.
    Target(usize),
}

/// A YAML document, or a part of one, and its file.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// The path from the repository's root.
    pub file: String,
    /// What it holds.
    pub node: Arc<Node>,
}

/// The documents that a bundle was read from. One that came from an API server has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origins {
    /// The bundle's folder in its repository.
    pub folder: String,
    /// The `fleet.yaml`, or the `spec` of a HelmOp or Bundle.
    pub options: Option<Source>,
    /// The values files that were merged, in order.
    pub values_files: BTreeMap<Layer, Vec<Source>>,
}

impl Layer {
    /// The targets that apply to a cluster, and the root, the one that wins first.
    pub(crate) fn by_precedence(applied: &[usize]) -> impl Iterator<Item = Self> {
        let targets = applied.iter().rev().map(|&index| Self::Target(index));
        targets.chain([Self::Root])
    }
}

impl Source {
    /// Where a value is set. Keys match exactly.
    pub fn value(&self, path: &[&str]) -> Option<(Place, Value)> {
        let (line, node) = descend(&self.node, path, exact_entry)?;
        Some((Place::line(&self.file, line), node.to_value()))
    }
}

impl Origins {
    /// Where an option is set. A step of the path is a key, or a list's index.
    pub fn option(&self, layer: Layer, path: &[&str]) -> Option<(Place, &Node)> {
        let (file, node) = self.layer(layer)?;
        let (line, node) = descend(node, path, option_entry)?;
        Some((Place::line(file, line), node))
    }

    /// Where an option is set, or else the closest thing around it that is.
    pub fn near(&self, layer: Layer, path: &[&str]) -> Option<Place> {
        let mut outwards = (0..=path.len()).rev();
        outwards
            .find_map(|length| self.option(layer, &path[..length]))
            .map(|(place, _)| place)
    }

    /// Each place where a layer sets a Helm value, the one that counts first.
    pub fn values(&self, layer: Layer, path: &[&str]) -> Vec<(Place, Value)> {
        let files = self.values_files.get(&layer).into_iter().flatten().rev();
        let files = files.map(|source| (source.file.clone(), &*source.node));
        let inline = self
            .option(layer, &["helm", "values"])
            .map(|(place, node)| (place.file, node));
        let found = files.chain(inline).filter_map(|(file, node)| {
            let (line, node) = descend(node, path, exact_entry)?;
            Some((Place::line(file, line), node.to_value()))
        });
        found.collect()
    }

    fn layer(&self, layer: Layer) -> Option<(&str, &Node)> {
        let Source { file, node } = self.options.as_ref()?;
        let Layer::Target(index) = layer else {
            return Some((file, node));
        };
        let lists = ["targets", "targetCustomizations", "overrideTargets"];
        let lists = lists
            .into_iter()
            .filter_map(|list| option_entry(node, list));
        Some((file, lists.flat_map(|(_, list)| list.items()).nth(index)?))
    }
}

type Entry<'a> = Option<(usize, &'a Node)>;

fn descend<'a>(node: &'a Node, path: &[&str], entry: fn(&'a Node, &str) -> Entry<'a>) -> Entry<'a> {
    path.iter().try_fold((node.line, node), |(_, node), step| {
        let item = || node.items().get(step.parse::<usize>().ok()?);
        entry(node, step).or_else(|| item().map(|item| (item.line, item)))
    })
}

fn exact_entry<'a>(node: &'a Node, name: &str) -> Entry<'a> {
    node.entry(name).map(|(key, node)| (key.line, node))
}

fn option_entry<'a>(node: &'a Node, name: &str) -> Entry<'a> {
    exact_entry(node, name).or_else(|| {
        let (key, node) = node
            .entries()
            .iter()
            .rfind(|(key, _)| key.name.eq_ignore_ascii_case(name))?;
        Some((key.line, node))
    })
}
