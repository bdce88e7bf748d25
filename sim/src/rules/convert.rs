//! Converts between the versions of a built-in kind. Most versions differ only in their name.

use fleetlab_manifest::schema::Resource;
use serde_json::{Value, json};

use super::decode::Decoder;
use super::json::Json;

/// Where `autoscaling/v1` keeps the parts of an autoscaler for which it has no fields.
const HIDDEN: [(&str, &str); 4] = [
    ("autoscaling.alpha.kubernetes.io/metrics", "spec.metrics"),
    ("autoscaling.alpha.kubernetes.io/behavior", "spec.behavior"),
    (
        "autoscaling.alpha.kubernetes.io/conditions",
        "status.conditions",
    ),
    (
        "autoscaling.alpha.kubernetes.io/current-metrics",
        "status.currentMetrics",
    ),
];

pub(super) fn to_version(object: &mut Value, resource: &Resource) {
    if object["apiVersion"] == resource.api_version || resource.kind == "Event" {
        return;
    }
    let stored = std::mem::replace(&mut object["apiVersion"], resource.api_version.into());
    let from = stored.text().rsplit('/').next().unwrap_or_default();
    match resource.kind {
        "HorizontalPodAutoscaler" => autoscaler(object, from, resource.version),
        "Ingress" if from != resource.version => ingress(object, resource.version == "v1"),
        _ => {}
    }
    // Stored objects have the right types, so this only drops and defaults fields.
    let _ = Decoder::as_stored().decode(object, resource.schema());
}

/// Renames each pair of paths, in one direction or the other.
fn rename(value: &mut Value, pairs: &[(&str, &str)], forwards: bool) {
    for &(older, newer) in pairs {
        let (from, to) = if forwards {
            (older, newer)
        } else {
            (newer, older)
        };
        let moved = value.cut(from);
        if !moved.is_null() {
            value.put(to, moved);
        }
    }
}

fn ingress(object: &mut Value, to_v1: bool) {
    let convert = |backend: &mut Value| {
        let by_name =
            backend["servicePort"].is_string() || backend.at("service.port.name").is_string();
        let port = if by_name {
            "service.port.name"
        } else {
            "service.port.number"
        };
        if backend["resource"].is_null() {
            rename(
                backend,
                &[("serviceName", "service.name"), ("servicePort", port)],
                to_v1,
            );
        }
    };
    let spec = &mut object["spec"];
    rename(spec, &[("backend", "defaultBackend")], to_v1);
    spec.get_mut(if to_v1 { "defaultBackend" } else { "backend" })
        .map(convert);
    for rule in spec.items_mut("rules") {
        for path in rule.items_mut("http.paths") {
            path.or_put("pathType", "ImplementationSpecific");
            convert(&mut path["backend"]);
        }
    }
}

pub(super) fn cpu_metric(utilization: Value) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": utilization});
    json!({"type": "Resource", "resource": {"name": "cpu", "target": target}})
}

/// Goes by way of `v2beta1`, whose metrics are what the annotations of `v1` hold.
fn autoscaler(object: &mut Value, from: &str, to: &str) {
    let is_flat = |version| matches!(version, "v1" | "v2beta1");
    if from == "v1" {
        reveal(object);
    }
    if is_flat(from) != is_flat(to) {
        for (list, side) in [
            ("spec.metrics", "target"),
            ("status.currentMetrics", "current"),
        ] {
            for metric in object.items_mut(list) {
                convert_metric(metric, side, is_flat(from));
            }
        }
    }
    if to == "v1" {
        hide(object);
    }
}

fn reveal(object: &mut Value) {
    for (annotation, path) in HIDDEN {
        let annotations = object["metadata"]
            .get_mut("annotations")
            .and_then(Value::as_object_mut);
        let text = annotations
            .and_then(|all| all.remove(annotation))
            .unwrap_or_default();
        object.put(path, serde_json::from_str::<Value>(text.text()).ok());
    }
    let utilization = object.cut("spec.targetCPUUtilizationPercentage");
    if utilization.is_number() {
        let mut metrics = object["spec"]["metrics"].items().to_vec();
        let resource = json!({"name": "cpu", "targetAverageUtilization": utilization});
        metrics.push(json!({"type": "Resource", "resource": resource}));
        object.put("spec.metrics", metrics);
    }
}

fn hide(object: &mut Value) {
    let cpu = |metric: &Value, key: &str| {
        let resource = &metric["resource"];
        resource[key].as_i64().filter(|_| resource["name"] == "cpu")
    };
    let mut current = object["status"]["currentMetrics"].items().iter();
    let utilization = current.find_map(|metric| cpu(metric, "currentAverageUtilization"));
    object.put("status.currentCPUUtilizationPercentage", utilization);
    let mut metrics = object["spec"]["metrics"].items().to_vec();
    let target = metrics
        .iter()
        .find_map(|metric| cpu(metric, "targetAverageUtilization"));
    object.put("spec.targetCPUUtilizationPercentage", target);
    metrics.retain(|metric| cpu(metric, "targetAverageUtilization").is_none());
    object.put(
        "spec.metrics",
        Some(metrics).filter(|rest| !rest.is_empty()),
    );
    for (annotation, path) in HIDDEN {
        let part = object.cut(path);
        if !part.is_null() {
            object["metadata"]["annotations"][annotation] = part.to_string().into();
        }
    }
}

/// `side` is `target` in a spec and `current` in a status.
fn convert_metric(metric: &mut Value, side: &str, to_nested: bool) {
    for (kind, source) in metric.as_object_mut().into_iter().flatten() {
        if !source.is_object() {
            continue;
        }
        let selector = if kind == "external" {
            "metricSelector"
        } else {
            "selector"
        };
        let average = if kind == "object" {
            "averageValue".to_owned()
        } else {
            format!("{side}AverageValue")
        };
        let amounts = [
            (format!("{side}Value"), format!("{side}.value"), "Value"),
            (average, format!("{side}.averageValue"), "AverageValue"),
            (
                format!("{side}AverageUtilization"),
                format!("{side}.averageUtilization"),
                "Utilization",
            ),
        ];
        if to_nested {
            rename(source, &[("target", "describedObject")], true);
        }
        rename(
            source,
            &[("metricName", "metric.name"), (selector, "metric.selector")],
            to_nested,
        );
        for (flat, nested, target_type) in &amounts {
            rename(source, &[(flat, nested)], to_nested);
            if side == "target" && !source.at(nested).is_null() {
                source.put("target.type", *target_type);
            }
        }
        if !to_nested {
            source.cut(side);
            source.cut("metric");
            rename(source, &[("target", "describedObject")], false);
        }
    }
}
