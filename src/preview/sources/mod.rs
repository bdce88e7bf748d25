//! Where a preview's repositories and charts come from: the disk, the checkout's history, or the
//! network through a cache.

mod checkout;
mod local_charts;
mod logins;
mod working_tree;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_controller::sources::{
    self, Charts, Credentials, Error, Git, Published, Push, Reference, Sources, without_login,
};
use fleetlab_plan::Tree;

pub use checkout::Checkout;
pub use local_charts::paths_below;
pub use logins::{Logins, user_folder};
use working_tree::WorkingTree;

/// The commit that stands for the files on disk.
const ON_DISK: &str = "0000000000000000000000000000000000000000";

/// Starts the address of an archive that was packaged from the disk.
const PACKAGED: &str = "packaged:";

/// The sources as one side of a preview sees them.
pub struct Library {
    /// The previewed folder, as an absolute path.
    pub root: PathBuf,
    pub checkout: Option<Rc<Checkout>>,
    /// The commit that stands in for the working tree, on the old side of a comparison.
    pub base: Option<String>,
    /// The branch that the working tree stands for.
    pub branch: Option<String>,
    network: Sources,
    logins: Rc<Logins>,
    /// By URL in its plainest spelling.
    local: RefCell<BTreeMap<String, Local>>,
    packaged: RefCell<Vec<Bytes>>,
}

#[derive(Clone)]
struct Local {
    path: PathBuf,
    /// Whether it is known to be a clone of that URL, so that it has its branches.
    is_clone: bool,
}

/// How a repository was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    /// From the files on disk.
    Disk,
    /// From the files on disk, though they may be of another branch.
    DiskForWantOfBranch,
    /// From the checkout's history.
    History(String),
    /// From its host, or the cache.
    Remote,
}

/// A URL without what differs between its spellings: scheme, login, port, case and `.git`.
pub fn plain_url(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let (is_scp, rest) = url
        .split_once("://")
        .map_or((true, &*url), |(_, rest)| (false, rest));
    let (host, path) = rest
        .split_once(if is_scp { ':' } else { '/' })
        .unwrap_or((rest, ""));
    let host = host.rsplit('@').next().unwrap_or(host);
    let host = if url.starts_with("ssh://") {
        host.split(':').next().unwrap_or(host)
    } else {
        host
    };
    let path = path.trim_matches('/');
    format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path))
        .trim_end_matches('/')
        .to_owned()
}

impl Library {
    /// The checkout's remotes stand for the checkout.
    pub fn new(
        root: PathBuf,
        checkout: Option<Rc<Checkout>>,
        network: Sources,
        logins: Rc<Logins>,
    ) -> Self {
        let remotes = checkout.iter().flat_map(|checkout| {
            let clone = Local {
                path: checkout.root.clone(),
                is_clone: true,
            };
            checkout
                .remotes()
                .into_iter()
                .map(move |url| (plain_url(&url), clone.clone()))
        });
        Self {
            local: RefCell::new(remotes.collect()),
            branch: checkout.as_ref().and_then(|checkout| checkout.branch()),
            base: None,
            packaged: RefCell::default(),
            root,
            checkout,
            network,
            logins,
        }
    }

    /// Has an absolute path stand for a URL.
    pub fn alias(&self, url: &str, path: PathBuf) {
        let mut local = self.local.borrow_mut();
        let is_clone = local
            .get(&plain_url(url))
            .is_some_and(|known| known.is_clone && known.path == path);
        local.insert(plain_url(url), Local { path, is_clone });
    }

    /// The path that stands for a URL.
    pub fn path_of(&self, url: &str) -> Option<PathBuf> {
        self.local(url).map(|local| local.path)
    }

    /// These sources, for the controller.
    pub fn sources(self: &Rc<Self>) -> Sources {
        Sources {
            git: self.clone(),
            charts: self.clone(),
            registry: self.network.registry.clone(),
        }
    }

