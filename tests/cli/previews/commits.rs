//! Commits a sandbox's files without the git program.

use std::fs;
use std::path::Path;

use gix::objs::tree::{Entry, EntryKind};

use crate::sandbox::Sandbox;

impl Sandbox {
    /// Commits all files to the branch that is checked out, at first `main`.
    pub fn commit(self) -> Self {
        let repository = gix::open(self.path()).unwrap_or_else(|_| {
            let repository = gix::init(self.path()).unwrap();
            fs::write(self.path().join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
            repository
        });
        let author = gix::actor::SignatureRef {
            name: "A".into(),
            email: "a@example.com".into(),
            time: "0 +0000",
        };
        let parent = repository.head_id().ok().map(gix::Id::detach);
        let tree = write_tree(&repository, self.path());
        repository
            .commit_as(author, author, "HEAD", "Change", tree, parent)
            .unwrap();
        self
    }

    pub fn switch_to_new(self, branch: &str) -> Self {
        let commit = fs::read(self.path().join(".git/refs/heads/main")).unwrap();
        self.file(&format!(".git/refs/heads/{branch}"), commit)
            .file(".git/HEAD", format!("ref: refs/heads/{branch}\n"))
    }
}

fn write_tree(repository: &gix::Repository, folder: &Path) -> gix::ObjectId {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let entries = paths.filter(|path| !path.ends_with(".git")).map(|path| {
        let (kind, oid) = match path.is_dir() {
            true => (EntryKind::Tree, write_tree(repository, &path)),
            false => (
                EntryKind::Blob,
                repository
                    .write_blob(fs::read(&path).unwrap())
                    .unwrap()
                    .detach(),
            ),
        };
        Entry {
            mode: kind.into(),
            filename: path.file_name().unwrap().to_str().unwrap().into(),
            oid,
        }
    });
    let mut entries: Vec<Entry> = entries.collect();
    entries.sort();
    repository
        .write_object(gix::objs::Tree { entries })
        .unwrap()
        .detach()
}
