//! CronJobs.

use fleetlab_manifest::object::{self, ObjectId};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::jobs::finished_at;
use super::status::{self, after, is_due};
use super::{child_of, children};
use crate::builtin::Context;
use crate::conditions::{condition, stamp};
use crate::rules::json::Json;
use crate::rules::schedule::Schedule;

pub(super) fn reconcile(context: &mut Context, cron_job: Value) {
    let spec = &cron_job["spec"];
    let mut status = cron_job["status"].clone();
    let mut jobs = children(context, &cron_job, "Job");
    jobs.sort_by_key(|job| std::cmp::Reverse(status::time(&job["metadata"]["creationTimestamp"])));
    let (mut active, finished): (Vec<_>, Vec<_>) = jobs
        .into_iter()
        .partition(|job| finished_at(&job["status"]).is_none());
    for (end, limit) in [
        ("Complete", "successfulJobsHistoryLimit"),
        ("Failed", "failedJobsHistoryLimit"),
    ] {
        let ended = finished
            .iter()
            .filter(|job| condition(&job["status"], end)["status"] == "True");
        for job in ended.skip(spec[limit].int() as usize) {
            context.delete(&ObjectId::of(job));
        }
    }
    let successes = finished.iter().map(|job| &job["status"]["completionTime"]);
    let latest = successes
        .chain([&status["lastSuccessfulTime"]])
        .filter_map(status::time)
        .max();
    status.put("lastSuccessfulTime", latest.map(stamp));

    if let Some(due) = latest_missed(context, &cron_job)
        && (active.is_empty() || spec["concurrencyPolicy"] != "Forbid")
    {
        if spec["concurrencyPolicy"] == "Replace" {
            active
                .drain(..)
                .for_each(|job| context.delete(&ObjectId::of(&job)));
        }
        let mut job = child_of(&cron_job, "batch/v1", "Job", &spec["jobTemplate"]);
        object::set_name(
            &mut job,
            &format!("{}-{}", object::name(&cron_job), due.as_second() / 60),
        );
        object::set_annotation(
            &mut job,
            "batch.kubernetes.io/cronjob-scheduled-timestamp",
            &stamp(due),
        );
        active.extend(context.create(job));
        status.put("lastScheduleTime", stamp(due));
    }
    let references = active.iter().map(|job| {
        let metadata = &job["metadata"];
        json!({"apiVersion": "batch/v1", "kind": "Job", "name": metadata["name"], "namespace": metadata["namespace"], "uid": metadata["uid"]})
    });
    status.put(
        "active",
        Some(references.collect::<Vec<_>>()).filter(|all| !all.is_empty()),
    );
    status::write(context, cron_job, status);
}

/// The latest scheduled time that has come and had no Job. The CronJob is woken at the next one.
fn latest_missed(context: &mut Context, cron_job: &Value) -> Option<Timestamp> {
    let spec = &cron_job["spec"];
    let schedule = Schedule::parse(spec["schedule"].text())
        .ok()
        .filter(|_| spec["suspend"] != true)?;
    let zone = spec["timeZone"]
        .as_str()
        .map_or(Ok(TimeZone::UTC), TimeZone::get)
        .ok()?;
    let created = status::time(&cron_job["metadata"]["creationTimestamp"])?;
    let mut since = status::time(&cron_job["status"]["lastScheduleTime"]).unwrap_or(created);
    if let Some(deadline) = spec["startingDeadlineSeconds"].as_i64() {
        since = since.max(after(context.now(), -deadline));
    }
    let times = std::iter::successors(schedule.next_after(since, &zone), |&time| {
        schedule.next_after(time, &zone)
    });
    times
        .take_while(|&time| is_due(context, cron_job, time))
        .last()
}
