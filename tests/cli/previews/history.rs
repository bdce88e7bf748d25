//! Commits a sandbox's files without the git program, and tests which revision a preview reads.

use std::fs;
use std::path::Path;

use gix::objs::tree::{Entry, EntryKind};

use super::{CLAIM, CLUSTERS, GIT_REPO, config_map, shop};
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

    fn switch_to_new(self, branch: &str) -> Self {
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

#[test]
fn the_working_tree_stands_for_one_branch() {
    let topic = shop()
        .commit()
        .switch_to_new("topic")
        .file("apps/new/a.yaml", config_map("a", "a: b"));
    topic
        .preview("render")
        .expect(0, &["`main` is read from git"])
        .lacks(&["shop-apps-new"]);
    topic
        .preview("render --branch main")
        .expect(0, &["shop-apps-new"]);
    topic
        .commit()
        .preview("diff --base main")
        .expect(0, &["shop-apps-new is added to"]);
}

#[test]
fn what_git_ignores_is_not_deployed() {
    let ignored = shop()
        .file(".gitignore", "*.local.yaml\n")
        .commit()
        .file("apps/db/a.local.yaml", config_map("mine", "a: b"));
    ignored
        .preview("render --format yaml")
        .expect(0, &["name: data"])
        .lacks(&["mine"]);
}

#[test]
fn a_base_needs_a_checkout_and_a_revision() {
    shop()
        .preview("diff --base main")
        .expect(2, &["not in a git checkout"]);
    shop()
        .commit()
        .preview("diff --base mian")
        .expect(2, &["there is no revision `mian`"]);
    shop()
        .preview("diff")
        .expect(2, &["nothing to compare with"]);
}

#[test]
fn describing_the_fleet_for_the_first_time_changes_nothing() {
    shop()
        .remove("fleet")
        .file("fleetlab.yaml", "")
        .commit()
        .file("fleet/all.yaml", format!("{CLUSTERS}---\n{GIT_REPO}"))
        .file("fleetlab.yaml", "management: [fleet/]\n")
        .preview("diff --base main --strict --fail-on change")
        .expect(0, &["no changes"]);
}

#[test]
fn no_git_repo_is_made_up_in_place_of_one_that_is_removed() {
    shop()
        .commit()
        .file("fleet/repo.yaml", "")
        .preview("diff --base main")
        .expect(
            0,
            &[
                "2 bundles changed on 2 clusters, 2 objects deleted",
                "GitRepo fleet-default/shop is deleted",
            ],
        );
}

#[test]
fn a_made_up_git_repo_has_one_name_on_both_sides() {
    Sandbox::new()
        .file("db/fleet.yaml", "")
        .file("db/claim.yaml", CLAIM)
        .file("web/fleet.yaml", "")
        .file("web/a.yaml", config_map("a", "a: b"))
        .commit()
        .file("web/fleet.yaml", "dependsOn: [{name: platform-db}]\n")
        .preview("diff --base main --fail-on delete")
        .expect(0, &["one GitRepo, `platform`"])
        .lacks(&["reinstalled"]);
}
