//! The coverage of a `fleet.yaml`: its customizations, and the `${ }` branches in its values.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleetlab_manifest::yaml::{self, Kind, Node, Style};
use fleetlab_render::template::Options;
use fleetlab_render::template::coverage::{self, Counted, Part};

use super::file::File;
use super::templates::forks;

/// How often each branch has run, by its [`signature`].
pub(super) struct Branches(BTreeMap<Vec<u8>, [u64; 2]>);

impl Branches {
    pub fn of(counted: &[Counted]) -> Self {
        let mut branches = BTreeMap::<_, [u64; 2]>::new();
        for Counted { text, parts, .. } in counted {
            for (test, pair) in forks(parts) {
                let sums = branches
                    .entry(signature(text, test.start, pair))
                    .or_default();
                sums.iter_mut()
                    .zip(pair)
                    .for_each(|(sum, part)| *sum += part.runs);
            }
        }
        Self(branches)
    }
}

/// The letters and digits of a whole branch. Fleet quotes and folds values anew before it runs
/// them as one template, and these are what stays the same.
fn signature(text: &[u8], start: usize, pair: &[Part; 2]) -> Vec<u8> {
    let ends = pair
        .iter()
        .flat_map(|part| &part.pieces)
        .map(|piece| piece.end);
    let whole = text[start..ends.max().unwrap_or(start)].iter().copied();
    whole.filter(u8::is_ascii_alphanumeric).collect()
}

/// Adds an options file and its values files. `matched` counts its customizations by index, unless
/// the file was never deployed.
pub(super) fn cover(
    files: &mut BTreeMap<PathBuf, File>,
    (path, text): (&Path, &[u8]),
    matched: Option<&BTreeMap<usize, u64>>,
    branches: &Branches,
) {
    let Ok(root) = yaml::parse_node(text) else {
        return;
    };
    let branches = matched.map(|_| branches);
    let layers = ["targets", "targetCustomizations"]
        .map(|list| option(&root, list).map_or(&[][..], Node::items));
    let layers = layers.into_iter().flatten();
    let mut file = File::default();
    for (index, layer) in layers.clone().enumerate() {
        let runs = matched
            .and_then(|matched| matched.get(&index))
            .copied()
            .unwrap_or_default();
        let name = match option(layer, "name").and_then(Node::text) {
            Some(name) => format!("customization {name}"),
            None => "a customization".to_owned(),
        };
        file.line(layer.line, runs);
        file.customizations.push((layer.line, name, runs));
    }
    add_branches(&mut file, &root, branches);
    files.insert(path.to_owned(), file);

    let named = layers
        .chain([&root])
        .filter_map(|layer| option(option(layer, "helm")?, "valuesFiles"));
    for name in named.flat_map(Node::items).filter_map(Node::text) {
        let Ok(path) = path.with_file_name(name).canonicalize() else {
            continue;
        };
        // Bundles may share one, and it counts once any of them is deployed.
        if let Ok(Ok(values)) = std::fs::read(&path).map(yaml::parse_node)
            && (branches.is_some() || !files.contains_key(&path))
        {
            let mut file = File::default();
            add_branches(&mut file, &values, branches);
            files.insert(path, file);
        }
    }
}

fn option<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    let mut entries = node.entries().iter();
    let (_, value) = entries.rfind(|(key, _)| key.name.eq_ignore_ascii_case(name))?;
    Some(value)
}

fn add_branches(file: &mut File, node: &Node, branches: Option<&Branches>) {
    let Kind::Scalar { text, style, .. } = &node.kind else {
        let values = node.entries().iter().map(|(_, value)| value);
        return (values.chain(node.items())).for_each(|child| add_branches(file, child, branches));
    };
    let options = Options {
        delimiters: ("${", "}"),
        ..Options::default()
    };
    let parts = coverage::parts(text.as_bytes(), &options).unwrap_or_default();
    for (test, pair) in forks(&parts) {
        let line = match style {
            Style::Literal => node.line + 1 + text[..test.start].matches('\n').count(),
            _ => node.line,
        };
        let runs =
            branches.and_then(|all| all.0.get(&signature(text.as_bytes(), test.start, pair)));
        let runs = runs.copied().unwrap_or_default();
        file.line(line, runs.iter().sum());
        file.forks.push((line, runs));
    }
}
