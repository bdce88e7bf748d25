//! The API server's errors, worded as Kubernetes words them, since clients match on the text.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

/// A request that the API server refuses.
#[derive(Debug, Clone)]
pub(crate) struct Status {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
    details: Option<Box<Value>>,
}

/// What an error is about: an API group, a resource's plural or a kind, and a name.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Subject<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

/// One faulty field.
#[derive(Debug, Clone, serde::Serialize)]
pub(crate) struct Cause {
    /// Such as `FieldValueRequired`.
    pub reason: &'static str,
    pub message: String,
    pub field: String,
}

impl Cause {
    pub fn new(reason: &'static str, field: &str, message: String) -> Self {
        Self {
            reason,
            message,
            field: field.to_owned(),
        }
    }

    pub fn forbidden(field: &str, why: &str) -> Self {
        Self::new("FieldValueForbidden", field, format!("Forbidden: {why}"))
    }

    pub fn required(field: &str, why: &str) -> Self {
        Self::new(
            "FieldValueRequired",
            field,
            format!("Required value: {why}"),
        )
    }

    pub fn invalid(field: &str, value: &Value, why: &str) -> Self {
        Self::new(
            "FieldValueInvalid",
            field,
            format!("Invalid value: {value}: {why}"),
        )
    }

    pub fn unsupported(field: &str, value: &Value, supported: &[&str]) -> Self {
        let supported = supported.join("\", \"");
        let message = format!("Unsupported value: {value}: supported values: \"{supported}\"");
        Self::new("FieldValueNotSupported", field, message)
    }
}

impl<'a> Subject<'a> {
    /// The options of a request, such as `ListOptions`.
    pub fn options(kind: &'a str) -> Self {
        Self {
            group: "meta.k8s.io",
            kind,
            name: "",
        }
    }

    pub fn details(self) -> Value {
        let members = [
            ("name", self.name),
            ("group", self.group),
            ("kind", self.kind),
        ];
        members
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }

    fn qualified_kind(self) -> String {
        match self.group {
            "" => self.kind.to_owned(),
            group => format!("{}.{group}", self.kind),
        }
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.qualified_kind(), self.name)
    }
}

impl Status {
    /// An error with the reason that usually goes with `code`.
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        let reason = match code {
            400 => "BadRequest",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            405 => "MethodNotAllowed",
            406 => "NotAcceptable",
            409 => "Conflict",
            410 => "Expired",
            413 => "RequestEntityTooLarge",
            415 => "UnsupportedMediaType",
            422 => "Invalid",
            429 => "TooManyRequests",
            500 => "InternalError",
            503 => "ServiceUnavailable",
            504 => "Timeout",
            _ => "",
        };
        Self {
            code,
            reason,
            message: message.into(),
            details: None,
        }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    /// A failure for which the real server gives no reason.
    pub fn unclassified(message: impl Into<String>) -> Self {
        Self::new(500, message).with_reason("")
    }

    /// Something that a real server does and the simulator does not.
    pub fn not_simulated(what: impl fmt::Display) -> Self {
        Self::new(501, format!("fleetlab-sim does not simulate {what}"))
    }

    pub fn no_such_path() -> Self {
        Self::new(404, "the server could not find the requested resource").with_details(json!({}))
    }

    pub fn method_not_allowed() -> Self {
        Self::new(
            405,
            "the server does not allow this method on the requested resource",
        )
    }

    pub fn not_found(subject: Subject) -> Self {
        Self::new(404, format!("{subject} not found")).about(subject)
    }

    pub fn already_exists(subject: Subject, is_being_deleted: bool) -> Self {
        let prefix = if is_being_deleted {
            "object is being deleted: "
        } else {
            ""
        };
        let status = Self::new(409, format!("{prefix}{subject} already exists"));
        status.with_reason("AlreadyExists").about(subject)
    }

    pub fn conflict(subject: Subject, why: &str) -> Self {
        Self::new(
            409,
            format!("Operation cannot be fulfilled on {subject}: {why}"),
        )
        .about(subject)
    }

    pub fn forbidden(subject: Subject, why: &str) -> Self {
        let message = match (subject.kind, subject.name) {
            ("", _) => format!("forbidden: {why}"),
            (_, "") => format!("{} is forbidden: {why}", subject.qualified_kind()),
            _ => format!("{subject} is forbidden: {why}"),
        };
        Self::new(403, message).about(subject)
    }

    pub fn invalid(subject: Subject, causes: &[Cause]) -> Self {
        let mut seen = BTreeSet::new();
        let lines: Vec<_> = causes
            .iter()
            .filter(|&cause| seen.insert((&cause.field, &cause.message)))
            .map(|cause| format!("{}: {}", cause.field, cause.message))
            .collect();
        let message = match &lines[..] {
            [only] => only.clone(),
            _ => format!("[{}]", lines.join(", ")),
        };
        Self::new(422, format!("{subject} is invalid: {message}"))
            .about(subject)
            .with_causes(causes)
    }

    /// Fails with [`Status::invalid`] if there is any cause.
    pub fn check(subject: Subject, causes: &[Cause]) -> Result<(), Self> {
        if causes.is_empty() {
            Ok(())
        } else {
            Err(Self::invalid(subject, causes))
        }
    }

    fn with_reason(self, reason: &'static str) -> Self {
        Self { reason, ..self }
    }

    fn about(self, subject: Subject) -> Self {
        self.with_details(subject.details())
    }

    pub fn with_details(self, details: Value) -> Self {
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }

    pub fn with_causes(mut self, causes: &[Cause]) -> Self {
        self.details.get_or_insert_default()["causes"] = json!(causes);
        self
    }

    pub fn to_value(&self) -> Value {
        let mut status = json!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "code": self.code,
        });
        if !self.reason.is_empty() {
            status["reason"] = self.reason.into();
        }
        if let Some(details) = &self.details {
            status["details"] = Value::clone(details);
        }
        status
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
