//! The six pieces of work that Fleet's own benchmark suite times, with files of our own.
//!
//! As there, the first four end when the objects exist. They are paused here, so that none is
//! still being deployed while the next is timed.

use std::ops::Range;

use fleetlab::backend::DEFAULT_WORKSPACE;
use fleetlab::backend::local::Local;
use fleetlab_controller::api::{Bundle, GitRepo};
use fleetlab_controller::runtime::{Key, Kind, Kube};
use fleetlab_controller::sources::Blob;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::real::{self, Cost, Fleet};
use crate::repository::OBJECTS;
use crate::site::{self, Snapshot};

const CLUSTERS: usize = 2;

/// What each piece of work cost, and what there was in the end.
type Run = (Vec<(String, Cost)>, Snapshot);

pub fn compare() -> anyhow::Result<()> {
    let mut runs = Vec::new();
    for (name, local) in real::contenders()? {
        runs.push((name, site::run(false, run(&local))?));
    }
    if let [(one, ours), (other, theirs)] = &runs[..] {
        site::ensure_same([(one, &ours.1), (other, &theirs.1)])?;
        println!("both made the same {} objects", ours.1.len());
    }
    if let Some((_, (works, _))) = runs.first() {
        real::print_heading();
        for (index, (work, _)) in works.iter().enumerate() {
            real::print(
                work,
                &Vec::from_iter(runs.iter().map(|(name, run)| (*name, run.0[index].1))),
            );
        }
    }
    Ok(())
}

async fn run(local: &Local) -> anyhow::Result<Run> {
    let mut fleet = Fleet::start(local, CLUSTERS).await?;
    let mut costs = Vec::new();
    for apps in [0..1, 1..51] {
        let count = apps.len();
        let create = async |hub: &Kube| create_bundles(hub, apps.clone(), OBJECTS).await;
        let total = apps.end * CLUSTERS;
        fleet
            .measure(create, |it| it.deployments.all().len() == total)
            .await?;
        let ready = |it: &Fleet| it.deployments.all().iter().all(|it| site::is_ready(it));
        let cost = fleet
            .measure(async |hub| unpause(hub, apps).await, ready)
            .await?;
        costs.push((format!("{count} unpaused to Ready"), cost));
    }
    let mut snapshot = fleet.snapshot(51).await?;

    for apps in [51..101, 101..251] {
        let (count, total) = (apps.len(), apps.end * CLUSTERS);
        let create = async |hub: &Kube| create_bundles(hub, apps, 1).await;
        let cost = fleet
            .measure(create, |it| it.deployments.all().len() == total)
            .await?;
        costs.push((format!("{count} Bundles to deployments"), cost));
    }

    let file = |app| {
        (
            format!("app-{app}/maps.yaml"),
            Some(Blob::File(maps(1).into())),
        )
    };
    let mut spec = site::commit(fleet.lab.hosts(), (0..50).map(file).collect())?;
    spec["paused"] = true.into();
    let folders = Vec::from_iter((0..50).map(|app| format!("app-{app}")));
    for repos in [1, 50] {
        let total = fleet.bundles.all().len() + folders.len();
        let create = async |hub: &Kube| {
            let each = folders
                .chunks(50 / repos)
                .enumerate()
                .map(async |(index, paths)| {
                    let mut spec = spec.clone();
                    spec["paths"] = paths.into();
                    site::apply::<GitRepo>(hub, &format!("of-{repos}-{index}"), json!({}), spec)
                        .await
                });
            try_join_all(each).await.map(drop)
        };
        let cost = fleet
            .measure(create, |it| it.bundles.all().len() == total)
            .await?;
        costs.push((format!("{repos} GitRepos to 50 Bundles"), cost));
    }
    for deployment in fleet.deployments.all() {
        let namespace = deployment.spec.staged_options.release_namespace();
        snapshot.insert(
            format!("BundleDeployment {}", deployment.key()),
            namespace.into(),
        );
    }
    fleet.lab.close(false).await;
    Ok((costs, snapshot))
}

/// ConfigMaps of 10 kB each.
fn maps(count: usize) -> String {
    let map = |index: usize| {
        let lines =
            (0..250).map(|line| format!("service.{index}.limit.{line} = {:016x}\n", line * 7919));
        let data = json!({"settings.ini": String::from_iter(lines)});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("map-{index}")}, "data": data});
        format!("---\n{}", fleetlab_manifest::yaml::to_string(&map))
    };
    (0..count).map(map).collect()
}

async fn create_bundles(hub: &Kube, apps: Range<usize>, objects: usize) -> anyhow::Result<()> {
    let content = Value::from(maps(objects));
    let each = apps.map(async |app| {
        let name = format!("app-{app}");
        let spec = json!({
            "paused": true,
            "defaultNamespace": name,
            "resources": [{"name": "maps.yaml", "content": content}],
            "targets": [{"clusterSelector": {}}],
        });
        site::apply::<Bundle>(hub, &name, json!({}), spec).await
    });
    try_join_all(each).await.map(drop)
}

async fn unpause(hub: &Kube, apps: Range<usize>) -> anyhow::Result<()> {
    let each = apps.map(async |app| {
        let key = Key::new(DEFAULT_WORKSPACE, format!("app-{app}"));
        let patch = json!({"spec": {"paused": false}});
        hub.of::<Bundle>(&key).merge(&patch).await
    });
    Ok(try_join_all(each).await.map(drop)?)
}
