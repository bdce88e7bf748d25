//! From a request to the object that it asks for.

use fleetlab_manifest::fields::{self, ApplyError, Writer};
use fleetlab_manifest::patch;
use serde_json::{Value, json};

use super::json::{Json, same_except};
use super::{Cause, Decoder, Refusal, Rules, Source};

/// What a client sends.
#[derive(Debug, Clone)]
pub enum Change {
    /// The body of a create or a replace.
    Whole(Value),
    JsonPatch(Value),
    MergePatch(Value),
    Strategic(Value),
    Apply {
        config: Value,
        force: bool,
    },
}

/// What becomes of unknown and repeated fields.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FieldValidation {
    Ignore,
    #[default]
    Warn,
    Strict,
}

/// The circumstances of a change.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// Empty for the object itself.
    pub subresource: &'a str,
    pub manager: &'a str,
    /// RFC 3339, in UTC and whole seconds.
    pub now: &'a str,
    pub validation: FieldValidation,
    /// The paths of the keys that the body repeats.
    pub duplicates: &'a [String],
}

/// An object with its defaults and its managed fields, not yet validated.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub object: Value,
    pub warnings: Vec<String>,
}

/// A proposal, and whether it has empty lists or maps that storage will not keep.
type Decoded = (Proposal, bool);

impl Rules {
    /// The object that a change makes of `live`. For `scale` that is the changed parent.
    pub fn propose(
        &self,
        live: Option<&Value>,
        change: Change,
        request: &Request,
    ) -> Result<Proposal, Refusal> {
        match live {
            Some(live) if request.subresource == "scale" => {
                self.propose_scale(live, change, request)
            }
            _ => self.propose_object(live, change, request),
        }
    }

    pub(super) fn propose_object(
        &self,
        live: Option<&Value>,
        change: Change,
        request: &Request,
    ) -> Result<Proposal, Refusal> {
        let writer = Writer {
            schema: self.schema(),
            manager: request.manager,
            api_version: self.api_version(),
            subresource: request.subresource,
            time: request.now,
            ignored: self.untouched_by(request.subresource),
        };
        let mut proposal = match change {
            Change::Apply { config, force } => {
                self.apply(live, &config, force, &writer, request)?
            }
            change => {
                let (mut proposal, found_empty) = match change {
                    Change::Whole(object) => self.read_whole(object, request)?,
                    patch => self.read_patched(live.unwrap_or(&Value::Null), &patch, request)?,
                };
                if live.is_none() {
                    for field in [
                        "deletionTimestamp",
                        "deletionGracePeriodSeconds",
                        "selfLink",
                    ] {
                        proposal.object["metadata"].cut(field);
                    }
                }
                writer.update(live, &mut proposal.object);
                if found_empty {
                    self.decode(&mut proposal.object, Decoder::as_stored())
                        .map_err(Refusal::unclassified)?;
                }
                proposal
            }
        };
        if let Some(live) = live.filter(|live| differs_only_in_times(live, &proposal.object)) {
            proposal.object.copy_from(live, "metadata.managedFields");
        }
        Ok(proposal)
    }

    fn read_whole(&self, mut object: Value, request: &Request) -> Result<Decoded, Refusal> {
        if !object.is_object() {
            return Err(Refusal::bad_request(format!(
                "the object provided is unrecognized (must be of type {}): couldn't get version/kind",
                self.kind()
            )));
        }
        if self.builtin_kind().is_some() {
            object.or_put("apiVersion", self.api_version());
            object.or_put("kind", self.kind());
        }
        let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let refuse = |kind: &str, version: &str, problem: &str| {
            Refusal::bad_request(format!(
                "{kind} in version {version:?} cannot be handled as a {}: {problem}",
                self.kind()
            ))
        };
        if kind.is_empty() {
            return Err(refuse(kind, version, "Object 'Kind' is missing"));
        }
        if api_version != self.api_version() {
            return Err(Refusal::bad_request(format!(
                "the API version in the data ({api_version}) does not match the expected API version ({})",
                self.api_version()
            )));
        }
        if kind != self.kind() && self.builtin_kind().is_some() {
            return Err(refuse(kind, version, "unknown conversion"));
        }
        self.decode_for(object, request).map_err(|problem| {
            let version = self.api_version().rsplit('/').next();
            refuse(self.kind(), version.unwrap_or_default(), &problem)
        })
    }

    fn read_patched(
        &self,
        live: &Value,
        change: &Change,
        request: &Request,
    ) -> Result<Decoded, Refusal> {
        let mut object = match change {
            Change::MergePatch(patch) | Change::Strategic(patch)
                if patch["metadata"].get("managedFields").is_none() =>
            {
                fields::without_managers(live)
            }
            _ => live.clone(),
        };
        let outcome = match (change, &self.0) {
            (Change::JsonPatch(operations), _) => patch::json(&mut object, operations),
            (Change::MergePatch(changes), _) if changes.is_object() => {
                patch::merge(&mut object, changes);
                Ok(())
            }
            (Change::Strategic(changes), Source::Builtin(resource)) => {
                patch::strategic(&mut object, changes, resource.schema())
            }
            (Change::Strategic(_), Source::Custom(_)) => return Err(strategic_unsupported()),
            _ => Err(patch::Error::Malformed("invalid JSON patch".to_owned())),
        };
        outcome.map_err(|error| match (error, change) {
            (patch::Error::Malformed(problem), _) => Refusal::bad_request(problem),
            (patch::Error::TooLarge(problem), _) => Refusal::new(
                413,
                "RequestEntityTooLarge",
                format!("Request entity too large: {problem}"),
            ),
            (patch::Error::Failed(_), Change::JsonPatch(_)) => {
                let message = "the server rejected our request due to an error in our request";
                Refusal::new(422, "Invalid", message.to_owned())
            }
            (patch::Error::Failed(problem), _) => Refusal::unclassified(problem),
        })?;
        let decoded = if !object.is_object() {
            Err("the patched document is not an object".to_owned())
        } else if object["kind"].is_string() && object["apiVersion"].is_string() {
            Ok(())
        } else if self.builtin_kind().is_some() {
            object.or_put("apiVersion", self.api_version());
            object.or_put("kind", self.kind());
            Ok(())
        } else {
            Err("Object 'Kind' is missing".to_owned())
        };
        // The real server quotes the whole patched object here, Secrets included.
        decoded
            .and_then(|()| self.decode_for(object, request))
            .map_err(|problem| {
                let cause = Cause {
                    reason: "FieldValueInvalid",
                    field: "patch".to_owned(),
                    message: format!("Invalid value: \"\": {problem}"),
                };
                Refusal::invalid("", "", "", vec![cause])
            })
    }

