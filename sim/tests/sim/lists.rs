use std::time::Duration;

use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn selectors_pick_by_label_and_field() {
    let (_, api) = start();
    let secrets = "/api/v1/namespaces/default/secrets";
    api.post(
        secrets,
        json!({"metadata": {"name": "a", "labels": {"env": "prod", "environment": "x"}}}),
    )
    .await
    .ok();
    api.post(
        secrets,
        json!({"metadata": {"name": "a-1", "labels": {"environment": "prod"}}, "type": "x,y"}),
    )
    .await
    .ok();
    for (query, expected) in [
        ("labelSelector=env=prod", &["a"][..]),
        ("labelSelector=!env", &["a-1"]),
        ("fieldSelector=metadata.name=a", &["a"]),
        (
            "fieldSelector=metadata.name!=a,metadata.namespace==default",
            &["a-1"],
        ),
        ("fieldSelector=type=x%5C,y", &["a-1"]),
        ("fieldSelector=metadata.namespace=other", &[]),
    ] {
        assert_eq!(
            names(&api.get(&format!("{secrets}?{query}")).await.ok()),
            expected,
            "{query}"
        );
    }
    api.get(&format!("{secrets}?fieldSelector=data.k=v"))
        .await
        .fails(400, "field label not supported: data.k");
}

#[tokio::test(start_paused = true)]
async fn pages_come_from_one_snapshot_until_it_expires() {
    let (cluster, api) = start();
    for name in ["a", "b", "d", "e", "f"] {
        api.post(MAPS, named(name)).await.ok();
    }
    let first = api.get(&format!("{MAPS}?limit=2")).await.ok();
    assert_eq!(names(&first), ["a", "b"]);
    assert_eq!(first["metadata"]["remainingItemCount"], 3);

    api.post(MAPS, named("c")).await.ok();
    api.delete(&format!("{MAPS}/d")).await.ok();
    api.patch(&format!("{MAPS}/f"), json!({"data": {"k": "late"}}))
        .await
        .ok();
    let next = format!("{MAPS}?continue={}", text(&first["metadata"]["continue"]));
    let second = api.get(&format!("{next}&limit=2")).await.ok();
    assert_eq!(second["metadata"]["remainingItemCount"], 1);
    let rest = api.get(&next).await.ok();
    assert_eq!(names(&rest), ["d", "e", "f"]);
    assert!(rest["items"][2]["data"].is_null());

    cluster.simulation().advance(Duration::from_secs(600)).await;
    api.post(MAPS, named("g")).await.ok();
    api.get(&next).await.fails(410, "too old");
}

#[tokio::test(start_paused = true)]
async fn a_client_can_ask_for_metadata_alone() {
    let (_, api) = start();
    api.post(MAPS, json!({"metadata": {"name": "a"}, "data": {"k": "v"}}))
        .await
        .ok();
    let metadata = api.with(
        "accept",
        "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
    );
    let list = metadata.get(MAPS).await.ok();
    assert_eq!(names(&list), ["a"]);
    assert!(list["items"][0]["data"].is_null());
    api.with("accept", "text/html")
        .get(MAPS)
        .await
        .fails(406, "only the following media types");
}
