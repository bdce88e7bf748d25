//! The built-in workload controllers.

use std::time::Duration;

use fleetlab_manifest::schema;
use fleetlab_sim::{Builtin, Cluster, ObjectId};
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};

fn api(cluster: &Cluster, kind: &str) -> Api<DynamicObject> {
    let found = schema::resources()
        .iter()
        .find(|each| each.kind == kind)
        .unwrap();
    let resource = ApiResource {
        group: found.group.to_owned(),
        version: found.version.to_owned(),
        api_version: found.api_version.to_owned(),
        kind: kind.to_owned(),
        plural: found.plural.to_owned(),
    };
    if found.namespaced {
        Api::default_namespaced_with(cluster.client(), &resource)
    } else {
        Api::all_with(cluster.client(), &resource)
    }
}

async fn wait(cluster: &Cluster, seconds: u64) {
    cluster
        .simulation()
        .advance(Duration::from_secs(seconds))
        .await;
}

/// Applies the object named `a`, and gives it as it is a second later.
async fn apply(cluster: &Cluster, kind: &str, mut object: Value) -> Value {
    let resource = schema::resources()
        .iter()
        .find(|each| each.kind == kind)
        .unwrap();
    object["apiVersion"] = resource.api_version.into();
    object["kind"] = kind.into();
    object["metadata"]["name"] = "a".into();
    let options = PatchParams::apply("test").force();
    api(cluster, kind)
        .patch("a", &options, &Patch::Apply(object))
        .await
        .unwrap();
    wait(cluster, 1).await;
    get(cluster, kind).await
}

async fn get(cluster: &Cluster, kind: &str) -> Value {
    json!(api(cluster, kind).get_opt("a").await.unwrap())
}

/// One field of each object of a kind.
async fn column(cluster: &Cluster, kind: &str, pointer: &str) -> Vec<Value> {
    let objects = api(cluster, kind).list(&Default::default()).await.unwrap();
    let mut values: Vec<_> = objects
        .iter()
        .map(|each| json!(json!(each).pointer(pointer)))
        .collect();
    values.sort_by_key(Value::to_string);
    values
}

fn running(image: &str, more: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": image}]}});
    let mut spec = json!({"selector": {"matchLabels": {"app": "a"}}, "template": template});
    fleetlab_manifest::patch::merge(&mut spec, &more);
    json!({ "spec": spec })
}

fn job(image: &str, mut spec: Value) -> Value {
    spec["template"]["spec"] =
        json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": image}]});
    json!({ "spec": spec })
}

fn counts<const N: usize>(object: &Value, keys: [&str; N]) -> [i64; N] {
    keys.map(|key| object["status"][key].as_i64().unwrap_or(0))
}

fn replicas(object: &Value) -> [i64; 3] {
    counts(object, ["replicas", "updatedReplicas", "readyReplicas"])
}

