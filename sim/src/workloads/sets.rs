//! ReplicaSets, StatefulSets and DaemonSets.

use fleetlab_manifest::object::{self, ObjectId};
use serde_json::{Value, json};

use super::pods::{self, Wanted};
use super::rollout::{Revision, Rollout, Strategy, share};
use super::status::{self, set_counts};
use crate::builtin::Context;
use crate::rules::json::Json;

const REVISION_HASH: &str = "controller-revision-hash";

/// Pods stay as they are when the template changes.
const ON_DELETE: Strategy = Strategy {
    surge: 0,
    unavailable: 0,
    kept: i64::MAX,
};

fn rolled(context: &mut Context, set: &Value, wanted: i64, strategy: Strategy) -> Rollout {
    let mut rollout = Rollout::take(context, set);
    rollout.adopt(set);
    rollout.advance(context, set, wanted, strategy);
    rollout
}

fn finish(context: &mut Context, set: Value, rollout: Rollout, mut status: Value) {
    status.put("observedGeneration", set["metadata"]["generation"].clone());
    rollout.keep(context, ObjectId::of(&set));
    status::write(context, set, status);
}

/// A pod for each one that the rollout counts, oldest revision first.
fn each_pod(rollout: &Rollout) -> impl Iterator<Item = (&Revision, Value)> {
    let revisions = rollout.revisions.iter();
    revisions.flat_map(|revision| {
        std::iter::repeat_n((revision, revision.template()), revision.pods as usize)
    })
}

pub(super) fn replica_set(context: &mut Context, set: Value) {
    let rollout = rolled(context, &set, set["spec"]["replicas"].int(), ON_DELETE);
    let pods = rollout.sum(|revision| revision.pods);
    let mut status = set["status"].clone();
    status.put("replicas", pods);
    set_counts(
        &mut status,
        &[
            ("fullyLabeledReplicas", pods),
            ("readyReplicas", rollout.sum(Revision::ready)),
            ("availableReplicas", rollout.sum(Revision::available)),
        ],
    );
    pods::mirror(context, &set, || {
        each_pod(&rollout).map(|(_, template)| Wanted {
            name: None,
            template,
        })
    });
    finish(context, set, rollout, status);
}

pub(super) fn daemon_set(context: &mut Context, set: Value) {
    let nodes = node_count(context, set.at("spec.template.spec.nodeSelector"));
    let strategy = match set["spec"]["updateStrategy"].get("rollingUpdate") {
        Some(rolling) if set["spec"]["updateStrategy"]["type"] == "RollingUpdate" => Strategy {
            surge: share(&rolling["maxSurge"], nodes, true),
            unavailable: share(&rolling["maxUnavailable"], nodes, true),
            kept: 0,
        },
        _ => ON_DELETE,
    };
    let rollout = rolled(context, &set, nodes, strategy);
    let available = rollout.sum(Revision::available).min(nodes);
    let mut status = set["status"].clone();
    status.put("desiredNumberScheduled", nodes);
    status.put("currentNumberScheduled", nodes);
    status.put("numberReady", rollout.sum(Revision::ready).min(nodes));
    set_counts(
        &mut status,
        &[
            ("updatedNumberScheduled", rollout.current().pods),
            ("numberAvailable", available),
            ("numberUnavailable", nodes - available),
        ],
    );
    pods::mirror(context, &set, || {
        each_pod(&rollout).map(|(revision, mut template)| {
            object::set_label(&mut template, REVISION_HASH, &revision.hash);
            Wanted {
                name: None,
                template,
            }
        })
    });
    finish(context, set, rollout, status);
}

/// A cluster without Node objects behaves as if it had one node that suits every pod.
fn node_count(context: &mut Context, selector: &Value) -> i64 {
    let nodes = context.list("", "Node", None);
    let suits = |node: &&Value| {
        selector
            .entries()
            .all(|(key, value)| object::labels(node)[key] == *value)
    };
    if nodes.is_empty() {
        1
    } else {
        nodes.iter().filter(suits).count() as i64
    }
}

