//! A tree seen as a file system: links are followed, but never out of it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;

use crate::tree::EntryKind;
use crate::{Diagnostic, Place, Tree, path};

/// How many links one path may cross, as on Linux.
const MAX_LINKS: usize = 40;

/// How deeply folders may nest.
const MAX_DEPTH: usize = 128;

pub type Listing = Rc<BTreeMap<String, EntryKind>>;

pub struct Repository<'a> {
    tree: &'a dyn Tree,
    listings: RefCell<BTreeMap<String, Listing>>,
}

/// What a path leads to, by a path that crosses no link.
#[derive(Debug, PartialEq)]
pub enum Found {
    File(String),
    Folder(String),
    Nothing,
    Outside,
}

impl<'a> Repository<'a> {
    pub fn new(tree: &'a dyn Tree) -> Self {
        Self {
            tree,
            listings: RefCell::default(),
        }
    }

    /// Takes a path that crosses no link.
    pub fn list(&self, folder: &str) -> Result<Listing, Diagnostic> {
        if let Some(listing) = self.listings.borrow().get(folder) {
            return Ok(listing.clone());
        }
        if folder.matches('/').count() >= MAX_DEPTH {
            return Err(unreadable(
                folder,
                format!("folders nest more than {MAX_DEPTH} deep"),
            ));
        }
        let entries = self
            .tree
            .list(folder)
            .map_err(|error| unreadable(folder, error))?;
        let listing: Listing = Rc::new(
            entries
                .into_iter()
                .map(|entry| (entry.name, entry.kind))
                .collect(),
        );
        self.listings
            .borrow_mut()
            .insert(folder.to_owned(), listing.clone());
        Ok(listing)
    }

    /// Takes a path that crosses no link.
    pub fn read(&self, file: &str) -> Result<Bytes, Diagnostic> {
        self.tree
            .read(file)
            .map_err(|error| unreadable(file, error))
    }

    /// Follows `path` from `folder`, which crosses no link.
    pub fn find(&self, folder: &str, path: &str) -> Result<Found, Diagnostic> {
        let mut at = folder.to_owned();
        let mut steps: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut links = 0;
        while let Some(step) = steps.pop() {
            match step.as_str() {
                "" | "." => continue,
                ".." if at.is_empty() => return Ok(Found::Outside),
                ".." => {
                    at.truncate(path::split(&at).0.len());
                    continue;
                }
                _ => {}
            }
            let next = path::join(&at, &step);
            match self.list(&at)?.get(&step) {
                Some(EntryKind::Folder) => at = next,
                Some(EntryKind::File) if steps.is_empty() => return Ok(Found::File(next)),
                Some(EntryKind::Link) if links < MAX_LINKS => {
                    links += 1;
                    let target = String::from_utf8_lossy(&self.read(&next)?).into_owned();
                    if target.starts_with('/') {
                        return Ok(Found::Outside);
                    }
                    steps.extend(target.rsplit('/').map(str::to_owned));
                }
                _ => return Ok(Found::Nothing),
            }
        }
        Ok(Found::Folder(at))
    }

    /// The content of the file that `path` leads to, if it leads to one.
    pub fn open(&self, folder: &str, path: &str) -> Result<Option<Bytes>, Diagnostic> {
        match self.find(folder, path)? {
            Found::File(file) => self.read(&file).map(Some),
            _ => Ok(None),
        }
    }

    /// The name of the folder's `fleet.yaml`, or else of its `fleet.yml`.
    pub fn options_file(&self, folder: &str) -> Result<Option<&'static str>, Diagnostic> {
        let listing = self.list(folder)?;
        for name in ["fleet.yaml", "fleet.yml"] {
            if listing.contains_key(name) && matches!(self.find(folder, name)?, Found::File(_)) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}

fn unreadable(path: &str, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("unreadable-file", format!("cannot be read: {cause}")).at(Place::file(path))
}
