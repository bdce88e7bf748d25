//! What the server and its default admission plugins add to particular kinds.

use serde_json::{Value, json};

use super::defaults::{TEMPLATE_GENERATION, label_with_name};
use super::json::Json;

/// Keeps a claim until no pod uses it.
pub(crate) const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";
/// Keeps a volume until no claim is bound to it.
pub(crate) const VOLUME_PROTECTION: &str = "kubernetes.io/pv-protection";

pub(super) fn prepare(kind: (&str, &str), old: Option<&Value>, new: &mut Value) {
    match (kind, old) {
        (("", "Namespace"), _) => {
            label_with_name(new);
            match old {
                Some(old) => new.copy_from(old, "spec"),
                None => {
                    new.put("status.phase", "Active");
                    append_once(new, "spec.finalizers", "kubernetes".into());
                }
            }
        }
        (("", "Pod"), None) => pod(new),
        (("", "Node"), None) => append_once(
            new,
            "spec.taints",
            json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}),
        ),
        (("", "PersistentVolumeClaim"), None) => protect(new, CLAIM_PROTECTION),
        (("", "PersistentVolume"), None) => {
            protect(new, VOLUME_PROTECTION);
            let created = new["metadata"]["creationTimestamp"].clone();
            new.put("status.lastPhaseTransitionTime", created);
        }
        (("", "ServiceAccount"), _) => {
            for secret in new.items_mut("secrets") {
                secret
                    .as_object_mut()
                    .into_iter()
                    .for_each(|map| map.retain(|key, _| key == "name"));
            }
        }
        (("apps", "DaemonSet"), _) => {
            let counted = |set: &Value| {
                set["metadata"]["annotations"][TEMPLATE_GENERATION]
                    .text()
                    .parse()
            };
            let generation: i64 = match old {
                Some(old) => {
                    let changed = old.at("spec.template") != new.at("spec.template");
                    counted(old).unwrap_or(1i64).saturating_add(changed.into())
                }
                None => counted(new).unwrap_or(1).max(1),
            };
            new["metadata"]["annotations"][TEMPLATE_GENERATION] = generation.to_string().into();
        }
        (("batch", "Job"), _) => {
            if old.is_none() && new["spec"]["manualSelector"] != true {
                generate_selector(new);
            }
            new.or_put(
                "metadata.labels",
                new.at("spec.template.metadata.labels").clone(),
            );
        }
        (("apiextensions.k8s.io", _), _) => {
            let mut versions = new["spec"]["versions"].items().iter();
            if let Some(stored) = versions.find(|version| version["storage"] == true) {
                let name = stored["name"].clone();
                append_once(new, "status.storedVersions", name);
            }
        }
        _ => {}
    }
}

fn append_once(object: &mut Value, path: &str, item: Value) {
    let mut items = object.at(path).items().to_vec();
    if !items.contains(&item) {
        items.push(item);
        object.put(path, items);
    }
}

fn protect(object: &mut Value, finalizer: &str) {
    object.put("status.phase", "Pending");
    append_once(object, "metadata.finalizers", finalizer.into());
}

fn generate_selector(job: &mut Value) {
    let [name, uid] = ["name", "uid"].map(|key| job["metadata"][key].clone());
    let set = |labels: &mut Value, key: &str, value: &Value| {
        if labels.get(key).is_none() {
            labels[key] = value.clone();
        }
    };
    let labels = &mut job["spec"]["template"]["metadata"]["labels"];
    set(labels, "job-name", &name);
    set(labels, "batch.kubernetes.io/job-name", &name);
    set(labels, "controller-uid", &uid);
    set(labels, "batch.kubernetes.io/controller-uid", &uid);
    let selector = &mut job["spec"]["selector"]["matchLabels"];
    set(selector, "batch.kubernetes.io/controller-uid", &uid);
}

fn pod(pod: &mut Value) {
    let status = json!({"phase": "Pending", "qosClass": quality_of_service(&pod["spec"])});
    pod.put("status", status);
    let suffix: String = pod["metadata"]["uid"].text().chars().take(5).collect();
    let spec = &mut pod["spec"];
    spec.or_put("serviceAccountName", "default");
    spec.or_put("serviceAccount", "default");
    spec.or_put("priority", 0);
    spec.or_put("preemptionPolicy", "PreemptLowerPriority");
    for taint in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let covers = |toleration: &Value| {
            [taint, ""].contains(&toleration["key"].text())
                && ["NoExecute", ""].contains(&toleration["effect"].text())
        };
        if !spec["tolerations"].items().iter().any(covers) {
            let toleration = json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            append_once(spec, "tolerations", toleration);
        }
    }
    if spec["automountServiceAccountToken"] != false {
        mount_token(spec, &format!("kube-api-access-{suffix}"));
    }
}

fn mount_token(spec: &mut Value, volume: &str) {
    const FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
    let mut mounted = false;
    for list in ["containers", "initContainers"] {
        for container in spec.items_mut(list) {
            if container["volumeMounts"]
                .items()
                .iter()
                .all(|mount| mount["mountPath"] != FOLDER)
            {
                let mount = json!({"name": volume, "readOnly": true, "mountPath": FOLDER});
                append_once(container, "volumeMounts", mount);
                mounted = true;
            }
        }
    }
    if mounted {
        let namespace = json!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
        ]);
        let projected =
            json!({"name": volume, "projected": {"defaultMode": 0o644, "sources": sources}});
        append_once(spec, "volumes", projected);
    }
}

fn quality_of_service(spec: &Value) -> &'static str {
    let containers = spec["containers"]
        .items()
        .iter()
        .chain(spec["initContainers"].items());
    let amounts: Vec<_> = containers
        .flat_map(|container| {
            let resources = &container["resources"];
            ["cpu", "memory"].map(|name| (&resources["requests"][name], &resources["limits"][name]))
        })
        .collect();
    let unset = |amount: &Value| amount.is_null() || amount == "0";
    if amounts
        .iter()
        .all(|(request, limit)| unset(request) && unset(limit))
    {
        "BestEffort"
    } else if amounts
        .iter()
        .all(|(request, limit)| !unset(limit) && request == limit)
    {
        "Guaranteed"
    } else {
        "Burstable"
    }
}
