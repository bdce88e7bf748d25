//! What is done to a fleet, and read from it, whether it is simulated or real.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use fleetlab::backend::{ClusterId, DEFAULT_WORKSPACE, NewCluster, management, real};
use fleetlab_controller::api::{self, BundleDeployment, GitRepo};
use fleetlab_controller::runtime::{Key, Kind, Kube, Resource, Scope};
use fleetlab_controller::sources::Changes;
use fleetlab_controller::sources::hosted::{GitHost, Hosts};
use fleetlab_manifest::{object, schema};
use fleetlab_plan::spec::BundleState;
use serde_json::{Value, json};

use crate::repository::OBJECTS;

/// The deployed objects by cluster, kind and name, less what a server makes up.
pub type Snapshot = BTreeMap<String, Value>;

pub fn kube(client: kube::Client) -> Kube {
    Kube::new(client, "bench")
}

/// Runs work that may spawn local tasks, on a paused clock or on the real one.
pub fn run<T>(is_paused: bool, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    match is_paused {
        true => runtime.enable_time().start_paused(true),
        false => runtime.enable_all(),
    };
    tokio::task::LocalSet::new().block_on(&runtime.build()?, work)
}

/// Applies one of Fleet's objects in the default workspace.
pub async fn apply<K: Kind>(
    hub: &Kube,
    name: &str,
    labels: Value,
    spec: Value,
) -> anyhow::Result<()> {
    let object = json!({
        "apiVersion": api::API_VERSION,
        "kind": K::RESOURCE.kind,
        "metadata": {"name": name, "labels": labels},
        "spec": spec,
    });
    let key = Key::new(DEFAULT_WORKSPACE, name);
    hub.of::<K>(&key).apply(&object).await?;
    Ok(())
}

/// Creates the workspaces and the Cluster objects.
pub async fn register(hub: &Kube, count: usize) -> anyhow::Result<Vec<NewCluster>> {
    let local = ClusterId::management().0;
    let namespaces = [DEFAULT_WORKSPACE, &local.namespace]
        .map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    real::install(hub, &namespaces).await?;
    let mut objects = management::workspaces().into_iter();
    let cluster = objects.find(|object| object["kind"] == "Cluster");
    let cluster = cluster.context("the management cluster is a Cluster")?;
    hub.of::<api::Cluster>(&local).apply(&cluster).await?;

    let mut clusters = Vec::new();
    for index in 0..count {
        let name = format!("edge-{index}");
        let labels = json!({"region": (["eu", "us", "asia"][index % 3])});
        apply::<api::Cluster>(hub, &name, labels, json!({})).await?;
        let id = ClusterId(Key::new(DEFAULT_WORKSPACE, name));
        clusters.push(NewCluster { id, minor: None });
    }
    Ok(clusters)
}

/// Commits to the repository `shop`, and returns the spec of a GitRepo that deploys that commit.
///
/// Naming the commit starts the work at once, so that no time is spent waiting for a poll.
pub fn commit(hosts: &Hosts, changes: Changes) -> anyhow::Result<Value> {
    let (branch, time) = (GitHost::DEFAULT_BRANCH, jiff::Timestamp::UNIX_EPOCH);
    let commit = hosts.git.commit("shop", branch, changes, "Release", time)?;
    let targets = json!([{"clusterSelector": {}}]);
    Ok(json!({"repo": "http://git.test/shop", "revision": commit, "targets": targets}))
}

pub async fn deploy(hub: &Kube, spec: Value) -> anyhow::Result<()> {
    apply::<GitRepo>(hub, "shop", json!({}), spec).await
}

pub fn is_ready(deployment: &BundleDeployment) -> bool {
    deployment.state() == BundleState::Ready && !deployment.spec.deployment_id.is_empty()
}

/// A cluster's deployments, which must be `bundles` in number, Ready, and complete.
pub async fn deployments(
    hub: &Kube,
    cluster: &ClusterId,
    bundles: usize,
) -> anyhow::Result<Vec<BundleDeployment>> {
    let scope = Scope::namespace(cluster.namespace());
    let found: Vec<BundleDeployment> = hub.list(BundleDeployment::RESOURCE, &scope).await?;
    ensure!(
        found.len() == bundles,
        "{cluster} has {} deployments",
        found.len()
    );
    for deployment in &found {
        ensure!(
            is_ready(deployment) && deployment.status.resources.len() == OBJECTS,
            "{} on {cluster}: {:#?}",
            deployment.metadata.name,
            deployment.status
        );
    }
    Ok(found)
}

/// Reads each object that a cluster's deployments list.
pub async fn snapshot(
    hub: &Kube,
    cluster: &ClusterId,
    kube: &Kube,
    bundles: usize,
) -> anyhow::Result<Snapshot> {
    let mut snapshot = Snapshot::new();
    let deployments = deployments(hub, cluster, bundles).await?;
    for listed in deployments.iter().flat_map(|it| &it.status.resources) {
        let known = schema::resource(&listed.api_version, &listed.kind).context("a custom kind")?;
        let resource = Resource {
            namespaced: known.namespaced,
            ..Resource::namespaced(known.api_version, known.kind, known.plural)
        };
        let key = Key::new(&listed.namespace, &listed.name);
        let name = format!("{} {key} on {cluster}", known.kind);
        let found = kube.at(&resource, &key).get::<Value>().await?;
        let mut found = found.with_context(|| format!("{name} is missing"))?;
        object::map_at(&mut found, &[]).remove("status");
        object::map_at(&mut found, &["metadata"])
            .retain(|key, _| matches!(&**key, "labels" | "annotations"));
        object::map_at(&mut found, &["spec"]).retain(|key, _| !key.starts_with("clusterIP"));
        snapshot.insert(name, found);
    }
    Ok(snapshot)
}

/// Fails at the first object that two sides have differently.
pub fn ensure_same([one, other]: [(&str, &Snapshot); 2]) -> anyhow::Result<()> {
    for name in one.1.keys().chain(other.1.keys()) {
        let [a, b] = [one, other].map(|(_, objects)| objects.get(name).unwrap_or(&Value::Null));
        if a != b {
            bail!("{name} differs.\n{}: {a}\n{}: {b}", one.0, other.0);
        }
    }
    Ok(())
}
