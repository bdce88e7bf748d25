//! Plays one cluster in the simulator, to see what the controller really does there.
//!
//! Targeting and templating have been done, so each deployment goes in as a Bundle with its final
//! options, for a stand-in cluster.

mod downloads;
mod groundwork;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use anyhow::Context;
use fleetlab_controller::api::{self, BundleDeploymentStatus};
use fleetlab_controller::runtime::Key;
use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_manifest::schema;
use fleetlab_plan::spec::{BundleRef, BundleSpec, BundleState, ClusterCriteria, GitTarget};
use fleetlab_plan::{Diagnostic, Quirk};
use fleetlab_sim::Cluster;
use serde_json::{Value, json};

pub use groundwork::{Groundwork, without_server_fields};

use super::fleet::{Deployed, Fleet, Member, Planned, Problem, Setback};
use crate::backend::{ClusterId, DEFAULT_WORKSPACE, NewCluster, SimBackend};
use crate::runner::STACK_SIZE;
use crate::world::World;

const STAND_IN: &str = "stand-in";

/// A real management cluster may have other limits.
const NOT_STORED: &str = "the management cluster refuses the Bundle";

/// How many clusters one command plays at most.
pub const MOST_PLAYS: usize = 64;

/// For a cluster beyond [`MOST_PLAYS`].
pub fn too_many_shapes(cluster: &str) -> Problem {
    let reason = format!("not simulated: the fleet has more than {MOST_PLAYS} shapes of cluster");
    Problem {
        cluster: Some(cluster.to_owned()),
        ..Problem::new(Diagnostic::warning("not-simulated", reason))
    }
}

/// A deployment to play.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub planned: &'a Planned,
    pub deployed: &'a Deployed,
}

/// The cluster once it has come to rest with one set of deployments.
pub struct Rest {
    /// The errors, by bundle.
    pub failures: BTreeMap<String, String>,
    /// The UIDs of those objects of any of the sets that exist.
    pub objects: BTreeMap<ObjectId, String>,
}

/// Deploys each set in place of the one before.
pub fn play(
    fleet: &Fleet,
    member: &Member,
    groundwork: &Groundwork,
    sets: &[Vec<Part<'_>>],
) -> anyhow::Result<Vec<Rest>> {
    simulated(async || {
        // With that quirk nothing ever comes to rest, and `check` reports it by itself.
        let backend = SimBackend::new(fleet.profile.without(Quirk::RandomValuesRedeploy), 0)?;
        let simulation = backend.simulation().clone();
        let mut world = World::new(Box::new(backend), "");
        let (hub, id) = (
            ClusterId::management(),
            ClusterId(Key::new(DEFAULT_WORKSPACE, STAND_IN)),
        );
        world.start().await?;
        let outside = downloads::outside(world.backend().hosts().sources(), sets);
        world.backend_mut().reach_outside(outside)?;
        world.write(&hub, &[json!({"apiVersion": api::API_VERSION, "kind": "Cluster", "metadata": {"name": STAND_IN}, "spec": {}})]).await?;
        world
            .start_clusters(vec![NewCluster {
                id: id.clone(),
                minor: Some(member.minor()),
            }])
            .await?;
        world.write(&id, &groundwork.objects).await?;

        let watched: BTreeSet<ObjectId> = sets
            .iter()
            .flatten()
            .flat_map(|part| fleet.ids(member, part.deployed))
            .collect();
        let (mut rests, mut before): (_, &[Part<'_>]) = (Vec::new(), &[]);
        for set in sets {
            for gone in before
                .iter()
                .filter(|old| set.iter().all(|new| new.name() != old.name()))
            {
                world
                    .kube(&hub)
                    .of::<api::Bundle>(&Key::new(DEFAULT_WORKSPACE, gone.name()))
                    .delete()
                    .await?;
            }
            let (mut stored, mut refusals) = (Vec::new(), Vec::new());
            for part in set {
                match world.write(&hub, &[part.bundle(set)]).await {
                    Ok(_) => stored.push(*part),
                    Err(error) => refusals.push((
                        part.planned.key.clone(),
                        format!("{NOT_STORED}: {}", error.root_cause()),
                    )),
                }
            }
            world.backend_mut().disturb();
            world.backend_mut().settle().await?;
            let mut rest = rest(
                &simulation.cluster(&hub.label()),
                &simulation.cluster(&id.label()),
                &id,
                &stored,
                &watched,
            )?;
            rest.failures.extend(refusals);
            rests.push(rest);
            before = set;
        }
        Ok(rests)
    })
}

/// Runs on a thread and a paused clock of its own, as a simulation needs.
pub fn simulated<T: Send>(
    work: impl AsyncFnOnce() -> anyhow::Result<T> + Send,
) -> anyhow::Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()?;
        tokio::task::LocalSet::new().block_on(&runtime, work())
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn_scoped(scope, run)?;
        thread.join().ok().context("the simulator has crashed")?
    })
}

