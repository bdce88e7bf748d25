//! Each invariant catches a breach that is planted in the controller's name.

use std::time::Duration;

use fleetlab::backend::ClusterId;
use fleetlab::runner::{self, Options, Outcome, Verdict};
use fleetlab::steps::{Args, Definition, Role, Steps};
use fleetlab::world::World;
use fleetlab_controller::runtime::Key;
use fleetlab_plan::{Profile, Quirk};

use crate::sandbox::{SHOP, Sandbox, suite};

const MAPS: &str = "/api/v1/namespaces/shop/configmaps";
const SECRETS: &str = "/api/v1/namespaces/shop/secrets";
const FLEET: &str = "/apis/fleet.cattle.io/v1alpha1";
const RESTART: &str = r#"the agent on cluster "dev" restarts"#;

async fn send(world: &mut World, args: &Args) -> anyhow::Result<()> {
    let simulation = world.backend().simulated().unwrap().simulation();
    let cluster = simulation.cluster(args.text("cluster"));
    let client = cluster.client_as(args.text("actor"));
    let (method, path) = args.text("request").split_once(' ').unwrap();
    let media = match method {
        "PATCH" => "application/merge-patch+json",
        _ => "application/json",
    };
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header("content-type", media)
        .header("user-agent", "planted (Bundle fleet-default/shop)")
        .body(args.optional_text("body").unwrap_or_default().into())?;
    let delay = Duration::from_secs(if args.says("later") { 100 } else { 0 });
    tokio::task::spawn_local(async move {
        tokio::time::sleep(delay).await;
        client.request_text(request).await.unwrap();
    });
    Ok(())
}

