//! The project file, `fleetlab.yaml`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use fleetlab_manifest::yaml;
use fleetlab_plan::Profile;
use fleetlab_plan::decode::{Shape, syntax_error};
use schemars::JsonSchema;
use serde::Deserialize;

/// The name of the project file.
pub const FILE_NAME: &str = "fleetlab.yaml";

/// A folder with features or a Fleet repository, and what its `fleetlab.yaml` says.
///
/// Paths are relative to [`root`](Self::root).
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Project {
    /// The folder with the file, as an absolute path.
    #[serde(skip)]
    pub root: PathBuf,
    /// The profile to use unless `--as` is given.
    #[serde(rename = "as")]
    pub profile: Option<String>,
    /// Files and folders of objects on the management cluster.
    pub management: Vec<PathBuf>,
    /// What is already true of the clusters.
    pub downstream: Vec<Downstream>,
    /// Local paths that stand for repositories and charts, by URL.
    pub sources: BTreeMap<String, PathBuf>,
    /// Whether Fleet's own image scanning is switched on.
    pub image_scans: bool,
    /// Settings of `fleetlab check`.
    pub check: Check,
    /// Files and folders of features, by default `features/`.
    features: Vec<PathBuf>,
}

/// What is already true of some clusters.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Downstream {
    /// A label selector. Empty means all clusters.
    pub clusters: String,
    /// Their version of Kubernetes.
    pub kube_version: Option<String>,
    /// Globs of `Kind.group` that are installed by other means.
    pub kinds: Vec<String>,
    /// Files and folders of objects on them.
    pub files: Vec<PathBuf>,
}

/// Settings of `fleetlab check`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Check {
    /// Rules whose findings are not reported.
    pub allow: Vec<String>,
}

impl Project {
    /// The nearest project at or above a file or folder, or else one in the working directory.
    pub fn find(start: &Path) -> anyhow::Result<Self> {
        let start = start
            .canonicalize()
            .or_else(|_| std::path::absolute(start))?;
        match start
            .ancestors()
            .find(|folder| folder.join(FILE_NAME).is_file())
        {
            Some(root) => Self::at(root),
            None => Self::at(Path::new(".")),
        }
    }

    /// The project in this very folder, which needs no project file.
    pub fn at(folder: &Path) -> anyhow::Result<Self> {
        let root = folder
            .canonicalize()
            .with_context(|| format!("cannot open {}", folder.display()))?;
        if !root.is_dir() {
            bail!("{} is not a folder", folder.display());
        }
        let file = folder.join(FILE_NAME);
        let project = match std::fs::read(&file) {
            Ok(content) => Self::parse(&file.display().to_string(), &content)?,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Self::default(),
            Err(error) => bail!("cannot read {}: {error}", file.display()),
        };
        Ok(Self { root, ..project })
    }

    /// The files and folders of features, by default `features/`.
    pub fn features(&self) -> Vec<PathBuf> {
        match self.features.is_empty() {
            true => vec![self.root.join("features")],
            false => self
                .features
                .iter()
                .map(|path| self.root.join(path))
                .collect(),
        }
    }

    fn parse(file: &str, content: &[u8]) -> anyhow::Result<Self> {
        // Go's YAML refuses a blank line that holds a tab. This file is ours, so it need not.
        let trimmed = |text: Cow<str>| Vec::from_iter(text.lines().map(str::trim_end)).join("\n");
        let node = yaml::decode(content)
            .map(trimmed)
            .and_then(yaml::parse_node);
        let node = node.map_err(|error| syntax_error(file, &error))?;
        let mut unknown = Vec::new();
        let project: Self = Shape::of::<Self>().decode(file, &node, &mut unknown)?;
        if let Some(first) = unknown.into_iter().min() {
            return Err(first.into());
        }
        if let (Some(name), Some(written)) = (&project.profile, node.get("as")) {
            name.parse::<Profile>()
                .with_context(|| format!("{file}:{}", written.line))?;
        }
        Ok(project)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        format!(
            "{:#}",
            Project::parse(FILE_NAME, text.as_bytes()).unwrap_err()
        )
    }

    #[test]
    fn an_unknown_key_is_refused_with_a_suggestion() {
        assert_eq!(
            refusal("as: stock\nmanagment: [fleet]\n"),
            "fleetlab.yaml:2: unknown key `managment`; did you mean `management`?"
        );
    }

    #[test]
    fn an_unknown_profile_is_refused_at_its_line() {
        assert!(
            refusal("\nas: fleet\n").starts_with("fleetlab.yaml:2: there is no profile `fleet`")
        );
    }
}
