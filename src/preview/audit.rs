//! Holds `render` to what a scenario's clusters have ended up with.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use fleetlab_controller::api::BundleDeploymentStatus;
use fleetlab_controller::runtime::Scope;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::Profile;
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::fleet::documents::FLEET;
use super::fleet::{Deployed, Fleet, Member, Planned, Setup, Side, as_stored};
use super::sources::Library;
use crate::backend::{ClusterId, RELEASE_PREFIX, private_folder};
use crate::stored::{Items, holds};
use crate::world::World;

/// What the previews read from the management cluster.
const MANAGEMENT_KINDS: [&str; 12] = [
    "Cluster",
    "ClusterGroup",
    "GitRepo",
    "HelmOp",
    "Bundle",
    "BundleNamespaceMapping",
    "Policy",
    "GitRepoRestriction",
    "Project",
    "Namespace",
    "ConfigMap",
    "Secret",
];

/// Templates whose output depends on when, and how often, they have run.
static HISTORICAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(\{\{|\$\{)[^}]*\b(rand[A-Z]|gen[A-Z]|uuidv4|now\b|lookup\b|Revision|IsUpgrade|IsInstall|KubeVersion)").expect("the pattern is valid")
});

/// The outcome of an audit.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    /// How many deployments were compared.
    pub compared: usize,
    /// Each way in which a preview and a cluster differ.
    pub disagreements: Vec<String>,
}

/// Previews the fleet from its management cluster's objects, and compares each deployment that is
/// Ready and current, and whose objects no step has touched.
pub async fn audit(world: &World, profile: &Profile) -> anyhow::Result<Audit> {
    let hub = ClusterId::management();
    let mut deployments = list(world, &hub, &["BundleDeployment"]).await?;
    deployments.retain(is_ready_and_current);
    let mut audit = Audit::default();
    if deployments.is_empty() {
        return Ok(audit);
    }
    let objects = list(world, &hub, &MANAGEMENT_KINDS).await?;
    let folder = private_folder("fleetlab-")?;
    let file = folder.path().join("management");
    std::fs::write(
        &file,
        json!({"items": objects.iter().map(pinned).collect::<Vec<_>>()}).to_string(),
    )?;
    let library = Library::new(
        folder.path().to_owned(),
        None,
        world.backend().hosts().sources(),
        Rc::default(),
    );
    let setup = Setup {
        profile: profile.fresh(),
        management: vec![file],
        downstream: Vec::new(),
        kube_version: None,
        repo_name: None,
        paths: Vec::new(),
        relabel: Vec::new(),
        image_scans: true,
        show_secrets: true,
    };
    let [mut fleet] = Fleet::load([&Side {
        library: Rc::new(library),
        setup,
    }])
    .await?;
    let label = |deployment, key| {
        object::label(deployment, &format!("fleet.cattle.io/{key}")).unwrap_or_default()
    };
    let key = |deployment, namespace, name| {
        format!(
            "{}/{}",
            label(deployment, namespace),
            label(deployment, name)
        )
    };
    let clusters: BTreeSet<String> = (deployments.iter())
        .map(|deployment| key(deployment, "cluster-namespace", "cluster"))
        .collect();
    let is_running =
        |id: &ClusterId| id.is_management() || world.members().any(|running| running == id);
    for member in fleet
        .members
        .iter_mut()
        .filter(|member| clusters.contains(&member.key) && is_running(&member.id()))
    {
        member.give(
            list(
                world,
                &member.id(),
                &["ConfigMap", "Secret", "CustomResourceDefinition"],
            )
            .await?,
        );
    }

    for deployment in &deployments {
        let planned = fleet.bundle(&key(deployment, "bundle-namespace", "bundle-name"));
        let index = fleet.member_index(&key(deployment, "cluster-namespace", "cluster"));
        let (Some(planned), Some(index)) = (
            planned.filter(|planned| is_comparable(&fleet, planned)),
            index,
        ) else {
            continue;
        };
        let (member, subject) = (
            &fleet.members[index],
            format!("{} on {}", planned.key, fleet.members[index].key),
        );
        let found = match fleet.deploy(planned, member, &fleet.targets(planned)[index]) {
            Some(Ok(deployed)) if may_wait_with_an_edit(world, planned, &deployed) => continue,
            Some(Ok(deployed)) if reads_edited_values(world, &member.id(), &deployed) => continue,
            Some(Ok(deployed)) => {
                let subject = Subject {
                    world,
                    cluster: member.id(),
                    deployed: &deployed,
                    is_historical: is_historical(planned),
                };
                subject.compare(&fleet, member, deployment).await?
            }
            Some(Err(setback)) => vec![format!("it is Ready, but the preview has {setback:?}")],
            None => vec!["it is Ready, but the preview does not target it".to_owned()],
        };
        audit.compared += 1;
        audit.disagreements.extend(
            found
                .into_iter()
                .map(|difference| format!("{subject}: {difference}")),
        );
    }
    Ok(audit)
}

