//! Writing the status of a workload.

use std::time::Duration;

use fleetlab_manifest::object::ObjectId;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::builtin::Context;
use crate::rules::json::Json;

/// A time as objects hold it.
pub(super) fn stamp(time: Timestamp) -> String {
    format!("{time:.0}")
}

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

pub(super) fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut conditions = status["conditions"].items().iter();
    conditions
        .find(|each| each["type"] == name)
        .unwrap_or(&Value::Null)
}

/// One entry of `status.conditions`.
#[derive(Clone, Copy, Default)]
pub(super) struct Condition<'a> {
    pub name: &'a str,
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
}

impl Condition<'_> {
    /// Sets the condition, unless it already says this. `touched` names a time that any change moves.
    pub fn set(self, status: &mut Value, touched: Option<&str>, now: Timestamp) {
        let old = condition(status, self.name);
        let said = [
            ("status", self.status),
            ("reason", self.reason),
            ("message", self.message),
        ];
        if said.iter().all(|(key, text)| old[key].text() == *text) {
            return;
        }
        let mut new = json!({"type": self.name, "lastTransitionTime": stamp(now)});
        if old["status"] == self.status {
            new.copy_from(old, "lastTransitionTime");
        }
        touched.into_iter().for_each(|key| new.put(key, stamp(now)));
        said.into_iter()
            .filter(|(_, text)| !text.is_empty())
            .for_each(|(key, text)| new.put(key, text));
        let mut all = status["conditions"].items().to_vec();
        match all.iter_mut().find(|each| each["type"] == self.name) {
            Some(existing) => *existing = new,
            None => all.push(new),
        }
        status.put("conditions", all);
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
