//! Checks on the kinds that run, scale and protect pods.

use serde_json::{Value, json};

use super::{At, metadata, names};
use crate::rules::json::{Json, same_except};
use crate::rules::schedule::Schedule;

const MISMATCH: &str = "`selector` does not match template `labels`";

pub fn by_type(at: At, name: &str) {
    match name {
        "DeploymentSpec" => {
            replicated(at, "deployment");
            let deadline = at.get("progressDeadlineSeconds");
            if deadline.value.int() <= at.value["minReadySeconds"].int() {
                deadline.invalid("must be greater than minReadySeconds");
            }
        }
        "ReplicaSetSpec" => replicated(at, "deployment"),
        "DaemonSetSpec" => replicated(at, "daemonset"),
        "StatefulSetSpec" => {
            replicated(at, "statefulset");
            at.get("serviceName").conforms(names::dns_label);
            at.get("updateStrategy.rollingUpdate.partition")
                .non_negative();
            if at.value.at("updateStrategy.type") == "OnDelete"
                && at.get("updateStrategy.rollingUpdate").is_set()
            {
                at.get("updateStrategy.rollingUpdate")
                    .invalid("only allowed for updateStrategy 'RollingUpdate'");
            }
        }
        "DeploymentStrategy" => match at.value["type"].text() {
            "Recreate" => at
                .get("rollingUpdate")
                .forbid("may not be specified when strategy `type` is 'Recreate'"),
            "RollingUpdate" => rolling_update(at.get("rollingUpdate")),
            _ => at.unsupported(&["Recreate", "RollingUpdate"]),
        },
        "Job" => job(at),
        "JobSpec" => job_spec(at),
        "CronJob" => {
            if at.value["metadata"]["name"].text().len() > 52 {
                at.get("metadata.name")
                    .invalid("must be no more than 52 characters");
            }
            cron_job(at.get("spec"));
        }
        "HorizontalPodAutoscalerSpec" => {
            let (least, most) = (at.get("minReplicas"), at.get("maxReplicas"));
            if least.value.int() < 1 {
                least.invalid("must be greater than or equal to 1");
            }
            most.positive();
            if most.value.int() < least.value.int() {
                most.invalid("must be greater than or equal to `minReplicas`");
            }
        }
        "PodDisruptionBudgetSpec" => {
            let bounds = ["minAvailable", "maxUnavailable"].map(|key| at.get(key));
            if bounds.iter().all(At::is_set) {
                at.invalid("minAvailable and maxUnavailable cannot be both set");
            }
            bounds.into_iter().for_each(share);
        }
        _ => {}
    }
}

/// The spec of a kind that keeps pods running.
fn replicated(at: At, noun: &str) {
    for key in ["replicas", "minReadySeconds", "revisionHistoryLimit"] {
        at.get(key).non_negative();
    }
    let selector = at.get("selector");
    if (selector.is_set() || noun != "daemonset")
        && selector.require("")
        && selector.value.entries().next().is_none()
    {
        selector.invalid(&format!("empty selector is invalid for {noun}"));
    }
    selects_template(at);
    at.get("template.spec.restartPolicy").one_of(&["Always"]);
    let owner = match noun {
        "daemonset" => "DaemonSet",
        "statefulset" => "StatefulSet",
        _ => "ReplicaSet",
    };
    let deadline = at.get("template.spec.activeDeadlineSeconds");
    if deadline.is_set() {
        deadline.forbidden(&format!(
            "activeDeadlineSeconds in {owner} is not Supported"
        ));
    }
}

fn selects_template(spec: At) {
    let (selector, labels) = (spec.get("selector"), spec.get("template.metadata.labels"));
    let mut wanted = selector.value["matchLabels"].entries();
    if !selector.is_set() || wanted.any(|(key, value)| labels.value[key] != *value) {
        labels.invalid(MISMATCH);
    } else if selector.value["matchExpressions"].is_array() {
        match metadata::selector(selector.value) {
            Some(compiled) if compiled.matches(labels.value) => {}
            Some(_) => labels.invalid(MISMATCH),
            None => selector.invalid("invalid label selector"),
        }
    }
}

fn count_or_percent(at: At) {
    at.conforms(names::percent);
    at.non_negative();
}

/// A count, or a percentage of at most 100.
fn share(at: At) {
    count_or_percent(at);
    if at
        .text()
        .strip_suffix('%')
        .and_then(|digits| digits.parse::<u64>().ok())
        > Some(100)
    {
        at.invalid("must not be greater than 100%");
    }
}

