//! The files of one commit.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use bytes::Bytes;
use fleetlab_plan::tree::{self, Entry, Tree};
use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{CommitRefIter, Kind, TreeRefIter};

use super::Blob;
use super::objects::{Objects, SHA1};
use crate::sources::{Error, Result};

/// A few tree objects that each list the next many times over can stand for billions of files.
const MAX_LISTED: usize = 5_000_000;

type Folder = BTreeMap<String, (EntryKind, ObjectId)>;

pub(in crate::sources) struct Snapshot {
    objects: Objects,
    pub root: ObjectId,
    folders: RefCell<BTreeMap<ObjectId, Rc<Folder>>>,
    listed: Cell<usize>,
}

impl Snapshot {
    pub fn of(objects: &Objects, commit: ObjectId) -> Result<Self> {
        let commit = objects.read(&commit, Kind::Commit)?;
        let root = CommitRefIter::from_bytes(&commit, SHA1)
            .tree_id()
            .map_err(Error::storage)?;
        Ok(Self {
            objects: objects.clone(),
            root,
            folders: RefCell::default(),
            listed: Cell::new(0),
        })
    }

    pub fn find(&self, path: &str) -> Result<Option<(EntryKind, ObjectId)>> {
        let mut found = Some((EntryKind::Tree, self.root));
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let Some((EntryKind::Tree, id)) = found else {
                return Ok(None);
            };
            found = self.folder(id)?.get(name).copied();
        }
        Ok(found)
    }

    pub fn blobs(&self) -> Result<BTreeMap<String, Blob>> {
        let mut blobs = BTreeMap::new();
        let mut pending = vec![(String::new(), self.root)];
        while let Some((prefix, id)) = pending.pop() {
            for (name, (kind, id)) in self.folder(id)?.iter() {
                let blob = match kind {
                    EntryKind::Blob | EntryKind::BlobExecutable => Blob::File,
                    EntryKind::Link => Blob::Link,
                    EntryKind::Commit => continue,
                    EntryKind::Tree => {
                        pending.push((format!("{prefix}{name}/"), *id));
                        continue;
                    }
                };
                blobs.insert(
                    format!("{prefix}{name}"),
                    blob(self.objects.read(id, Kind::Blob)?),
                );
            }
        }
        Ok(blobs)
    }

    fn folder(&self, id: ObjectId) -> Result<Rc<Folder>> {
        if let Some(folder) = self.folders.borrow().get(&id) {
            return Ok(folder.clone());
        }
        let mut folder = Folder::new();
        for entry in TreeRefIter::from_bytes(&self.objects.read(&id, Kind::Tree)?, SHA1) {
            let entry = entry.map_err(Error::storage)?;
            let name = entry.filename.to_string();
            if matches!(&*name, "" | "." | "..") || name.contains('/') {
                return Err(Error::Invalid(format!(
                    "tree {id} has an entry named {name:?}"
                )));
            }
            folder.insert(name, (entry.mode.kind(), entry.oid.to_owned()));
        }
        Ok(self
            .folders
            .borrow_mut()
            .entry(id)
            .or_insert(Rc::new(folder))
            .clone())
    }
}

impl Tree for Snapshot {
    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        let folder = match self.find(path).map_err(io::Error::other)? {
            Some((EntryKind::Tree, id)) => self.folder(id).map_err(io::Error::other)?,
            // Reading it as empty would uninstall what it holds.
            Some((EntryKind::Commit, _)) => {
                let message = "it is a git submodule that was not fetched";
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            }
            _ => return Err(io::ErrorKind::NotFound.into()),
        };
        self.listed.set(self.listed.get() + folder.len());
        if self.listed.get() > MAX_LISTED {
            return Err(io::Error::other(format!(
                "the commit has over {MAX_LISTED} files"
            )));
        }
        let entries = folder.iter().map(|(name, (kind, _))| Entry {
            name: name.clone(),
            kind: match kind {
                EntryKind::Blob | EntryKind::BlobExecutable => tree::EntryKind::File,
                EntryKind::Tree | EntryKind::Commit => tree::EntryKind::Folder,
                EntryKind::Link => tree::EntryKind::Link,
            },
        });
        Ok(entries.collect())
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        match self.find(path).map_err(io::Error::other)? {
            Some((EntryKind::Commit, id)) => Ok(id.to_string().into()),
            Some((EntryKind::Tree, _)) => Err(io::ErrorKind::IsADirectory.into()),
            Some((_, id)) => self.objects.read(&id, Kind::Blob).map_err(io::Error::other),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }
}
