//! Fits a scenario's timers to real time.
//!
//! On the simulator every timer of up to a minute runs out between two steps. Here polls of that
//! length are made short instead, and a scenario that waits for a longer timer is skipped.

use std::time::Duration;

use fleetlab_manifest::object::{self, format_duration, parse_duration};
use serde_json::Value;

/// The longest that a controller waits unless it is told otherwise: its back-off. Waits are cut to it.
pub(super) const LONGEST_DEFAULT: Duration = Duration::from_secs(30);
const SIMULATED_WINDOW: Duration = Duration::from_secs(60);
pub(super) const SHORT_POLL: Duration = Duration::from_secs(2);
const INTERVALS: [&str; 2] = ["pollingInterval", "interval"];

/// Whether an object is one of Fleet's or of image automation's.
pub(super) fn is_gitops(object: &Value) -> bool {
    let group = object::group(object);
    group == "fleet.cattle.io" || group.ends_with(".toolkit.fluxcd.io")
}

fn duration(value: &Value) -> Option<Duration> {
    parse_duration(value.as_str()?)
        .ok()
        .filter(|duration| !duration.is_zero())
}

/// Shortens the polls of an object that is about to be applied.
pub(super) fn shorten(object: &mut Value) {
    let polls_by_default = object::kind(object) == "GitRepo";
    if !is_gitops(object) || !object["spec"].is_object() {
        return;
    }
    for field in INTERVALS {
        let interval = &object["spec"][field];
        let is_default = polls_by_default && field == "pollingInterval" && interval.is_null();
        if is_default || duration(interval).is_some_and(|interval| interval <= SIMULATED_WINDOW) {
            object["spec"][field] = format_duration(SHORT_POLL).into();
        }
    }
}

/// A timer of this object that would run out within `span`, but not within a wait that is cut.
pub(super) fn outlasting(object: &Value, span: Duration) -> Option<String> {
    let spec = &object["spec"];
    let seconds = |value: &Value| value.as_u64().map(Duration::from_secs);
    let mut timers = match object::kind(object) {
        "Job" => vec![seconds(&spec["ttlSecondsAfterFinished"])],
        _ if !is_gitops(object) => Vec::new(),
        "Schedule" => vec![Some(span)],
        "ClusterRegistrationToken" => vec![duration(&spec["ttl"])],
        "BundleDeployment" => vec![seconds(&spec["options"]["helm"]["timeoutSeconds"])],
        _ => INTERVALS.map(|field| duration(&spec[field])).into(),
    }
    .into_iter()
    .flatten();
    let timer =
        timers.find(|timer| *timer > LONGEST_DEFAULT && *timer <= span + SIMULATED_WINDOW)?;
    Some(format!(
        "it waits {} for a timer of {}",
        format_duration(timer),
        object::ObjectId::of(object)
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn git_repo(spec: &Value) -> Value {
        json!({"apiVersion": "fleet.cattle.io/v1alpha1", "kind": "GitRepo", "metadata": {"name": "shop"}, "spec": spec})
    }

    #[test]
    fn only_polls_that_fit_between_two_steps_are_shortened() {
        for (given, expected) in [
            (json!(null), "2s"),
            (json!("1m"), "2s"),
            (json!("10m"), "10m"),
        ] {
            let mut object = git_repo(&json!({"pollingInterval": given}));
            shorten(&mut object);
            assert_eq!(object["spec"], json!({"pollingInterval": expected}));
        }
    }

    #[test]
    fn a_long_timer_matters_only_to_a_wait_that_reaches_it() {
        let object = git_repo(&json!({"pollingInterval": "1h"}));
        assert_eq!(outlasting(&object, Duration::from_secs(600)), None);
        let reason = outlasting(&object, Duration::from_secs(3600));
        assert_eq!(
            reason.as_deref(),
            Some("it waits 1h0m0s for a timer of GitRepo shop")
        );
    }
}
