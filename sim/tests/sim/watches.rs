use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_watch_hears_only_of_its_namespace_and_name() {
    let (_, api) = start();
    let mut everywhere = api.watch("/api/v1/configmaps", "").await;
    let mut here = api.watch(MAPS, "").await;
    let mut by_name = api
        .watch("/api/v1/configmaps", "fieldSelector=metadata.name=b")
        .await;
    let mut single = api.watch(MAPS, "fieldSelector=metadata.name=a").await;
    api.post(MAPS, named("a")).await.ok();
    api.post("/api/v1/namespaces/kube-system/configmaps", named("b"))
        .await
        .ok();
    api.post(MAPS, named("c")).await.ok();
    assert_eq!(everywhere.events().await, ["ADDED a", "ADDED b", "ADDED c"]);
    assert_eq!(here.events().await, ["ADDED a", "ADDED c"]);
    assert_eq!(by_name.events().await, ["ADDED b"]);
    assert_eq!(single.events().await, ["ADDED a"]);
}

#[tokio::test(start_paused = true)]
async fn entering_and_leaving_a_selector_are_an_addition_and_a_deletion() {
    let (_, api) = start();
    api.post(MAPS, named("a")).await.ok();
    let mut watch = api.watch(MAPS, "labelSelector=seen").await;
    for value in [json!("1"), json!("2"), json!(null)] {
        api.patch(MAP, json!({"metadata": {"labels": {"seen": value}}}))
            .await
            .ok();
    }
    assert_eq!(watch.events().await, ["ADDED a", "MODIFIED a", "DELETED a"]);
}

#[tokio::test(start_paused = true)]
async fn a_watch_resumes_from_a_version_until_that_expires() {
    let (cluster, api) = start();
    let created = api.post(MAPS, named("a")).await.ok();
    let from = format!(
        "resourceVersion={}",
        text(&created["metadata"]["resourceVersion"])
    );
    api.delete(MAP).await.ok();
    assert_eq!(api.watch(MAPS, &from).await.events().await, ["DELETED a"]);

    cluster.simulation().advance(Duration::from_secs(600)).await;
    api.post(MAPS, named("b")).await.ok();
    assert_eq!(
        api.watch(MAPS, &from).await.events().await,
        ["ERROR 410", "end"]
    );
}

#[tokio::test(start_paused = true)]
async fn bookmarks_end_the_initial_events_and_the_watch() {
    let (cluster, api) = start();
    let bookmark = |object: serde_json::Value| {
        format!("BOOKMARK {}", text(&object["metadata"]["resourceVersion"]))
    };
    let first = bookmark(api.post(MAPS, named("a")).await.ok());
    let options = "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=60";
    let mut watch = api.watch(MAPS, options).await;
    assert_eq!(watch.events().await, ["ADDED a", &first]);

    let last = bookmark(
        api.post("/api/v1/namespaces/default/secrets", named("other"))
            .await
            .ok(),
    );
    cluster.simulation().advance(Duration::from_secs(60)).await;
    assert_eq!(watch.events().await, [&last, "end"]);
}

#[tokio::test(start_paused = true)]
async fn a_watcher_that_stops_reading_is_disconnected() {
    let (_, api) = start();
    api.post(
        MAPS,
        json!({"metadata": {"name": "a"}, "data": {"k": "x".repeat(1_000_000)}}),
    )
    .await
    .ok();
    let mut watch = api.watch(MAPS, "").await;
    let api = api.with(
        "accept",
        "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
    );
    for round in 0..70 {
        api.patch(
            MAP,
            json!({"metadata": {"labels": {"round": round.to_string()}}}),
        )
        .await
        .ok();
    }
    assert_eq!(watch.events().await, ["broken"]);
}
