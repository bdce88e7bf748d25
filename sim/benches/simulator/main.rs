//! What a simulated cluster costs, beside a real control plane if `etcd` and `kube-apiserver` are on
//! PATH. Memory is read from `/proc`, so it is reported on Linux only.

mod real;

use std::time::{Duration, Instant};

use fleetlab_sim::{Cluster, Crds, Simulation};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace},
};
use kube::{
    Api, Client,
    api::{ObjectMeta, Patch, PatchParams},
};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const CLUSTERS: u32 = 10_000;
const WRITES: u32 = 100_000;
const DEPLOYMENTS: u32 = 5_000;
const REAL_WRITES: u32 = 2_000;
const REAL_CLIENTS: u32 = 16;

fn main() -> Result<()> {
    let paused = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()?;
    let (ready, idle_bytes) = paused.block_on(start_clusters())?;
    let create =
        paused.block_on(async { create_maps(Cluster::new().client(), 0..WRITES).await })?;
    println!(
        "simulated: ready in {ready:.1?}; {:.0} creates a second",
        1.0 / create.as_secs_f64()
    );
    if let Some(bytes) = idle_bytes {
        println!(
            "simulated: {:.1} KiB for an idle cluster and its client",
            bytes / 1024.0
        );
    }
    println!(
        "simulated: 20 prepared CRDs install in {:.1?}",
        paused.block_on(async { install_crds() })?
    );
    for stored in [10, 1_000_000] {
        println!(
            "simulated: a write takes {:.1?} with {stored} objects stored",
            paused.block_on(patch_among(stored))?
        );
    }

    let [new, same, changed] = paused.block_on(apply_deployments())?;
    println!(
        "simulated: applying a Deployment takes {new:.1?} if it is new, {same:.1?} if it is the same, {changed:.1?} if it changed"
    );

    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let Some(plane) = real::ControlPlane::start().await? else {
            println!("real: skipped, since etcd and kube-apiserver are not on PATH");
            return Ok(());
        };
        println!("real: ready in {:.2?} ({:.0} times as long)", plane.ready, plane.ready.div_duration_f64(ready));
        if let Some(bytes) = plane.process_ids().map(resident_bytes).sum::<Option<f64>>() {
            println!("real: {:.0} MiB when idle", bytes / f64::from(1 << 20));
        }
        let alone = create_maps(plane.client.clone(), 0..REAL_WRITES).await?;
        let share = REAL_WRITES / REAL_CLIENTS;
        let clients = (0..REAL_CLIENTS).map(|client| REAL_WRITES + client * share).map(|first| create_maps(plane.client.clone(), first..first + share));
        let together = futures::future::try_join_all(clients).await?.into_iter().max().unwrap_or_default() / REAL_CLIENTS;
        for (each, clients) in [(alone, 1), (together, REAL_CLIENTS)] {
            let (rate, ratio) = (1.0 / each.as_secs_f64(), each.div_duration_f64(create));
            println!("real: {rate:.0} creates a second, {clients} at a time ({ratio:.0} times as long)");
        }
        Ok(())
    })
}

/// The time until a new cluster has answered a request, and the memory that it then holds.
async fn start_clusters() -> Result<(Duration, Option<f64>)> {
    let simulation = Simulation::new(0);
    let (before, start) = (resident_bytes(std::process::id()), Instant::now());
    let mut clients = Vec::new();
    for number in 0..CLUSTERS {
        let namespaces =
            Api::<Namespace>::all(simulation.cluster(&format!("edge-{number}")).client());
        namespaces.get("default").await?;
        clients.push(namespaces);
    }
    let ready = start.elapsed() / CLUSTERS;
    let grown = resident_bytes(std::process::id())
        .zip(before)
        .map(|(after, before)| after - before);
    Ok((ready, grown.map(|bytes| bytes / f64::from(CLUSTERS))))
}

/// The mean time of a create, one after another.
async fn create_maps(client: Client, numbers: std::ops::Range<u32>) -> Result<Duration> {
    let maps = Api::<ConfigMap>::namespaced(client, "default");
    let (count, start) = (numbers.end - numbers.start, Instant::now());
    for number in numbers {
        let map = ConfigMap {
            metadata: ObjectMeta {
                name: Some(format!("map-{number}")),
                ..ObjectMeta::default()
            },
            data: Some([("key".to_owned(), format!("value-{number}"))].into()),
            ..ConfigMap::default()
        };
        maps.create(&Default::default(), &map).await?;
    }
    Ok(start.elapsed() / count)
}

/// The mean time of a patch, each to another of the `stored` objects.
async fn patch_among(stored: u32) -> Result<Duration> {
    let client = Cluster::new().client();
    create_maps(client.clone(), 0..stored).await?;
    let maps = Api::<ConfigMap>::default_namespaced(client);
    let start = Instant::now();
    for write in 0..WRITES {
        let name = format!("map-{}", write * 7919 % stored);
        maps.patch(
            &name,
            &Default::default(),
            &Patch::Merge(json!({"data": {"key": write.to_string()}})),
        )
        .await?;
    }
    Ok(start.elapsed() / WRITES)
}

/// The mean time of a server-side apply that creates, that changes nothing, and that changes an image.
async fn apply_deployments() -> Result<[Duration; 3]> {
    let deployments = Api::<Deployment>::default_namespaced(Cluster::new().client());
    let mut times = [Duration::ZERO; 3];
    for (time, image) in times.iter_mut().zip(["web:1", "web:1", "web:2"]) {
        let labels = json!({"app.kubernetes.io/name": "web", "app.kubernetes.io/instance": "shop"});
        let container = json!({
            "name": "web",
            "image": image,
            "ports": [{"name": "http", "containerPort": 8080}],
            "env": [{"name": "MODE", "value": "production"}, {"name": "PORT", "value": "8080"}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        });
        let mut deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"labels": labels},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}},
        });
        let start = Instant::now();
        for name in (0..DEPLOYMENTS).map(|number| format!("web-{number}")) {
            deployment["metadata"]["name"] = name.as_str().into();
            deployments
                .patch(
                    &name,
                    &PatchParams::apply("bench"),
                    &Patch::Apply(&deployment),
                )
                .await?;
        }
        *time = start.elapsed() / DEPLOYMENTS;
    }
    Ok(times)
}

fn install_crds() -> Result<Duration> {
    let crds = Crds::new((0..20).map(|number| {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "metadata": {"name": format!("kind{number}s.example.com")},
            "spec": {
                "group": "example.com",
                "scope": "Namespaced",
                "names": {"kind": format!("Kind{number}"), "plural": format!("kind{number}s")},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    }))?;
    let clusters: Vec<_> = (0..1000).map(|_| Cluster::new()).collect();
    let start = Instant::now();
    clusters.iter().for_each(|cluster| cluster.install(&crds));
    Ok(start.elapsed() / 1000)
}

fn resident_bytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0)
}
