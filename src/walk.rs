//! The files of a project on disk.

use std::path::{Path, PathBuf};

/// The files at or below `path`, but for git's own, those that a `.gitignore` names, and those
/// that cannot be listed.
pub(crate) fn files(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    ignore::WalkBuilder::new(path)
        .hidden(false)
        .require_git(false)
        .parents(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|sort| !sort.is_dir()))
        .map(ignore::DirEntry::into_path)
}
