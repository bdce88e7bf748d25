//! Schedule: opens and closes the windows in which some clusters deploy.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use croner::Cron;
use croner::parser::{CronParser, Seconds};
use fleetlab_manifest::object::parse_duration;
use fleetlab_plan::cluster::Matcher;
use fleetlab_plan::spec::ScheduleSpec;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

use super::Manager;
use super::members::Member;
use crate::api::{ClusterStatus, Schedule, ScheduleStatus};
use crate::runtime::{Key, Kube, Next};

const DAY_OF_MONTH: usize = 3;

impl Manager {
    pub(super) async fn reconcile_schedule(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let Some(schedule) = self.handled::<Schedule>(key) else {
            return Ok(Next::OnChange);
        };
        let mut status = ScheduleStatus {
            conditions: schedule.status.conditions.clone(),
            // A mistaken edit keeps these closed, so that a typo lifts no freeze.
            matching_clusters: schedule.status.matching_clusters.clone(),
            ..ScheduleStatus::default()
        };
        let next = self.follow_schedule(&schedule, &mut status);
        let error = next.as_ref().err().map(|error| format!("{error:#}"));
        status
            .conditions
            .set_outcome("Ready", error.as_deref(), self.env.now());
        self.put_status(kube, &*schedule, &status).await?;
        Ok(next.map_or(Next::OnChange, Next::After))
    }

    /// Fills in the status, and returns how long it will stay true.
    fn follow_schedule(
        &self,
        schedule: &Schedule,
        status: &mut ScheduleStatus,
    ) -> anyhow::Result<Duration> {
        let now = self.env.clock.now();
        let windows = Windows::parse(&schedule.spec, now)?;
        let matchers = matchers(&schedule.spec)?;
        // A window that began before the Schedule existed does not count.
        let earliest = now
            .checked_sub(windows.length)?
            .max(schedule.metadata.creation_timestamp.unwrap_or(now));
        let start = windows.start_after(earliest)?;
        let next_start = windows.start_after(now)?;
        let clusters = self
            .members
            .in_namespace(&schedule.metadata.namespace, &self.store);
        status.matching_clusters = clusters
            .iter()
            .filter(|member| matches(&matchers, member))
            .map(|member| member.key.name.clone())
            .collect();
        status.active = start <= now;
        status.next_start_time = next_start.to_string();
        let change = if status.active {
            start.checked_add(windows.length)?
        } else {
            next_start
        };
        Ok(now.duration_until(change).unsigned_abs())
    }

    /// Notes in a cluster's status whether a Schedule applies to it, and whether a window is open.
    pub(super) fn apply_schedules(&self, cluster: &Key, status: &mut ClusterStatus) {
        let mut schedules = self.store.schedules.in_namespace(&cluster.namespace);
        // Matched here, and not read from the Schedule's status, so that a new cluster never slips through.
        schedules.retain(|schedule| match matchers(&schedule.spec) {
            Ok(matchers) if !schedule.status.conditions.is_false("Ready") => {
                let member = self.members.get(cluster, &self.store);
                member.is_some_and(|member| matches(&matchers, &member))
            }
            _ => schedule.status.matching_clusters.contains(&cluster.name),
        });
        status.scheduled = !schedules.is_empty();
        status.active_schedule = schedules.iter().any(|schedule| schedule.status.active);
    }
}

fn matchers(spec: &ScheduleSpec) -> anyhow::Result<Vec<Matcher>> {
    spec.targets
        .clusters
        .iter()
        .map(|target| Ok(Matcher::new(&target.clusters)?))
        .collect()
}

fn matches(matchers: &[Matcher], member: &Member) -> bool {
    matchers
        .iter()
        .any(|matcher| matcher.matches(&member.facts))
}

struct Windows {
    cron: Cron,
    /// The 2 of the day `L-2`, which the parser knows only as `L`.
    days_early: Span,
    zone: TimeZone,
    length: Duration,
}

impl Windows {
    fn parse(spec: &ScheduleSpec, now: Timestamp) -> anyhow::Result<Self> {
        let quartz = CronParser::builder()
            .seconds(Seconds::Required)
            .alternative_weekdays(true)
            .sloppy_ranges(true)
            .build();
        let mut fields: Vec<_> = spec.schedule.split_whitespace().collect();
        let days_early = (fields
            .get(DAY_OF_MONTH)
            .and_then(|day| day.strip_prefix("L-")))
        .and_then(|days| days.parse::<i8>().ok())
        .filter(|days| (1..28).contains(days));
        if days_early.is_some() {
            fields[DAY_OF_MONTH] = "L";
        }
        let days_early = days_early.unwrap_or_default().days();
        let cron = quartz.parse(&fields.join(" ")).map_err(|error| {
            anyhow!(
                "invalid schedule {:?}: {error} It has six fields, starting with seconds.",
                spec.schedule
            )
        })?;
        // Fleet's "Local" is that of its container, which is UTC.
        let zone = match &*spec.location {
            "" | "Local" => TimeZone::UTC,
            name => TimeZone::get(name).with_context(|| format!("unknown time zone {name}"))?,
        };
        let length =
            parse_duration(&spec.duration).map_err(|error| anyhow!("invalid duration: {error}"))?;
        let windows = Self {
            cron,
            days_early,
            zone,
            length,
        };
        let first = windows.start_after(now)?;
        let gap = first.duration_until(windows.start_after(first)?);
        ensure!(
            length < gap.unsigned_abs(),
            "duration is too long and overlaps with the next execution time"
        );
        Ok(windows)
    }

    fn start_after(&self, time: Timestamp) -> anyhow::Result<Timestamp> {
        let whole = Timestamp::from_second(time.as_second())?.to_zoned(self.zone.clone());
        let start = self
            .cron
            .find_next_occurrence(&whole.checked_add(self.days_early)?, false)
            .map_err(|error| anyhow!("the schedule has no next start: {error}"))?;
        Ok(start.checked_sub(self.days_early)?.timestamp())
    }
}
