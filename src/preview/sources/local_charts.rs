//! Charts that `--source` puts on disk.

use bytes::Bytes;
use fleetlab_manifest::{Files, yaml};
use fleetlab_plan::tree::EntryKind;
use fleetlab_plan::{Tree, path};
use fleetlab_render::helm;

/// The versions of a chart, each with its archive, in a folder that is that chart or holds charts
/// as folders and archives.
pub fn versions(tree: &dyn Tree, name: Option<&str>) -> anyhow::Result<Vec<(String, Bytes)>> {
    let entries = tree.list("")?;
    let mut charts = Vec::new();
    if entries.iter().any(|entry| entry.name == "Chart.yaml") {
        charts.push(files_below(tree, "")?);
    } else {
        for entry in entries {
            let may_be_it = entry.name.starts_with(name.unwrap_or_default());
            match entry.kind {
                EntryKind::File if may_be_it && entry.name.ends_with(".tgz") => {
                    charts.push(helm::unpack(&tree.read(&entry.name)?)?);
                }
                EntryKind::Folder
                    if tree
                        .list(&entry.name)?
                        .iter()
                        .any(|inner| inner.name == "Chart.yaml") =>
                {
                    charts.push(files_below(tree, &entry.name)?);
                }
                _ => {}
            }
        }
    }
    let mut versions = Vec::new();
    for files in charts {
        let metadata = yaml::parse_node(files.get("Chart.yaml").cloned().unwrap_or_default())?;
        let field = |key| {
            metadata
                .get(key)
                .and_then(|node| node.text())
                .unwrap_or_default()
        };
        if name.is_none_or(|name| name == field("name")) {
            versions.push((
                field("version").to_owned(),
                helm::package(&helm::without_ignored(&files)?)?.into(),
            ));
        }
    }
    Ok(versions)
}

/// The regular files below a folder of a tree.
fn files_below(tree: &dyn Tree, folder: &str) -> std::io::Result<Files> {
    let mut files = Files::new();
    for file in paths_below(tree, folder)? {
        let name = path::strip_folder(&file, folder)
            .unwrap_or(&file)
            .to_owned();
        files.insert(name, tree.read(&file)?);
    }
    Ok(files)
}

/// The paths of the regular files below a folder of a tree, in order.
pub fn paths_below(tree: &dyn Tree, folder: &str) -> std::io::Result<Vec<String>> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in tree.list(&folder)? {
            match entry.kind {
                EntryKind::Folder => pending.push(path::join(&folder, &entry.name)),
                EntryKind::File => files.push(path::join(&folder, &entry.name)),
                EntryKind::Link => {}
            }
        }
    }
    files.sort();
    Ok(files)
}
