use fleetlab_sim::Builtin;
use serde_json::{Value, json};

use crate::support::*;

fn path(name: &str) -> String {
    format!("{MAPS}/{name}")
}

fn references(owners: &[&Value]) -> Value {
    let reference = |owner: &&Value| {
        let metadata = &owner["metadata"];
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": metadata["name"], "uid": metadata["uid"], "blockOwnerDeletion": true})
    };
    owners.iter().map(reference).collect()
}

async fn create(api: &Api, name: &str, owners: &[&Value], finalizers: &[&str]) -> Value {
    let metadata =
        json!({"name": name, "ownerReferences": references(owners), "finalizers": finalizers});
    api.post(MAPS, json!({"metadata": metadata})).await.ok()
}

async fn release(api: &Api, path: &str) {
    api.patch(path, json!({"metadata": {"finalizers": null}}))
        .await
        .ok();
}

#[tokio::test(start_paused = true)]
async fn a_finalizer_holds_an_object() {
    let (_, api) = start();
    create(&api, "a", &[], &["example.com/hold"]).await;
    let marked = api.delete(MAP).await.ok();
    assert_eq!(
        marked["metadata"]["deletionTimestamp"],
        "2026-01-01T00:00:00Z"
    );
    assert_eq!(api.delete(MAP).await.ok(), marked);
    api.post(MAPS, named("a"))
        .await
        .fails(409, "object is being deleted");
    release(&api, MAP).await;
    assert!(!api.exists(MAP).await);
}

#[tokio::test(start_paused = true)]
async fn dependents_go_with_their_last_owner() {
    let (_, api) = start();
    let (a, b) = (
        create(&api, "a", &[], &[]).await,
        create(&api, "b", &[], &[]).await,
    );
    let child = create(&api, "child", &[&a, &b], &[]).await;
    create(&api, "grandchild", &[&child], &[]).await;
    api.delete(MAP).await.ok();
    assert_eq!(
        api.get(&path("child")).await.ok()["metadata"]["ownerReferences"],
        references(&[&b])
    );
    api.delete(&path("b")).await.ok();
    assert!(names(&api.get(MAPS).await.ok()).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_foreground_deletion_waits_for_dependents_all_the_way_down() {
    let (_, api) = start();
    let owner = create(&api, "a", &[], &[]).await;
    let child = create(&api, "child", &[&owner], &[]).await;
    create(&api, "grandchild", &[&child], &["example.com/hold"]).await;
    api.delete(&format!("{MAP}?propagationPolicy=Foreground"))
        .await
        .ok();
    assert_eq!(
        names(&api.get(MAPS).await.ok()),
        ["a", "child", "grandchild"]
    );
    release(&api, &path("grandchild")).await;
    assert!(names(&api.get(MAPS).await.ok()).is_empty());
}

#[tokio::test(start_paused = true)]
async fn owners_in_a_ring_do_not_wait_for_ever() {
    let (_, api) = start();
    let a = create(&api, "a", &[], &[]).await;
    let b = create(&api, "b", &[&a], &[]).await;
    api.patch(
        MAP,
        json!({"metadata": {"ownerReferences": references(&[&b])}}),
    )
    .await
    .ok();
    api.delete(&format!("{MAP}?propagationPolicy=Foreground"))
        .await
        .ok();
    assert!(names(&api.get(MAPS).await.ok()).is_empty());
}

#[tokio::test(start_paused = true)]
async fn orphans_stay() {
    let (_, api) = start();
    let owner = create(&api, "a", &[], &[]).await;
    create(&api, "child", &[&owner], &[]).await;
    api.delete(&format!("{MAP}?propagationPolicy=Orphan"))
        .await
        .ok();
    let left = api.get(MAPS).await.ok();
    assert_eq!(names(&left), ["child"]);
    assert!(left["items"][0]["metadata"]["ownerReferences"].is_null());
}

#[tokio::test(start_paused = true)]
async fn the_collector_catches_up_when_it_is_switched_on() {
    let (cluster, api) = start();
    cluster.set_enabled(Builtin::GarbageCollector, false);
    let owner = create(&api, "a", &[], &[]).await;
    create(&api, "child", &[&owner], &[]).await;
    api.delete(MAP).await.ok();
    assert!(api.exists(&path("child")).await);
    cluster.set_enabled(Builtin::GarbageCollector, true);
    assert!(!api.exists(&path("child")).await);
}

#[tokio::test(start_paused = true)]
async fn a_namespace_goes_once_it_is_empty() {
    let (_, api) = start();
    let (shop, maps) = (
        "/api/v1/namespaces/shop",
        "/api/v1/namespaces/shop/configmaps",
    );
    api.post(NAMESPACES, named("shop")).await.ok();
    assert!(api.exists(&format!("{shop}/serviceaccounts/default")).await);
    api.post(maps, named("free")).await.ok();
    api.post(
        maps,
        json!({"metadata": {"name": "held", "finalizers": ["example.com/hold"]}}),
    )
    .await
    .ok();

    assert_eq!(
        api.delete(shop).await.ok()["status"]["phase"],
        "Terminating"
    );
    assert_eq!(names(&api.get(maps).await.ok()), ["held"]);
    api.post(maps, named("late"))
        .await
        .fails(403, "because it is being terminated");
    let conditions = api.get(shop).await.ok()["status"]["conditions"].to_string();
    assert!(
        conditions.contains("example.com/hold in 1 resource instances"),
        "{conditions}"
    );

    release(&api, &format!("{maps}/held")).await;
    assert!(!api.exists(shop).await);
    api.delete("/api/v1/namespaces/default")
        .await
        .fails(403, "may not be deleted");
}
