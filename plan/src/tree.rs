//! The files of a repository, wherever they are kept.

use std::io;

use bytes::Bytes;
use fleetlab_manifest::Files;

/// What an entry of a folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
}

/// An entry of a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its name, without the folder's path.
    pub name: String,
    /// What it is.
    pub kind: EntryKind,
}

/// One revision of a repository.
///
/// Paths are `/`-separated and relative to the root, which is `""`. Each one that is passed in was
/// built from entries that [`list`](Self::list) returned, so it holds no `..` and crosses no link.
pub trait Tree {
    /// The entries of a folder, in any order.
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>>;

    /// The content of a file, or the target of a link.
    fn read(&self, path: &str) -> io::Result<Bytes>;
}

impl Tree for Files {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        for (rest, _) in crate::path::below(self, folder) {
            let (name, kind) = match rest.split_once('/') {
                Some((name, _)) => (name, EntryKind::Folder),
                None => (rest, EntryKind::File),
            };
            if entries.last().is_none_or(|last| last.name != name) {
                entries.push(Entry {
                    name: name.to_owned(),
                    kind,
                });
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &str) -> io::Result<Bytes> {
        self.get(path)
            .cloned()
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}