fn rolling_update(at: At) {
    let (unavailable, surge) = (at.get("maxUnavailable"), at.get("maxSurge"));
    share(unavailable);
    count_or_percent(surge);
    if [unavailable, surge]
        .iter()
        .all(|amount| amount.value == 0 || amount.value == "0%")
    {
        unavailable.invalid("may not be 0 when `maxSurge` is 0");
    }
}

pub fn stateful_set_update(old: &Value, new: At) {
    let changeable = [
        "replicas",
        "ordinals",
        "template",
        "updateStrategy",
        "revisionHistoryLimit",
        "persistentVolumeClaimRetentionPolicy",
        "minReadySeconds",
    ];
    if !same_except(old, new.value, &changeable) {
        new.forbidden(
            "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', \
             'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and \
             'minReadySeconds' are forbidden",
        );
    }
}

fn job(at: At) {
    let spec = at.get("spec");
    let selector = spec.get("selector");
    let [name, uid] = ["name", "uid"].map(|key| &at.value["metadata"][key]);
    if spec.value["manualSelector"] != true && selector.is_set() {
        let generated = json!({
            "controller-uid": uid,
            "job-name": name,
            "batch.kubernetes.io/controller-uid": uid,
            "batch.kubernetes.io/job-name": name,
        });
        let labels = spec.get("template.metadata.labels");
        for (key, wanted) in generated.entries() {
            match labels.value.get(key) {
                None => labels
                    .key(key)
                    .required(&format!("must be '{}'", wanted.text())),
                Some(value) if value == wanted => {}
                Some(_) => labels
                    .key(key)
                    .with(labels.value)
                    .invalid(&format!("must be '{}'", wanted.text())),
            }
        }
        if metadata::selector(selector.value).is_some_and(|compiled| !compiled.matches(&generated))
        {
            selector.invalid("`selector` not auto-generated");
        }
    }
    selector.require("");
    selects_template(spec);
}

fn job_spec(at: At) {
    for key in [
        "parallelism",
        "completions",
        "activeDeadlineSeconds",
        "backoffLimit",
        "ttlSecondsAfterFinished",
    ] {
        at.get(key).non_negative();
    }
    if at.value["completionMode"] == "Indexed" {
        at.get("completions")
            .require("when completion mode is Indexed");
    }
    match at.get("template.spec.restartPolicy") {
        policy if policy.value == "Always" => {
            policy.required("valid values: \"OnFailure\", \"Never\"")
        }
        policy => policy.one_of(&["OnFailure", "Never"]),
    }
}

pub fn job_update(old_job: &Value, new: At) {
    let old = &old_job["spec"];
    if new.value["completionMode"] != "Indexed" {
        new.immutable(old, "completions");
    }
    new.immutable(old, "selector");
    let (before, after) = (&old["template"], &new.value["template"]);
    // Until it has started, a suspended Job may be steered to other nodes.
    let steerable = old["suspend"] == true && old_job["status"]["startTime"].is_null();
    let placement = ["affinity", "nodeSelector", "schedulingGates", "tolerations"];
    if !(steerable && same_except(&before["spec"], &after["spec"], &placement)) {
        new.immutable(old, "template");
    }
    for key in [
        "completionMode",
        "podFailurePolicy",
        "backoffLimitPerIndex",
        "managedBy",
        "successPolicy",
    ] {
        new.immutable(old, key);
    }
}

fn cron_job(spec: At) {
    let schedule = spec.get("schedule");
    if schedule.text().contains("TZ") {
        schedule.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead");
    } else if let (true, Err(problem)) = (schedule.require(""), Schedule::parse(schedule.text())) {
        schedule.invalid(&problem);
    }
    for key in [
        "startingDeadlineSeconds",
        "successfulJobsHistoryLimit",
        "failedJobsHistoryLimit",
    ] {
        spec.get(key).non_negative();
    }
    let selector = spec.get("jobTemplate.spec.selector");
    if selector.is_set() {
        selector.invalid("`selector` will be auto-generated");
    }
}

/// The counts in the status of a workload.
pub fn status(kind: &str, at: At) {
    if !matches!(
        kind,
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job"
    ) {
        return;
    }
    at.value
        .entries()
        .for_each(|(key, _)| at.get(key).non_negative());
    let count = |key: &str| at.value[key].int();
    for key in [
        "updatedReplicas",
        "readyReplicas",
        "availableReplicas",
        "currentReplicas",
    ] {
        if count(key) > count("replicas") {
            at.get(key)
                .invalid("cannot be greater than status.replicas");
        }
    }
    if count("availableReplicas") > count("readyReplicas") {
        at.get("availableReplicas")
            .invalid("cannot be greater than readyReplicas");
    }
}
