//! Holds `render` to what a scenario's clusters have ended up with.

use std::rc::Rc;
use std::sync::LazyLock;

use fleetlab_controller::api::BundleDeploymentStatus;
use fleetlab_controller::runtime::{Key, Scope};
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::quantity::Quantity;
use fleetlab_plan::Profile;
use regex::bytes::Regex;
use serde_json::{Value, json};

use super::fleet::documents::FLEET;
use super::fleet::{Deployed, Fleet, Member, Planned, Setup, Side};
use super::sources::Library;
use crate::backend::{ClusterId, RELEASE_PREFIX, private_folder};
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
    Regex::new(r"(?-u)\b(rand[A-Z]|gen[A-Z]|uuidv4|now\b|lookup\b|Revision|IsUpgrade|IsInstall|KubeVersion)").expect("the pattern is valid")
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
    let deployments = list(world, &hub, &["BundleDeployment"]).await?;
    let mut audit = Audit::default();
    if !deployments.iter().any(is_ready_and_current) {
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
    let id = |member: &Member| ClusterId(Key::new(&member.cluster.namespace, &member.cluster.name));
    let is_running =
        |id: &ClusterId| id.is_management() || world.members().any(|running| running == id);
    for member in fleet
        .members
        .iter_mut()
        .filter(|member| is_running(&id(member)))
    {
        member.give(
            list(
                world,
                &id(member),
                &["ConfigMap", "Secret", "CustomResourceDefinition"],
            )
            .await?,
        );
    }

    for deployment in deployments
        .iter()
        .filter(|deployment| is_ready_and_current(deployment))
    {
        let label =
            |key| object::label(deployment, &format!("fleet.cattle.io/{key}")).unwrap_or_default();
        let planned = fleet.bundle(&format!(
            "{}/{}",
            label("bundle-namespace"),
            label("bundle-name")
        ));
        let index = fleet.member_index(&format!(
            "{}/{}",
            label("cluster-namespace"),
            label("cluster")
        ));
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
            Some(Ok(deployed)) if reads_edited_values(world, &id(member), &deployed) => continue,
            Some(Ok(deployed)) => {
                compare(world, &fleet, member, &id(member), &deployed, deployment).await?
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

/// Whether its source has been read to the end, and its templates give the same at any time.
fn is_comparable(fleet: &Fleet, planned: &Planned) -> bool {
    let spec = serde_json::to_vec(&planned.bundle.spec).unwrap_or_default();
    has_no_complaint(&planned.owner.document.value)
        && is_bundle_ready(fleet, planned)
        && !HISTORICAL.is_match(&spec)
}

fn touches(world: &World, cluster: &ClusterId, id: &ObjectId) -> usize {
    world
        .backend()
        .versions(cluster, id)
        .iter()
        .filter(|version| version.actor == "a step")
        .count()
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

async fn compare(
    world: &World,
    fleet: &Fleet,
    member: &Member,
    cluster: &ClusterId,
    deployed: &Deployed,
    deployment: &Value,
) -> anyhow::Result<Vec<String>> {
    let release = &deployed.release;
    let mut found = Vec::new();
    let (expected, actual) = (
        format!("{}/{}:", release.namespace, release.name),
        &deployment["status"]["release"],
    );
    if !actual
        .as_str()
        .is_some_and(|actual| actual.starts_with(&expected))
    {
        found.push(format!("the release is {actual}, not {expected}"));
    }
    let held = deployment["status"]["resources"]
        .as_array()
        .map_or(0, Vec::len);
    if held != release.objects.len() {
        found.push(format!(
            "the release has {held} objects, not {}",
            release.objects.len()
        ));
    }
    let options = &deployed.options;
    let labels = fleetlab_plan::release::namespace_labels(options, &fleet.profile);
    let keys = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.namespace, "labels": labels, "annotations": options.namespace_annotations}});
    // What `ignore` covers keeps the value that it was created with.
    let has_ignored_keys = options
        .ignore
        .as_ref()
        .is_some_and(|ignore| !ignore.labels.is_empty() || !ignore.annotations.is_empty());
    for object in release
        .objects
        .iter()
        .map(|object| &*object.value)
        .chain([&keys])
        .filter(|_| !has_ignored_keys)
    {
        let id = fleet.id(member, release, object);
        if touches(world, cluster, &id) > 0 {
            continue;
        }
        let all = list(world, cluster, &[&id.kind]).await?;
        let live = all
            .iter()
            .find(|live| ObjectId::of(live) == id)
            .unwrap_or(&Value::Null);
        let fields = object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(field, _)| !["apiVersion", "stringData", "status"].contains(&field.as_str()));
        found.extend(
            fields
                .filter(|(field, wanted)| !holds(&live[field], wanted))
                .map(|(field, wanted)| {
                    format!("{id} has the {field} {}, not {wanted}", live[field])
                }),
        );
    }
    Ok(found)
}

/// Whether a stored value has all that was rendered. The server adds defaults and drops what is empty.
fn holds(live: &Value, rendered: &Value) -> bool {
    match rendered {
        Value::Object(fields) => fields.iter().all(|(key, value)| holds(&live[key], value)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .all(|(index, item)| holds(&live[index], item)),
        Value::Null => true,
        _ if live.is_null() => [json!(""), json!(0), json!(false)].contains(rendered),
        _ => {
            live == rendered
                || Quantity::from_value(live)
                    .ok()
                    .is_some_and(|live| Quantity::from_value(rendered).ok() == Some(live))
        }
    }
}
