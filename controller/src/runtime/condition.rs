//! The conditions in the status of Fleet's kinds.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One aspect of an object's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_update_time: String,
}

/// Conditions, at most one of each type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The condition of one type.
    pub fn get(&self, r#type: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.r#type == r#type)
    }

    /// Whether a condition is there and True.
    pub fn is_true(&self, r#type: &str) -> bool {
        self.get(r#type)
            .is_some_and(|condition| condition.status == "True")
    }

    /// Whether a condition is there and False.
    pub fn is_false(&self, r#type: &str) -> bool {
        self.get(r#type)
            .is_some_and(|condition| condition.status == "False")
    }

    /// A condition's message, or nothing.
    pub fn message(&self, r#type: &str) -> &str {
        self.get(r#type).map_or("", |condition| &condition.message)
    }

    /// Sets a condition. Its time moves only if something else about it does.
    pub fn set(&mut self, r#type: &str, holds: bool, reason: &str, message: &str, now: Timestamp) {
        let status = if holds { "True" } else { "False" };
        let index = self
            .0
            .iter()
            .position(|condition| condition.r#type == r#type)
            .unwrap_or_else(|| {
                self.0.push(Condition {
                    r#type: r#type.to_owned(),
                    ..Condition::default()
                });
                self.0.len() - 1
            });
        let condition = &mut self.0[index];
        if (&*condition.status, &*condition.reason, &*condition.message)
            != (status, reason, message)
        {
            status.clone_into(&mut condition.status);
            reason.clone_into(&mut condition.reason);
            message.clone_into(&mut condition.message);
            condition.last_update_time = now.to_string();
        }
    }

    /// Sets a condition to True, or to False with the reason `Error` and the error as its message.
    pub fn set_outcome(&mut self, r#type: &str, error: Option<&str>, now: Timestamp) {
        let reason = if error.is_some() { "Error" } else { "" };
        self.set(
            r#type,
            error.is_none(),
            reason,
            error.unwrap_or_default(),
            now,
        );
    }

    /// Sets `Ready`, which holds if there is no complaint.
    pub fn set_ready(&mut self, complaint: &str, now: Timestamp) {
        self.set("Ready", complaint.is_empty(), "", complaint, now);
    }

    /// Drops a condition.
    pub fn remove(&mut self, r#type: &str) {
        self.0.retain(|condition| condition.r#type != r#type);
    }
}
