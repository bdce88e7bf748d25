use fleetlab_sim::Simulation;
use serde_json::json;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_stale_replacement_conflicts() {
    let (_, api) = start();
    let mut stale = api.post(MAPS, named("a")).await.ok();
    api.patch(MAP, json!({"data": {"k": "first"}})).await.ok();
    stale["data"] = json!({"k": "second"});
    api.put(MAP, &stale)
        .await
        .fails(409, "the object has been modified");
    assert_eq!(api.get(MAP).await.ok()["data"]["k"], "first");
}

#[tokio::test(start_paused = true)]
async fn writes_that_change_nothing_leave_no_trace() {
    let (cluster, api) = start();
    let stored = api
        .post(MAPS, json!({"metadata": {"name": "a"}, "data": {"k": "v"}}))
        .await
        .ok();
    cluster.simulation().settle().await.unwrap();
    assert_eq!(api.put(MAP, &stored).await.ok(), stored);
    assert_eq!(
        api.patch(MAP, json!({"data": {"k": "v", "absent": null}}))
            .await
            .ok(),
        stored
    );
    let tried = api
        .patch(&format!("{MAP}?dryRun=All"), json!({"data": {"k": "w"}}))
        .await
        .ok();
    assert_eq!(tried["data"]["k"], "w");
    api.delete(&format!("{MAP}?dryRun=All")).await.ok();
    assert_eq!(api.get(MAP).await.ok(), stored);
    assert_eq!(cluster.simulation().journal().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_body_must_agree_with_the_path() {
    let (_, api) = start();
    let elsewhere = json!({"metadata": {"name": "a", "namespace": "kube-system"}});
    api.post(MAPS, elsewhere)
        .await
        .fails(400, "does not match the namespace");
    api.post(MAPS, named("a")).await.ok();
    api.put(MAP, &named("b"))
        .await
        .fails(400, "does not match the name on the URL");
    api.post(MAPS, named("a"))
        .await
        .fails(409, r#"configmaps "a" already exists"#);
    api.post("/api/v1/namespaces/none/configmaps", named("a"))
        .await
        .fails(404, r#"namespaces "none" not found"#);
}

#[tokio::test(start_paused = true)]
async fn malformed_oversized_and_deep_bodies_are_refused() {
    let (_, api) = start();
    let post = async |media, body: String| api.send("POST", MAPS, media, body).await;
    post("application/json", r#"{"metadata":"#.into())
        .await
        .fails(400, "EOF");
    post("application/json", "[]".into())
        .await
        .fails(400, "not an object");
    post("text/plain", "{}".into())
        .await
        .fails(415, "unknown format");
    post("application/json", " ".repeat((3 << 20) + 1))
        .await
        .fails(413, "limit is 3145728");
    post("application/json", "[".repeat(100_000))
        .await
        .fails(400, "recursion limit");
    assert_eq!(
        post("application/yaml", "[".repeat(100_000)).await.code,
        400
    );
}

#[tokio::test(start_paused = true)]
async fn a_repeated_field_is_found_however_the_text_is_spaced() {
    let (_, api) = start();
    let strictly = format!("{MAPS}?fieldValidation=Strict&dryRun=All");
    let post = async |data| {
        api.send(
            "POST",
            &strictly,
            "application/json",
            format!(r#"{{"metadata":{{"name":"a"}},"data":{data}}}"#),
        )
        .await
    };
    post(r#"{"k":"1","k":"2"}"#)
        .await
        .fails(400, r#"duplicate field "data.k""#);
    post("{\"k\"\n:\"1\",\"k\" :\"2\"}")
        .await
        .fails(400, r#"duplicate field "data.k""#);
    post(r#"{"k":"{\"k\":1,\"k\":2}"}"#).await.ok();
}

/// From the third cluster on, a write that was made before is repeated and not worked out.
#[tokio::test(start_paused = true)]
async fn a_write_ends_on_each_cluster_as_it_would_on_its_own() {
    async fn converse(api: &Api, variant: usize) -> Vec<(u16, String)> {
        let apply = async |manager: &str, value: &str| {
            let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": value}});
            let path = format!("{MAP}?fieldManager={manager}");
            api.send("PATCH", &path, "application/apply-patch+yaml", map)
                .await
        };
        let mut replies = Vec::new();
        match variant {
            0 => replies.push(api.post(MAPS, named("b")).await),
            1 => replies.push(apply("rival", "theirs").await),
            2 => replies.push(api.delete("/api/v1/namespaces/kube-node-lease").await),
            _ => replies.push(api.post(NAMESPACES, named("shop")).await),
        }
        let generated = json!({"metadata": {"generateName": "g-"}});
        replies.extend([
            apply("one", "first").await,
            apply("one", "first").await,
            apply("one", "second").await,
            api.patch(MAP, json!({"metadata": {"resourceVersion": replies[0].body["metadata"]["resourceVersion"]}})).await,
            api.post(MAPS, named("b")).await,
            api.post("/api/v1/namespaces/shop/configmaps", named("c")).await,
        ]);
        api.post(MAPS, generated.clone()).await.ok();
        api.post(MAPS, generated).await.ok();
        let without_uid = |mut reply: Reply| {
            reply.body["metadata"]["uid"].take();
            (reply.code, reply.body.to_string())
        };
        replies.into_iter().map(without_uid).collect()
    }

    let fleet = Simulation::new(0);
    for (index, variant) in [3, 3, 3, 0, 1, 2, 3, 1, 1, 0].into_iter().enumerate() {
        let among_others = Api::new(fleet.cluster(&index.to_string()).client());
        assert_eq!(
            converse(&among_others, variant).await,
            converse(&start().1, variant).await
        );
    }
}
