//! Jobs, and their removal some time after they finish.

use fleetlab_manifest::object::ObjectId;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::pods::{self, Wanted};
use super::status::{self, after, is_due, set_counts};
use crate::builtin::Context;
use crate::conditions::{Condition, condition, stamp};
use crate::rules::json::Json;

pub(super) fn reconcile(context: &mut Context, job: Value) {
    let spec = &job["spec"];
    if spec["managedBy"]
        .as_str()
        .is_some_and(|manager| manager != "kubernetes.io/job-controller")
    {
        return;
    }
    let mut status = job["status"].clone();
    if finished_at(&status).is_none() {
        advance(context, &job, &mut status);
        super::wake_owner(context, &job);
    }
    if let (Some(finished), Some(ttl)) = (
        finished_at(&job["status"]).or(finished_at(&status)),
        spec["ttlSecondsAfterFinished"].as_i64(),
    ) && is_due(context, &job, after(finished, ttl))
    {
        let id = ObjectId::of(&job);
        status::write(context, job, status);
        context.delete(&id);
        return;
    }
    let pods = ["active", "succeeded", "failed"]
        .iter()
        .map(|key| status[key].int())
        .sum::<i64>();
    pods::mirror(context, &job, || {
        (0..pods).map(|_| Wanted {
            name: None,
            template: spec["template"].clone(),
        })
    });
    status::write(context, job, status);
}

/// When the Job completed or failed.
pub(super) fn finished_at(status: &Value) -> Option<Timestamp> {
    let ends = ["Complete", "Failed"].map(|name| condition(status, name));
    status::time(&ends.iter().find(|end| end["status"] == "True")?["lastTransitionTime"])
}

fn advance(context: &mut Context, job: &Value, status: &mut Value) {
    let (spec, now) = (&job["spec"], context.now());
    let set = |status: &mut Value, names: &[&str], is_true, reason, message| {
        for name in names {
            Condition {
                name,
                status: is_true,
                reason,
                message,
            }
            .set(status, Some("lastProbeTime"), now);
        }
    };
    status.put("ready", 0);
    status.put("terminating", 0);
    status.put("uncountedTerminatedPods", json!({}));
    status.cut("active");
    if spec["suspend"] == true {
        return set(
            status,
            &["Suspended"],
            "True",
            "JobSuspended",
            "Job suspended",
        );
    }
    if condition(status, "Suspended")["status"] == "True" {
        set(status, &["Suspended"], "False", "JobResumed", "Job resumed");
        status.cut("startTime");
    }
    status.or_put("startTime", stamp(now));
    let started = status::time(&status["startTime"]).unwrap_or(now);
    let parallelism = spec["parallelism"].int();
    let completions = spec["completions"].as_i64().unwrap_or(parallelism);
    let pod = &spec["template"]["spec"];
    if parallelism > 0 && !super::crashes(context, pod) {
        set_counts(status, &[("succeeded", completions)]);
        if spec["completionMode"] == "Indexed" && completions > 0 {
            let last = completions - 1;
            status.put(
                "completedIndexes",
                [String::from("0"), "0,1".into()]
                    .get(last as usize)
                    .cloned()
                    .unwrap_or(format!("0-{last}")),
            );
        }
        status.put("completionTime", stamp(now));
        let message = "Reached expected number of succeeded pods";
        return set(
            status,
            &["SuccessCriteriaMet", "Complete"],
            "True",
            "CompletionsReached",
            message,
        );
    }
    let failed = ["FailureTarget", "Failed"];
    if spec["activeDeadlineSeconds"]
        .as_i64()
        .is_some_and(|limit| is_due(context, job, after(started, limit)))
    {
        return set(
            status,
            &failed,
            "True",
            "DeadlineExceeded",
            "Job was active longer than specified deadline",
        );
    }
    if parallelism == 0 {
        return;
    }
    let failures = failures_by_now(context, job, started);
    let exhausted = failures > spec["backoffLimit"].int();
    match pod["restartPolicy"].text() {
        "Never" => status.put("failed", failures),
        _ => status.put(if exhausted { "failed" } else { "active" }, 1),
    }
    if exhausted {
        set(
            status,
            &failed,
            "True",
            "BackoffLimitExceeded",
            "Job has reached the specified backoff limit",
        );
    }
}

/// The first attempt fails at once, and the pause before each next one doubles from ten seconds up
/// to ten minutes.
fn failures_by_now(context: &mut Context, job: &Value, started: Timestamp) -> i64 {
    let (mut failures, mut next) = (1, after(started, 10));
    while failures <= job["spec"]["backoffLimit"].int() && is_due(context, job, next) {
        next = after(next, (10 << failures.min(6)).min(600));
        failures += 1;
    }
    failures
}
