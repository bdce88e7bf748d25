//! Fleet's own way to the same objects: `fleet apply`, `fleet target` and `fleet deploy --dry-run`.
//!
//! `target` reads the clusters from an API server. It gets a simulated one, which is the quicker.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use fleetlab_controller::api;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::yaml;
use fleetlab_plan::release::{SET_HASH, SET_ID};
use fleetlab_sim::{Cluster, Crds, Served};
use futures::{StreamExt, TryStreamExt};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::{Value, json};

use crate::repository;

/// The sample is this many bundles for each core, on one cluster in so many.
const BUNDLES_PER_CORE: usize = 2;
const CLUSTER_STEP: usize = 19;

const TARGETS: &str =
    "{targets: [{clusterSelector: {}}], targetRestrictions: [{clusterSelector: {}}]}";

/// What a sample took by the wall clock, with every core in use, and what it gave.
pub struct Sample {
    /// For the whole repository.
    pub apply: Duration,
    /// For each bundle.
    pub target: Duration,
    /// For each deployment.
    pub deploy: Duration,
    /// By bundle and cluster.
    pub objects: BTreeMap<String, BTreeMap<String, Vec<Value>>>,
}

/// The program, and a folder for its inputs.
struct Fleet<'a> {
    program: &'a Path,
    root: &'a Path,
    scratch: &'a Path,
    cores: usize,
}

pub fn sample(program: &Path, root: &Path) -> anyhow::Result<Sample> {
    let scratch = tempfile::tempdir()?;
    let fleet = Fleet {
        program,
        root,
        scratch: scratch.path(),
        cores: std::thread::available_parallelism()?.get(),
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build()?.block_on(async {
        let served = management_cluster().await?;
        fs::write(fleet.scratch.join("kubeconfig"), served.kubeconfig())?;
        fleet.sample().await
    })
}

/// Objects in one order, whichever they were printed in.
pub fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(ObjectId::of);
    objects
}

async fn management_cluster() -> anyhow::Result<Served> {
    let hub = Cluster::new();
    hub.install(&Crds::new(api::crds())?);
    let resource =
        |group, version, kind| ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
    let owner = PatchParams::apply("bench");
    let workspace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "fleet-default"}});
    Api::<DynamicObject>::all_with(hub.client(), &resource("", "v1", "Namespace"))
        .patch("fleet-default", &owner, &Patch::Apply(workspace))
        .await?;
    let kind = resource("fleet.cattle.io", "v1alpha1", "Cluster");
    let clusters = Api::<DynamicObject>::namespaced_with(hub.client(), "fleet-default", &kind);
    for mut cluster in repository::clusters() {
        let name = object::name(&cluster).to_owned();
        cluster["status"] = json!({"namespace": format!("cluster-{name}")});
        let cluster = Patch::Apply(cluster);
        clusters.patch(&name, &owner, &cluster).await?;
        clusters.patch_status(&name, &owner, &cluster).await?;
    }
    Ok(hub.simulation().serve().await?)
}

impl Fleet<'_> {
    async fn sample(&self) -> anyhow::Result<Sample> {
        let (apply, applied) = self
            .run_each(
                "apply --output=- --namespace=fleet-default apps app-* --targets-file",
                &[TARGETS.into()],
            )
            .await?;
        // It prints one bundle after the other, with nothing between them.
        let applied = applied[0].replace("\napiVersion: ", "\n\0apiVersion: ");
        let bundles = applied.split('\0').take(BUNDLES_PER_CORE * self.cores);
        let bundles: Vec<String> = bundles.map(str::to_owned).collect();
        let (target, targeted) = self.run_each("target --bundle-file", &bundles).await?;

        let (mut inputs, mut deployments) = (Vec::new(), Vec::new());
        for output in targeted {
            let documents = yaml::parse_manifests(&output)?;
            let (content, all) = documents
                .split_first()
                .context("`target` printed nothing")?;
            ensure!(
                all.len() == repository::CLUSTERS,
                "`target` left clusters out"
            );
            for mut deployment in all.iter().step_by(CLUSTER_STEP).cloned() {
                // Only the first partition is released.
                deployment["spec"]["options"] = deployment["spec"]["stagedOptions"].take();
                inputs.push([content, &deployment].map(yaml::to_string).join("---\n"));
                deployments.push(deployment);
            }
        }
        let (deploy, deployed) = self
            .run_each(
                "deploy --dry-run --kube-version=1.34.0 --input-file",
                &inputs,
            )
            .await?;
        let mut objects: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
        for (deployment, output) in deployments.iter().zip(deployed) {
            let cluster = object::label(deployment, "fleet.cattle.io/cluster").unwrap_or_default();
            let namespace = deployment["spec"]["options"]["defaultNamespace"].as_str();
            let own = as_previewed(yaml::parse(&output)?, namespace.unwrap_or_default());
            let bundle = object::name(deployment).to_owned();
            objects
                .entry(bundle)
                .or_default()
                .insert(cluster.to_owned(), own);
        }
        Ok(Sample {
            apply,
            target,
            deploy,
            objects,
        })
    }

    /// Runs a command on a file of each text, one on each core. Returns the time for each, and what
    /// they printed.
    async fn run_each(
        &self,
        arguments: &str,
        inputs: &[String],
    ) -> anyhow::Result<(Duration, Vec<String>)> {
        let file = |index: usize| self.scratch.join(format!("{index}.yaml"));
        for (index, input) in inputs.iter().enumerate() {
            fs::write(file(index), input)?;
        }
        let start = Instant::now();
        let runs = futures::stream::iter(0..inputs.len()).map(async |index| {
            let mut command = tokio::process::Command::new(self.program);
            command.args(arguments.split(' ')).arg(file(index));
            command.env("KUBECONFIG", self.scratch.join("kubeconfig"));
            let output = command.current_dir(self.root).output().await;
            let output =
                output.with_context(|| format!("cannot run {}", self.program.display()))?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            ensure!(output.status.success(), "fleet {arguments}: {complaint}");
            Ok((index, String::from_utf8(output.stdout)?))
        });
        let outputs: BTreeMap<_, _> = runs.buffer_unordered(self.cores).try_collect().await?;
        let each = start.elapsed() / u32::try_from(inputs.len())?;
        Ok((each, outputs.into_values().collect()))
    }
}

/// `render` states each namespace, and leaves out test hooks and Fleet's ownership metadata.
fn as_previewed(printed: Value, namespace: &str) -> Vec<Value> {
    let mut objects = printed.as_array().cloned().unwrap_or_default();
    objects.retain(|object| object::annotation(object, "helm.sh/hook").is_none());
    for object in &mut objects {
        object::set_namespace(object, namespace);
        object::map_at(object, &["metadata", "labels"]).remove(SET_HASH);
        object::map_at(object, &["metadata", "annotations"]).remove(SET_ID);
        object::map_at(object, &["metadata"]).retain(|_, field| *field != json!({}));
    }
    sorted(objects)
}
