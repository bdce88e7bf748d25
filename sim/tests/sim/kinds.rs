//! Which kinds are served, and what is peculiar to some.

use fleetlab_sim::Simulation;
use serde_json::json;

use crate::support::*;

const PODS: &str = "/api/v1/namespaces/default/pods";

fn pod(name: &str, class: &str) -> serde_json::Value {
    let spec = json!({"priorityClassName": class, "containers": [{"name": "c", "image": "i"}]});
    json!({"metadata": {"name": name}, "spec": spec})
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
async fn adding_to_or_resizing_a_pod_s_containers_is_not_simulated() {
    let (_, api) = start();
    api.post(PODS, pod("a", "")).await.ok();
    for subresource in ["ephemeralcontainers", "resize"] {
        let path = format!("{PODS}/a/{subresource}");
        api.get(&path).await.ok();
        api.patch(&path, json!({})).await.fails(501, subresource);
    }
}
