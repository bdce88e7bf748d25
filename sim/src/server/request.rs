//! Reads an HTTP request's path, options and body.

use std::borrow::Cow;

use fleetlab_manifest::yaml;
use http::{HeaderMap, Method, header, request::Parts};
use serde_json::Value;

use crate::{protobuf, rules, status::Status};

pub(crate) const MAX_BODY_BYTES: usize = 3 << 20;

pub(crate) struct Request<'a> {
    pub method: &'a Method,
    pub path: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    /// `None` for discovery and other paths that name no resource.
    pub target: Option<Target<'a>>,
    options: Vec<(Cow<'a, str>, Cow<'a, str>)>,
}

/// What a request does to what, in the terms of RBAC. Whatever is not given is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Target<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    pub namespace: &'a str,
    pub plural: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
}

pub(crate) struct Decoded {
    pub value: Value,
    /// The paths of the fields that the text gave twice.
    pub duplicates: Vec<String>,
}

impl<'a> Request<'a> {
    pub fn new(parts: &'a Parts, path: &'a str, body: &'a [u8]) -> Self {
        let query = parts.uri.query().unwrap_or_default();
        let options = url::form_urlencoded::parse(query.as_bytes()).collect();
        let mut request = Self {
            method: &parts.method,
            path,
            query,
            headers: &parts.headers,
            body,
            target: None,
            options,
        };
        request.target = request.read_target();
        request
    }

    fn read_target(&self) -> Option<Target<'a>> {
        let segments: Vec<_> = self.path.trim_matches('/').split('/').collect();
        let (group, version, rest) = match &segments[..] {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] if !group.is_empty() => (*group, *version, rest),
            _ => return None,
        };
        let (has_watch_prefix, rest) = rest
            .strip_prefix(&["watch"])
            .map_or((false, rest), |rest| (true, rest));
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let (plural, name, subresource) = match *rest {
            [plural] => (plural, "", ""),
            [plural, name] => (plural, name, ""),
            [plural, name, subresource] | [plural, name, subresource @ "proxy", ..] => {
                (plural, name, subresource)
            }
            _ => return None,
        };
        let verb = match (self.method.as_str(), name) {
            ("GET", _) if has_watch_prefix => "watch",
            ("GET", "") if self.flag("watch") == Some(true) => "watch",
            ("GET", "") => "list",
            ("GET", _) => "get",
            ("POST", _) => "create",
            ("PUT", _) => "update",
            ("PATCH", _) => "patch",
            ("DELETE", "") => "deletecollection",
            ("DELETE", _) => "delete",
            _ => "",
        };
        Some(Target {
            verb,
            group,
            version,
            namespace,
            plural,
            name,
            subresource,
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options(name).next()
    }

    pub fn options(&self, name: &str) -> impl Iterator<Item = &str> {
        self.options
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| &**value)
    }

    /// Kubernetes reads anything but `0` and `false` as true.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.option(name)
            .map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn header(&self, name: impl header::AsHeaderName) -> &'a str {
        self.headers
            .get(name)
            .and_then(|value| str::from_utf8(value.as_bytes()).ok())
            .unwrap_or_default()
    }

    pub fn content_type(&self) -> &'a str {
        self.header(header::CONTENT_TYPE)
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
    }

    /// The `User-Agent` up to its first `/`, which is the field manager if the request names none.
    pub fn program(&self) -> &'a str {
        let program = self
            .header(header::USER_AGENT)
            .split('/')
            .next()
            .unwrap_or_default();
        if program.is_empty() {
            "unknown"
        } else {
            &program[..program.floor_char_boundary(128)]
        }
    }

    /// The part of the `User-Agent` that is in parentheses.
    pub fn cause(&self) -> Option<&'a str> {
        Some(
            self.header(header::USER_AGENT)
                .split_once('(')?
                .1
                .rsplit_once(')')?
                .0,
        )
    }

    /// The body of a request that is not a patch.
    pub fn object(&self) -> Result<Decoded, Status> {
        let decoded = match self.content_type() {
            "" | "application/json" => self.json()?,
            "application/yaml" => self.yaml()?,
            "application/vnd.kubernetes.protobuf" => Decoded::from(
                protobuf::decode(self.body)
                    .map_err(|error| Status::bad_request(error.to_string()))?,
            ),
            _ => {
                return Err(unsupported_media(
                    "application/json, application/yaml, application/vnd.kubernetes.protobuf",
                ));
            }
        };
        match decoded.value {
            Value::Object(_) => Ok(decoded),
            _ => Err(Status::bad_request(
                "the object provided is unrecognized: the body is not an object",
            )),
        }
    }

    pub fn json(&self) -> Result<Decoded, Status> {
        let value = serde_json::from_slice(self.body)
            .map_err(|error| Status::bad_request(format!("error decoding JSON: {error}")))?;
        // Each member has a colon after its name. Only if there are more of those can one be repeated.
        let colons = memchr::memchr_iter(b':', self.body)
            .filter(|&at| matches!(self.body[at - 1], b'"' | b' ' | b'\t' | b'\r' | b'\n'))
            .count();
        let duplicates = if colons > count_members(&value) {
            rules::duplicate_fields(self.body)
        } else {
            Vec::new()
        };
        Ok(Decoded { value, duplicates })
    }

    pub fn yaml(&self) -> Result<Decoded, Status> {
        if self.body.starts_with(b"{")
            && let Ok(decoded) = self.json()
        {
            return Ok(decoded);
        }
        yaml::parse(self.body)
            .map(Decoded::from)
            .map_err(|error| Status::bad_request(format!("error decoding YAML: {error}")))
    }
}

impl From<Value> for Decoded {
    fn from(value: Value) -> Self {
        Self {
            value,
            duplicates: Vec::new(),
        }
    }
}

fn count_members(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_members).sum(),
        Value::Object(members) => {
            members.len() + members.values().map(count_members).sum::<usize>()
        }
        _ => 0,
    }
}

pub(super) fn unsupported_media(accepted: &str) -> Status {
    Status::new(
        415,
        format!(
            "the body of the request was in an unknown format - accepted media types include: {accepted}"
        ),
    )
}
