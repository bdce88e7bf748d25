//! The git checkout that a previewed folder lies in. It is only ever read.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Context;
use bytes::Bytes;
use fleetlab_controller::sources::local_tree;
use fleetlab_plan::tree::{Entry, EntryKind};
use fleetlab_plan::{Tree, path};

use super::working_tree::{Ignores, WorkingTree};

/// A repository with a working tree.
pub struct Checkout {
    /// The top of the working tree, as an absolute path.
    pub root: PathBuf,
    repository: gix::Repository,
    ignores: Rc<Ignores>,
}

/// A folder of a commit. A submodule is taken as it is on disk, since the commit has only its ID.
struct Committed {
    commit: Rc<dyn Tree>,
    folder: String,
    disk: WorkingTree,
    submodules: Vec<String>,
}

impl Checkout {
    /// The checkout at or above a folder, unless it ignores that folder.
    pub fn around(folder: &Path) -> Option<Self> {
        let repository = gix::discover(folder).ok()?;
        let root = repository.workdir()?.canonicalize().ok()?;
        let ignores = Rc::new(Ignores::new(
            root.clone(),
            repository.index_or_empty().ok()?,
        ));
        let checkout = Self {
            root,
            repository,
            ignores,
        };
        checkout.path_of(folder).is_some().then_some(checkout)
    }

    /// The path from the checkout's top, if it is inside and not ignored.
    pub fn path_of(&self, absolute: &Path) -> Option<String> {
        let path = absolute.strip_prefix(&self.root).ok()?.to_str()?;
        (path.is_empty() || !self.ignores.cover(path, absolute.is_dir())).then(|| path.to_owned())
    }

    /// The URLs of its remotes.
    pub fn remotes(&self) -> Vec<String> {
        let config = self.repository.config_snapshot();
        let urls = self.repository.remote_names().into_iter();
        let urls = urls.filter_map(|name| config.string(format!("remote.{name}.url").as_str()));
        urls.map(|url| url.to_string()).collect()
    }

    /// The branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        Some(self.repository.head_name().ok()??.shorten().to_string())
    }

    /// The branch that a revision such as `main` or `origin/main` names.
    pub fn branch_named(&self, revision: &str) -> Option<String> {
        let reference = self.repository.find_reference(revision).ok()?;
        let name = reference.name().as_bstr().to_string();
        let remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        name.strip_prefix("refs/heads/")
            .or_else(remote)
            .filter(|branch| *branch != "HEAD")
            .map(str::to_owned)
    }

    /// The commit that a revision names here, or on a remote as it was last fetched.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let remotes = self.repository.remote_names().into_iter();
        let fetched = remotes.map(|remote| format!("refs/remotes/{remote}/{revision}"));
        [revision.to_owned()]
            .into_iter()
            .chain(fetched)
            .find_map(|name| {
                let commit = self
                    .repository
                    .rev_parse_single(format!("{name}^{{commit}}").as_str());
                Some(commit.ok()?.to_string())
            })
    }

    /// Where `HEAD` forked from a revision.
    pub fn merge_base(&self, revision: &str) -> anyhow::Result<String> {
        let deepen = "in a shallow clone, fetch the history first";
        let commit = self
            .commit(revision)
            .with_context(|| format!("there is no revision `{revision}`; {deepen}"))?;
        let head = self
            .repository
            .head_id()
            .context("nothing is committed yet")?;
        let base = self
            .repository
            .merge_base(head, commit.parse::<gix::ObjectId>()?)
            .ok()
            .flatten();
        Ok(base
            .with_context(|| format!("`{revision}` and HEAD have no commit in common; {deepen}"))?
            .to_string())
    }

    /// A folder of the working tree, by its path from the top.
    pub fn working_tree(&self, folder: &str) -> WorkingTree {
        WorkingTree::new(
            self.root.join(folder),
            Some((self.ignores.clone(), folder.to_owned())),
        )
    }

    /// A folder as a commit has it. It is empty if the commit lacks it.
    pub fn tree(&self, commit: &str, folder: &str) -> anyhow::Result<Rc<dyn Tree>> {
        let commit = local_tree(self.repository.common_dir().join("objects"), commit)?;
        let index = self.repository.index_or_empty()?;
        let submodules = index
            .entries()
            .iter()
            .filter(|entry| entry.mode.is_submodule());
        let submodules = submodules
            .map(|entry| entry.path(&index).to_string())
            .collect();
        Ok(Rc::new(Committed {
            commit,
            folder: folder.to_owned(),
            disk: self.working_tree(""),
            submodules,
        }))
    }
}

impl Committed {
    fn holder(&self, path: &str) -> &dyn Tree {
        let holds =
            |submodule: &String| submodule == path || path::strip_folder(path, submodule).is_some();
        if self.submodules.iter().any(holds) {
            &self.disk
        } else {
            &*self.commit
        }
    }
}

impl Tree for Committed {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let path = path::join(&self.folder, folder);
        let mut entries = match self.holder(&path).list(&path) {
            Err(error) if folder.is_empty() && error.kind() == io::ErrorKind::NotFound => {
                Vec::new()
            }
            listed => listed?,
        };
        for (_, name) in self
            .submodules
            .iter()
            .map(|own| path::split(own))
            .filter(|(parent, _)| *parent == path)
        {
            entries.retain(|entry| entry.name != name);
            entries.push(Entry {
                name: name.to_owned(),
                kind: EntryKind::Folder,
            });
        }
        Ok(entries)
    }

    fn read(&self, file: &str) -> io::Result<Bytes> {
        let path = path::join(&self.folder, file);
        self.holder(&path).read(&path)
    }
}
