//! `fleetlab check`.

use sha2::{Digest, Sha256};

use super::{config_map, fleet, shop};
use crate::sandbox::{Run, Sandbox};

fn with_options(options: &str) -> Sandbox {
    fleet()
        .file("apps/page/fleet.yaml", options)
        .file("apps/page/a.yaml", config_map("page", "a: b"))
}

fn check(options: &str) -> Run {
    with_options(options).preview("check")
}

#[test]
fn a_sound_repository_has_no_findings() {
    shop().preview("check").expect(
        0,
        &["0 errors, 0 warnings, 0 notes in 2 bundles on 2 clusters, as fleet-0.16.1"],
    );
}

#[test]
fn values_from_that_looks_past_its_copy() {
    let copied = with_options(
        "downstreamResources: [{kind: ConfigMap, name: site}]\n\
         helm: {valuesFrom: [{configMapKeyRef: {name: site, namespace: fleet-default}}]}\n",
    )
    .file("fleet/site.yaml", config_map("site", "values.yaml: 'a: b'"));
    copied.preview("check --as fleet-0.14.0").expect(
        1,
        &["leave `namespace` out", "values-from-source-namespace"],
    );
    copied
        .preview("check")
        .expect(0, &["0 errors, 0 warnings, 0 notes"]);
    check("helm: {valuesFrom: [{configMapKeyRef: {name: site, namespace: fleet-default}}]}\n")
        .expect(0, &["add `downstreamResources"]);
}

#[test]
fn namespace_labels_that_leak_or_remove_others() {
    let labelled = with_options(
        "targetCustomizations:\n  - clusterName: prod\n    namespaceLabels: {tier: gold}\n",
    );
    labelled.preview("check").expect(
        0,
        &[
            "warning[namespace-metadata-leaks]",
            "fleet.yaml:3 (bundle shop-apps-page, on dev)",
            "warning[namespace-metadata-exclusive]",
        ],
    );
    labelled
        .preview("check --as fleet-0.10.0")
        .expect(0, &["warning[namespace-metadata-root-only]"]);
    labelled
        .preview("check --as fleetlab")
        .expect(0, &["0 errors, 0 warnings"]);
}

#[test]
fn a_template_error_names_its_line_and_clusters() {
    let missing = with_options("helm:\n  values:\n    name: ${ index .ClusterLabels \"x\" }\n    zone: ${ .ClusterLabels.zone }\n")
        .replace("fleet/clusters.yaml", "env: dev", "env: dev, zone: a");
    let parts = [
        "fleet.yaml:4 (bundle shop-apps-page, on c-x7k2q)",
        "holds the bundle back on 1 other cluster",
        r#"${ get .ClusterLabels "zone" }"#,
    ];
    missing.preview("check").expect(1, &parts);
    missing
        .preview("check --as fleet-0.5")
        .expect(0, &["warning[values-not-templated]"]);
}

#[test]
fn image_automation_across_namespaces() {
    let object = |group: &str, kind: &str, namespace: &str, spec: &str| {
        format!(
            "apiVersion: {group}.toolkit.fluxcd.io/v1\nkind: {kind}\nmetadata: {{name: web, namespace: {namespace}}}\nspec: {spec}\n---\n"
        )
    };
    let objects = object("source", "GitRepository", "flux-system", "{}")
        + &object("image", "ImagePolicy", "apps", "{}")
        + &object(
            "image",
            "ImageUpdateAutomation",
            "apps",
            "{sourceRef: {name: web}}",
        );
    let marked = config_map(
        "page",
        r#"image: web:1 # {"$imagepolicy": "flux-system:web"}"#,
    );
    let run = fleet()
        .file("flux/a.yaml", objects)
        .file("apps/page/a.yaml", marked)
        .preview("check");
    run.expect(
        1,
        &[
            "looks for GitRepository web in apps, but it is in flux-system",
            "is in namespace apps, not in flux-system",
            "apps/page/a.yaml:6",
        ],
    );
}

#[test]
fn settings_that_do_nothing() {
    let options = "defaultNamspace: a\n\
                   diff: {comparePatches: [{apiVersion: v1, kind: ConfigMap, name: page, operations: [{op: remove, path: /data}]}]}\n\
                   targetCustomizations:\n  - {name: qa, clusterSelector: {matchLabels: {env: qa}}}\n";
    check(options).expect(
        0,
        &[
            "did you mean `defaultNamespace`?",
            "warning[unmatched-compare-patch]",
            "`qa` matches no cluster",
        ],
    );
    with_options("")
        .replace("fleet/repo.yaml", "dev, prod", "qa")
        .preview("check")
        .expect(0, &["GitRepo shop targets no cluster"]);
    with_options("")
        .file("apps/page/a.yaml", "# Nothing yet.\n")
        .preview("check")
        .expect(0, &["warning[renders-nothing]"]);
}

