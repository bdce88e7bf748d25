//! The cells of built-in kinds.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::age::age;
use super::columns::Column;
use crate::conditions::condition;
use crate::rules::json::Json;
use crate::rules::selector_text;

pub(super) fn cell(kind: &str, column: &Column, object: &Value, now: Timestamp) -> Value {
    if !column.path.is_empty() {
        return match (object.at(column.path), column.kind) {
            (Value::Null, "integer") => 0.into(),
            (Value::Null, "boolean") => false.into(),
            (Value::Null, _) => column.fallback.into(),
            (value, _) => value.clone(),
        };
    }
    let size = |path: &str| object.at(path).entries().count() + object.at(path).items().len();
    match (kind, column.name) {
        (_, "Name") => object["metadata"]["name"].clone(),
        (_, "Age") => age(&object["metadata"]["creationTimestamp"], now).into(),
        (_, "Data") => (size("data") + size("binaryData")).into(),
        (_, "Secrets") => size("secrets").into(),
        (_, "Webhooks") => size("webhooks").into(),
        (_, "Active") => size("status.active").into(),
        (_, "Up-to-date") => object["status"]["updatedReplicas"].int().into(),
        (_, "Available") => object["status"]["availableReplicas"].int().into(),
        (_, "Replicas") => object["status"]["currentReplicas"].int().into(),
        (_, "AllowVolumeExpansion") => (object["allowVolumeExpansion"] == true).into(),
        (_, "Count") => either(object, &["series.count", "count", "deprecatedCount"])
            .int()
            .max(1)
            .into(),
        ("Event", name) => event(name, object, now).into(),
        ("Pod", name) => pod(name, object).into(),
        ("Job", name @ ("Status" | "Completions" | "Duration")) => job(name, object, now).into(),
        ("Service" | "Ingress" | "Endpoints", name) => network(name, object).into(),
        (_, name) => text(kind, name, object, now).into(),
    }
}

fn text(kind: &str, column: &str, object: &Value, now: Timestamp) -> String {
    let spec = &object["spec"];
    let runner = if kind == "CronJob" {
        spec.at("jobTemplate.spec")
    } else {
        spec
    };
    let containers = runner.at("template.spec.containers").items().iter();
    let subjects = |wanted: &'static str| {
        object["subjects"]
            .items()
            .iter()
            .filter(move |each| each["kind"] == wanted)
    };
    let pair =
        |value: &Value, first: &str| format!("{}/{}", value[first].text(), value["name"].text());
    match column {
        "Containers" => joined(containers.map(|each| plain(&each["name"])), ","),
        "Images" => joined(containers.map(|each| plain(&each["image"])), ","),
        "Selector" if kind == "ReplicationController" => labels(&spec["selector"]),
        "Selector" => or(selector_text(&runner["selector"]), "<none>"),
        "Pod-Selector" => or(selector_text(&spec["podSelector"]), "<none>"),
        "Node Selector" => labels(spec.at("template.spec.nodeSelector")),
        "Ready" => format!(
            "{}/{}",
            object["status"]["readyReplicas"].int(),
            spec["replicas"].int()
        ),
        "Suspend" => if spec["suspend"] == true {
            "True"
        } else {
            "False"
        }
        .to_owned(),
        "Last Schedule" if object["status"]["lastScheduleTime"].is_null() => "<none>".to_owned(),
        "Last Schedule" => age(&object["status"]["lastScheduleTime"], now),
        "Role" => pair(&object["roleRef"], "kind"),
        "Users" => joined(subjects("User").map(|each| plain(&each["name"])), ", "),
        "Groups" => joined(subjects("Group").map(|each| plain(&each["name"])), ", "),
        "ServiceAccounts" => joined(
            subjects("ServiceAccount").map(|each| pair(each, "namespace")),
            ", ",
        ),
        "Reference" => pair(&spec["scaleTargetRef"], "kind"),
        "Targets" => targets(spec),
        "MinPods" => plain(&spec["minReplicas"]),
        "Min Available" => or(plain(&spec["minAvailable"]), "N/A"),
        "Max Unavailable" => or(plain(&spec["maxUnavailable"]), "N/A"),
        "Claim" if spec["claimRef"].is_object() => pair(&spec["claimRef"], "namespace"),
        "Access Modes" => {
            let source = if kind == "PersistentVolume" {
                spec
            } else {
                &object["status"]
            };
            let known = [
                ("ReadWriteOnce", "RWO"),
                ("ReadOnlyMany", "ROX"),
                ("ReadWriteMany", "RWX"),
                ("ReadWriteOncePod", "RWOP"),
            ];
            let held = known.iter().filter(|(mode, _)| {
                source["accessModes"]
                    .items()
                    .iter()
                    .any(|each| each == mode)
            });
            joined(held.map(|(_, short)| (*short).to_owned()), ",")
        }
        "Controller" => {
            let owner = object["metadata"]["ownerReferences"]
                .items()
                .iter()
                .find(|owner| owner["controller"] == true);
            owner.map_or_else(
                || "<none>".to_owned(),
                |owner| pair(owner, "kind").to_lowercase(),
            )
        }
        "Roles" => {
            let keys = object["metadata"]["labels"].entries().map(|(key, _)| key);
            let roles = keys.filter_map(|key| key.strip_prefix("node-role.kubernetes.io/"));
            or(joined(roles.map(str::to_owned), ","), "<none>")
        }
        "Status" if kind == "Node" => {
            match condition(&object["status"], "Ready")["status"].text() {
                "" => "Unknown".to_owned(),
                "True" => "Ready".to_owned(),
                _ => "NotReady".to_owned(),
            }
        }
        "Status" if is_terminating(object) => "Terminating".to_owned(),
        "Status" => plain(&object["status"]["phase"]),
        _ => String::new(),
    }
}

