//! `fleetlab diff`.

use serde_json::json;

use super::{CLAIM, CLUSTERS, GIT_REPO, config_map, fleet, shop};
use crate::sandbox::Sandbox;

const DIFF: &str = "diff --base main";

#[test]
fn an_image_bump_reaches_one_environment() {
    let bumped = shop().commit().replace("apps/web/fleet.yaml", "1.0", "1.1");
    bumped
        .preview(DIFF)
        .expect(
            0,
            &[
                "web:1.0 -> web:1.1, in shop-apps-web, on c-x7k2q",
                "1 bundle changed on 1 cluster",
            ],
        )
        .lacks(&["dev"]);
    bumped
        .preview("diff --base main --fail-on change")
        .expect(1, &[]);
    bumped
        .preview("diff --base main --fail-on delete")
        .expect(0, &[]);
}

#[test]
fn a_moved_folder_loses_its_claim() {
    let moved = shop()
        .commit()
        .remove("apps/db")
        .file("apps/store/fleet.yaml", "defaultNamespace: db\n")
        .file("apps/store/claim.yaml", CLAIM);
    let run = moved.preview("diff --base main --fail-on delete --format json");
    let loss = &run.expect(1, &[]).json()["losses"][0];
    assert_eq!(loss["object"], "PersistentVolumeClaim db/data");
    assert!(
        matches!(loss["fate"].as_str(), Some("deleted" | "reinstalled")),
        "{loss}"
    );
}

#[test]
fn a_removed_bundle_with_keep_resources_leaves_orphans() {
    let removed = shop()
        .file("apps/db/fleet.yaml", "keepResources: true\n")
        .commit()
        .remove("apps/db");
    removed
        .preview("diff --base main --fail-on delete")
        .expect(0, &["Orphaned", "PersistentVolumeClaim default/data"])
        .lacks(&["Deleted"]);
}

#[test]
fn a_relabelled_cluster_loses_its_bundles() {
    let run = shop().preview("diff --label env=dev:env=lab");
    run.expect(
        0,
        &[
            "Deleted:",
            "PersistentVolumeClaim db/data, of shop-apps-db, on dev",
            "2 objects deleted",
        ],
    );
    shop()
        .preview("diff --label env=qa:env=lab")
        .expect(2, &["no cluster matches `env=qa`"]);
}

#[test]
fn other_management_objects_can_be_the_old_side() {
    let old = shop().file(
        "old.txt",
        format!(
            "{}---\n{GIT_REPO}",
            CLUSTERS.replace("env: dev", "env: prod")
        ),
    );
    old.preview("diff --base-management old.txt")
        .expect(0, &["web:1.0 -> web:latest, in shop-apps-web, on dev"]);
}

#[test]
fn a_changed_selector_is_refused_by_the_api_server() {
    let changed = shop()
        .commit()
        .replace("apps/web/templates/web.yaml", "app: web", "app: site");
    changed.preview(DIFF).expect(
        1,
        &[
            "error[immutable-field]",
            "field is immutable",
            "apps/web/templates/web.yaml",
        ],
    );
}

#[test]
fn an_edit_to_a_deployed_git_repo_is_followed() {
    let bootstrap = GIT_REPO
        .replace("{name: shop}", "{name: boot, namespace: fleet-local}")
        .replace("apps/*", "repos");
    let deployed = GIT_REPO.replace("{name: shop}", "{name: shop, namespace: fleet-default}");
    let before = shop()
        .file(
            "fleet/repo.yaml",
            bootstrap.split("  targets").next().unwrap(),
        )
        .file("repos/shop.yaml", deployed)
        .commit();
    let run = before
        .replace("repos/shop.yaml", "apps/*", "apps/web")
        .preview(DIFF);
    run.expect(
        0,
        &[
            "fleet-local/boot-repos changes on fleet-local/local",
            "shop-apps-db is removed from",
            "PersistentVolumeClaim db/data",
        ],
    );
}

#[test]
fn a_chart_that_cannot_be_fetched_is_no_deletion() {
    let remote = shop().commit().file(
        "apps/db/fleet.yaml",
        "helm: {repo: 'https://charts.test', chart: db}\n",
    );
    remote
        .preview("diff --base main --fail-on delete")
        .expect(0, &["Not evaluated", "shop-apps-db"])
        .lacks(&["Deleted", "removed"]);
    remote.preview("diff --base main --strict").expect(2, &[]);
}

#[test]
fn a_broken_options_file_is_an_error_and_no_deletion() {
    let broken = shop().commit().file("apps/db/fleet.yaml", "helm: [\n");
    broken
        .preview(DIFF)
        .expect(
            1,
            &["apps/db/fleet.yaml", "refuses the whole of GitRepo shop"],
        )
        .lacks(&["Deleted"]);
}