#[test]
fn dependencies_that_are_never_met() {
    check("dependsOn: [{name: page}]\n").expect(
        1,
        &[
            "error[dangling-dependency]",
            "did you mean `shop-apps-page`?",
        ],
    );
    with_options("dependsOn: [{name: page}]\n")
        .preview("check -f fleet/clusters.yaml")
        .expect(0, &["1 GitRepo found", "warning[dangling-dependency]"]);
    let cyclic = shop().file("apps/db/fleet.yaml", "dependsOn: [{name: shop-apps-web}]\n");
    let cyclic = cyclic.replace(
        "apps/web/fleet.yaml",
        "helm:\n",
        "dependsOn: [{name: shop-apps-db}]\nhelm:\n",
    );
    cyclic.preview("check").expect(
        1,
        &["shop-apps-db -> shop-apps-web -> shop-apps-db", "1 error,"],
    );
}

#[test]
fn what_the_api_server_refuses() {
    let refused = with_options("").file(
        "apps/page/b.yaml",
        format!("# A comment.\n{}", config_map("Bad_Name", "a: b")),
    );
    refused
        .preview("check")
        .expect(1, &["error[refused-object]", "apps/page/b.yaml:2"]);
    with_options("")
        .file("apps/twin/a.yaml", config_map("page", "a: c"))
        .preview("check")
        .expect(1, &["error[ownership-clash]"]);
}

#[test]
fn a_base_or_the_project_can_hide_findings() {
    let known = with_options("old: 1\n")
        .commit()
        .file("apps/page/fleet.yaml", "new: 1\nold: 1\n");
    known
        .preview("check --base main")
        .expect(0, &["`new`"])
        .lacks(&["`old`"]);
    known
        .replace(
            "fleetlab.yaml",
            "management",
            "check: {allow: [unknown-key]}\nmanagement",
        )
        .preview("check")
        .expect(0, &["0 warnings"]);
}

#[test]
fn text_stays_text_in_annotations() {
    let odd = with_options("\"a\\n::error::b\": 1\n");
    let run = odd.preview("check --format github");
    run.expect(0, &["::warning file=apps/page/fleet.yaml,line=1,title=unknown-key::unknown key `a%0A::error::b`"]).lacks(&["\n::error"]);
    let result = &odd.preview("check --format sarif").json()["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "apps/page/fleet.yaml"
    );
    assert_eq!(
        odd.preview("check --format json").json()["findings"][0]["line"],
        1
    );
}

#[test]
fn text_is_no_command_to_a_ci_runner() {
    let odd = with_options("").file("apps/page/a\n ::error::b ##[error]c.yaml", "a: [");
    for report in ["check", "render", "check --format json"] {
        let run = odd.preview(report);
        run.expect(1, &["error]c.yaml"]).lacks(&["##["]);
        assert!(run.all().lines().all(|line| !line.trim().starts_with("::")));
    }
    let file = &odd.preview("check --format json").json()["findings"][0]["file"];
    assert_eq!(file, "apps/page/a\n ::error::b ##[error]c.yaml");
}

#[test]
fn a_shell_variable_in_a_values_file_is_taken_for_a_template() {
    with_options("helm: {chart: ., valuesFiles: [site.txt]}\n")
        .file("apps/page/site.txt", "\nkey: ${S3_KEY}\n")
        .preview("check")
        .expect(1, &["apps/page/site.txt:2", "helm.disablePreProcess"]);
}

#[test]
fn force_that_wipes_foreign_metadata() {
    check("helm:\n  force: true\n").expect(
        0,
        &[
            "warning[force-drops-foreign-metadata]",
            "fleet.yaml:2",
            "hint: remove it",
        ],
    );
}

#[test]
fn a_bundle_that_is_too_large_keeps_no_other_from_being_played() {
    let noise = (0..40_000u32).flat_map(|number| Sha256::digest(number.to_le_bytes()));
    with_options("")
        .file("apps/page/noise.bin", noise.collect::<Vec<u8>>())
        .file("apps/odd/a.yaml", config_map("Bad_Name", "a: b"))
        .preview("check")
        .expect(
            1,
            &[
                "warning[bundle-too-large]",
                "error[refused-object]",
                "1 bundle not evaluated",
            ],
        );
}

#[test]
fn charts_that_only_lack_the_network_share_a_line() {
    let options = |chart| format!("helm: {{repo: 'https://charts.test', chart: {chart}}}\n");
    let project = with_options(&options("a")).file("apps/db/fleet.yaml", options("b"));
    project.preview("check").expect(
        0,
        &["2 bundles whose sources are not in the cache, which `fleetlab fetch` fills"],
    );
    project
        .preview("check --all")
        .expect(0, &["the chart a of", "the chart b of"]);
}

#[test]
fn a_schema_that_refers_to_a_url_is_said_to_be_unchecked() {
    let schema = r#"{"properties": {"tag": {"$ref": "https://schemas.test/tag.json"}}}"#;
    shop()
        .file("apps/web/values.schema.json", schema)
        .preview("check")
        .expect(0, &["warning[schema-not-checked]", "schemas.test"]);
}
