//! Schedule: opens and closes the windows in which some clusters deploy.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use croner::Cron;
use croner::parser::{CronParser, Seconds};
use fleetlab_manifest::object::parse_duration;
use fleetlab_plan::cluster::Matcher;
use fleetlab_plan::spec::ScheduleSpec;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Manager;
use super::members::Member;
use crate::api::{ClusterStatus, Schedule, ScheduleStatus};
use crate::runtime::{Key, Kube, Next};

impl Manager {
    pub(super) async fn reconcile_schedule(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let Some(schedule) = self
            .store
            .schedules
            .get(key)
            .filter(|schedule| self.handles(&schedule.metadata))
        else {
            return Ok(Next::OnChange);
        };
        let mut status = ScheduleStatus {
            conditions: schedule.status.conditions.clone(),
            ..ScheduleStatus::default()
        };
        let next = self.follow_schedule(&schedule, &mut status);
        let error = next.as_ref().err().map(|error| format!("{error:#}"));
        status
            .conditions
            .set_outcome("Ready", error.as_deref(), self.env.now());
        self.wrote::<Schedule>(
            kube.of::<Schedule>(key)
                .change_status(&schedule.status, &status)
                .await?,
        );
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
        schedules.retain(|schedule| {
            !schedule.status.conditions.is_false("Ready")
                && (self
                    .members
                    .get(cluster, &self.store)
                    .zip(matchers(&schedule.spec).ok()))
                .is_some_and(|(member, matchers)| matches(&matchers, &member))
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
        let cron = quartz.parse(&spec.schedule).map_err(|error| {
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
        let windows = Self { cron, zone, length };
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
            .find_next_occurrence(&whole, false)
            .map_err(|error| anyhow!("the schedule has no next start: {error}"))?;
        Ok(start.timestamp())
    }
}