async fn list(world: &World, cluster: &ClusterId, kinds: &[&str]) -> anyhow::Result<Vec<Value>> {
    let mut all = Vec::new();
    for kind in kinds {
        for resource in world.backend().kinds(cluster, kind).await? {
            let listed: Vec<Value> = world.kube(cluster).list(&resource, &Scope::all()).await?;
            all.extend(
                listed
                    .into_iter()
                    .filter(|object| !object::name(object).starts_with(RELEASE_PREFIX))
                    .map(|mut object| {
                        (object["apiVersion"], object["kind"]) =
                            (json!(resource.api_version), json!(kind));
                        object::map_at(&mut object, &["metadata"]).remove("managedFields");
                        object
                    }),
            );
        }
    }
    Ok(all)
}

/// A GitRepo at the commit that it has read, and a HelmOp at the version that it has chosen.
fn pinned(object: &Value) -> Value {
    let mut pinned = object.clone();
    match (object::kind(object), &object["status"]) {
        ("GitRepo", status) if status["commit"].is_string() => {
            pinned["spec"]["revision"] = status["commit"].clone()
        }
        ("HelmOp", status) if status["version"].is_string() => {
            pinned["spec"]["helm"]["version"] = status["version"].clone()
        }
        _ => {}
    }
    pinned
}

fn is_ready_and_current(deployment: &Value) -> bool {
    let spec = &deployment["spec"];
    let status: BundleDeploymentStatus =
        serde_json::from_value(deployment["status"].clone()).unwrap_or_default();
    let id = |field: &str| spec[field].as_str().unwrap_or_default();
    status
        .state(id("deploymentID"), id("stagedDeploymentID"))
        .to_string()
        == "Ready"
        && spec["paused"] != true
        && spec["offSchedule"] != true
}

fn has_no_complaint(object: &Value) -> bool {
    let is_bad = |condition: &Value| {
        (condition["type"] == "Stalled") == (condition["status"] == "True")
            && condition["type"] != "Reconciling"
    };
    !object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .any(is_bad)
}

fn is_bundle_ready(fleet: &Fleet, planned: &Planned) -> bool {
    let id = ObjectId::new(
        FLEET,
        "Bundle",
        &planned.bundle.namespace,
        &planned.bundle.name,
    );
    fleet
        .management
        .get(&id)
        .is_some_and(|stored| has_no_complaint(&stored.value))
}

/// Whether its source has been read to the end.
fn is_comparable(fleet: &Fleet, planned: &Planned) -> bool {
    has_no_complaint(&planned.owner.document.value) && is_bundle_ready(fleet, planned)
}

fn is_historical(planned: &Planned) -> bool {
    let files = planned.content().into_iter();
    let mut files = files.flat_map(|content| content.files().values());
    let spec = &planned.bundle.spec;
    let options = serde_json::to_vec(&(&spec.options, &spec.targets)).unwrap_or_default();
    HISTORICAL.is_match(&options) || files.any(|file| HISTORICAL.is_match(file))
}

fn touches(world: &World, cluster: &ClusterId, id: &ObjectId) -> usize {
    world
        .backend()
        .versions(cluster, id)
        .iter()
        .filter(|version| version.actor == "a step")
        .count()
}