#[test]
fn random_values_alone_change_nothing() {
    let random = shop()
        .file(
            "apps/web/templates/key.yaml",
            config_map("key", "key: {{ randAlphaNum 16 | quote }}"),
        )
        .commit();
    random
        .preview("diff --base main --fail-on change")
        .expect(0, &["no changes"]);
    let commented = random.replace("apps/web/values.yaml", "tag:", "# The image.\ntag:");
    commented
        .preview("diff --base main --fail-on change")
        .expect(0, &["no changes"]);
}

#[test]
fn an_upgrade_of_fleet_shows_what_its_quirks_change() {
    let labelled = shop().file(
        "apps/db/fleet.yaml",
        "namespaceLabels: {pod-security.kubernetes.io/enforce: baseline}\n",
    );
    let run = labelled.preview("diff --base-as fleet-0.11 --as fleet-0.16");
    run.expect(
        0,
        &[
            "-  pod-security.kubernetes.io/enforce: baseline",
            "from fleet-0.11 to fleet-0.16",
        ],
    )
    .lacks(&["shop-apps-web"]);
}

#[test]
fn a_paused_cluster_gets_nothing_yet() {
    let paused = shop()
        .replace(
            "fleet/clusters.yaml",
            "prod}}",
            "prod}}\nspec: {paused: true}",
        )
        .commit();
    let run = paused
        .replace("apps/web/fleet.yaml", "1.0", "1.1")
        .preview("diff --base main --format json");
    assert_eq!(
        (&run.json()["changes"][0]["paused"], &run.json()["images"]),
        (&json!(true), &json!([]))
    );
}

#[test]
fn a_change_reaches_the_bundles_that_read_it() {
    let reading = shop()
        .file(
            "apps/settings/a.yaml",
            config_map("settings", "values.yaml: 'tag: old'"),
        )
        .file(
            "apps/web/fleet.yaml",
            "helm: {values: {greeting: hi}, valuesFrom: [{configMapKeyRef: {name: settings}}]}\n",
        );
    reading
        .commit()
        .replace("apps/settings/a.yaml", "old", "new")
        .preview(DIFF)
        .expect(0, &["web:old -> web:new"]);
}

fn with_page(text: &str) -> Sandbox {
    fleet()
        .file("apps/page/a.yaml", config_map("page", "text: before"))
        .commit()
        .file(
            "apps/page/a.yaml",
            config_map("page", &format!("text: {text}")),
        )
}

#[test]
fn text_stays_text_in_markup() {
    let page = with_page("|\n    ````\n    </details><script>\n    /merge").file(
        "apps/odd/a.yaml",
        config_map("\"</code>\\n\\n[a](b) @all <img>\"", "a: b"),
    );
    let comment = page.preview("diff --base main --format markdown");
    comment
        .expect(1, &["\n`````diff\n", "\n`````\n", "&lt;img&gt;"])
        .lacks(&["\n/merge", "\n[a](b)"]);
    let mut fence = None;
    for line in comment.stdout.lines() {
        match fence {
            Some(open) => fence = fence.filter(|_| line != open),
            None => {
                fence = line
                    .strip_suffix("diff")
                    .filter(|open| open.starts_with("```"));
                assert!(
                    !line.contains("<img>") && !line.contains("<script>"),
                    "{line}"
                );
            }
        }
    }
    page.preview("diff --base main --format html")
        .expect(
            1,
            &[
                "default-src 'none'",
                "<ins>+    &lt;/details&gt;&lt;script&gt;</ins>",
            ],
        )
        .lacks(&["<script>", "<img>"]);
}

#[test]
fn markdown_fits_a_comment_and_says_what_it_left_out() {
    let large =
        with_page(&"x".repeat(70_000)).file("apps/small/a.yaml", config_map("small", "a: b"));
    let run = large.preview("diff --base main --format markdown");
    run.expect(
        0,
        &[
            "shop-apps-page changes on",
            "+ ConfigMap default/small",
            "Assumed",
            "Left out for lack of room:** the details of 1 bundle change.",
        ],
    );
    assert!(run.stdout.len() < 65_536);
}

#[test]
fn a_page_has_every_object_and_cluster() {
    let cluster = |index| {
        format!(
            "---\n{{apiVersion: fleet.cattle.io/v1alpha1, kind: Cluster, metadata: {{name: edge-{index}, labels: {{env: dev}}}}}}\n"
        )
    };
    let object = |index| format!("---\n{}", config_map(&format!("page-{index}"), "a: b"));
    let added = shop()
        .file("fleet/edges.yaml", (0..9).map(cluster).collect::<String>())
        .commit()
        .file("apps/page/a.yaml", (0..9).map(object).collect::<String>());
    added
        .preview(DIFF)
        .expect(0, &["shop-apps-page"])
        .lacks(&["edge-8", "page-8"]);
    added
        .preview("diff --base main --format html")
        .expect(0, &["edge-8", "page-8"]);
}
