//! Checks on CustomResourceDefinitions.

use fleetlab_manifest::go_regex;
use fleetlab_manifest::schema::Schema;
use serde_json::{Value, json};

use super::{At, names};
use crate::rules::custom::{self, Checks};
use crate::rules::decode::Decoder;
use crate::rules::json::Json;

type Check = fn(At);

const ONE_STORED: &str = "must have exactly one version marked as storage version";
const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

pub fn definition(crd: At, old: Option<&Value>) {
    if crd.value["apiVersion"] != "apiextensions.k8s.io/v1" {
        return crd.get("apiVersion").forbidden(
            "the simulator takes CustomResourceDefinitions only as apiextensions.k8s.io/v1",
        );
    }
    let spec = crd.get("spec");
    let group = spec.get("group");
    let expected = format!("{}.{}", spec.value["names"]["plural"].text(), group.text());
    if crd.value["metadata"]["name"] != expected {
        crd.get("metadata.name")
            .invalid("must be spec.names.plural+\".\"+spec.group");
    }
    group.conforms(names::dns_subdomain);
    if group.require("") && !group.text().contains('.') {
        group.invalid("should be a domain with at least one dot");
    }
    approval(crd, group.text());
    if spec.get("scope").require("") {
        spec.get("scope").one_of(&["Cluster", "Namespaced"]);
    }
    if spec.value["preserveUnknownFields"] == true {
        spec.get("preserveUnknownFields").invalid(
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead",
        );
    }
    kind_names(spec.get("names"));
    versions(spec);
    spec.get("conversion.strategy").one_of(&["None", "Webhook"]);
    crd.each("status.storedVersions", |stored| {
        if spec.value["versions"]
            .items()
            .iter()
            .all(|version| version["name"] != *stored.value)
        {
            stored.invalid("must appear in spec.versions");
        }
    });
    if let Some(old) = old {
        [
            "spec.scope",
            "spec.names.kind",
            "spec.group",
            "spec.names.plural",
        ]
        .iter()
        .for_each(|path| crd.immutable(old, path));
    }
}

fn approval(crd: At, group: &str) {
    let protected = ["k8s.io", "kubernetes.io"].iter().any(|domain| {
        group
            .strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    });
    if protected {
        crd.get("metadata.annotations")
            .key("api-approved.kubernetes.io")
            .require(
                "protected groups must have approval annotation \"api-approved.kubernetes.io\", \
             see https://github.com/kubernetes/enhancements/pull/1111",
            );
    }
}

fn kind_names(at: At) {
    for key in ["plural", "singular"] {
        at.get(key).require("");
        at.get(key).conforms(names::dns_1035_label);
    }
    for key in ["kind", "listKind"] {
        at.get(key).require("");
        at.get(key)
            .conforms(|kind| names::dns_1035_label(&kind.to_lowercase()));
    }
    for key in ["shortNames", "categories"] {
        at.each(key, |name| name.conforms(names::dns_1035_label));
    }
}

fn versions(spec: At) {
    let list = spec.get("versions");
    let all = list.value.items();
    if all
        .iter()
        .filter(|version| version["storage"] == true)
        .count()
        != 1
    {
        list.with(&Value::Null).invalid(ONE_STORED);
    }
    if !list.passes(|| spec.unique("versions", "name")) {
        list.with(&Value::Null)
            .invalid("must contain unique version names");
    }
    // What all versions have in common is reported once, as the older API spells it.
    let shared = |key: &str| all.iter().all(|version| version[key] == all[0][key]);
    for (index, version) in list.items().enumerate() {
        let name = version.get("name");
        name.check_text(name.text(), names::dns_1035_label);
        version.get("schema.openAPIV3Schema").require("");
        let parts: [(&str, &str, Check); 3] = [
            ("schema", "validation", |at| root(at.get("openAPIV3Schema"))),
            ("subresources", "subresources", |at| scale(at.get("scale"))),
            (
                "additionalPrinterColumns",
                "additionalPrinterColumns",
                |at| at.items().for_each(column),
            ),
        ];
        for (key, hoisted, check) in parts {
            match (shared(key), index) {
                (true, 0) => check(spec.field(hoisted, &version.value[key])),
                (true, _) => {}
                (false, _) => check(version.get(key)),
            }
        }
    }
}

fn scale(at: At) {
    for (key, below) in [
        ("specReplicasPath", ".spec"),
        ("statusReplicasPath", ".status"),
    ] {
        let path = at.get(key);
        if at.is_set() && path.require("") && !path.text().starts_with(&format!("{below}.")) {
            path.invalid(&format!("should be a json path under {below}"));
        }
    }
}

fn column(at: At) {
    const TYPES: &str = "must be one of boolean,date,integer,number,string";
    at.get("name").require("");
    let kind = at.get("type");
    if kind.require(TYPES)
        && !["boolean", "date", "integer", "number", "string"].contains(&kind.text())
    {
        kind.invalid(TYPES);
    }
    let path = at.field("JSONPath", &at.value["jsonPath"]);
    if path.require("") && !path.text().starts_with('.') {
        path.invalid("must be a simple json path starting with .");
    }
}

