//! Tells people about markers that update nothing.

use fleetlab_plan::{Diagnostic, Quirk};

use crate::runtime::{Environment, EventType, Events};

/// A status message and a burst of Events must stay small, whatever a repository holds.
const MOST_SHOWN: usize = 10;

/// The problems as a status message. Each gets a Warning, unless it is in `told`, the last message.
pub(super) async fn marker_problems(
    problems: &[Diagnostic],
    told: Option<&str>,
    events: &Events<'_>,
    env: &Environment,
) -> Option<String> {
    if problems.is_empty() || env.profile.has(Quirk::ImageMarkersFailSilently) {
        return None;
    }
    let mut lines: Vec<_> = problems
        .iter()
        .take(MOST_SHOWN)
        .map(ToString::to_string)
        .collect();
    for line in lines
        .iter()
        .filter(|line| !told.is_some_and(|told| told.contains(*line)))
    {
        events
            .record(EventType::Warning, "UnresolvedMarker", line)
            .await;
    }
    if problems.len() > MOST_SHOWN {
        lines.push(format!("and {} more", problems.len() - MOST_SHOWN));
    }
    Some(lines.join("\n"))
}
