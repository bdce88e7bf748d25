//! The host `git.test`: bare repositories in a folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use fleetlab_plan::tree::Tree;
use gix::objs::{CommitRef, Kind};
use jiff::Timestamp;

use super::repository::{Repository, config};
use super::{Outages, lock};
use crate::sources::git::objects::SHA1;
use crate::sources::git::snapshot::Snapshot;
use crate::sources::git::{commit, parse_id};
use crate::sources::{
    Author, Blob, Changes, Commit, Credentials, Error, Git, Push, Reference, Result, without_login,
};

/// Bare repositories named `http://git.test/NAME`, each in the subfolder `NAME`.
///
/// The folder is the truth: `git http-backend` can serve it, and what it accepts is seen here. No
/// git program runs and no git configuration is read. Clones share their state.
#[derive(Clone)]
pub struct GitHost {
    folder: PathBuf,
    outages: Outages,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    repositories: BTreeMap<String, Repository>,
    aliases: BTreeMap<String, String>,
}

/// A commit in a branch's history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEntry {
    /// Its id.
    pub id: String,
    /// Its author.
    pub author: Author,
    /// Its message.
    pub message: String,
    /// Whether it was pushed, rather than made by [`GitHost::commit`].
    pub automated: bool,
}

impl GitHost {
    /// The host's name.
    pub const NAME: &str = "git.test";
    /// The branch that `HEAD` names.
    pub const DEFAULT_BRANCH: &str = "master";

    pub(super) fn new(folder: PathBuf, outages: Outages) -> Self {
        Self {
            folder,
            outages,
            state: Arc::default(),
        }
    }

    /// Commits to a branch, reachable or not, and returns the commit's id. A new repository is
    /// created, and a new branch starts from the default one. The author is always the same, so
    /// equal changes at equal times give equal ids.
    pub fn commit(
        &self,
        name: &str,
        branch: &str,
        changes: Changes,
        message: &str,
        time: Timestamp,
    ) -> Result<String> {
        let repository = self.repository(name).or_else(|_| self.create(name))?;
        let branch = format!("refs/heads/{branch}");
        let head = repository.find(&branch)?;
        let parent = match head {
            Some(head) => Some(head),
            None => repository.find("HEAD")?,
        };
        let commit = Commit {
            changes,
            message: message.into(),
            author: developer(),
            time,
        };
        let (id, objects) = commit::build(&repository.objects, parent, &commit)?;
        repository.objects.write(objects)?;
        repository.update(&branch, head, id)?;
        Ok(id.to_string())
    }

    /// Puts a lightweight tag on a branch's head, moving the tag if it exists.
    pub fn tag(&self, name: &str, branch: &str, tag: &str) -> Result<()> {
        let repository = self.repository(name)?;
        let tag = format!("refs/tags/{tag}");
        repository.update(&tag, repository.find(&tag)?, repository.head(branch)?)
    }

    /// Whether a repository has been created.
    pub fn exists(&self, name: &str) -> bool {
        lock(&self.state).repositories.contains_key(name)
    }

    /// The names of a repository's branches.
    pub fn branches(&self, name: &str) -> Result<Vec<String>> {
        self.repository(name)?.names("refs/heads/")
    }

    /// Every file and link at a branch's head, by path.
    pub fn files(&self, name: &str, branch: &str) -> Result<BTreeMap<String, Blob>> {
        let repository = self.repository(name)?;
        Snapshot::of(&repository.objects, repository.head(branch)?)?.blobs()
    }

    /// A branch's commits, newest first, along first parents.
    pub fn log(&self, name: &str, branch: &str) -> Result<Vec<LogEntry>> {
        let repository = self.repository(name)?;
        let mut log = Vec::new();
        let mut next = Some(repository.head(branch)?);
        while let Some(id) = next {
            let content = repository.objects.read(&id, Kind::Commit)?;
            let commit = CommitRef::from_bytes(&content, SHA1).map_err(Error::storage)?;
            let author = commit.author().map_err(Error::storage)?;
            let author = Author {
                name: author.name.to_string(),
                email: author.email.to_string(),
            };
            let automated = author != developer();
            log.push(LogEntry {
                id: id.to_string(),
                author,
                message: commit.message.to_string(),
                automated,
            });
            next = commit.parents().next();
        }
        Ok(log)
    }

    /// Makes a repository answer, or stop answering.
    pub fn set_reachable(&self, name: &str, reachable: bool) -> Result<()> {
        self.configure(name, |repository| repository.reachable = reachable)
    }

