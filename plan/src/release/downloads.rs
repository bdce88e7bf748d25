//! The files that kustomizations name by URL.
//!
//! Fleet's agent fetches such a file as it deploys. It cannot use a base in git, since Kustomize
//! clones that to the disk and then looks for it among the bundle's files, which are in memory.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use fleetlab_manifest::{Files, yaml};
use serde_json::Value;

use crate::path;

/// By URL, a file or why it could not be fetched.
pub type Downloads = BTreeMap<String, Result<Bytes, String>>;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The fields of a kustomization, and of the entries in its lists, that name files.
const FILE_FIELDS: [&str; 12] = [
    "bases",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "generators",
    "patchesStrategicMerge",
    "path",
    "resources",
    "transformers",
    "validators",
];

/// Whether a bundle's file is a kustomization.
pub fn is_kustomization(file: &str) -> bool {
    KUSTOMIZATIONS.contains(&path::split(file).1)
}

/// The URLs of the files that a bundle's kustomizations name, for fetching them ahead of a render.
pub fn named_urls(files: &Files) -> BTreeSet<String> {
    let mut urls = BTreeSet::new();
    for (_, content) in files.iter().filter(|(file, _)| is_kustomization(file)) {
        collect(&yaml::parse(content).unwrap_or_default(), "", &mut urls);
    }
    urls
}

fn collect(value: &Value, field: &str, urls: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(field, value)| collect(value, field, urls)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, field, urls)),
        Value::String(entry) if FILE_FIELDS.contains(&field) => {
            let keyed = entry.split_once('=').filter(|_| field == "files");
            let url = keyed.map_or(entry.as_str(), |(_, file)| file);
            urls.extend(is_file_url(url).then(|| url.to_owned()));
        }
        _ => {}
    }
}

/// Whether an entry is a URL that does not plainly name a folder of a git repository.
pub(super) fn is_file_url(entry: &str) -> bool {
    let Some(("http" | "https", rest)) = entry.split_once("://") else {
        return false;
    };
    let location = rest.split('?').next().unwrap_or(rest).trim_end_matches('/');
    let (host, path) = location.split_once('/').unwrap_or((location, ""));
    let name = path::split(path).1;
    let is_manifest = [".yaml", ".yml", ".json"]
        .iter()
        .any(|ending| name.ends_with(ending));
    let is_in_git = path.contains("//")
        || path.split('/').any(|step| step.ends_with(".git"))
        || host == "github.com" && !name.contains('.');
    is_manifest || !is_in_git
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_that_name_files_are_fetched() {
        let kustomization = "
            resources:
              - local.yaml
              - https://github.com/a/b/releases/download/v1/crds.yaml
              - https://github.com/a/b/config/default?ref=v1
              - https://git.test/a/b//base?ref=v1
              - https://git.test/a/b.git
              - https://git.test/api/files/a.yaml/raw?ref=main
            patches: [{path: 'https://a.test/patch'}]
            configMapGenerator: [{name: a, files: ['key=https://a.test/board.json'], literals: ['b=https://a.test/c']}]
            commonAnnotations: {docs: 'https://a.test/docs'}
        ";
        let files = Files::from([("live/kustomization.yaml".into(), kustomization.into())]);
        assert_eq!(
            Vec::from_iter(named_urls(&files)),
            [
                "https://a.test/board.json",
                "https://a.test/patch",
                "https://git.test/api/files/a.yaml/raw?ref=main",
                "https://github.com/a/b/releases/download/v1/crds.yaml",
            ]
        );
    }
}