fn agent(request: &str, body: &str) -> String {
    format!(r#""agent-dev" sends "{request}" to "dev" with '{body}'"#)
}

fn manager(request: &str, body: &str) -> String {
    format!(r#""manager" sends "{request}" to "local" with '{body}'"#)
}

fn home(cluster: &str) -> String {
    ClusterId(Key::new("fleet-default", cluster)).namespace()
}

fn run(profile: &Profile, steps: &[&str]) -> Outcome {
    let phrase = r#""actor" sends "request" to "cluster"[ with "body"][ later]"#;
    let own = Steps::default().with("Own", vec![Definition::new(Role::Action, phrase, send)]);
    let sandbox = Sandbox::with_feature(format!(
        "{SHOP}Scenario: s\n* I deploy repository \"shop\" to every cluster\n* {}\n* Namespace \"default\" exists\n",
        steps.join("\n* ")
    ));
    let suite = suite(sandbox.path(), &own);
    runner::run(&suite.cases[0], profile, &Options::default())
}

#[track_caller]
fn breaks(steps: &[&str], parts: &[&str]) {
    let Verdict::Failed(failure) = run(&Profile::fleetlab(), steps).verdict else {
        panic!("nothing was caught");
    };
    for part in parts {
        let message = &failure.message;
        assert!(message.contains(part), "`{part}` is not in:\n{message}");
    }
}

#[test]
fn a_write_to_a_settled_fleet() {
    let patch = r#"{"metadata": {"annotations": {"synced": "again"}}}"#;
    breaks(
        &[&(agent(&format!("PATCH {MAPS}/page"), patch) + " later")],
        &[
            "a settled fleet makes no writes",
            "agent-dev (Bundle fleet-default/shop) update ConfigMap shop/page",
        ],
    );
}

#[test]
fn a_wanted_object_is_deleted() {
    breaks(
        &[&agent(&format!("DELETE {MAPS}/page"), "")],
        &[
            "nothing wanted is deleted or recreated",
            "agent-dev (Bundle fleet-default/shop) delete ConfigMap shop/page",
        ],
    );
    breaks(
        &[&agent("DELETE /api/v1/namespaces/shop", "")],
        &["ConfigMap shop/page was deleted", "update Namespace shop"],
    );
}

#[test]
fn a_wanted_deployment_is_made_again() {
    let path = format!("{FLEET}/namespaces/{}/bundledeployments/shop", home("dev"));
    breaks(
        &[&manager(&format!("DELETE {path}"), "")],
        &["was deleted and made again", "delete BundleDeployment"],
    );
}

#[test]
fn the_users_own_deletions_break_nothing() {
    let steps = [
        r#"on cluster "dev", I delete ConfigMap "shop/page""#,
        r#"I delete Bundle "shop""#,
        r#"right away, I force a sync of GitRepo "shop""#,
    ];
    let outcome = run(&Profile::fleetlab(), &steps);
    assert!(matches!(outcome.verdict, Verdict::Passed), "{outcome:?}");
}

#[test]
fn a_foreign_field_is_removed() {
    let finalizer = r#"I add the finalizer "example.com/keep" to"#;
    for (step, patch, path) in [
        (
            r#"I label ConfigMap "shop/page" with "team=a""#,
            r#"{"metadata": {"labels": {"team": null}}}"#,
            "lost metadata.labels.team",
        ),
        (
            &format!(r#"{finalizer} ConfigMap "shop/page""#),
            r#"{"metadata": {"finalizers": null}}"#,
            "example.com/keep",
        ),
    ] {
        breaks(
            &[
                &format!(r#"on cluster "dev", {step}"#),
                &agent(&format!("PATCH {MAPS}/page"), patch),
            ],
            &["no foreign field is removed", path, "update ConfigMap"],
        );
    }
}

#[test]
fn a_bundle_reads_ready_with_other_objects_than_planned() {
    let bindings = format!(
        "/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings",
        home("dev")
    );
    breaks(
        &[
            &manager(&format!("DELETE {bindings}/fleet-agent"), ""),
            RESTART,
            &agent(&format!("PATCH {MAPS}/page"), r#"{"data": {"title": "x"}}"#),
        ],
        &[
            "a Ready bundle's objects equal its plan",
            "ConfigMap shop/page has other data than planned",
            "update ConfigMap shop/page",
        ],
    );
}

#[test]
fn an_uninstall_leaves_its_objects_behind() {
    breaks(
        &[
            r#"cluster "dev" goes offline"#,
            r#"I delete GitRepo "shop""#,
            &agent(&format!("DELETE {SECRETS}/sh.helm.release.v1.shop.v1"), ""),
            RESTART,
            r#"cluster "dev" comes back online"#,
        ],
        &[
            "nothing is left behind or stuck",
            "ConfigMap shop/page is still there",
            "delete BundleDeployment",
        ],
    );
}

#[test]
fn a_deletion_is_stuck() {
    let path = format!("PATCH {FLEET}/namespaces/fleet-default/gitrepos/shop");
    let patch = r#"{"metadata": {"finalizers": ["fleet.cattle.io/forgotten"]}}"#;
    breaks(
        &[&manager(&path, patch), r#"I delete GitRepo "shop""#],
        &["GitRepo fleet-default/shop is stuck", "update GitRepo"],
    );
}

#[test]
fn history_grows() {
    let record = |revision| {
        let body = format!(r#"{{"metadata": {{"name": "sh.helm.release.v1.shop.v{revision}"}}}}"#);
        agent(&format!("POST {SECRETS}"), &body)
    };
    breaks(
        &[&record(2), &record(3), &record(4)],
        &[
            "history stays bounded",
            "create Secret shop/sh.helm.release.v1.shop.v4",
        ],
    );
}

#[test]
fn an_agent_reads_another_clusters_secrets() {
    let read = |cluster| {
        let path = format!("/api/v1/namespaces/{}/secrets", home(cluster));
        format!(r#""agent-dev" sends "GET {path}" to "local""#)
    };
    let outcome = run(&Profile::fleetlab(), &[&read("dev")]);
    assert!(matches!(outcome.verdict, Verdict::Passed), "{outcome:?}");
    breaks(
        &[&read("prod")],
        &["no agent reads another cluster's secrets", &home("prod")],
    );
}

#[test]
fn with_any_quirk_a_breach_is_a_note() {
    let profile = Profile::fleetlab().with(Quirk::DelistedCopyStays);
    let outcome = run(&profile, &[&agent(&format!("DELETE {MAPS}/page"), "")]);
    assert!(matches!(outcome.verdict, Verdict::Passed), "{outcome:?}");
    assert!(outcome.notes[0].contains("nothing wanted is deleted"));
}