    /// Makes a repository accept or reject pushes, also when `git http-backend` serves it.
    pub fn set_accepts_pushes(&self, name: &str, accepts: bool) -> Result<()> {
        self.configure(name, |repository| repository.accepts_pushes = accepts)?;
        fs::write(self.folder.join(name).join("config"), config(accepts)).map_err(Error::storage)
    }

    /// Whether a request for a repository would be answered.
    pub fn is_reachable(&self, name: &str) -> bool {
        let is_cut_off = self
            .repository(name)
            .is_ok_and(|repository| !repository.reachable);
        !is_cut_off && self.outages.check(Self::NAME).is_ok()
    }

    /// Serves a repository under another URL as well.
    pub fn alias(&self, url: &str, name: &str) {
        lock(&self.state)
            .aliases
            .insert(without_suffix(url).into(), name.into());
    }

    /// The name of the repository that a URL stands for, if the URL is this host's.
    pub fn name_in(&self, url: &str) -> Option<String> {
        let url = without_suffix(url);
        if let Some(name) = lock(&self.state).aliases.get(url) {
            return Some(name.clone());
        }
        let (_, address) = url.split_once("://")?;
        let (authority, name) = address.split_once('/')?;
        (authority.rsplit('@').next() == Some(Self::NAME)).then(|| name.to_owned())
    }

    fn create(&self, name: &str) -> Result<Repository> {
        let is_plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !name.split('/').all(is_plain) {
            return Err(Error::Invalid(format!(
                "{name:?} cannot name a repository: use letters, digits, \".\", \"_\" and \"-\""
            )));
        }
        let repository = Repository::create(self.folder.join(name))?;
        lock(&self.state)
            .repositories
            .insert(name.into(), repository.clone());
        Ok(repository)
    }

    fn repository(&self, name: &str) -> Result<Repository> {
        lock(&self.state)
            .repositories
            .get(name)
            .cloned()
            .ok_or_else(|| no_repository(name))
    }

    fn configure(&self, name: &str, change: impl FnOnce(&mut Repository)) -> Result<()> {
        lock(&self.state)
            .repositories
            .get_mut(name)
            .map(change)
            .ok_or_else(|| no_repository(name))
    }

    fn connect(&self, url: &str) -> Result<Repository> {
        let name = self.name_in(url).ok_or_else(|| super::not_hosted(url))?;
        if !self.is_reachable(&name) {
            return Err(Error::Unavailable(format!(
                "{} is unreachable",
                without_login(url)
            )));
        }
        self.repository(&name)
    }
}

#[async_trait(?Send)]
impl Git for GitHost {
    async fn resolve(&self, url: &str, _: &Credentials, reference: &Reference) -> Result<String> {
        Ok(self.connect(url)?.resolve(reference)?.to_string())
    }

    async fn tags(&self, url: &str, _: &Credentials) -> Result<Vec<String>> {
        self.connect(url)?.names("refs/tags/")
    }

    async fn tree(&self, url: &str, _: &Credentials, commit: &str) -> Result<Rc<dyn Tree>> {
        Ok(Rc::new(Snapshot::of(
            &self.connect(url)?.objects,
            parse_id(commit)?,
        )?))
    }

    async fn push(&self, url: &str, _: &Credentials, push: &Push) -> Result<String> {
        let repository = self.connect(url)?;
        let branch = format!("refs/heads/{}", push.branch);
        if !repository.accepts_pushes {
            return Err(Error::Rejected(format!(
                "push to {branch} was rejected: the repository takes no pushes"
            )));
        }
        let parent = parse_id(&push.parent)?;
        let head = repository.find(&branch)?;
        if head.is_some_and(|head| head != parent) {
            return Err(Error::Stale(branch));
        }
        let mut updates = vec![(&branch, head)];
        if let Some(also) = push.also.as_ref().filter(|also| also.name != branch) {
            let old = repository.find(&also.name)?;
            if let Some(old) = old
                && !also.force
                && !repository.objects.descends_from(parent, old)?
            {
                return Err(also.not_fast_forward());
            }
            updates.push((&also.name, old));
        }
        let (id, objects) = commit::build(&repository.objects, Some(parent), &push.commit)?;
        repository.objects.write(objects)?;
        for (name, old) in updates {
            repository.update(name, old, id)?;
        }
        Ok(id.to_string())
    }
}

fn developer() -> Author {
    Author {
        name: "Developer".into(),
        email: "developer@git.test".into(),
    }
}

fn without_suffix(url: &str) -> &str {
    let url = url.trim_end_matches('/');
    url.strip_suffix(".git").unwrap_or(url)
}

fn no_repository(name: &str) -> Error {
    Error::NotFound(format!(
        "repository not found: http://{}/{name}",
        GitHost::NAME
    ))
}