/// An edit of a copy's source waits for the bundle's dependencies, with no sign in its status.
fn may_wait_with_an_edit(world: &World, planned: &Planned, deployed: &Deployed) -> bool {
    let bundle = &planned.bundle;
    let mut sources = (deployed.values_from.iter())
        .map(|(copy, _)| ObjectId::new("", &copy.kind, &bundle.namespace, &copy.name));
    !bundle.spec.depends_on.is_empty()
        && sources.any(|source| touches(world, &ClusterId::management(), &source) > 1)
}

/// `valuesFrom` is not watched, so a later edit has not reached the release.
fn reads_edited_values(world: &World, cluster: &ClusterId, deployed: &Deployed) -> bool {
    let read = deployed
        .values_from
        .iter()
        .map(|(object, _)| object)
        .chain(&deployed.missing);
    read.into_iter().any(|object| {
        touches(
            world,
            cluster,
            &ObjectId::new("", &object.kind, &object.namespace, &object.name),
        ) > 1
    })
}

/// A deployment, as it was previewed and as a cluster holds it.
struct Subject<'a> {
    world: &'a World,
    cluster: ClusterId,
    deployed: &'a Deployed,
    /// If so, only which objects it has can be predicted.
    is_historical: bool,
}

impl Subject<'_> {
    async fn compare(
        &self,
        fleet: &Fleet,
        member: &Member,
        deployment: &Value,
    ) -> anyhow::Result<Vec<String>> {
        let Deployed {
            release, options, ..
        } = self.deployed;
        let mut found = Vec::new();
        let status = &deployment["status"];
        let expected = format!("{}/{}:", release.namespace, release.name);
        let actual = status["release"].as_str().unwrap_or_default();
        if !actual.starts_with(&expected) {
            found.push(format!("the release is {actual}, not {expected}"));
        }
        let labels = fleetlab_plan::release::namespace_labels(options, &fleet.profile);
        let keys = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.namespace, "labels": labels, "annotations": options.namespace_annotations}});
        let objects = release.objects.iter().map(|object| &*object.value);
        let (mut listed, mut gone) = (BTreeMap::new(), 0);
        for object in objects.chain([&keys]) {
            let id = fleet.id(member, release, object);
            if touches(self.world, &self.cluster, &id) > 0 {
                continue;
            }
            if !listed.contains_key(&id.kind) {
                let all = list(self.world, &self.cluster, &[&id.kind]).await?;
                listed.insert(id.kind.clone(), all);
            }
            let live = listed[&id.kind]
                .iter()
                .find(|live| ObjectId::of(live) == id);
            gone += usize::from(live.is_none());
            match live.cloned().or_else(|| self.expired(&id, object)) {
                Some(live) => found.extend(self.differences(&id, &live, &as_stored(object))),
                None => found.push(format!("{id} does not exist")),
            }
        }
        // An object that is gone is left out of the status if its absence is ignored.
        let held = status["resources"].as_array().map_or(0, Vec::len);
        let rendered = release.objects.len();
        if !(held..=held + gone).contains(&rendered) {
            found.push(format!("the release has {held} objects, not {rendered}"));
        }
        Ok(found)
    }

    /// A Job as it was before its TTL removed it.
    fn expired(&self, id: &ObjectId, rendered: &Value) -> Option<Value> {
        rendered["spec"].get("ttlSecondsAfterFinished")?;
        let versions = self.world.backend().versions(&self.cluster, id).into_iter();
        versions
            .map(|version| version.object)
            .rfind(|object| !object.is_null())
    }

    fn differences(&self, id: &ObjectId, live: &Value, rendered: &Value) -> Vec<String> {
        // What `ignore` covers keeps the value that it was created with.
        let ignore = self.deployed.options.ignore.iter();
        let mut ignored_keys = ignore.flat_map(|own| own.labels.iter().chain(&own.annotations));
        let has_ignored_keys = ignored_keys.next().is_some();
        let is_predicted = |field: &str| match field {
            "apiVersion" | "status" => false,
            "metadata" => !has_ignored_keys && !self.is_historical,
            _ => !self.is_historical,
        };
        let fields = rendered.as_object().into_iter().flatten();
        fields
            .filter(|(field, wanted)| {
                is_predicted(field) && !holds(&live[field], wanted, Items::InPlace)
            })
            .map(|(field, wanted)| format!("{id} has the {field} {}, not {wanted}", live[field]))
            .collect()
    }
}
