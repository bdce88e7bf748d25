//! Checks on Pods and pod templates.

use std::collections::BTreeSet;

use fleetlab_manifest::quantity::Quantity;
use serde_json::Value;

use super::{At, metadata, names};
use crate::rules::json::{Json, same_except};

pub fn by_type(at: At, name: &str) {
    match name {
        "PodTemplateSpec" => {
            metadata::labels(at.field("labels", at.value.at("metadata.labels")));
            metadata::annotations(at.field("annotations", at.value.at("metadata.annotations")));
            at.get("spec.ephemeralContainers")
                .forbid("ephemeral containers not allowed in pod template");
        }
        "PodSpec" => spec(at),
        "Container" => container(at),
        "ContainerPort" => {
            at.get("name").conforms(names::port_name);
            match at.get("containerPort") {
                number if number.value == 0 => number.required(""),
                number => number.between(1, 65535),
            }
            at.get("hostPort").between(1, 65535);
        }
        "EnvVar" => variable(at),
        "EnvFromSource" => {
            let sources = ["configMapRef", "secretRef"].map(|key| at.get(key));
            for source in sources.iter().filter(|source| source.is_set()) {
                source.get("name").require("");
                source.get("name").conforms(names::dns_subdomain);
            }
        }
        "ConfigMapKeySelector" | "SecretKeySelector" => {
            let name = at.get("name");
            name.check_text(name.text(), names::dns_subdomain);
            at.get("key").conforms(names::data_key);
        }
        "ResourceRequirements" => resources(at),
        "Probe" => {
            one_handler(at);
            for key in [
                "initialDelaySeconds",
                "timeoutSeconds",
                "periodSeconds",
                "successThreshold",
                "failureThreshold",
            ] {
                at.get(key).non_negative();
            }
            at.get("terminationGracePeriodSeconds").positive();
        }
        "LifecycleHandler" => one_handler(at),
        "ExecAction" => {
            at.get("command").require("");
        }
        "HTTPGetAction" | "TCPSocketAction" | "GRPCAction" => port(at.get("port")),
        "Volume" => {
            at.get("name").conforms(names::dns_label);
            // The source that the real server looks at first counts as the intended one.
            const FIRST: [&str; 7] = [
                "emptyDir",
                "hostPath",
                "secret",
                "nfs",
                "persistentVolumeClaim",
                "downwardAPI",
                "configMap",
            ];
            let mut sources: Vec<_> = at
                .value
                .entries()
                .map(|(key, _)| key)
                .filter(|key| *key != "name")
                .collect();
            sources.sort_by_key(|key| {
                FIRST
                    .iter()
                    .position(|first| first == key)
                    .unwrap_or(FIRST.len())
            });
            for key in sources.into_iter().skip(1) {
                at.get(key)
                    .forbidden("may not specify more than 1 volume type");
            }
        }
        "SecretVolumeSource" => {
            at.get("secretName").require("");
        }
        "ConfigMapVolumeSource" => {
            at.get("name").require("");
        }
        "KeyToPath" => at.get("path").conforms(names::relative_path),
        "Toleration" => toleration(at),
        "SecurityContext" | "PodSecurityContext" => security(at),
        "WeightedPodAffinityTerm" | "PreferredSchedulingTerm"
            if !(1..=100).contains(&at.value["weight"].int()) =>
        {
            at.get("weight").invalid("must be in the range 1-100");
        }
        "TopologySpreadConstraint" if at.value["maxSkew"].int() <= 0 => {
            at.get("maxSkew").invalid("must be greater than zero");
        }
        "HostAlias" => at.get("ip").conforms(names::ip_address),
        _ => {}
    }
}

/// A port by number or by name.
pub fn port(at: At) {
    match at.value {
        Value::String(name) => at.check_text(name, names::port_name),
        _ => at.between(1, 65535),
    }
}

fn spec(at: At) {
    at.get("containers").require("");
    at.get("restartPolicy")
        .one_of(&["Always", "OnFailure", "Never"]);
    at.unique("volumes", "name");
    let claims = at
        .root()
        .value
        .at("spec.volumeClaimTemplates")
        .items()
        .iter()
        .map(|claim| &claim["metadata"]);
    let volumes = at.value["volumes"].items().iter().chain(claims);
    let volumes: BTreeSet<_> = volumes.map(|volume| volume["name"].text()).collect();
    let mut seen = BTreeSet::new();
    for list in ["containers", "initContainers"].map(|key| at.get(key)) {
        for (container, value) in list.items().zip(list.value.items()) {
            if !seen.insert(value["name"].text().to_owned()) {
                container.get("name").duplicate();
            }
            container.each("volumeMounts", |mount| {
                if !volumes.contains(mount.value["name"].text()) {
                    mount.get("name").not_found();
                }
            });
        }
    }
    metadata::labels(at.get("nodeSelector"));
    for key in [
        "serviceAccountName",
        "nodeName",
        "priorityClassName",
        "runtimeClassName",
    ] {
        at.get(key).conforms(names::dns_subdomain);
    }
    at.get("hostname").conforms(names::dns_label);
    at.get("subdomain").conforms(names::dns_label);
    at.get("activeDeadlineSeconds").between(1, i32::MAX.into());
    if at.value["dnsPolicy"] == "None" {
        at.get("dnsConfig")
            .require("must provide `dnsConfig` when `dnsPolicy` is None");
    }
}