    /// A folder as this side has it.
    pub fn folder(&self, path: &Path) -> anyhow::Result<Rc<dyn Tree>> {
        match (self.in_checkout(path), &self.base) {
            (Some((checkout, folder)), Some(base)) => checkout.tree(base, &folder),
            (Some((checkout, folder)), None) => Ok(Rc::new(checkout.working_tree(&folder))),
            (None, _) => Ok(Rc::new(WorkingTree::new(path.to_owned(), None))),
        }
    }

    /// A file as this side has it. One that the old side lacks describes it as well as any.
    pub fn read(&self, path: &Path) -> std::io::Result<Bytes> {
        let committed = || {
            let folder = self.base.as_ref().and(path.parent())?;
            let name = path.file_name()?.to_str()?;
            self.folder(folder).ok()?.read(name).ok()
        };
        committed().map_or_else(|| std::fs::read(path).map(Bytes::from), Ok)
    }

    /// A folder that describes the fleet. If the old side lacks it, it is read as it is now.
    pub fn description(&self, path: &Path) -> anyhow::Result<Rc<dyn Tree>> {
        let tree = self.folder(path)?;
        match self.in_checkout(path) {
            Some((checkout, folder)) if tree.list("")?.is_empty() => {
                Ok(Rc::new(checkout.working_tree(&folder)))
            }
            _ => Ok(tree),
        }
    }

    /// Where a revision of a repository is read.
    pub fn way_to(&self, url: &str, reference: &Reference) -> Read {
        let Some(local) = self.local(url) else {
            return Read::Remote;
        };
        let name = reference.name();
        let Some((checkout, _)) = self.in_checkout(&local.path) else {
            return Read::Disk;
        };
        let is_own = match reference {
            Reference::Branch(_) if self.branch.is_none() => return Read::DiskForWantOfBranch,
            _ => name == "HEAD" || self.branch.as_deref() == Some(name),
        };
        match checkout.commit(name) {
            _ if is_own => Read::Disk,
            Some(commit) => Read::History(commit),
            None if local.is_clone => Read::Remote,
            None => Read::DiskForWantOfBranch,
        }
    }

    /// How paths in a repository start when they are shown.
    pub fn prefix(&self, url: &str, reference: &Reference) -> String {
        match (self.way_to(url, reference), self.local(url)) {
            (Read::Disk | Read::DiskForWantOfBranch | Read::History(_), Some(local)) => {
                self.shown(&local.path)
            }
            _ => plain_url(url),
        }
    }

    /// An absolute path, from the previewed folder.
    pub fn shown(&self, path: &Path) -> String {
        let mut above = self.root.ancestors().enumerate();
        let (steps, rest) = above
            .find_map(|(steps, above)| Some((steps, path.strip_prefix(above).ok()?)))
            .unwrap_or((0, path));
        fleetlab_plan::path::join(&"../".repeat(steps), &rest.to_string_lossy())
    }

    fn local(&self, url: &str) -> Option<Local> {
        self.local.borrow().get(&plain_url(url)).cloned()
    }

    fn in_checkout(&self, path: &Path) -> Option<(&Checkout, String)> {
        let checkout = self.checkout.as_deref()?;
        Some((checkout, checkout.path_of(path)?))
    }

    /// The versions of a chart at a path, which is an archive or a folder.
    fn package(&self, path: &Path, name: Option<&str>) -> sources::Result<Vec<Published>> {
        let versions = match std::fs::read(path) {
            Ok(archive) => local_charts::versions(
                &fleetlab_manifest::Files::from([("chart.tgz".to_owned(), archive.into())]),
                None,
            ),
            Err(_) => self
                .folder(path)
                .and_then(|tree| local_charts::versions(&*tree, name)),
        };
        let versions =
            versions.map_err(|error| Error::Invalid(format!("{}: {error:#}", self.shown(path))))?;
        let mut packaged = self.packaged.borrow_mut();
        let published = versions.into_iter().map(|(version, archive)| {
            packaged.push(archive);
            Published {
                version,
                url: format!("{PACKAGED}{}", packaged.len() - 1),
            }
        });
        Ok(published.collect())
    }
}

