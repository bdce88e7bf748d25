//! Charts that a bundle needs from elsewhere.

use std::collections::BTreeMap;
use std::fmt;

use fleetlab_manifest::{Files, go_regex};
use fleetlab_render::helm::{self, Chart, Dependency};
use sha2::{Digest, Sha256};

use super::files::Collector;
use super::repository::{Found, Repository};
use super::{CHART_UNAVAILABLE, Reader};
use crate::release::chart_error;
use crate::spec::{BundleResource, HelmOptions};
use crate::{Diagnostic, Place, content, names, path};

/// A remote chart, as `fleet.yaml` writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChartRef {
    /// A chart repository, an `oci://` URL or nothing.
    pub repo: String,
    /// A chart's name in the repository, the URL of an archive or a git folder, or nothing.
    pub chart: String,
    /// A version, a range or nothing.
    pub version: String,
}

/// A chart that has to be fetched before its bundle can be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChartRequest {
    /// The chart.
    pub chart: ChartRef,
    /// The bundle's path, by which `helmSecretNameForPaths` picks credentials.
    pub folder: String,
    /// Whether the GitRepo's `helmRepoURLRegex` lets credentials go there.
    pub authenticate: bool,
}

/// Fetched charts, unpacked, or why they could not be fetched.
pub type Charts = BTreeMap<ChartRef, Result<Files, String>>;

impl ChartRef {
    /// The chart that the options name, remote or not.
    pub fn of(helm: &HelmOptions) -> Self {
        Self {
            repo: helm.repo.clone(),
            chart: helm.chart.clone(),
            version: helm.version.clone(),
        }
    }

    /// The folder of a bundle that the chart is stored in.
    pub(crate) fn folder(&self) -> String {
        let hash = Sha256::digest(format!("{}:{}:{}", self.chart, self.repo, self.version));
        format!(".chart/{}", hex::encode(hash))
    }

    /// The error for a chart that could not be fetched.
    pub fn unavailable(&self, cause: &str) -> Diagnostic {
        Diagnostic::error(
            CHART_UNAVAILABLE,
            format!("cannot fetch the chart {self}: {cause}"),
        )
    }

    /// The chart's files as resources of a bundle whose options name it.
    pub fn resources(&self, files: &Files) -> Vec<BundleResource> {
        let folder = self.folder();
        files
            .iter()
            .map(|(name, content)| content::resource(&format!("{folder}/{name}"), content, false))
            .collect()
    }

    fn is_url(&self) -> bool {
        let starts = ["git@", "github.com/", "gitlab.com/", "bitbucket.org/"];
        self.chart.contains(':') || starts.iter().any(|start| self.chart.starts_with(start))
    }

    /// Whether its files come with a folder around them.
    fn is_archive(&self) -> bool {
        !self.repo.is_empty()
            || ["oci://", "http"]
                .iter()
                .any(|start| self.chart.starts_with(start))
    }
}

impl fmt::Display for ChartRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.repo.as_str(), self.chart.as_str()) {
            (url, "") | ("", url) => f.write_str(&without_secrets(url))?,
            (repo, chart) => write!(f, "{chart} of {}", without_secrets(repo))?,
        }
        match self.version.as_str() {
            "" => Ok(()),
            version => write!(f, " at {version}"),
        }
    }
}

/// A URL without its login, and with nothing of its query but a git revision.
pub fn without_secrets(url: &str) -> String {
    let (location, query) = url.split_once('?').unwrap_or((url, ""));
    let url: &str = match query.split('&').find(|pair| pair.starts_with("ref=")) {
        Some(revision) => &format!("{location}?{revision}"),
        None => location,
    };
    names::without_login(url)
}