fn rest(
    hub: &Cluster,
    cluster: &Cluster,
    id: &ClusterId,
    set: &[Part<'_>],
    watched: &BTreeSet<ObjectId>,
) -> anyhow::Result<Rest> {
    let uid = |id: &ObjectId| {
        let found = cluster
            .get(id)
            .filter(|object| object["metadata"]["deletionTimestamp"].is_null())?;
        Some((id.clone(), found["metadata"]["uid"].as_str()?.to_owned()))
    };
    let mut rest = Rest {
        failures: BTreeMap::new(),
        objects: watched.iter().filter_map(uid).collect(),
    };
    for part in set {
        let deployment = hub.get(&ObjectId::new(
            "fleet.cattle.io",
            "BundleDeployment",
            &id.namespace(),
            part.name(),
        ));
        let mut deployment = deployment
            .with_context(|| format!("the bundle {} did not reach the cluster", part.name()))?;
        let status: BundleDeploymentStatus =
            serde_json::from_value(deployment["status"].take()).unwrap_or_default();
        let failed = ["Deployed", "Installed"]
            .into_iter()
            .find(|condition| status.conditions.is_false(condition));
        // One that only waits for a failed bundle has nothing of its own to report.
        let message = failed
            .map(|condition| status.conditions.message(condition))
            .filter(|message| !message.contains("dependent bundle(s)"));
        rest.failures
            .extend(message.map(|message| (part.planned.key.clone(), message.to_owned())));
    }
    Ok(rest)
}

impl Part<'_> {
    fn name(&self) -> &str {
        &self.planned.bundle.name
    }

    /// Whatever needs more of the real cluster than is known is left out: accounts, and waiting for
    /// real pods.
    fn bundle(&self, set: &[Part<'_>]) -> Value {
        let mut options = self.deployed.options.clone();
        options.service_account.clear();
        options.downstream_resources.clear();
        options.allowed_target_namespace_selector = None;
        let helm = options.helm.get_or_insert_default();
        helm.values = self.deployed.release.values.clone();
        helm.values_from.clear();
        (helm.disable_pre_process, helm.atomic, helm.timeout_seconds) = (true, false, 0);

        let earlier = set
            .iter()
            .filter(|other| self.planned.depends_on(other.planned) && !reaches(other, self, set));
        let applied = vec![
            BundleState::Ready,
            BundleState::NotReady,
            BundleState::Modified,
        ];
        let clusters = ClusterCriteria {
            cluster_name: STAND_IN.into(),
            ..ClusterCriteria::default()
        };
        let spec = BundleSpec {
            options,
            resources: self.planned.bundle.spec.resources.clone(),
            targets: vec![
                GitTarget {
                    name: STAND_IN.into(),
                    clusters,
                }
                .into(),
            ],
            depends_on: earlier
                .map(|other| BundleRef {
                    name: other.name().into(),
                    selector: None,
                    accepted_states: applied.clone(),
                })
                .collect(),
            ..BundleSpec::default()
        };
        json!({"apiVersion": api::API_VERSION, "kind": "Bundle", "metadata": {"name": self.name()}, "spec": spec})
    }

    /// One of [`Rest::failures`]. It is an error only if no assumption can have caused it.
    pub fn setback(&self, member: &Member, message: &str) -> Setback {
        let mut error = self.failure(message);
        let doubt = if message.contains("simulat") || message.starts_with(NOT_STORED) {
            Some("in the simulator")
        } else if error.rule == "ownership-clash" && self.planned.owner.is_made_up() {
            Some("if both bundles go to the same cluster")
        } else if error.rule == "unknown-kind"
            && member.version_is_assumed
            && self.deployed.all_objects().any(is_retired)
        {
            Some("if the version of Kubernetes is as assumed")
        } else if error.rule == "refused-object" && !self.deployed.missing.is_empty() {
            Some("without the values of `valuesFrom`")
        } else if error.rule == "refused-object" && member.is_made_up && self.planned.reads_cluster
        {
            Some("with a made-up cluster's placeholders")
        } else {
            self.planned.doubt(member)
        };
        let Some(doubt) = doubt else {
            return Setback::Failed(error);
        };
        error.message = format!("fails {doubt}: {}", error.message);
        Setback::Unknown(error)
    }

    /// At the object that the message names.
    fn failure(&self, message: &str) -> Diagnostic {
        let has = |words: &str| message.contains(words);
        let (rule, hint) = if has("invalid ownership metadata") {
            (
                "ownership-clash",
                "deploy the object from one bundle only, or set `helm.takeOwnership`",
            )
        } else if has("no matches for kind") {
            (
                "unknown-kind",
                "correct the `apiVersion`, or deploy its CRD from `crds/` or from a bundle in `dependsOn`",
            )
        } else if has("immutable") || has("updates to statefulset spec") {
            (
                "immutable-field",
                "give the object a new name, so that it is replaced, or delete it by hand",
            )
        } else {
            (
                "refused-object",
                "correct the field that the API server names",
            )
        };
        let is_named = |value: &Value| {
            has(object::kind(value))
                && (has(&format!("{:?}", object::name(value)))
                    || has(&format!("/{}", object::name(value))))
        };
        let objects = &self.deployed.release.objects;
        // The answer to an object that cannot be decoded gives only its kind.
        let only_of_its_kind = || {
            let is_of_kind = |value| has(&format!(": {} in version", object::kind(value)));
            let mut of_kind = objects.iter().filter(|object| is_of_kind(&object.value));
            of_kind.next().filter(|_| of_kind.next().is_none())
        };
        let named = objects
            .iter()
            .find(|object| is_named(&object.value))
            .or_else(only_of_its_kind);
        let place = named
            .and_then(|object| self.planned.place_of(object))
            .or_else(|| self.planned.place());
        Diagnostic::error(rule, message).at(place).hint(hint)
    }
}

/// Whether an object's API is built in, but not into every version.
fn is_retired(object: &Value) -> bool {
    schema::resource(object::api_version(object), object::kind(object))
        .is_some_and(|resource| resource.until.is_some())
}

/// Whether one part waits for another, through any others.
fn reaches(from: &Part<'_>, to: &Part<'_>, set: &[Part<'_>]) -> bool {
    let bundles: Vec<&Planned> = set.iter().map(|part| part.planned).collect();
    from.planned.key == to.planned.key || from.planned.chain_to(to.planned, &bundles).is_some()
}
