//! A remote git repository, and the commits of it that are on disk.
//!
//! Each commit is fetched without its history, into a folder of its own that never changes.

mod connection;
mod smart_http;
mod ssh;

use std::fs;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::hash::Prefix;
use gix_transport::Service;
use tempfile::TempDir;

use super::{Mode, Shared};
use crate::sources::git::objects::{Objects, SHA1};
use crate::sources::git::pack::Pack;
use crate::sources::git::{commit, full_name, parse_id};
use crate::sources::{Credentials, Error, Push, Reference, Result, without_login};
use connection::{Connection, Depth, Update};

/// How many commits of one repository a controller keeps.
const KEPT_COMMITS: usize = 8;
/// Each new credential makes a repository a new one, and one that was dropped is fetched again.
const KEPT_REPOSITORIES: usize = 256;

pub(super) struct Remote<'a> {
    pub shared: &'a Shared,
    pub url: &'a str,
    pub credentials: &'a Credentials,
}

impl Remote<'_> {
    pub fn resolve(&self, reference: &Reference) -> Result<String> {
        let prefix = reference.id_prefix();
        if let Some(id) = prefix.filter(|prefix| prefix.hex_len() == SHA1.len_in_hex()) {
            return Ok(id.to_string());
        }
        let names = reference.candidates()?;
        self.shared.cache.answer(
            &format!("{reference} of {}", without_login(self.url)),
            || {
                let refs =
                    self.connect(Service::UploadPack, |connection| connection.refs(&names))?;
                let named = names
                    .iter()
                    .find_map(|name| refs.get(name))
                    .map(|listed| listed.peeled);
                let found = match (named, prefix) {
                    (None, Some(prefix)) => self.expand(prefix)?,
                    _ => named,
                };
                found
                    .map(|id| id.to_string())
                    .ok_or_else(|| reference.not_found())
            },
        )
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        const TAGS: &str = "refs/tags/";
        self.shared
            .cache
            .answer(&format!("the tags of {}", without_login(self.url)), || {
                let refs = self.connect(Service::UploadPack, |connection| {
                    connection.refs(&[TAGS.into()])
                })?;
                Ok(refs
                    .keys()
                    .filter_map(|name| name.strip_prefix(TAGS))
                    .map(str::to_owned)
                    .collect())
            })
    }

    /// Objects that include a commit and its tree.
    pub fn objects(&self, commit: ObjectId) -> Result<Objects> {
        let folder = self.folder().join(commit.to_string());
        if folder.is_dir() {
            return Ok(Objects::at(folder));
        }
        self.shared
            .cache
            .check_online(&format!("commit {commit} of {}", without_login(self.url)))?;
        let fetched = match self.fetch(Some(commit), Depth::One) {
            // Some hosts hand out only what a branch or a tag names.
            Err(Error::Invalid(_)) => self.fetch(None, Depth::All)?,
            fetched => fetched?,
        };
        if Objects::at(fetched.path().into()).peel(commit)?.is_none() {
            return Err(Reference::Revision(commit.to_string()).not_found());
        }
        self.keep(fetched, commit).map(Objects::at)
    }

    pub fn push(&self, push: &Push) -> Result<String> {
        let parent = parse_id(&push.parent)?;
        let (new, objects) = commit::build(&self.objects(parent)?, Some(parent), &push.commit)?;
        let branch = full_name(&format!("refs/heads/{}", push.branch))?.to_string();
        self.connect(Service::ReceivePack, |connection| {
            let refs = connection.refs(&[])?;
            let head = refs.get(&branch).map(|listed| listed.id);
            if head.is_some_and(|head| head != parent) {
                return Err(Error::Stale(branch.clone()));
            }
            let mut updates = vec![Update {
                name: branch.clone(),
                old: head,
                new,
            }];
            if let Some(also) = push.also.as_ref().filter(|also| also.name != branch) {
                let old = refs.get(&also.name).map(|listed| listed.id);
                if let Some(old) = old.filter(|old| *old != parent && !also.force) {
                    let history = self.fetch(Some(parent), Depth::All)?;
                    if !Objects::at(history.path().into()).descends_from(parent, old)? {
                        return Err(also.not_fast_forward());
                    }
                }
                updates.push(Update {
                    name: full_name(&also.name)?.to_string(),
                    old,
                    new,
                });
            }
            connection.push(&updates, &push.options, &Pack::encode(&objects)?.data)
        })?;
        Ok(new.to_string())
    }

    /// No host expands an abbreviated id, so that takes the whole history, once.
    fn expand(&self, prefix: Prefix) -> Result<Option<ObjectId>> {
        let kept = kept_commits(&self.folder());
        if let Some((id, _)) = kept.iter().find(|(id, _)| prefix.cmp_oid(id).is_eq()) {
            return Ok(Some(*id));
        }
        let history = self.fetch(None, Depth::All)?;
        let found = Objects::at(history.path().into()).expand(prefix)?;
        if let Some(commit) = found {
            self.keep(history, commit)?;
        }
        Ok(found)
    }

    /// Fetches one commit, or every branch and tag.
    fn fetch(&self, commit: Option<ObjectId>, depth: Depth) -> Result<TempDir> {
        let folder = self.folder();
        let fetched = fs::create_dir_all(&folder)
            .and_then(|()| TempDir::new_in(folder))
            .map_err(Error::storage)?;
        self.connect(Service::UploadPack, |connection| {
            let wanted = match commit {
                Some(commit) => vec![commit],
                None => connection
                    .refs(&["refs/heads/".into(), "refs/tags/".into()])?
                    .values()
                    .map(|listed| listed.id)
                    .collect(),
            };
            connection.fetch(&wanted, depth, &fetched.path().join("pack"))
        })?;
        Ok(fetched)
    }

    fn keep(&self, fetched: TempDir, commit: ObjectId) -> Result<PathBuf> {
        let repository = self.folder();
        if self.shared.cache.mode == Mode::Controller {
            let commits = kept_commits(&repository).into_iter().map(|(_, path)| path);
            remove_oldest(commits.collect(), KEPT_COMMITS - 1);
            let siblings = fs::read_dir(repository.join(".."))
                .into_iter()
                .flatten()
                .flatten();
            remove_oldest(
                siblings.map(|entry| entry.path()).collect(),
                KEPT_REPOSITORIES,
            );
        }
        let folder = repository.join(commit.to_string());
        match fs::rename(fetched.path(), &folder) {
            Err(error) if !folder.is_dir() => Err(Error::storage(error)),
            _ => Ok(folder),
        }
    }

    fn folder(&self) -> PathBuf {
        self.shared.cache.commits(self.url, self.credentials)
    }

    fn connect<T>(
        &self,
        service: Service,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        work(&mut Connection::open(self, service)?)
    }
}

fn remove_oldest(mut folders: Vec<PathBuf>, kept: usize) {
    folders.sort_by_cached_key(|path| fs::metadata(path).and_then(|folder| folder.modified()).ok());
    for folder in folders.iter().rev().skip(kept) {
        // Another thread may be removing it too.
        let _ = fs::remove_dir_all(folder);
    }
}

fn kept_commits(repository: &Path) -> Vec<(ObjectId, PathBuf)> {
    let entries = fs::read_dir(repository).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Some((parse_id(entry.file_name().to_str()?).ok()?, entry.path())))
        .collect()
}
