//! `fleetlab render`.

use std::fs;

use serde_json::json;

use super::{GIT_REPO, config_map, fleet, shop};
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

fn reading_a_secret() -> Sandbox {
    fleet()
        .file("apps/page/fleet.yaml", "helm: {values: {token: in-git-7777}, valuesFrom: [{secretKeyRef: {name: site}}]}\n")
        .file("apps/page/templates/a.yaml", config_map("page", "url: 'db://u:{{ .Values.password }}@db'"))
        .file("apps/page/templates/b.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\ndata: {token: {{ b64enc .Values.token }}}\n")
}

#[test]
fn values_that_nothing_supplies_make_a_deployment_partial() {
    assert_eq!(
        reading_a_secret().preview("render --format json").json()["deployments"][0]["partial"],
        true
    );
}

#[test]
fn secrets_are_masked_wherever_they_land() {
    let supplied = reading_a_secret()
        .replace("fleetlab.yaml", "management", "downstream: [{files: [site.txt]}]\nmanagement")
        .file("site.txt", "apiVersion: v1\nkind: Secret\nmetadata: {name: site}\nstringData: {values.yaml: 'password: hunter2'}\n");
    for command in [
        "render --format json",
        "render --format yaml",
        "explain dev shop-apps-page",
    ] {
        supplied.preview(command).expect(0, &["***"]).lacks(&[
            "hunter2",
            "in-git-7777",
            "aW4tZ2l0LTc3Nzc",
        ]);
        supplied
            .preview(&format!("{command} --show-secrets"))
            .expect(0, &["hunter2"]);
    }
}

#[test]
fn the_output_folder_loses_only_what_was_written_into_it() {
    let rendered = shop().file("out/notes.txt", "mine");
    rendered.preview("render --out out").expect(0, &[]);
    let file = |name: &str| format!("out/fleet-default/dev/shop-apps-{name}.yaml");
    assert!(
        fs::read_to_string(rendered.path().join(file("db")))
            .unwrap()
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
    assert_eq!(
        fs::read_to_string(edited.path().join(file("web"))).unwrap(),
        "edited"
    );
}
