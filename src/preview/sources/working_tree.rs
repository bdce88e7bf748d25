//! A folder on disk as a repository: what `git add --all` would commit.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::{fs, io};

use bytes::Bytes;
use fleetlab_plan::tree::{Entry, EntryKind};
use fleetlab_plan::{Tree, path};
use gix::glob::pattern::Case;
use gix::glob::{Pattern, wildmatch};

/// The files below a folder, less git's own and, in a checkout, those that it ignores.
pub struct WorkingTree {
    folder: PathBuf,
    ignores: Option<(Rc<Ignores>, String)>,
}

/// What a checkout's `.gitignore` files leave out.
pub struct Ignores {
    root: PathBuf,
    index: gix::worktree::Index,
    patterns: RefCell<BTreeMap<String, Rc<[Pattern]>>>,
}

impl WorkingTree {
    /// `ignores` are those of the checkout that the folder is in, with its path there.
    pub fn new(folder: PathBuf, ignores: Option<(Rc<Ignores>, String)>) -> Self {
        Self { folder, ignores }
    }
}

impl Tree for WorkingTree {
    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.folder.join(folder))? {
            let entry = entry?;
            let kind = match entry.file_type()? {
                sort if sort.is_dir() => EntryKind::Folder,
                sort if sort.is_symlink() => EntryKind::Link,
                sort if sort.is_file() => EntryKind::File,
                _ => continue,
            };
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_ignored = self.ignores.as_ref().is_some_and(|(ignores, own)| {
                ignores.cover(
                    &path::join(&path::join(own, folder), &name),
                    kind == EntryKind::Folder,
                )
            });
            if name != ".git" && !is_ignored {
                entries.push(Entry { name, kind });
            }
        }
        Ok(entries)
    }

    fn read(&self, file: &str) -> io::Result<Bytes> {
        let file = self.folder.join(file);
        match fs::read_link(&file) {
            Ok(target) => Ok(target.into_os_string().into_encoded_bytes().into()),
            Err(_) => fs::read(file).map(Bytes::from),
        }
    }
}

impl Ignores {
    pub fn new(root: PathBuf, index: gix::worktree::Index) -> Self {
        Self {
            root,
            index,
            patterns: RefCell::default(),
        }
    }

    /// Whether git passes this path over. It never does so with what it tracks.
    pub fn cover(&self, path: &str, is_folder: bool) -> bool {
        let is_tracked = self.index.entry_by_path(path.into()).is_some()
            || is_folder
                && self
                    .index
                    .prefixed_entries(format!("{path}/").as_str().into())
                    .is_some();
        !is_tracked && self.match_path(path, is_folder)
    }

    fn match_path(&self, path: &str, is_folder: bool) -> bool {
        let parent = path::split(path).0;
        if !parent.is_empty() && self.match_path(parent, true) {
            return true;
        }
        let folders = path
            .rmatch_indices('/')
            .map(|(end, _)| (&path[..end], &path[end + 1..]));
        let mut verdicts = folders.chain([("", path)]).filter_map(|(folder, rest)| {
            let name_start = rest.rfind('/').map(|slash| slash + 1);
            let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
            let matches = |pattern: &&Pattern| {
                pattern.matches_repo_relative_path(
                    rest.into(),
                    name_start,
                    Some(is_folder),
                    Case::Sensitive,
                    mode,
                )
            };
            self.patterns_of(folder)
                .iter()
                .rfind(matches)
                .map(|pattern| !pattern.is_negative())
        });
        verdicts.next().unwrap_or(false)
    }

    fn patterns_of(&self, folder: &str) -> Rc<[Pattern]> {
        let read = || {
            let text =
                fs::read_to_string(self.root.join(folder).join(".gitignore")).unwrap_or_default();
            let lines = text
                .trim_start_matches('\u{feff}')
                .lines()
                .filter(|line| !line.starts_with('#'));
            lines
                .filter_map(|line| Pattern::from_bytes(line.trim_end().as_bytes()))
                .collect()
        };
        self.patterns
            .borrow_mut()
            .entry(folder.to_owned())
            .or_insert_with(read)
            .clone()
    }
}
