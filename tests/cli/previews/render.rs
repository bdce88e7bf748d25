//! `fleetlab render`.

use serde_json::json;

use super::{GIT_REPO, config_map, shop};
use crate::sandbox::Sandbox;

#[test]
fn each_cluster_gets_its_own_values_and_objects() {
    let output = shop()
        .preview("render --format json --cluster prod --bundle apps/web")
        .expect(0, &[])
        .json();
    let [deployment] = &output["deployments"].as_array().unwrap()[..] else {
        panic!("{output}")
    };
    assert_eq!(deployment["cluster"], "fleet-default/c-x7k2q");
    assert_eq!(
        deployment["values"],
        json!({"greeting": "hello from c-x7k2q", "tag": "1.0"})
    );
    assert_eq!(
        deployment["objects"][0]["metadata"],
        json!({"name": "web", "namespace": "shop"})
    );
    shop()
        .preview("render --cluster dve")
        .expect(2, &["did you mean `dev`?"]);
}

#[test]
fn one_broken_bundle_hides_no_other() {
    let run = shop()
        .file("apps/db/fleet.yaml", "\nhelm: {version: 1.2}\n")
        .preview("render --format json");
    let output = run.expect(1, &["must be a string, not a number"]).json();
    assert_eq!(
        (&output["errors"][0]["file"], &output["errors"][0]["line"]),
        (&json!("apps/db/fleet.yaml"), &json!(2))
    );
    assert_eq!(output["deployments"].as_array().unwrap().len(), 2);
}

#[test]
fn with_no_set_up_clusters_and_a_git_repo_are_made_up() {
    let options = "dependsOn: [{name: platform-db}]\nhelm: {values: {zone: '${ .ClusterLabels.zone }'}}\n\
                   targetCustomizations: [{clusterSelector: {matchLabels: {env: prod}}}, {clusterGroup: edge}]\n";
    let bare = Sandbox::new()
        .file("web/fleet.yaml", options)
        .file("web/a.yaml", config_map("a", "a: b"));
    let bare = bare
        .file("db/fleet.yaml", "")
        .file("db/a.yaml", config_map("b", "a: b"));
    bare.preview("render").expect(
        0,
        &[
            "one GitRepo, `platform`",
            "3 clusters, made up from the selectors: edge, other, prod",
            "6 deployments",
        ],
    );
    bare.preview("render --repo-name mine --path web")
        .expect(0, &["mine-web", "3 deployments"]);
}

#[test]
fn a_git_repo_in_the_tree_is_found_unless_it_is_defined_twice() {
    let found = Sandbox::new()
        .file("a.yaml", GIT_REPO)
        .file("apps/page/a.yaml", config_map("a", "a: b"));
    found.preview("render").expect(
        0,
        &["1 GitRepo found in this folder: shop", "shop-apps-page"],
    );
    found
        .file("b.yaml", GIT_REPO.replace("main", "next"))
        .preview("render")
        .expect(2, &["defined in 2 ways", "a.yaml", "b.yaml"]);
}

#[test]
fn the_output_folder_loses_only_what_was_written_into_it() {
    let rendered = shop().file("out/notes.txt", "mine");
    rendered.preview("render --out out").expect(0, &[]);
    let file = |name: &str| format!("out/fleet-default/dev/shop-apps-{name}.yaml");
    assert!(
        rendered
            .read(&file("db"))
            .contains("kind: PersistentVolumeClaim")
    );

    let rendered = rendered.remove("apps/db");
    rendered.preview("render --out out").expect(0, &[]);
    assert!(
        !rendered.path().join(file("db")).exists()
            && rendered.path().join("out/notes.txt").exists()
    );

    let edited = rendered.file(&file("web"), "edited");
    edited
        .preview("render --out out")
        .expect(2, &["has been changed since"]);
    assert_eq!(edited.read(&file("web")), "edited");
}
