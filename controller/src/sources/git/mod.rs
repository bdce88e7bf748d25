//! Git repositories.

pub(super) mod commit;
pub(super) mod objects;
pub(super) mod pack;
pub(super) mod snapshot;
mod submodules;

pub use fleetlab_plan::names::without_login;
use fleetlab_plan::spec::GitRepoSpec;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use async_trait::async_trait;
use bytes::Bytes;
use fleetlab_plan::tree::Tree;
use gix::ObjectId;
use jiff::Timestamp;

use super::{Credentials, Error, Result};

/// Reads and writes git repositories by URL. A commit is named by its 40 hexadecimal digits.
#[async_trait(?Send)]
pub trait Git {
    /// The commit that a reference names now. This is a poll: it transfers no files.
    async fn resolve(
        &self,
        url: &str,
        credentials: &Credentials,
        reference: &Reference,
    ) -> Result<String>;

    /// The names of the repository's tags.
    async fn tags(&self, url: &str, credentials: &Credentials) -> Result<Vec<String>>;

    /// The files of a commit, each read when it is asked for. Listing a submodule fails as
    /// unsupported, and reading it gives its commit. [`super::Sources::checkout`] fills them in.
    async fn tree(
        &self,
        url: &str,
        credentials: &Credentials,
        commit: &str,
    ) -> Result<Rc<dyn Tree>>;

    /// Makes a commit, pushes it and returns its id. Fails with [`Error::Stale`] if the branch
    /// exists and is no longer at the commit's parent.
    async fn push(&self, url: &str, credentials: &Credentials, push: &Push) -> Result<String>;
}

/// A way to name a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    /// The head of a branch.
    Branch(String),
    /// A tag, lightweight or annotated.
    Tag(String),
    /// A commit id, whole or abbreviated, or else a tag or a branch.
    Revision(String),
    /// A full name such as `refs/pull/7/head`, or `HEAD`.
    Name(String),
}

impl Reference {
    /// What a GitRepo follows.
    pub fn of(spec: &GitRepoSpec) -> Self {
        match spec.revision.as_str() {
            "" => Self::Branch(spec.branch_or_default().to_owned()),
            revision => Self::Revision(revision.to_owned()),
        }
    }

    /// The name or commit id, as it was given.
    pub fn name(&self) -> &str {
        let (Self::Branch(name) | Self::Tag(name) | Self::Revision(name) | Self::Name(name)) = self;
        name
    }

    /// The full names that this may stand for, best first.
    pub(super) fn candidates(&self) -> Result<Vec<String>> {
        let names = match self {
            Self::Branch(name) => vec![format!("refs/heads/{name}")],
            Self::Tag(name) => vec![format!("refs/tags/{name}")],
            Self::Revision(name) if name != "HEAD" && !name.starts_with("refs/") => {
                vec![format!("refs/tags/{name}"), format!("refs/heads/{name}")]
            }
            Self::Revision(name) | Self::Name(name) => vec![name.clone()],
        };
        full_name(&names[0])?;
        Ok(names)
    }

    /// The commit id, or the start of one, that this may be.
    pub(super) fn id_prefix(&self) -> Option<gix::hash::Prefix> {
        match self {
            Self::Revision(hex) => gix::hash::Prefix::from_hex(hex).ok(),
            _ => None,
        }
    }

    pub(super) fn not_found(&self) -> Error {
        Error::NotFound(format!("commit not found for {self}"))
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Branch(name) => write!(formatter, "branch: {name}"),
            Self::Tag(name) => write!(formatter, "tag: {name}"),
            Self::Revision(name) => write!(formatter, "revision: {name}"),
            Self::Name(name) => write!(formatter, "reference: {name}"),
        }
    }
}

/// What a path in a repository holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blob {
    /// A file's content. Writing over an executable file leaves it executable.
    File(Bytes),
    /// A symbolic link's target.
    Link(Bytes),
}

/// New contents by path. `None` removes a file or a folder.
pub type Changes = BTreeMap<String, Option<Blob>>;

/// A commit to be made.
#[derive(Clone, Debug)]
pub struct Commit {
    /// How it differs from its parent.
    pub changes: Changes,
    /// Its message.
    pub message: String,
    /// Its author, who is also its committer.
    pub author: Author,
    /// When it is made.
    pub time: Timestamp,
}

/// Who made a commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    /// The author's name.
    pub name: String,
    /// The author's address.
    pub email: String,
}

/// A commit and where it goes.
#[derive(Clone, Debug)]
pub struct Push {
    /// The commit that it follows.
    pub parent: String,
    /// The commit.
    pub commit: Commit,
    /// The branch to advance, or to create.
    pub branch: String,
    /// Another reference to set to the commit.
    pub also: Option<Destination>,
    /// Options for the host, as with `git push --push-option`.
    pub options: Vec<String>,
}

/// The right-hand side of a refspec.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The reference's full name.
    pub name: String,
    /// Sets it even if that drops commits.
    pub force: bool,
}

impl Destination {
    pub(super) fn not_fast_forward(&self) -> Error {
        Error::Rejected(format!(
            "push to {} was rejected: it is not a fast-forward",
            self.name
        ))
    }
}

/// The files of a commit on this machine, given the repository's `objects` folder.
pub fn local_tree(objects: std::path::PathBuf, commit: &str) -> Result<Rc<dyn Tree>> {
    Ok(Rc::new(snapshot::Snapshot::of(
        &objects::Objects::at(objects),
        parse_id(commit)?,
    )?))
}

pub(super) fn parse_id(hex: &str) -> Result<ObjectId> {
    ObjectId::from_hex(hex.as_bytes())
        .map_err(|_| Error::Invalid(format!("{hex:?} is not a commit id")))
}

pub(super) fn full_name(name: &str) -> Result<gix::refs::FullName> {
    name.try_into()
        .map_err(|_| Error::Invalid(format!("{name:?} is not a valid git reference name")))
}