fn root(at: At) {
    if !at.is_set() {
        return;
    }
    let kind = at.get("type");
    if kind.is_set() && kind.value != "object" {
        kind.invalid("must be object at the root");
    }
    let properties = at.get("properties");
    let metadata = properties.key("metadata");
    let mut restricted = metadata.value["properties"].entries();
    if restricted.any(|(name, _)| name != "name" && name != "generateName") {
        metadata.forbidden(
            "must not specify anything other than name and generateName, but metadata is implicitly specified",
        );
    }
    let known = at.causes().len();
    walk(at, "at the root", &structure);
    if at.causes().len() == known {
        walk(at, "", &|at, _| contents(at));
    }
}

/// Visits a schema and those below it, each with the words for where it stands.
fn walk(at: At, place: &str, visit: &dyn Fn(At, &str)) {
    visit(at, place);
    let properties = at.get("properties");
    for (name, _) in properties.value.entries() {
        walk(properties.key(name), "for specified object fields", visit);
    }
    for (key, place) in [
        ("additionalProperties", "for specified object fields"),
        ("items", "for specified array items"),
    ] {
        if at.value[key].is_object() {
            walk(at.get(key), place, visit);
        }
    }
}

fn structure(at: At, place: &str) {
    let has = |key: &str| at.value.get(key).is_some();
    let kind = at.get("type");
    if kind.is_set() {
        kind.one_of(&TYPES);
    } else if !has("x-kubernetes-int-or-string")
        && at.value["x-kubernetes-preserve-unknown-fields"] != true
    {
        kind.required(&format!("must not be empty {place}"));
    }
    for key in [
        "$ref",
        "id",
        "definitions",
        "dependencies",
        "patternProperties",
        "additionalItems",
    ] {
        if has(key) {
            at.get(key).forbidden(&format!("{key} is not supported"));
        }
    }
    if has("uniqueItems") {
        at.get("uniqueItems").forbidden(
            "uniqueItems cannot be set to true since the runtime complexity becomes quadratic",
        );
    }
    if at.value["x-kubernetes-preserve-unknown-fields"] == false {
        at.get("x-kubernetes-preserve-unknown-fields")
            .invalid("must be true or undefined");
    }
    if let Some(Err(error)) = at.value["pattern"].as_str().map(go_regex::compile) {
        at.get("pattern").invalid(&format!(
            "must be a valid regular expression, but isn't: {error}"
        ));
    }
    let (properties, values, items) = (
        at.get("properties"),
        at.get("additionalProperties"),
        at.get("items"),
    );
    if properties.is_set() && values.is_set() && values.value != true {
        values.forbidden("additionalProperties and properties are mutual exclusive");
    }
    match items.value {
        Value::Object(_) => {}
        Value::Array(_) => items.forbidden("items must be a schema object and not an array"),
        _ if kind.value == "array" => items.required("must be specified"),
        _ => {}
    }
    list_type(at);
}

/// Defaults and rules mean something only in a schema that is structural.
fn contents(at: At) {
    default(at);
    at.each("x-kubernetes-validations", |rule| {
        if let (true, Some(problem)) = (
            rule.get("rule").require("rule is not specified"),
            custom::compilation_error(rule.value),
        ) {
            rule.get("rule")
                .with(rule.value)
                .invalid(&format!("compilation failed: {problem}"));
        }
    });
}

fn list_type(at: At) {
    let (kind, keys) = (
        at.get("x-kubernetes-list-type"),
        at.get("x-kubernetes-list-map-keys"),
    );
    if kind.is_set() {
        kind.one_of(&["atomic", "set", "map"]);
    }
    if kind.value != "map" || !keys.require("must not be empty if x-kubernetes-list-type is map") {
        return;
    }
    let properties = at.get("items.properties");
    for key in keys.value.items() {
        let property = properties.key(key.text());
        if !property.is_set() {
            keys.invalid("entries must all be names of item properties");
        } else if !at.value["items"]["required"].items().contains(key)
            && !property.get("default").is_set()
        {
            property.get("default").required(
                "this property is in x-kubernetes-list-map-keys, so it must have a default or be a required property",
            );
        }
    }
}

fn default(at: At) {
    let default = at.get("default");
    if !default.is_set() {
        return;
    }
    let schema = Schema::custom(&json!({"properties": {"default": at.value}}));
    let mut decoder = Decoder::default();
    let mut completed = default.value.clone();
    if decoder
        .prune(&mut completed, schema.child("default"))
        .is_err()
        || !decoder.unknown.is_empty()
    {
        default.invalid("must not have unknown fields");
    }
    Checks::new(at.value).check(default.with(&completed), None);
}
