//! From a request to the object that it asks for.

use fleetlab_manifest::fields::{self, ApplyError, Managers, Writer};
use fleetlab_manifest::patch;
use serde_json::{Value, json};

use super::json::Json;
use super::{Decoder, Rules};
use crate::status::{Cause, Status, Subject};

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

/// A stored object, without its `managedFields`, and the JSON of those.
#[derive(Debug, Clone, Copy)]
pub struct Live<'a> {
    pub object: &'a Value,
    pub managers: &'a [u8],
}

/// An object with its defaults, not yet validated.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub object: Value,
    /// The JSON of its `managedFields`, which `object` lacks.
    pub managers: Vec<u8>,
    pub warnings: Vec<String>,
}

/// An object as a request gave it.
struct Decoded {
    object: Value,
    warnings: Vec<String>,
    /// Whether it has empty lists or maps that storage will not keep.
    found_empty: bool,
}

impl Change {
    /// Whether the outcome may depend on which object of that name and content is written.
    pub fn singles_out_object(&self) -> bool {
        match self {
            Self::JsonPatch(_) => true,
            Self::Whole(body)
            | Self::MergePatch(body)
            | Self::Strategic(body)
            | Self::Apply { config: body, .. } => [
                "uid",
                "resourceVersion",
                "creationTimestamp",
                "generateName",
            ]
            .iter()
            .any(|field| !body["metadata"][field].is_null()),
        }
    }

    /// Whether this is a patch that reads or edits `managedFields`.
    fn reaches_managers(&self) -> bool {
        const PATH: &str = "/metadata/managedFields";
        match self {
            Self::JsonPatch(operations) => (operations.items().iter())
                .flat_map(|operation| ["path", "from"].map(|end| operation[end].as_str()))
                .flatten()
                .any(|path| PATH.starts_with(path) || path.starts_with(PATH)),
            Self::MergePatch(patch) | Self::Strategic(patch) => {
                patch["metadata"].get("managedFields").is_some()
            }
            Self::Whole(_) | Self::Apply { .. } => false,
        }
    }
}

impl Rules {
    /// The object that a change makes of `live`. For `scale` that is the changed parent.
    pub fn propose(
        &self,
        live: Option<Live>,
        change: Change,
        request: &Request,
    ) -> Result<Proposal, Status> {
        match live {
            Some(live) if request.subresource == "scale" => {
                self.propose_scale(live, change, request)
            }
            _ => self.propose_object(live, change, request),
        }
    }

    pub(super) fn propose_object(
        &self,
        live: Option<Live>,
        change: Change,
        request: &Request,
    ) -> Result<Proposal, Status> {
        let writer = Writer {
            schema: self.schema(),
            manager: request.manager,
            api_version: self.api_version(),
            subresource: request.subresource,
            time: request.now,
            ignored: self.untouched_by(request.subresource),
        };
        let (live, recorded) = (
            live.map(|live| live.object),
            live.map_or(&[][..], |live| live.managers),
        );
        let mut managers = Managers::from_json(recorded);
        let (object, warnings) = match change {
            Change::Apply { config, force } => {
                let object = self.apply(live, &config, force, &writer, &mut managers)?;
                (object, repeated_keys(request)?)
            }
            change => {
                let Decoded {
                    mut object,
                    warnings,
                    found_empty,
                } = match change {
                    Change::Whole(object) => self.read_whole(object, request)?,
                    patch => {
                        let mut object = live.cloned().unwrap_or_default();
                        if patch.reaches_managers() {
                            managers.write(&mut object);
                        }
                        self.read_patched(object, &patch, request)?
                    }
                };
                if live.is_none() {
                    for field in [
                        "deletionTimestamp",
                        "deletionGracePeriodSeconds",
                        "selfLink",
                    ] {
                        object["metadata"].cut(field);
                    }
                }
                writer.update(live, &mut object, &mut managers);
                if found_empty {
                    self.decode(&mut object, Decoder::as_stored())
                        .map_err(Status::unclassified)?;
                }
                (object, warnings)
            }
        };
        let mut json = managers.to_json();
        // A write that would change nothing but when its managers last wrote changes nothing.
        if json != recorded
            && live == Some(&object)
            && managers.same_but_for_times(&Managers::from_json(recorded))
        {
            json = recorded.to_vec();
        }
        Ok(Proposal {
            object,
            managers: json,
            warnings,
        })
    }

