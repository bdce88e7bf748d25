//! `/`-separated paths below a root, which is `""`.

use bytes::Bytes;
use fleetlab_manifest::Files;

/// Joins two paths and resolves `.` and `..`. What climbs above the root keeps its leading `..`.
pub fn join(folder: &str, path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The folder and the name of a path.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The part of `path` below `folder`, if it is there.
pub fn strip_folder<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    if folder.is_empty() {
        return Some(path);
    }
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// The files below a folder, by their path from it.
pub fn below<'a>(
    files: &'a Files,
    folder: &str,
) -> impl Iterator<Item = (&'a str, &'a Bytes)> + use<'a> {
    let prefix = if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    };
    files
        .range(prefix.clone()..)
        .map_while(move |(path, content)| Some((path.strip_prefix(&prefix)?, content)))
}

/// A path into a document, as `a.b[0].c`.
pub fn dotted(steps: &[impl AsRef<str>]) -> String {
    let mut text = String::new();
    for step in steps.iter().map(AsRef::as_ref) {
        text += &match step.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if text.is_empty() => step.to_owned(),
            Err(_) => format!(".{step}"),
        };
    }
    text
}
