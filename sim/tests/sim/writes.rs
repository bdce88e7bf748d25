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
async fn the_two_event_apis_show_the_same_objects() {
    let (_, api) = start();
    let event = json!({"metadata": {"name": "a"}, "involvedObject": {"namespace": "default", "name": "web"}, "message": "done"});
    api.post("/api/v1/namespaces/default/events", event)
        .await
        .ok();
    let list = api
        .get("/apis/events.k8s.io/v1/events?fieldSelector=regarding.name=web")
        .await
        .ok();
    assert_eq!(list["items"][0]["note"], "done");
}

#[tokio::test(start_paused = true)]
async fn a_cluster_serves_the_apis_of_its_version() {
    let simulation = Simulation::new(0);
    let old = Api::new(simulation.cluster_at("old", 20).unwrap().client());
    let new = Api::new(simulation.cluster("new").client());
    assert_eq!(old.get("/version").await.ok()["minor"], "20");
    assert!(
        old.exists("/apis/batch/v1beta1/cronjobs").await
            && !old.exists("/apis/batch/v1/cronjobs").await
    );
    assert!(
        new.exists("/apis/batch/v1/cronjobs").await
            && !new.exists("/apis/batch/v1beta1/cronjobs").await
    );
    assert!(
        simulation.cluster_at("ancient", 3).is_err() && simulation.cluster_at("old", 20).is_err()
    );
}

#[tokio::test(start_paused = true)]
async fn what_is_not_simulated_says_so() {
    let (_, api) = start();
    api.get("/api/v1/namespaces/default/pods/a/log")
        .await
        .fails(501, "does not simulate pods/log");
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

const PODS: &str = "/api/v1/namespaces/default/pods";

fn pod(name: &str, class: &str) -> serde_json::Value {
    let spec = json!({"priorityClassName": class, "containers": [{"name": "c", "image": "i"}]});
    json!({"metadata": {"name": name}, "spec": spec})
}

#[tokio::test(start_paused = true)]
async fn a_pod_gets_the_priority_of_its_class() {
    let (_, api) = start();
    assert_eq!(
        api.post(PODS, pod("early", "")).await.ok()["spec"]["priority"],
        0
    );
    for (name, value, is_default) in [("usual", 5, true), ("high", 9, false)] {
        let class =
            json!({"metadata": {"name": name}, "value": value, "globalDefault": is_default});
        api.post("/apis/scheduling.k8s.io/v1/priorityclasses", class)
            .await
            .ok();
    }
    for (name, class, priority) in [
        ("a", "", 5),
        ("b", "high", 9),
        ("c", "system-node-critical", 2_000_001_000),
    ] {
        assert_eq!(
            api.post(PODS, pod(name, class)).await.ok()["spec"]["priority"],
            priority
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_s_containers_are_neither_added_to_nor_resized() {
    let (_, api) = start();
    api.post(PODS, pod("a", "")).await.ok();
    for subresource in ["ephemeralcontainers", "resize"] {
        let path = format!("{PODS}/a/{subresource}");
        api.get(&path).await.ok();
        api.patch(&path, json!({})).await.fails(501, subresource);
    }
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
