//! Which revision a preview reads.

use super::{CLAIM, CLUSTERS, GIT_REPO, config_map, shop};
use crate::sandbox::Sandbox;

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