#[async_trait(?Send)]
impl Git for Library {
    async fn resolve(
        &self,
        url: &str,
        _: &Credentials,
        reference: &Reference,
    ) -> sources::Result<String> {
        match self.way_to(url, reference) {
            Read::Disk | Read::DiskForWantOfBranch => Ok(ON_DISK.to_owned()),
            Read::History(commit) => Ok(commit),
            Read::Remote => {
                self.network
                    .git
                    .resolve(url, &Credentials::default(), reference)
                    .await
            }
        }
    }

    async fn tags(&self, url: &str, _: &Credentials) -> sources::Result<Vec<String>> {
        self.network.git.tags(url, &Credentials::default()).await
    }

    async fn tree(
        &self,
        url: &str,
        _: &Credentials,
        commit: &str,
    ) -> sources::Result<Rc<dyn Tree>> {
        let path = self.path_of(url);
        let history = path.as_deref().and_then(|path| self.in_checkout(path));
        let tree = match (
            &path,
            history.filter(|(checkout, _)| checkout.commit(commit).is_some()),
        ) {
            (Some(path), _) if commit == ON_DISK => self.folder(path),
            (_, Some((checkout, folder))) => checkout.tree(commit, &folder),
            _ => {
                return self
                    .network
                    .git
                    .tree(url, &Credentials::default(), commit)
                    .await;
            }
        };
        tree.map_err(|error| Error::Unavailable(format!("{error:#}")))
    }

    async fn push(&self, url: &str, _: &Credentials, _: &Push) -> sources::Result<String> {
        Err(Error::Rejected(format!(
            "nothing is pushed to {} from here",
            without_login(url)
        )))
    }
}

#[async_trait(?Send)]
impl Charts for Library {
    async fn versions(
        &self,
        repository: &str,
        chart: &str,
        _: &Credentials,
    ) -> sources::Result<Vec<Published>> {
        let is_chart = |local: &Local| !local.is_clone;
        match (
            self.local(&format!("{}/{chart}", repository.trim_end_matches('/')))
                .filter(is_chart),
            self.local(repository).filter(is_chart),
        ) {
            (Some(own), _) => self.package(&own.path, None),
            (None, Some(all)) => self.package(&all.path, Some(chart)),
            (None, None) => {
                self.network
                    .charts
                    .versions(repository, chart, &self.logins.for_url(repository))
                    .await
            }
        }
    }

    async fn archive(&self, url: &str, _: &Credentials) -> sources::Result<Bytes> {
        let own = self
            .path_of(url)
            .map(|path| self.package(&path, None))
            .transpose()?;
        let address = own
            .as_ref()
            .and_then(|own| own.first())
            .map_or(url, |published| &published.url);
        let index = address
            .strip_prefix(PACKAGED)
            .and_then(|index| index.parse::<usize>().ok());
        match index.and_then(|index| self.packaged.borrow().get(index).cloned()) {
            Some(archive) => Ok(archive),
            None => {
                self.network
                    .charts
                    .archive(url, &self.logins.for_url(url))
                    .await
            }
        }
    }

    async fn remote_file(&self, url: &str) -> sources::Result<Bytes> {
        let Some(path) = self.path_of(url) else {
            return self.network.charts.remote_file(url).await;
        };
        self.read(&path)
            .map_err(|error| Error::Invalid(format!("{}: {error}", self.shown(&path))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_repository_are_equal() {
        for url in [
            "https://github.com/Acme/gitops.git",
            "https://user:token@github.com/acme/gitops/",
            "git@github.com:acme/gitops.git",
            "ssh://git@github.com:22/acme/gitops",
        ] {
            assert_eq!(plain_url(url), "github.com/acme/gitops");
        }
        assert_ne!(
            plain_url("http://127.0.0.1:1/a"),
            plain_url("http://127.0.0.1:2/a")
        );
    }
}
