//! How a reconcile ends, and how that shows in conditions and Events.

use std::fmt::Display;
use std::time::Duration;

use fleetlab_manifest::object::{format_duration, parse_duration};
use jiff::Timestamp;

use super::api::{CommonStatus, Condition};
use crate::runtime::{EventType, Events, Metadata, Next};

const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";
/// Keeps a mistyped unit from hammering a host.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub(super) type Outcome = Result<Success, Failure>;

pub(super) enum Success {
    Ready {
        message: String,
        next: Next,
    },
    /// Something that it reads is about to be known, and will run it again.
    Pending,
}

pub(super) struct Failure {
    reason: &'static str,
    message: String,
    remedy: Remedy,
}

#[derive(PartialEq)]
enum Remedy {
    Retry,
    OtherObject,
    Edit,
}

impl Failure {
    /// It may pass by itself.
    pub fn retried(reason: &'static str, message: impl Display) -> Self {
        Self {
            reason,
            message: format!("{message:#}"),
            remedy: Remedy::Retry,
        }
    }

    /// It lasts until something that the object depends on changes.
    pub fn waiting(reason: &'static str, message: impl Display) -> Self {
        Self {
            remedy: Remedy::OtherObject,
            ..Self::retried(reason, message)
        }
    }

    /// It lasts until the object is edited.
    pub fn stalled(reason: &'static str, message: impl Display) -> Self {
        Self {
            remedy: Remedy::Edit,
            ..Self::retried(reason, message)
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::stalled("InvalidSpec", message)
    }

    pub fn unsupported(what: impl Display) -> Self {
        Self::stalled("Unsupported", format_args!("{what} is not supported"))
    }

    pub fn because(self, reason: &'static str, context: &str) -> Self {
        Self {
            reason,
            message: format!("{context}: {}", self.message),
            ..self
        }
    }
}

/// Sets the conditions, records a Warning for a new failure, and says when to run again.
pub(super) async fn conclude(
    outcome: Outcome,
    status: &mut CommonStatus,
    metadata: &Metadata,
    events: &Events<'_>,
    now: Timestamp,
) -> anyhow::Result<Next> {
    let condition = |r#type: &str, holds: bool, reason: &str, message: &str| {
        let holds = if holds { "True" } else { "False" };
        let same = status
            .conditions
            .iter()
            .find(|old| old.r#type == r#type && old.status == holds);
        Condition {
            r#type: r#type.into(),
            status: holds.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: metadata.generation,
            last_transition_time: same
                .map_or_else(|| now.to_string(), |old| old.last_transition_time.clone()),
        }
    };
    let (conditions, next) = match outcome {
        Ok(Success::Pending) => return Ok(Next::OnChange),
        Ok(Success::Ready { message, next }) => (
            vec![condition("Ready", true, "Succeeded", &message)],
            Ok(next),
        ),
        Err(Failure {
            reason,
            message,
            remedy,
        }) => {
            let mut conditions = vec![condition("Ready", false, reason, &message)];
            conditions.extend(
                (remedy == Remedy::Edit).then(|| condition("Stalled", true, reason, &message)),
            );
            if conditions != status.conditions {
                events.record(EventType::Warning, reason, &message).await;
            }
            (
                conditions,
                if remedy == Remedy::Retry {
                    Err(anyhow::anyhow!(message))
                } else {
                    Ok(Next::OnChange)
                },
            )
        }
    };
    status.conditions = conditions;
    status.observed_generation = metadata.generation;
    if let Some(request) = metadata.annotations.get(REQUESTED_AT) {
        status.last_handled_reconcile_at.clone_from(request);
    }
    next
}

/// Reads `spec.interval`, which is required.
pub(super) fn interval(text: &str) -> Result<Duration, Failure> {
    if text.is_empty() {
        return Err(Failure::invalid(
            "spec.interval is required: write it like `90s` or `1h30m`",
        ));
    }
    let interval = parse_duration(text)
        .map_err(|error| Failure::invalid(format_args!("spec.interval: {error}")))?;
    Ok(interval.max(SHORTEST_INTERVAL))
}

/// Reads `spec.timeout`.
pub(super) fn timeout(text: &str, default: Duration) -> Result<Duration, Failure> {
    match text {
        "" => Ok(default),
        text => parse_duration(text)
            .map_err(|error| Failure::invalid(format_args!("spec.timeout: {error}"))),
    }
}

/// Asks a source, giving up after `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = crate::sources::Result<T>>,
) -> crate::sources::Result<T> {
    let late = |_| {
        crate::sources::Error::Unavailable(format!("no answer within {}", format_duration(limit)))
    };
    tokio::time::timeout(limit, work).await.map_err(late)?
}

pub(super) fn check_provider(provider: &str) -> Result<(), Failure> {
    match provider {
        "" | "generic" => Ok(()),
        other => Err(Failure::unsupported(format_args!(
            "spec.provider {other:?}"
        ))),
    }
}