impl Reader<'_> {
    /// Adds the chart to the bundle's files, unless it is a path that exists.
    pub(super) fn add_chart(
        &mut self,
        chart: &ChartRef,
        left_out: &[String],
        files: &mut Files,
    ) -> Result<(), Diagnostic> {
        if chart.repo.is_empty() && !chart.is_url() {
            return match self.repository.find(&self.site.folder, &chart.chart)? {
                Found::File(_) | Found::Folder(_) => Ok(()),
                Found::Nothing | Found::Outside => {
                    let message =
                        format!("the chart `{}` is not a path of this bundle", chart.chart);
                    let error = Diagnostic::error("chart-not-found", message);
                    Err(error.hint("correct the path, or add `helm.repo` if it is a chart's name"))
                }
            };
        }
        let authenticate = self.authenticates(chart)?;
        let Some(fetched) = self.fetched(chart, authenticate)? else {
            return Ok(());
        };
        let wrapped = chart.is_archive() && fetched.contains_key("Chart.yaml");
        let left_out = if wrapped { &[] } else { left_out };
        let own = Repository::new(fetched);
        let mut fetched = Collector::collect(&own, "", left_out, self.profile, &mut Vec::new())?;
        self.add_dependencies(&mut fetched, None)?;
        let folder = path::join(&chart.folder(), if wrapped { "chart" } else { "" });
        files.extend(
            fetched
                .into_iter()
                .map(|(name, content)| (format!("{folder}/{name}"), content)),
        );
        Ok(())
    }

    /// Packages what each chart among the files lacks. They lie at `home`, if in the repository.
    pub(super) fn add_dependencies(
        &mut self,
        files: &mut Files,
        home: Option<&str>,
    ) -> Result<(), Diagnostic> {
        if !self.updates_dependencies {
            return Ok(());
        }
        let folders = files.keys().map(|file| path::split(file));
        let folders = folders
            .filter(|(_, name)| *name == "Chart.yaml")
            .map(|(folder, _)| folder.to_owned());
        for folder in folders.collect::<Vec<_>>() {
            let home = home.map(|home| path::join(home, &folder));
            // Templates cannot add a dependency, and are parsed where they are rendered.
            let described =
                path::below(files, &folder).filter(|(name, _)| !name.starts_with("templates/"));
            let described = described
                .map(|(name, content)| (name.to_owned(), content.clone()))
                .collect();
            let chart =
                Chart::load(&described).map_err(|error| chart_error(&error, home.as_deref()))?;
            let missing = chart.missing_dependencies();
            let declared = chart.metadata().dependencies.iter();
            for dependency in declared
                .filter(|declared| missing.iter().any(|missing| missing.name == declared.name))
            {
                let place = home
                    .as_ref()
                    .map(|home| Place::file(path::join(home, "Chart.yaml")));
                let found = self
                    .dependency(dependency, home.as_deref())
                    .map_err(|error| error.or_at(place))?;
                if let Some(found) = found {
                    let archive =
                        helm::package(&found).map_err(|error| chart_error(&error, None))?;
                    let name = format!(
                        "charts/{}-{}.tgz",
                        dependency.name,
                        &hex::encode(Sha256::digest(&archive))[..8]
                    );
                    files.insert(path::join(&folder, &name), archive.into());
                }
            }
        }
        Ok(())
    }

    fn dependency(
        &mut self,
        dependency: &Dependency,
        home: Option<&str>,
    ) -> Result<Option<Files>, Diagnostic> {
        let Dependency {
            name,
            version,
            repository,
            ..
        } = dependency;
        let missing = |cause: &str| {
            Diagnostic::error(
                "chart-not-found",
                format!("the dependency `{name}` is not in `charts/`, and {cause}"),
            )
        };
        if let Some(relative) = repository.strip_prefix("file://") {
            let found = home
                .map(|home| self.repository.find(home, relative))
                .transpose()?;
            let Some(Found::Folder(folder)) = found else {
                return Err(missing(&format!(
                    "`{relative}` is no folder of the repository"
                )));
            };
            return Collector::collect(
                self.repository,
                &folder,
                &[],
                self.profile,
                &mut Vec::new(),
            )
            .map(Some);
        }
        let (repo, chart) = match repository.split_once("://") {
            Some(("oci", _)) => (
                format!("{}/{name}", repository.trim_end_matches('/')),
                String::new(),
            ),
            Some(_) => (repository.clone(), name.clone()),
            None => return Err(missing("its `repository` is not a URL")),
        };
        Ok(self
            .fetched(
                &ChartRef {
                    repo,
                    chart,
                    version: version.clone(),
                },
                false,
            )?
            .cloned())
    }

    fn authenticates(&self, chart: &ChartRef) -> Result<bool, Diagnostic> {
        let pattern = &self.repo.spec.helm_repo_url_regex;
        if pattern.is_empty() {
            return Ok(false);
        }
        let compile = |pattern: &str| {
            go_regex::compile(pattern).map_err(|error| {
                Diagnostic::error(
                    "invalid-value",
                    format!("the GitRepo's helmRepoURLRegex is invalid: {error}"),
                )
            })
        };
        // Alone first: an unbalanced pattern would slip out of the anchor's group.
        compile(pattern)?;
        let url = if chart.repo.is_empty() {
            &chart.chart
        } else {
            &chart.repo
        };
        Ok(compile(&format!("^(?:{pattern})"))?.is_match(url))
    }
}

impl<'a> Reader<'a> {
    /// The chart's files, or nothing if they have been asked for.
    fn fetched(
        &mut self,
        chart: &ChartRef,
        authenticate: bool,
    ) -> Result<Option<&'a Files>, Diagnostic> {
        match self.charts.get(chart) {
            Some(Ok(files)) => Ok(Some(files)),
            Some(Err(cause)) => Err(chart.unavailable(cause)),
            None => {
                let folder = self.site.path.clone();
                self.requests.push(ChartRequest {
                    chart: chart.clone(),
                    folder,
                    authenticate,
                });
                Ok(None)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_shown_without_its_password_and_tokens() {
        for password in ["swordfish", "sword/fish"] {
            let url = format!("https://kim:{password}@git.test/shop?sshkey=x&ref=v1");
            assert_eq!(without_secrets(&url), "https://git.test/shop?ref=v1");
        }
    }
}
