//! Reads and writes `status.conditions`.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::rules::json::Json;

/// A time as objects hold it.
pub(crate) fn stamp(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// The condition of that type, or null.
pub(crate) fn condition<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut conditions = status["conditions"].items().iter();
    conditions
        .find(|each| each["type"] == name)
        .unwrap_or(&Value::Null)
}

/// One entry of `status.conditions`.
#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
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
