//! Deployments.

use fleetlab_manifest::object::{self, ObjectId};
use serde_json::{Value, json};

use super::rollout::{Revision, Rollout, Strategy, share};
use super::status::{self, after, is_due, set_counts};
use super::{Child, child_of, children};
use crate::builtin::Context;
use crate::conditions::{Condition, condition};
use crate::rules::json::Json;

const REVISION: &str = "deployment.kubernetes.io/revision";
const HASH: &str = "pod-template-hash";

pub(super) fn reconcile(context: &mut Context, mut deployment: Value) {
    let id = ObjectId::of(&deployment);
    let spec = &deployment["spec"];
    let wanted = spec["replicas"].int();
    let strategy = strategy(&spec["strategy"], wanted);
    let mut rollout = Rollout::take(context, &deployment);
    if spec["paused"] != true {
        rollout.adopt(&deployment);
    }
    rollout.advance(context, &deployment, wanted, strategy);

    let mut status = deployment["status"].clone();
    let available = rollout.sum(Revision::available);
    let pods = rollout.sum(|revision| revision.pods);
    set_counts(
        &mut status,
        &[
            (
                "observedGeneration",
                deployment["metadata"]["generation"].int(),
            ),
            ("replicas", pods),
            (
                "updatedReplicas",
                rollout.revisions.last().map_or(0, |current| current.pods),
            ),
            ("readyReplicas", rollout.sum(Revision::ready)),
            ("availableReplicas", available),
            ("unavailableReplicas", pods - available),
        ],
    );
    let tolerated = if spec["strategy"]["type"] == "Recreate" {
        0
    } else {
        strategy.unavailable
    };
    let (is_true, reason, message) = if available >= wanted - tolerated {
        (
            "True",
            "MinimumReplicasAvailable",
            "Deployment has minimum availability.",
        )
    } else {
        (
            "False",
            "MinimumReplicasUnavailable",
            "Deployment does not have minimum availability.",
        )
    };
    Condition {
        name: "Available",
        status: is_true,
        reason,
        message,
    }
    .set(&mut status, Some("lastUpdateTime"), context.now());
    set_progress(context, &deployment, &rollout, &mut status);

    if context
        .state()
        .is_observed(Child::ReplicaSet, &id.namespace)
    {
        mirror(context, &deployment, &rollout, strategy);
    }
    if let Some(current) = rollout.revisions.last() {
        let number = current.number.to_string();
        if object::annotation(&deployment, REVISION) != Some(&number) {
            // The annotation goes in with the status, which leaves the generation as it is.
            object::set_annotation(&mut deployment, REVISION, &number);
            deployment["status"] = Value::Null;
        }
    }
    rollout.keep(context, id);
    status::write(context, deployment, status);
}

fn strategy(strategy: &Value, wanted: i64) -> Strategy {
    let Some(rolling) = strategy.get("rollingUpdate") else {
        return Strategy {
            surge: 0,
            unavailable: wanted,
            kept: 0,
        };
    };
    let surge = share(&rolling["maxSurge"], wanted, true);
    let unavailable = share(&rolling["maxUnavailable"], wanted, false).max((surge == 0).into());
    Strategy {
        surge,
        unavailable: unavailable.min(wanted),
        kept: 0,
    }
}

fn set_progress(context: &mut Context, deployment: &Value, rollout: &Rollout, status: &mut Value) {
    let (spec, now) = (&deployment["spec"], context.now());
    let set = |status: &mut Value, is_true, reason, message: &str| {
        Condition {
            name: "Progressing",
            status: is_true,
            reason,
            message,
        }
        .set(status, Some("lastUpdateTime"), now);
    };
    if spec["paused"] == true {
        return set(
            status,
            "Unknown",
            "DeploymentPaused",
            "Deployment is paused",
        );
    }
    let current = rollout.current();
    let subject = format!(
        "ReplicaSet \"{}-{}\"",
        object::name(deployment),
        current.hash
    );
    let before = condition(status, "Progressing");
    let said =
        |reason: &str| before["reason"] == reason && before["message"].text().starts_with(&subject);
    let complete = current.available() == spec["replicas"].int()
        && rollout.sum(|each| each.pods) == current.pods;
    // Pods that fail after a rollout has ended do not start another.
    if complete || said("NewReplicaSetAvailable") {
        return set(
            status,
            "True",
            "NewReplicaSetAvailable",
            &format!("{subject} has successfully progressed."),
        );
    }
    if !said("ProgressDeadlineExceeded") {
        set(
            status,
            "True",
            "ReplicaSetUpdated",
            &format!("{subject} is progressing."),
        );
        let since =
            status::time(&condition(status, "Progressing")["lastUpdateTime"]).unwrap_or(now);
        if is_due(
            context,
            deployment,
            after(since, spec["progressDeadlineSeconds"].int()),
        ) {
            set(
                status,
                "False",
                "ProgressDeadlineExceeded",
                &format!("{subject} has timed out progressing."),
            );
        }
    }
}

/// Gives each revision its ReplicaSet.
fn mirror(context: &mut Context, deployment: &Value, rollout: &Rollout, strategy: Strategy) {
    let mut existing = children(context, deployment, "ReplicaSet");
    let wanted = deployment["spec"]["replicas"].int();
    for revision in &rollout.revisions {
        let name = format!("{}-{}", object::name(deployment), revision.hash);
        let found = existing
            .extract_if(.., |set| object::name(set) == name)
            .next();
        let mut set = found
            .clone()
            .unwrap_or_else(|| replica_set(deployment, revision, &name));
        set.put("spec.replicas", revision.pods);
        for (key, number) in [
            (REVISION, revision.number),
            ("deployment.kubernetes.io/desired-replicas", wanted),
            (
                "deployment.kubernetes.io/max-replicas",
                wanted + strategy.surge,
            ),
        ] {
            object::set_annotation(&mut set, key, &number.to_string());
        }
        let id = ObjectId::of(&set);
        let _ = match found {
            Some(found) if found == set => continue,
            Some(_) => context.update(set),
            None => context.create(set),
        };
        super::wake(context, &id);
    }
    for forgotten in existing {
        context.delete(&ObjectId::of(&forgotten));
    }
}

fn replica_set(deployment: &Value, revision: &Revision, name: &str) -> Value {
    let mut template = revision.template();
    object::set_label(&mut template, HASH, &revision.hash);
    let mut selector = deployment["spec"]["selector"].clone();
    selector["matchLabels"][HASH] = revision.hash.as_str().into();
    let content = json!({
        "metadata": {"labels": template["metadata"]["labels"]},
        "spec": {"minReadySeconds": deployment["spec"]["minReadySeconds"], "selector": selector, "template": template},
    });
    let mut set = child_of(deployment, "apps/v1", "ReplicaSet", &content);
    object::set_name(&mut set, name);
    set
}
