//! One bare repository of `git.test`: its layout on disk and its references.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use gix::ObjectId;
use gix::lock::acquire::Fail;
use gix::refs::transaction::{PreviousValue, RefEdit};
use gix::refs::{Target, file};

use super::GitHost;
use crate::sources::git::full_name;
use crate::sources::git::objects::{Objects, SHA1};
use crate::sources::{Error, Reference, Result};

#[derive(Clone)]
pub(super) struct Repository {
    refs: Arc<file::Store>,
    pub objects: Objects,
    pub reachable: bool,
    pub accepts_pushes: bool,
}

impl Repository {
    /// Lays out an empty repository in a new folder.
    pub fn create(folder: PathBuf) -> Result<Self> {
        let lay_out = || {
            fs::create_dir_all(&folder)?;
            for subfolder in ["objects", "objects/pack", "refs", "refs/heads"] {
                fs::create_dir(folder.join(subfolder))?;
            }
            fs::write(
                folder.join("HEAD"),
                format!("ref: refs/heads/{}\n", GitHost::DEFAULT_BRANCH),
            )?;
            fs::write(folder.join("config"), config(true))
        };
        lay_out().map_err(Error::storage)?;
        let options = gix::refs::store::init::Options {
            write_reflog: gix::refs::store::WriteReflog::Disable,
            ..Default::default()
        };
        Ok(Self {
            objects: Objects::at(folder.join("objects")),
            refs: Arc::new(file::Store::at_opts(folder, SHA1, options)),
            reachable: true,
            accepts_pushes: true,
        })
    }

    pub fn find(&self, name: &str) -> Result<Option<ObjectId>> {
        let name = full_name(name)?;
        let found = self
            .refs
            .try_find(name.as_ref().as_partial_name())
            .map_err(Error::storage)?;
        match found.map(|reference| reference.target) {
            Some(Target::Object(id)) => Ok(Some(id)),
            Some(Target::Symbolic(name)) => self.find(&name.to_string()),
            None => Ok(None),
        }
    }

    pub fn head(&self, branch: &str) -> Result<ObjectId> {
        self.resolve(&Reference::Branch(branch.into()))
    }

    pub fn resolve(&self, reference: &Reference) -> Result<ObjectId> {
        for name in reference.candidates()? {
            if let Some(id) = self.find(&name)? {
                return self.objects.peel(id)?.ok_or_else(|| reference.not_found());
            }
        }
        let expanded = reference
            .id_prefix()
            .map(|prefix| self.objects.expand(prefix))
            .transpose()?;
        expanded.flatten().ok_or_else(|| reference.not_found())
    }

    pub fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for reference in self
            .refs
            .iter()
            .map_err(Error::storage)?
            .all()
            .map_err(Error::storage)?
        {
            let name = reference.map_err(Error::storage)?.name.to_string();
            names.extend(name.strip_prefix(prefix).map(str::to_owned));
        }
        Ok(names)
    }

    pub fn update(&self, name: &str, old: Option<ObjectId>, new: ObjectId) -> Result<()> {
        let expected = old.map_or(PreviousValue::MustNotExist, |old| {
            PreviousValue::MustExistAndMatch(old.into())
        });
        let edit = RefEdit::update(full_name(name)?, new, expected, "");
        let prepared =
            self.refs
                .transaction()
                .prepare([edit], Fail::Immediately, Fail::Immediately);
        prepared
            .and_then(|transaction| transaction.commit(None))
            .map_err(Error::storage)?;
        Ok(())
    }
}

/// Hiding every reference from `receive-pack` makes it refuse every update, with no hook to run.
pub(super) fn config(accepts_pushes: bool) -> String {
    let hidden = if accepts_pushes {
        ""
    } else {
        "hideRefs = refs\n"
    };
    format!(
        "[core]\nbare = true\n[http]\nreceivepack = true\n[uploadpack]\nallowReachableSHA1InWant = true\n\
         [receive]\nautogc = false\nadvertisePushOptions = true\n{hidden}"
    )
}