    fn read_whole(&self, mut object: Value, request: &Request) -> Result<Decoded, Status> {
        if !object.is_object() {
            return Err(Status::bad_request(format!(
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
            Status::bad_request(format!(
                "{kind} in version {version:?} cannot be handled as a {}: {problem}",
                self.kind()
            ))
        };
        if kind.is_empty() {
            return Err(refuse(kind, version, "Object 'Kind' is missing"));
        }
        if api_version != self.api_version() {
            return Err(Status::bad_request(format!(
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
        mut object: Value,
        change: &Change,
        request: &Request,
    ) -> Result<Decoded, Status> {
        let outcome = match change {
            Change::JsonPatch(operations) => patch::json(&mut object, operations),
            Change::MergePatch(changes) if changes.is_object() => {
                patch::merge(&mut object, changes);
                Ok(())
            }
            Change::Strategic(changes) => patch::strategic(&mut object, changes, self.schema()),
            _ => Err(patch::Error::Malformed("invalid JSON patch".to_owned())),
        };
        outcome.map_err(|error| match (error, change) {
            (patch::Error::Malformed(problem), _) => Status::bad_request(problem),
            (patch::Error::TooLarge(problem), _) => {
                Status::new(413, format!("Request entity too large: {problem}"))
            }
            (patch::Error::Failed(_), Change::JsonPatch(_)) => {
                let message = "the server rejected our request due to an error in our request";
                Status::new(422, message)
            }
            (patch::Error::Failed(problem), _) => Status::unclassified(problem),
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
                let cause = Cause::invalid("patch", &"".into(), &problem);
                Status::invalid(Subject::default(), &[cause])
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
        Ok(Decoded {
            object,
            warnings,
            found_empty,
        })
    }

    fn apply(
        &self,
        live: Option<&Value>,
        config: &Value,
        force: bool,
        writer: &Writer,
        managers: &mut Managers,
    ) -> Result<Value, Status> {
        let identity = || {
            let (group, version) =
                fleetlab_manifest::object::split_api_version(config["apiVersion"].text());
            format!("{group}/{version}, Kind={}", config["kind"].text())
        };
        if config["apiVersion"] != self.api_version() || config["kind"] != self.kind() {
            return Err(Status::bad_request(format!(
                "invalid object type: {}",
                identity()
            )));
        }
        if config["metadata"]["managedFields"].is_array() {
            return Err(Status::bad_request("metadata.managedFields must be nil"));
        }
        let failed = |action: &str, problem: &str| {
            let [namespace, name] = ["namespace", "name"].map(|key| config["metadata"][key].text());
            let object = format!("{namespace}/{name}; {}", identity());
            Status::unclassified(format!("failed to {action} object ({object}): {problem}"))
        };
        let mut object =
            writer
                .apply(live, config, force, managers)
                .map_err(|error| match &error {
                    ApplyError::Malformed(problem) => failed("create typed patch", problem),
                    ApplyError::Conflicts(conflicts) => {
                        let causes: Vec<_> = conflicts.iter().map(conflict_cause).collect();
                        Status::new(409, error.to_string()).with_causes(&causes)
                    }
                })?;
        if live != Some(&object) {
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
        Ok(object)
    }
}

/// The warnings, or the refusal, for the keys that an applied configuration repeats.
fn repeated_keys(request: &Request) -> Result<Vec<String>, Status> {
    let warnings: Vec<_> = (request.duplicates.iter())
        .map(|path| format!("key {path:?} already set in map"))
        .collect();
    match request.validation {
        FieldValidation::Strict if !warnings.is_empty() => Err(Status::bad_request(format!(
            "error strict decoding YAML: {}",
            warnings.join(", ")
        ))),
        FieldValidation::Ignore => Ok(Vec::new()),
        _ => Ok(warnings),
    }
}

fn conflict_cause(conflict: &fields::Conflict) -> Cause {
    Cause {
        reason: "FieldManagerConflict",
        field: conflict.path.clone(),
        message: format!("conflict with {}", conflict.owner),
    }
}
