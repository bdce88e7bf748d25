//! Pods: those that workloads stand for, and what a kubelet would report of any pod.

use std::collections::BTreeMap;

use fleetlab_manifest::object::{self, ObjectId};
use serde_json::{Value, json};

use super::status;
use super::{Child, child_of, children, images};
use crate::builtin::{Builtin, Context};
use crate::conditions::{Condition, stamp};
use crate::rules::json::Json;

/// No more of one workload's pods are made than this, whatever its status counts.
pub(super) const MOST_PODS: usize = 5000;

/// A pod that should exist. Without a name it gets a generated one.
pub(super) struct Wanted {
    pub name: Option<String>,
    pub template: Value,
}

/// Makes the owner's pods the wanted ones, if anybody is looking.
pub(super) fn mirror<I: Iterator<Item = Wanted>>(
    context: &mut Context,
    owner: &Value,
    wanted: impl FnOnce() -> I,
) {
    if !context.enabled(Builtin::Pods)
        || !context
            .state()
            .is_observed(Child::Pod, object::namespace(owner))
    {
        return;
    }
    let identity = |name: Option<&str>, pod: &Value| {
        let revision = object::label(pod, "controller-revision-hash").map(str::to_owned);
        (name.map(str::to_owned), revision)
    };
    let mut spare = BTreeMap::<_, Vec<_>>::new();
    for pod in children(context, owner, "Pod") {
        let name = Some(object::name(&pod)).filter(|_| owner["kind"] == "StatefulSet");
        spare
            .entry(identity(name, &pod))
            .or_default()
            .push(ObjectId::of(&pod));
    }
    let mut missing: Vec<_> = wanted().take(MOST_PODS).collect();
    missing.retain(|pod| {
        spare
            .get_mut(&identity(pod.name.as_deref(), &pod.template))
            .and_then(Vec::pop)
            .is_none()
    });
    for id in spare.values().flatten() {
        context.delete(id);
    }
    for Wanted { name, template } in missing {
        let mut pod = child_of(owner, "v1", "Pod", &template);
        pod.put("metadata.generateName", format!("{}-", object::name(owner)));
        pod.put("metadata.name", name);
        if let Ok(created) = context.create(pod) {
            reconcile(context, created);
        }
    }
}

/// A pod runs, or completes if it is not restarted always, or crashes with its image.
pub(super) fn reconcile(context: &mut Context, pod: Value) {
    let (spec, mut status) = (&pod["spec"], pod["status"].clone());
    if status["phase"] == "Succeeded" || status["phase"] == "Failed" {
        return;
    }
    let now = context.now();
    status.or_put("startTime", stamp(now));
    if status["podIP"].is_null() {
        let ip = context.state().address([10, 244]);
        status.put("podIPs", json!([{ "ip": ip }]));
        status.put("podIP", ip);
    }
    let crashing: Vec<_> = images(spec).map(|image| context.crashes(image)).collect();
    let (of_init, of_main) = crashing.split_at(spec["initContainers"].items().len());
    let initialized = !of_init.contains(&true);
    let phase = match (spec["restartPolicy"].text(), crashing.contains(&true)) {
        ("Never", true) => "Failed",
        ("Never" | "OnFailure", false) => "Succeeded",
        _ if initialized => "Running",
        _ => "Pending",
    };
    let started = status["startTime"].clone();
    for (list, key, crashing) in [
        ("initContainers", "initContainerStatuses", of_init),
        ("containers", "containerStatuses", of_main),
    ] {
        let each = spec[list].items().iter().zip(crashing).map(|(container, &crashes)| {
            let ended = |code, reason| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": started}});
            let is_init = list == "initContainers";
            let state = match phase {
                _ if !is_init && !initialized => json!({"waiting": {"reason": "PodInitializing"}}),
                "Failed" if crashes => ended(1, "Error"),
                _ if crashes => json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off restarting failed container"}}),
                "Running" if !is_init || container["restartPolicy"] == "Always" => json!({"running": {"startedAt": started}}),
                _ => ended(0, "Completed"),
            };
            json!({
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": state["running"].is_object() || is_init && !crashes,
                "started": state["running"].is_object(),
                "restartCount": u8::from(crashes && phase != "Failed"),
                "lastState": {},
                "state": state,
            })
        });
        status.put(
            key,
            Some(each.collect::<Vec<_>>()).filter(|all| !all.is_empty()),
        );
    }
    status.put("phase", phase);
    let not_ready = match phase {
        "Succeeded" => "PodCompleted",
        "Failed" => "PodFailed",
        _ if crashing.contains(&true) => "ContainersNotReady",
        _ => "",
    };
    for (name, reason) in [
        (
            "Initialized",
            if initialized {
                ""
            } else {
                "ContainersNotInitialized"
            },
        ),
        ("Ready", not_ready),
        ("ContainersReady", not_ready),
        ("PodScheduled", ""),
    ] {
        let is_true = if reason.is_empty() { "True" } else { "False" };
        Condition {
            name,
            status: is_true,
            reason,
            message: "",
        }
        .set(&mut status, None, now);
    }
    status::write(context, pod, status);
}