fn container(at: At) {
    at.get("name").conforms(names::dns_label);
    at.get("image").require("");
    at.unique("ports", "name");
    let mut paths = BTreeSet::new();
    let mounts = at.get("volumeMounts");
    for mount in mounts.items() {
        if !paths.insert(mount.value["mountPath"].text()) {
            mount.get("mountPath").invalid("must be unique");
        }
        mounts
            .field("subPath", &mount.value["subPath"])
            .conforms(names::relative_path);
    }
    for path in [
        "livenessProbe.successThreshold",
        "startupProbe.successThreshold",
    ] {
        if at.value.at(path).int() > 1 {
            at.get(path).invalid("must be 1");
        }
    }
}

fn variable(at: At) {
    at.get("name").conforms(names::variable);
    let source = at.get("valueFrom");
    let problem = match source.value.entries().count() {
        _ if !source.is_set() => return,
        0 => {
            "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        }
        _ if at.value["value"].is_string() => "may not be specified when `value` is not empty",
        1 => return field_reference(source.get("fieldRef.fieldPath")),
        _ => "may not have more than one field specified at a time",
    };
    source.with(&"".into()).invalid(problem);
}

fn field_reference(path: At) {
    const FIELDS: [&str; 9] = [
        "metadata.name",
        "metadata.namespace",
        "metadata.uid",
        "spec.nodeName",
        "spec.serviceAccountName",
        "status.hostIP",
        "status.hostIPs",
        "status.podIP",
        "status.podIPs",
    ];
    let text = path.text();
    let keyed = text.starts_with("metadata.labels['") || text.starts_with("metadata.annotations['");
    if matches!(
        text,
        "metadata.labels" | "metadata.annotations" | "status.phase" | "spec.restartPolicy"
    ) {
        path.unsupported(&FIELDS);
    } else if !text.is_empty() && !keyed && !FIELDS.contains(&text) {
        path.invalid(&format!(
            "error converting fieldPath: field label not supported: {text}"
        ));
    }
}

fn resources(at: At) {
    let amount = |value: &Value| value.as_str()?.parse::<Quantity>().ok();
    let (limits, requests) = (at.get("limits"), at.get("requests"));
    for list in [limits, requests] {
        for (name, quantity) in list.value.entries() {
            let standard = ["cpu", "memory", "ephemeral-storage"].contains(&name.as_str());
            if !standard && !name.contains('/') && !name.starts_with("hugepages-") {
                for rule in ["type or fully qualified", "for containers"] {
                    list.key(name)
                        .with(&name.as_str().into())
                        .invalid(&format!("must be a standard resource {rule}"));
                }
            }
            if quantity.text().starts_with('-') {
                list.key(name).invalid("must be greater than or equal to 0");
            }
        }
    }
    for (name, request) in requests.value.entries() {
        let limit = &limits.value[name];
        if limit.is_string() && limit != request && amount(request) > amount(limit) {
            let detail = format!(
                "must be less than or equal to {name} limit of {}",
                limit.text()
            );
            requests.with(request).invalid(&detail);
        }
    }
}

fn one_handler(at: At) {
    let handlers = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"].map(|key| at.get(key));
    let mut set = handlers.iter().filter(|handler| handler.is_set());
    if set.next().is_none() {
        at.required("must specify a handler type");
    }
    set.for_each(|extra| extra.forbidden("may not specify more than 1 handler type"));
}

fn toleration(at: At) {
    at.get("key").conforms(names::qualified);
    if at.value["effect"].is_string() {
        at.get("effect")
            .one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    }
    let operator = at.get("operator");
    let exists = operator.value == "Exists";
    if !exists && at.value["key"].is_null() {
        let detail = "operator must be Exists when `key` is empty, which means \"match all values and all keys\"";
        operator.with(&operator.text().into()).invalid(detail);
    }
    if exists && at.value["value"].is_string() {
        operator
            .with(at.value)
            .invalid("value must be empty when `operator` is 'Exists'");
    }
    if at.value["tolerationSeconds"].is_number() && at.value["effect"] != "NoExecute" {
        let effect = at.get("effect");
        effect
            .with(&effect.text().into())
            .invalid("effect must be 'NoExecute' when `tolerationSeconds` is set");
    }
}

fn security(at: At) {
    for key in ["runAsUser", "runAsGroup", "fsGroup"] {
        at.get(key).between(0, i32::MAX.into());
    }
    if at.value["privileged"] == true && at.value["allowPrivilegeEscalation"] == false {
        at.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true");
    }
}

/// A Pod's spec is fixed, but for its images and a few fields.
pub fn update(old: &Value, new: At) {
    let loose = [
        "containers",
        "initContainers",
        "activeDeadlineSeconds",
        "tolerations",
        "schedulingGates",
    ];
    let same_containers = |list: &str| {
        let (before, after) = (old[list].items(), new.value[list].items());
        before.len() == after.len()
            && before
                .iter()
                .zip(after)
                .all(|(a, b)| same_except(a, b, &["image"]))
    };
    if !(same_except(old, new.value, &loose)
        && same_containers("containers")
        && same_containers("initContainers"))
    {
        new.forbidden(
            "pod updates may not change fields other than `spec.containers[*].image`,\
             `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` \
             (only additions to existing tolerations),`spec.terminationGracePeriodSeconds` \
             (allow it to be set to 1 if it was previously negative)",
        );
    }
}
