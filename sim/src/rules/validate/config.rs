//! Checks on ConfigMaps, Secrets, storage and Events.

use base64::prelude::{BASE64_STANDARD, Engine};
use fleetlab_manifest::quantity::Quantity;
use serde_json::{Map, Value};

use super::{At, names};
use crate::rules::json::{Json, same_except};

const DATA_LIMIT: usize = 1024 * 1024;

/// Checks the keys of a map, and gives the size of its values.
fn data(at: At, size: fn(&str) -> usize) -> usize {
    let sizes = at.value.entries().map(|(key, value)| {
        at.key(key).check_text(key, names::data_key);
        size(value.text())
    });
    sizes.sum()
}

fn decoded_size(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

pub fn config_map(at: At) {
    let (text, binary) = (at.get("data"), at.get("binaryData"));
    let size = data(text, str::len) + data(binary, decoded_size);
    for (key, _) in binary
        .value
        .entries()
        .filter(|(key, _)| text.value.get(key).is_some())
    {
        text.key(key)
            .with(&key.as_str().into())
            .invalid("duplicate of key present in binaryData");
    }
    if size > DATA_LIMIT {
        at.key("").too_long(DATA_LIMIT);
    }
}

pub fn secret(at: At) {
    let entries = at.get("data");
    if data(entries, decoded_size) > DATA_LIMIT {
        entries.too_long(DATA_LIMIT);
    }
    let require = |key| entries.key(key).is_set() || entries.key(key).require("");
    let require_json = |key| {
        let bytes = BASE64_STANDARD
            .decode(entries.value[key].text())
            .unwrap_or_default();
        if require(key) && serde_json::from_slice::<Option<Map<_, _>>>(&bytes).is_err() {
            entries
                .key(key)
                .with(&"<secret contents redacted>".into())
                .invalid("must be a JSON object");
        }
    };
    match at.value["type"]
        .text()
        .strip_prefix("kubernetes.io/")
        .unwrap_or_default()
    {
        "service-account-token" => {
            at.get("metadata.annotations")
                .key("kubernetes.io/service-account.name")
                .require("");
        }
        "dockercfg" => require_json(".dockercfg"),
        "dockerconfigjson" => require_json(".dockerconfigjson"),
        "basic-auth"
            if entries.value["username"].is_null() && entries.value["password"].is_null() =>
        {
            require("username");
            require("password");
        }
        "ssh-auth" => {
            entries.key("ssh-privatekey").require("");
        }
        "tls" => {
            require("tls.crt");
            require("tls.key");
        }
        _ => {}
    }
}

/// Once `immutable` is set, neither it nor these fields change.
pub fn frozen(old: &Value, new: At, fields: &[&str]) {
    if old["immutable"] == true {
        for field in ["immutable"]
            .iter()
            .chain(fields)
            .filter(|field| new.value[field] != old[field])
        {
            new.get(field)
                .forbidden("field is immutable when `immutable` is set");
        }
    }
}

fn access_modes(at: At, detail: &str) {
    let modes = at.get("accessModes");
    modes.require(detail);
    for mode in modes.value.items() {
        modes.with(mode).one_of(&[
            "ReadOnlyMany",
            "ReadWriteMany",
            "ReadWriteOnce",
            "ReadWriteOncePod",
        ]);
    }
    if modes.value.items().len() > 1 && modes.items().any(|mode| mode.value == "ReadWriteOncePod") {
        modes.forbidden("may not use ReadWriteOncePod with other access modes");
    }
}

pub fn claim(spec: At) {
    access_modes(spec, "at least 1 access mode is required");
    let resources = spec.get("resources");
    let storage = resources
        .key("storage")
        .with(resources.value.at("requests.storage"));
    if storage.require("") && (storage.value == "0" || storage.text().starts_with('-')) {
        storage.invalid("must be greater than zero");
    }
    spec.get("storageClassName").conforms(names::dns_subdomain);
}

pub fn volume(spec: At) {
    access_modes(spec, "");
    let capacity = spec.get("capacity");
    capacity.require("");
    if capacity.value.entries().map(|(key, _)| key).ne(["storage"]) {
        capacity.unsupported(&["storage"]);
    }
    let is_source = |(key, value): (&String, &Value)| {
        value.is_object() && !["capacity", "claimRef", "nodeAffinity"].contains(&key.as_str())
    };
    if !spec.value.entries().any(is_source) {
        spec.required("must specify a volume type");
    }
}

pub fn claim_update(old: &Value, new: At) {
    let (before, spec) = (&old["spec"], new.get("spec"));
    let mut changeable = vec!["volumeName", "storageClassName"];
    changeable.retain(|key| before[key].is_null());
    if old["status"]["phase"] == "Bound" {
        changeable.extend(["resources", "volumeAttributesClassName"]);
    }
    if !same_except(before, spec.value, &changeable) {
        spec.forbidden(
            "spec is immutable after creation except resources.requests and \
             volumeAttributesClassName for bound claims",
        );
    }
    let size = |value: &Value| value.text().parse::<Quantity>().ok();
    let request = spec.get("resources.requests.storage");
    let wanted = size(request.value);
    if wanted < size(before.at("resources.requests.storage"))
        && wanted <= size(old.at("status.capacity.storage"))
    {
        request.forbidden("field can not be less than status.capacity");
    }
}

/// The messages name the fields of the core API, whichever API the Event came through.
pub fn new_event(at: At, api_version: &str) {
    let core = api_version == "v1";
    let (subject, note, controller) = if core {
        ("involvedObject", "message", "reportingComponent")
    } else {
        ("regarding", "note", "reportingController")
    };
    let empty = Value::from("");
    let namespace = at.value["metadata"]["namespace"].text();
    let about = Value::from(at.value[subject]["namespace"].text());
    let timed = at.value["eventTime"].is_string();
    let fits = match about.text() {
        "" => namespace == "default" || timed && namespace == "kube-system",
        other => timed || other == namespace,
    };
    if !fits {
        at.field("involvedObject.namespace", &about)
            .invalid("does not match event.namespace");
    }
    if timed {
        at.get(controller).require("");
        at.get(controller)
            .check_text(at.value[controller].text(), names::qualified);
        for key in ["reportingInstance", "action", "reason"] {
            if at.get(key).require("") && at.value[key].text().len() > 128 {
                at.field(key, &empty)
                    .invalid("can have at most 128 characters");
            }
        }
        if at.value[note].text().len() > 1024 {
            at.field("message", &empty)
                .invalid("can have at most 1024 characters");
        }
    }
    if api_version == "events.k8s.io/v1" {
        at.get("eventTime").require("");
        let kind = at.value["type"].text();
        if !matches!(kind, "Normal" | "Warning") {
            at.field("type", &empty)
                .invalid(&format!("has invalid value: {kind}"));
        }
    }
}