    /// Decodes the object, and deals with its stray fields as the request asks.
    fn decode_for(&self, mut object: Value, request: &Request) -> Result<Decoded, String> {
        // Both spellings clear the entries, but only the second survives decoding.
        if object["metadata"]["managedFields"]
            .as_array()
            .is_some_and(Vec::is_empty)
        {
            object.put("metadata.managedFields", json!([{}]));
        }
        let Decoder {
            unknown,
            found_empty,
            ..
        } = self.decode(&mut object, Decoder::default())?;
        object.or_put("metadata", json!({}));
        let repeated = request
            .duplicates
            .iter()
            .map(|path| format!("duplicate field {path:?}"));
        let unknown = unknown.iter().map(|path| format!("unknown field {path:?}"));
        let mut warnings: Vec<_> = repeated.chain(unknown).collect();
        match request.validation {
            FieldValidation::Strict if !warnings.is_empty() => {
                return Err(format!("strict decoding error: {}", warnings.join(", ")));
            }
            FieldValidation::Ignore => warnings.clear(),
            _ => {}
        }
        Ok((Proposal { object, warnings }, found_empty))
    }

    fn apply(
        &self,
        live: Option<&Value>,
        config: &Value,
        force: bool,
        writer: &Writer,
        request: &Request,
    ) -> Result<Proposal, Refusal> {
        let identity = || {
            let (group, version) =
                fleetlab_manifest::object::split_api_version(config["apiVersion"].text());
            format!("{group}/{version}, Kind={}", config["kind"].text())
        };
        if config["apiVersion"] != self.api_version() || config["kind"] != self.kind() {
            return Err(Refusal::bad_request(format!(
                "invalid object type: {}",
                identity()
            )));
        }
        if config["metadata"]["managedFields"].is_array() {
            return Err(Refusal::bad_request(
                "metadata.managedFields must be nil".to_owned(),
            ));
        }
        let failed = |action: &str, problem: &str| {
            let [namespace, name] = ["namespace", "name"].map(|key| config["metadata"][key].text());
            let object = format!("{namespace}/{name}; {}", identity());
            Refusal::unclassified(format!("failed to {action} object ({object}): {problem}"))
        };
        let mut object = writer
            .apply(live, config, force)
            .map_err(|error| match &error {
                ApplyError::Malformed(problem) => failed("create typed patch", problem),
                ApplyError::Conflicts(conflicts) => Refusal {
                    causes: conflicts.iter().map(conflict_cause).collect(),
                    ..Refusal::new(409, "Conflict", error.to_string())
                },
            })?;
        if live.is_none_or(|live| !fields::same_but_for_managers(live, &object)) {
            self.decode(
                &mut object,
                Decoder {
                    keeps_nulls: true,
                    ..Decoder::as_stored()
                },
            )
            .map_err(|problem| failed("convert new", &problem))?;
        }
        object.or_put("metadata", json!({}));
        let repeated = request
            .duplicates
            .iter()
            .map(|path| format!("key {path:?} already set in map"));
        let mut warnings: Vec<_> = repeated.collect();
        match request.validation {
            FieldValidation::Strict if !warnings.is_empty() => {
                let problems = warnings.join(", ");
                return Err(Refusal::bad_request(format!(
                    "error strict decoding YAML: {problems}"
                )));
            }
            FieldValidation::Ignore => warnings.clear(),
            _ => {}
        }
        Ok(Proposal { object, warnings })
    }
}

fn conflict_cause(conflict: &fields::Conflict) -> Cause {
    Cause {
        reason: "FieldManagerConflict",
        field: conflict.path.clone(),
        message: format!("conflict with {}", conflict.owner),
    }
}

fn strategic_unsupported() -> Refusal {
    let message = "the body of the request was in an unknown format - accepted media types include: \
        application/json-patch+json, application/merge-patch+json, application/apply-patch+yaml";
    Refusal::new(415, "UnsupportedMediaType", message.to_owned())
}

/// Whether a write would change nothing but when its managers last wrote.
fn differs_only_in_times(live: &Value, new: &Value) -> bool {
    let [before, after] = [live, new].map(|object| object["metadata"]["managedFields"].items());
    let pairs = || before.iter().zip(after);
    before.len() == after.len()
        && pairs().any(|(a, b)| a["time"] != b["time"])
        && fields::same_but_for_managers(live, new)
        && pairs().all(|(a, b)| same_except(a, b, &["time"]))
}