fn targets(spec: &Value) -> String {
    let cpu = spec["targetCPUUtilizationPercentage"]
        .as_i64()
        .map(|percent| format!("cpu: <unknown>/{percent}%"));
    let metrics = spec["metrics"].items().iter().map(|metric| {
        let source = either(
            metric,
            &[
                "resource",
                "containerResource",
                "pods",
                "object",
                "external",
            ],
        );
        let name = source["name"]
            .as_str()
            .map(|name| format!("{name}: "))
            .unwrap_or_default();
        let target = &source["target"];
        let unit = if target["averageUtilization"].is_number() {
            "%"
        } else {
            ""
        };
        format!(
            "{name}<unknown>/{}{unit}",
            plain(either(
                target,
                &["averageUtilization", "averageValue", "value"]
            ))
        )
    });
    or(joined(cpu.into_iter().chain(metrics), ", "), "<none>")
}

fn network(column: &str, object: &Value) -> String {
    let spec = &object["spec"];
    let balancers = object.at("status.loadBalancer.ingress").items().iter();
    let addresses = balancers.map(|each| plain(either(each, &["ip", "hostname"])));
    match column {
        "Selector" => labels(&spec["selector"]),
        "Address" => joined(addresses, ","),
        "External-IP" if spec["type"] == "ExternalName" => plain(&spec["externalName"]),
        "External-IP" => {
            let all = joined(
                addresses.chain(spec["externalIPs"].items().iter().map(plain)),
                ",",
            );
            or(
                all,
                if spec["type"] == "LoadBalancer" {
                    "<pending>"
                } else {
                    "<none>"
                },
            )
        }
        "Port(s)" => {
            let ports = spec["ports"].items().iter().map(|port| {
                let node_port = port["nodePort"].as_i64().map(|number| format!(":{number}"));
                format!(
                    "{}{}/{}",
                    port["port"],
                    node_port.unwrap_or_default(),
                    port["protocol"].text()
                )
            });
            or(joined(ports, ","), "<none>")
        }
        "Hosts" => or(
            joined(
                spec["rules"]
                    .items()
                    .iter()
                    .filter_map(|rule| rule["host"].as_str().map(str::to_owned)),
                ",",
            ),
            "*",
        ),
        "Ports" => if spec["tls"].is_array() {
            "80, 443"
        } else {
            "80"
        }
        .to_owned(),
        _ => {
            let endpoints = object["subsets"].items().iter().flat_map(|subset| {
                let each_address = |port: &Value| {
                    let addresses = subset["addresses"].items().iter();
                    addresses
                        .map(|address| format!("{}:{}", address["ip"].text(), port["port"]))
                        .collect::<Vec<_>>()
                };
                subset["ports"].items().iter().flat_map(each_address)
            });
            or(joined(endpoints, ","), "<none>")
        }
    }
}

