//! Writing the status of a workload.

use std::time::Duration;

use fleetlab_manifest::object::ObjectId;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::builtin::Context;
use crate::rules::json::Json;

pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

/// The moment some seconds after `start`, or the nearer end of time.
pub(super) fn after(start: Timestamp, seconds: i64) -> Timestamp {
    let end = if seconds < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    start
        .checked_add(SignedDuration::from_secs(seconds))
        .unwrap_or(end)
}

/// Whether a moment has come. If not, the object is woken when it does.
pub(super) fn is_due(context: &mut Context, object: &Value, moment: Timestamp) -> bool {
    const LONGEST_SLEEP: Duration = Duration::from_secs(365 * 24 * 3600);
    let left = Duration::try_from(moment.duration_since(context.now())).unwrap_or_default();
    if !left.is_zero() {
        context.wake_after(left.min(LONGEST_SLEEP), &ObjectId::of(object));
    }
    left.is_zero()
}

/// Sets counts that are left out when they are zero.
pub(super) fn set_counts(status: &mut Value, counts: &[(&str, i64)]) {
    for &(key, count) in counts {
        status.put(key, Some(count).filter(|&count| count != 0));
    }
}

/// Stores a status, if it is new.
///
/// Like the other writes of these controllers, it is dropped if it is refused: whatever stands in
/// its way is a change of its own, and wakes the object again.
pub(super) fn write(context: &mut Context, mut object: Value, status: Value) {
    if object["status"] != status {
        object["status"] = status;
        let _ = context.update_status(object);
    }
}