pub(super) fn stateful_set(context: &mut Context, set: Value) {
    let (spec, name) = (&set["spec"], object::name(&set));
    let wanted = spec["replicas"].int();
    let strategy = match &spec["updateStrategy"] {
        strategy if strategy["type"] == "OnDelete" => ON_DELETE,
        strategy => Strategy {
            surge: 0,
            unavailable: 1,
            kept: strategy.at("rollingUpdate.partition").int(),
        },
    };
    let mut rollout = rolled(context, &set, wanted, strategy);
    let mut status = set["status"].clone();
    if let Some(current) = rollout.revisions.last_mut()
        && current.available() == 0
        && spec["podManagementPolicy"] == "OrderedReady"
    {
        // No further pod starts until those before it are available.
        let started = status["updateRevision"] == format!("{name}-{}", current.hash);
        current.pods = current.pods.min(if started {
            status["updatedReplicas"].int().max(1)
        } else {
            1
        });
    }
    let (current, pods) = (rollout.current(), rollout.sum(|revision| revision.pods));
    let settled = rollout
        .revisions
        .iter()
        .find(|revision| revision.pods > 0)
        .unwrap_or(current);
    status.put("replicas", pods);
    status.put("availableReplicas", rollout.sum(Revision::available));
    status.put("collisionCount", 0);
    status.put("currentRevision", format!("{name}-{}", settled.hash));
    status.put("updateRevision", format!("{name}-{}", current.hash));
    set_counts(
        &mut status,
        &[
            ("readyReplicas", rollout.sum(Revision::ready)),
            ("currentReplicas", settled.pods),
            ("updatedReplicas", current.pods),
        ],
    );
    let first = spec["ordinals"]["start"].int();
    for ordinal in (first..first + pods).take(pods::MOST_PODS) {
        make_claims(context, &set, ordinal);
    }
    pods::mirror(context, &set, || {
        each_pod(&rollout)
            .zip(first..)
            .map(|((revision, template), ordinal)| member(&set, revision, template, ordinal))
    });
    finish(context, set, rollout, status);
}

fn claim_name(set: &Value, template: &Value, ordinal: i64) -> String {
    format!("{}-{}-{ordinal}", object::name(template), object::name(set))
}

fn make_claims(context: &mut Context, set: &Value, ordinal: i64) {
    for template in set["spec"]["volumeClaimTemplates"].items() {
        let mut claim = super::child_of(set, "v1", "PersistentVolumeClaim", template);
        object::set_name(&mut claim, &claim_name(set, template, ordinal));
        for (key, value) in set.at("spec.selector.matchLabels").entries() {
            object::set_label(&mut claim, key, value.text());
        }
        if set.at("spec.persistentVolumeClaimRetentionPolicy.whenDeleted") != "Delete" {
            claim.cut("metadata.ownerReferences");
        }
        if context.get(&ObjectId::of(&claim)).is_none() {
            let _ = context.create(claim);
        }
    }
}

fn member(set: &Value, revision: &Revision, mut template: Value, ordinal: i64) -> Wanted {
    let name = format!("{}-{ordinal}", object::name(set));
    object::set_label(
        &mut template,
        REVISION_HASH,
        &format!("{}-{}", object::name(set), revision.hash),
    );
    object::set_label(&mut template, "statefulset.kubernetes.io/pod-name", &name);
    object::set_label(
        &mut template,
        "apps.kubernetes.io/pod-index",
        &ordinal.to_string(),
    );
    template.put("spec.hostname", name.as_str());
    template.put("spec.subdomain", set["spec"]["serviceName"].clone());
    let claims = set["spec"]["volumeClaimTemplates"].items();
    let claimed = claims.iter().map(|claim| {
        json!({"name": object::name(claim), "persistentVolumeClaim": {"claimName": claim_name(set, claim, ordinal)}})
    });
    let own = template["spec"]["volumes"].items().iter();
    let own = own.filter(|volume| {
        claims
            .iter()
            .all(|claim| volume["name"] != object::name(claim))
    });
    let volumes: Vec<_> = claimed.chain(own.cloned()).collect();
    template.put("spec.volumes", volumes);
    Wanted {
        name: Some(name),
        template,
    }
}
