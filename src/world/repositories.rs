//! The repositories' files as steps edit them, until they are committed together.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use fleetlab_controller::sources::hosted::GitHost;
use fleetlab_controller::sources::{Blob, Changes};

use super::World;
use crate::backend::SourceChange;
use crate::steps::Repo;

/// Files and links by path.
pub type Tree = BTreeMap<String, Blob>;

/// A branch as it is, and as the next commit will leave it.
pub(super) struct Draft {
    committed: Tree,
    edited: Tree,
}

impl World {
    /// A branch's files, to edit. The repository and the branch are created if they are new.
    pub fn edit(&mut self, repo: &Repo) -> anyhow::Result<&mut Tree> {
        if !self.drafts.contains_key(repo) {
            let git = &self.backend.hosts().git;
            let branches = if git.exists(&repo.name) {
                git.branches(&repo.name)?
            } else {
                Vec::new()
            };
            let start = [&repo.branch, GitHost::DEFAULT_BRANCH]
                .into_iter()
                .find(|name| branches.iter().any(|b| b == name));
            let committed = start
                .map(|branch| git.files(&repo.name, branch))
                .transpose()?
                .unwrap_or_default();
            let edited = committed.clone();
            self.drafts
                .insert(repo.clone(), Draft { committed, edited });
        }
        Ok(&mut self.drafts.get_mut(repo).expect("it was just added").edited)
    }

    /// Whether there are edits that wait for their commit.
    pub fn is_editing(&self) -> bool {
        !self.drafts.is_empty()
    }

    /// Commits what has been edited: one commit for each branch, the default branch first.
    pub async fn commit(&mut self) -> anyhow::Result<()> {
        if !self.is_editing() {
            return Ok(());
        }
        let mut drafts: Vec<_> = std::mem::take(&mut self.drafts).into_iter().collect();
        // A new branch starts from the default one, edits included.
        drafts.sort_by_key(|(repo, _)| repo.branch != GitHost::DEFAULT_BRANCH);
        for (repo, Draft { committed, edited }) in drafts {
            let removed = committed.keys().filter(|path| !edited.contains_key(*path));
            let mut changes: Changes = removed.map(|path| (path.clone(), None)).collect();
            let written = edited
                .into_iter()
                .filter(|(path, blob)| committed.get(path) != Some(blob));
            changes.extend(written.map(|(path, blob)| (path, Some(blob))));
            let git = &self.backend.hosts().git;
            let commit = git.commit(
                &repo.name,
                &repo.branch,
                changes,
                "Change files",
                self.backend.now(),
            );
            commit.with_context(|| format!("cannot commit to {repo}"))?;
        }
        self.backend.disturb();
        self.backend.source_changed(SourceChange::Git).await
    }

    /// The git host, if it has this repository or is about to.
    pub fn host_of(&self, repo: &Repo) -> anyhow::Result<&GitHost> {
        let git = &self.backend.hosts().git;
        if !git.exists(&repo.name) && !self.drafts.keys().any(|draft| draft.name == repo.name) {
            bail!(
                "there is no repository \"{}\": a file step such as `{repo} has the file …` creates it",
                repo.name
            );
        }
        Ok(git)
    }

    /// The files of a fixture's folder.
    pub fn fixture(&self, folder: &str) -> anyhow::Result<Tree> {
        let path = self.root.join(folder);
        let tree = read_folder(&path)
            .with_context(|| format!("cannot read the folder {}", path.display()))?;
        anyhow::ensure!(
            !tree.is_empty(),
            "the folder {} has no files",
            path.display()
        );
        Ok(tree)
    }
}

/// The files and links below a folder, except git's own. No link is followed.
pub fn read_folder(folder: &Path) -> std::io::Result<Tree> {
    let mut tree = Tree::new();
    let mut pending = vec![(folder.to_owned(), String::new())];
    while let Some((folder, prefix)) = pending.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (sort, path) = (
                entry.file_type()?,
                format!("{prefix}{}", entry.file_name().display()),
            );
            if entry.file_name() == ".git" {
                continue;
            } else if sort.is_dir() {
                pending.push((entry.path(), path + "/"));
            } else if sort.is_symlink() {
                let target = fs::read_link(entry.path())?.into_os_string();
                tree.insert(path, Blob::Link(target.into_encoded_bytes().into()));
            } else if sort.is_file() {
                tree.insert(path, Blob::File(fs::read(entry.path())?.into()));
            }
        }
    }
    Ok(tree)
}
