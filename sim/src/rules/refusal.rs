//! Why a write is refused.

use super::Rules;

/// A failure, with what a `Status` says of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub code: u16,
    /// Empty for failures that the real server does not classify.
    pub reason: &'static str,
    pub message: String,
    pub causes: Vec<Cause>,
    /// What an `Invalid` refusal is about.
    pub subject: Option<Box<Subject>>,
}

/// The `group`, `kind` and `name` of a status's details.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subject {
    pub group: String,
    pub kind: String,
    pub name: String,
}

/// One thing that is wrong with a field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    /// Such as `FieldValueRequired`.
    pub reason: &'static str,
    pub field: String,
    pub message: String,
}

impl Refusal {
    pub(super) fn new(code: u16, reason: &'static str, message: String) -> Self {
        Self {
            code,
            reason,
            message,
            causes: Vec::new(),
            subject: None,
        }
    }

    pub(super) fn bad_request(message: String) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub(super) fn unclassified(message: String) -> Self {
        Self::new(500, "", message)
    }

    pub(super) fn invalid(group: &str, kind: &str, name: &str, causes: Vec<Cause>) -> Self {
        let mut seen = std::collections::BTreeSet::new();
        let lines = causes
            .iter()
            .map(|cause| format!("{}: {}", cause.field, cause.message));
        let lines: Vec<_> = lines.filter(|line| seen.insert(line.clone())).collect();
        let list = match &lines[..] {
            [only] => only.clone(),
            _ => format!("[{}]", lines.join(", ")),
        };
        let dot = if group.is_empty() { "" } else { "." };
        let message = format!("{kind}{dot}{group} {name:?} is invalid: {list}");
        let [group, kind, name] = [group, kind, name].map(str::to_owned);
        Self {
            causes,
            subject: Some(Box::new(Subject { group, kind, name })),
            ..Self::new(422, "Invalid", message)
        }
    }
}

impl Rules {
    /// Refuses the object of that name if there are any causes.
    pub(super) fn refuse_for(&self, name: &str, causes: Vec<Cause>) -> Result<(), Refusal> {
        if causes.is_empty() {
            return Ok(());
        }
        // Both APIs of Events go by the core one's name.
        let group = if self.group() == "events.k8s.io" {
            ""
        } else {
            self.group()
        };
        Err(Refusal::invalid(group, self.kind(), name, causes))
    }
}