fn pod(column: &str, pod: &Value) -> String {
    let containers = pod["status"]["containerStatuses"].items();
    match column {
        "Ready" => {
            let ready = containers
                .iter()
                .filter(|each| each["ready"] == true)
                .count();
            format!("{ready}/{}", pod["spec"]["containers"].items().len())
        }
        "Restarts" => containers
            .iter()
            .map(|each| each["restartCount"].int())
            .sum::<i64>()
            .to_string(),
        "Status" if is_terminating(pod) => "Terminating".to_owned(),
        "Status" => {
            let mut reasons = containers
                .iter()
                .map(|each| either(each, &["state.waiting.reason", "state.terminated.reason"]));
            plain(
                reasons
                    .find(|reason| reason.is_string())
                    .unwrap_or(&pod["status"]["phase"]),
            )
        }
        _ => "<none>".to_owned(),
    }
}

fn job(column: &str, job: &Value, now: Timestamp) -> String {
    let status = &job["status"];
    match column {
        "Completions" => format!(
            "{}/{}",
            status["succeeded"].int(),
            job["spec"]["completions"].as_i64().unwrap_or(1)
        ),
        "Duration" if status["startTime"].is_null() => String::new(),
        "Duration" => age(
            &status["startTime"],
            status["completionTime"].text().parse().unwrap_or(now),
        ),
        _ => {
            let reached = ["Complete", "Failed", "Suspended"]
                .into_iter()
                .find(|name| condition(status, name)["status"] == "True");
            reached
                .unwrap_or(if is_terminating(job) {
                    "Terminating"
                } else {
                    "Running"
                })
                .to_owned()
        }
    }
}

/// Reads an Event of either API.
fn event(column: &str, event: &Value, now: Timestamp) -> String {
    const FIRST: [&str; 3] = ["firstTimestamp", "deprecatedFirstTimestamp", "eventTime"];
    let subject = either(event, &["involvedObject", "regarding"]);
    let first = either(event, &FIRST);
    match column {
        "First Seen" => age(first, now),
        "Last Seen" => {
            let last = either(
                event,
                &[
                    "series.lastObservedTime",
                    "lastTimestamp",
                    "deprecatedLastTimestamp",
                ],
            );
            age(if last.is_null() { first } else { last }, now)
        }
        "Object" => format!(
            "{}/{}",
            subject["kind"].text().to_lowercase(),
            subject["name"].text()
        ),
        "Subobject" => plain(&subject["fieldPath"]),
        "Message" => either(event, &["message", "note"]).text().trim().to_owned(),
        _ => {
            let component = either(
                event,
                &[
                    "source.component",
                    "reportingComponent",
                    "reportingController",
                ],
            );
            let parts = [
                component,
                either(event, &["source.host", "reportingInstance"]),
            ]
            .map(plain);
            joined(parts.into_iter().filter(|part| !part.is_empty()), ", ")
        }
    }
}

fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The value at the first of the paths that has one.
fn either<'a>(value: &'a Value, paths: &[&str]) -> &'a Value {
    let mut values = paths.iter().map(|path| value.at(path));
    values
        .find(|found| !found.is_null() && *found != "")
        .unwrap_or(&Value::Null)
}

fn labels(map: &Value) -> String {
    let selector = if map.is_object() {
        json!({ "matchLabels": map })
    } else {
        json!({})
    };
    or(selector_text(&selector), "<none>")
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null | Value::String(_) => value.text().to_owned(),
        other => other.to_string(),
    }
}

fn joined(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

fn or(text: String, fallback: &str) -> String {
    if text.is_empty() {
        fallback.to_owned()
    } else {
        text
    }
}