fn reason<'a>(object: &'a Value, condition: &str) -> &'a str {
    let mut all = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|each| each["type"] == condition)
        .map_or("", |found| found["reason"].as_str().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_deployment_is_ready_within_a_second_and_has_no_pods_until_asked() {
    let cluster = Cluster::new();
    let deployment = apply(
        &cluster,
        "Deployment",
        running("app:1", json!({"replicas": 3})),
    )
    .await;
    assert_eq!(replicas(&deployment), [3, 3, 3]);
    assert_eq!(reason(&deployment, "Available"), "MinimumReplicasAvailable");
    assert_eq!(reason(&deployment, "Progressing"), "NewReplicaSetAvailable");
    assert_eq!(
        deployment["status"]["observedGeneration"],
        deployment["metadata"]["generation"]
    );
    assert!(
        cluster
            .simulation()
            .journal()
            .iter()
            .all(|entry| entry.kind() != "Pod")
    );

    assert_eq!(
        column(&cluster, "Pod", "/status/phase").await,
        ["Running"; 3]
    );
    apply(
        &cluster,
        "Deployment",
        running("app:2", json!({"replicas": 2})),
    )
    .await;
    assert_eq!(
        column(&cluster, "Pod", "/spec/containers/0/image").await,
        ["app:2"; 2]
    );
    assert_eq!(
        column(&cluster, "ReplicaSet", "/status/replicas").await,
        [0, 2]
    );

    api(&cluster, "Deployment")
        .delete("a", &DeleteParams::default())
        .await
        .unwrap();
    wait(&cluster, 60).await;
    assert!(column(&cluster, "Pod", "").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_crashing_rollout_keeps_the_old_pods_and_times_out() {
    let cluster = Cluster::new();
    cluster.crash_image("app:2");
    apply(
        &cluster,
        "Deployment",
        running("app:1", json!({"replicas": 4})),
    )
    .await;
    let stuck = apply(
        &cluster,
        "Deployment",
        running("app:2", json!({"replicas": 4})),
    )
    .await;
    assert_eq!(replicas(&stuck), [5, 2, 3]);
    assert_eq!(reason(&stuck, "Available"), "MinimumReplicasAvailable");
    assert_eq!(reason(&stuck, "Progressing"), "ReplicaSetUpdated");
    wait(&cluster, 600).await;
    assert_eq!(
        reason(&get(&cluster, "Deployment").await, "Progressing"),
        "ProgressDeadlineExceeded"
    );

    cluster.run_image("app:2");
    wait(&cluster, 1).await;
    assert_eq!(replicas(&get(&cluster, "Deployment").await), [4, 4, 4]);
}

#[tokio::test(start_paused = true)]
async fn pods_are_available_after_min_ready_seconds() {
    let cluster = Cluster::new();
    let early = apply(
        &cluster,
        "Deployment",
        running("app:1", json!({"minReadySeconds": 10})),
    )
    .await;
    assert_eq!(
        counts(&early, ["readyReplicas", "availableReplicas"]),
        [1, 0]
    );
    wait(&cluster, 10).await;
    assert_eq!(
        counts(&get(&cluster, "Deployment").await, ["availableReplicas"]),
        [1]
    );
}

#[tokio::test(start_paused = true)]
async fn a_deleted_pod_is_replaced() {
    let cluster = Cluster::new();
    apply(&cluster, "DaemonSet", running("app:1", json!({}))).await;
    let before = column(&cluster, "Pod", "/metadata/name").await;
    api(&cluster, "Pod")
        .delete(before[0].as_str().unwrap(), &DeleteParams::default())
        .await
        .unwrap();
    wait(&cluster, 1).await;
    let after = column(&cluster, "Pod", "/metadata/name").await;
    assert_eq!(after.len(), 1);
    assert_ne!(after, before);
}

#[tokio::test(start_paused = true)]
async fn a_stateful_set_has_claims_and_stops_at_its_first_broken_pod() {
    let cluster = Cluster::new();
    cluster.crash_image("app:2");
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let spec = json!({"replicas": 3, "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}]});
    assert_eq!(
        replicas(&apply(&cluster, "StatefulSet", running("app:1", spec.clone())).await),
        [3, 3, 3]
    );
    assert_eq!(
        column(&cluster, "PersistentVolumeClaim", "/status/phase").await,
        ["Bound"; 3]
    );

    let stuck = apply(&cluster, "StatefulSet", running("app:2", spec)).await;
    assert_eq!(replicas(&stuck), [3, 1, 2]);
    assert_ne!(
        stuck["status"]["currentRevision"],
        stuck["status"]["updateRevision"]
    );
    assert_eq!(
        column(&cluster, "Pod", "/metadata/name").await,
        ["a-0", "a-1", "a-2"]
    );
    let last = cluster
        .get(&ObjectId::new("", "Pod", "default", "a-2"))
        .unwrap();
    assert_eq!(
        last["status"]["containerStatuses"][0]["state"]["waiting"]["reason"],
        "CrashLoopBackOff"
    );

    api(&cluster, "StatefulSet")
        .delete("a", &DeleteParams::default())
        .await
        .unwrap();
    api(&cluster, "PersistentVolumeClaim")
        .delete("data-a-0", &DeleteParams::default())
        .await
        .unwrap();
    wait(&cluster, 1).await;
    assert_eq!(
        column(&cluster, "PersistentVolume", "/spec/claimRef/name").await,
        ["data-a-1", "data-a-2"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_completes_and_goes_after_its_time_to_live() {
    let cluster = Cluster::new();
    let done = apply(
        &cluster,
        "Job",
        job(
            "app:1",
            json!({"completions": 2, "ttlSecondsAfterFinished": 30}),
        ),
    )
    .await;
    assert_eq!(reason(&done, "Complete"), "CompletionsReached");
    assert_eq!(
        column(&cluster, "Pod", "/status/phase").await,
        ["Succeeded"; 2]
    );
    wait(&cluster, 30).await;
    assert_eq!(get(&cluster, "Job").await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn a_crashing_job_backs_off_and_fails() {
    let cluster = Cluster::new();
    cluster.crash_image("app:1");
    let trying = apply(&cluster, "Job", job("app:1", json!({"backoffLimit": 2}))).await;
    assert_eq!(
        (counts(&trying, ["failed"]), reason(&trying, "Failed")),
        ([1], "")
    );
    wait(&cluster, 30).await;
    let failed = get(&cluster, "Job").await;
    assert_eq!(
        (counts(&failed, ["failed"]), reason(&failed, "Failed")),
        ([3], "BackoffLimitExceeded")
    );
}

#[tokio::test(start_paused = true)]
async fn a_cron_job_runs_on_schedule_and_keeps_a_short_history() {
    let cluster = Cluster::new();
    let spec = json!({"schedule": "*/10 * * * *", "successfulJobsHistoryLimit": 2, "jobTemplate": job("app:1", json!({}))});
    apply(&cluster, "CronJob", json!({ "spec": spec })).await;
    wait(&cluster, 3630).await;
    let journal = cluster.simulation().journal();
    let started = journal
        .iter()
        .filter(|entry| entry.kind() == "Job" && entry.before().is_none());
    assert_eq!(started.count(), 6);
    assert_eq!(column(&cluster, "Job", "/status/succeeded").await, [1, 1]);
    assert!(get(&cluster, "CronJob").await["status"]["lastSuccessfulTime"].is_string());
}

#[tokio::test(start_paused = true)]
async fn a_cron_job_with_an_endless_starting_deadline_runs() {
    let cluster = Cluster::new();
    let spec = json!({"schedule": "* * * * *", "startingDeadlineSeconds": 999_999_999_999_i64, "jobTemplate": job("app:1", json!({}))});
    apply(&cluster, "CronJob", json!({ "spec": spec })).await;
    wait(&cluster, 90).await;
    assert_eq!(column(&cluster, "Job", "/status/succeeded").await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_load_balancer_gets_an_address_unless_switched_off() {
    let cluster = Cluster::new();
    cluster.set_enabled(Builtin::LoadBalancers, false);
    let waiting = apply(
        &cluster,
        "Service",
        json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
    )
    .await;
    assert_eq!(waiting["status"], json!({"loadBalancer": {}}));
    cluster.set_enabled(Builtin::LoadBalancers, true);
    wait(&cluster, 1).await;
    assert!(
        get(&cluster, "Service").await["status"]["loadBalancer"]["ingress"][0]["ip"].is_string()
    );
}

#[tokio::test(start_paused = true)]
async fn the_autoscaler_takes_over_replicas_once_it_is_on() {
    let cluster = Cluster::new();
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"});
    apply(
        &cluster,
        "HorizontalPodAutoscaler",
        json!({"spec": {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5}}),
    )
    .await;
    assert_eq!(
        replicas(
            &apply(
                &cluster,
                "Deployment",
                running("app:1", json!({"replicas": 1}))
            )
            .await
        ),
        [1, 1, 1]
    );
    cluster.set_enabled(Builtin::Autoscaler, true);
    wait(&cluster, 1).await;
    assert_eq!(replicas(&get(&cluster, "Deployment").await), [3, 3, 3]);
    assert_eq!(
        replicas(
            &apply(
                &cluster,
                "Deployment",
                running("app:1", json!({"replicas": 1}))
            )
            .await
        ),
        [3, 3, 3]
    );
}

#[tokio::test(start_paused = true)]
async fn the_ca_injector_writes_as_a_manager_of_its_own() {
    let cluster = Cluster::new();
    cluster.set_enabled(Builtin::CaInjector, true);
    apply(&cluster, "Secret", json!({"data": {"ca.crt": "Y2E="}})).await;
    let webhook = json!({"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], "clientConfig": {"url": "https://a.test"}});
    let annotations = json!({"cert-manager.io/inject-ca-from-secret": "default/a"});
    let body = json!({"metadata": {"annotations": annotations}, "webhooks": [webhook]});
    let injected = apply(&cluster, "ValidatingWebhookConfiguration", body).await;
    assert_eq!(injected["webhooks"][0]["clientConfig"]["caBundle"], "Y2E=");
    assert_eq!(
        injected["metadata"]["managedFields"][1]["manager"],
        "cert-manager-cainjector"
    );
}
