//! The defaults that Kubernetes sets in code, where its schemas do not state them.
//!
//! They go by Go type, so each kind that embeds a pod template, say, gets the same ones.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::json::Json;
use super::type_name;

/// Where a DaemonSet counts the versions of its template.
pub(super) const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Completes a decoded struct whose fields are complete already.
pub(super) fn fill(value: &mut Value, name: &'static str) {
    match type_name(name) {
        ("core", name) => core(value, name),
        ("apps", name) => apps(value, name),
        ("batch", name) => batch(value, name),
        ("autoscaling", "HorizontalPodAutoscalerSpec") => autoscaler(value, name),
        ("admissionregistration", short) => {
            if name.contains(".v1beta1.") && short.ends_with("Webhook") {
                lenient_webhook(value);
            }
            admission(value, short);
        }
        (group, name) => others(value, group, name),
    }
}

fn core(value: &mut Value, name: &str) {
    match name {
        "Container" | "EphemeralContainer" => {
            value.or_put("imagePullPolicy", pull_policy(value["image"].text()));
            value.or_put("terminationMessagePath", "/dev/termination-log");
            value.or_put("terminationMessagePolicy", "File");
        }
        "ImageVolumeSource" => value.or_put("pullPolicy", pull_policy(value["reference"].text())),
        "PodSpec" => {
            value.or_put("dnsPolicy", "ClusterFirst");
            value.or_put("restartPolicy", "Always");
            value.or_put("schedulerName", "default-scheduler");
            value.or_put("securityContext", json!({}));
            value.or_put("terminationGracePeriodSeconds", 30);
            value.or_put("serviceAccountName", value["serviceAccount"].clone());
            value.put("serviceAccount", value["serviceAccountName"].clone());
        }
        "Pod" => pod(&mut value["spec"]),
        "Probe" => {
            value.or_put("timeoutSeconds", 1);
            value.or_put("periodSeconds", 10);
            value.or_put("successThreshold", 1);
            value.or_put("failureThreshold", 3);
        }
        "HTTPGetAction" => {
            value.or_put("path", "/");
            value.or_put("scheme", "HTTP");
        }
        "GRPCAction" => value.or_put("service", ""),
        "Volume" if value.entries().all(|(key, _)| key == "name") => {
            value.put("emptyDir", json!({}))
        }
        "SecretVolumeSource"
        | "ConfigMapVolumeSource"
        | "DownwardAPIVolumeSource"
        | "ProjectedVolumeSource" => value.or_put("defaultMode", 0o644),
        "ServiceAccountTokenProjection" => value.or_put("expirationSeconds", 3600),
        "HostPathVolumeSource" => value.or_put("type", ""),
        "ObjectFieldSelector" => value.or_put("apiVersion", "v1"),
        "Secret" => {
            value.or_put("type", "Opaque");
            for (key, text) in value.cut("stringData").entries() {
                value["data"][key] = BASE64_STANDARD.encode(text.text()).into();
            }
        }
        "Service" => service(value),
        "ServicePort" if value["targetPort"] == 0 || value["targetPort"] == "" => {
            value["targetPort"] = value["port"].clone();
        }
        "EndpointPort" => value.or_put("protocol", "TCP"),
        "PersistentVolume" => {
            value.or_put("status.phase", "Pending");
            value.or_put("spec.persistentVolumeReclaimPolicy", "Retain");
            value.or_put("spec.volumeMode", "Filesystem");
        }
        "PersistentVolumeClaim" => value.or_put("status.phase", "Pending"),
        "PersistentVolumeClaimSpec" => value.or_put("volumeMode", "Filesystem"),
        "Namespace" => {
            value.or_put("status.phase", "Active");
            label_with_name(value);
        }
        "NodeStatus" => value.or_put("allocatable", value["capacity"].clone()),
        "LimitRangeItem" if value["type"] == "Container" => {
            inherit(value, "default", "max");
            inherit(value, "defaultRequest", "default");
            inherit(value, "defaultRequest", "min");
        }
        "ReplicationController" => {
            let labels = value.at("spec.template.metadata.labels").clone();
            value.or_put("spec.selector", labels.clone());
            value.or_put("metadata.labels", labels);
        }
        _ => {}
    }
}

/// Gives a namespace the label that repeats its name.
pub(super) fn label_with_name(namespace: &mut Value) {
    if let Some(name) = namespace["metadata"].get("name").cloned() {
        namespace["metadata"]["labels"]["kubernetes.io/metadata.name"] = name;
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (reference, digest) = image.split_once('@').unwrap_or((image, ""));
    let (path, last) = reference.rsplit_once('/').unwrap_or(("", reference));
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    let allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-' | '/');
    let below_host = path.split_once('/').unwrap_or_default().1;
    let parses = !name.is_empty() && name.chars().chain(below_host.chars()).all(allowed);
    if parses && (tag == "latest" || tag.is_empty() && digest.is_empty()) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

/// Copies into the map at `to` the keys that only the map at `from` has.
fn inherit(value: &mut Value, to: &str, from: &str) {
    for (key, quantity) in value[from].clone().entries() {
        if value[to].get(key).is_none() {
            value[to][key] = quantity.clone();
        }
    }
}

/// What a Pod gets and a pod template does not.
fn pod(spec: &mut Value) {
    spec.or_put("enableServiceLinks", true);
    let host_network = spec["hostNetwork"] == true;
    for list in ["containers", "initContainers"] {
        for container in spec.items_mut(list) {
            inherit(&mut container["resources"], "requests", "limits");
            for port in container
                .items_mut("ports")
                .iter_mut()
                .filter(|_| host_network)
            {
                port.or_put("hostPort", port["containerPort"].clone());
            }
        }
    }
}

fn service(service: &mut Value) {
    let spec = &mut service["spec"];
    spec.or_put("type", "ClusterIP");
    spec.or_put("sessionAffinity", "None");
    match spec["sessionAffinity"].text() {
        "None" => drop(spec.cut("sessionAffinityConfig")),
        "ClientIP" => spec.or_put("sessionAffinityConfig.clientIP.timeoutSeconds", 10800),
        _ => {}
    }
    if super::addresses::is_external(spec) {
        spec.or_put("externalTrafficPolicy", "Cluster");
    }
    match spec["type"].text() {
        "ClusterIP" | "NodePort" | "LoadBalancer" => {
            spec.or_put("internalTrafficPolicy", "Cluster")
        }
        _ => {}
    }
    if spec["type"] == "LoadBalancer" {
        spec.or_put("allocateLoadBalancerNodePorts", true);
        for ingress in service.items_mut("status.loadBalancer.ingress") {
            if ingress["ip"].is_string() {
                ingress.or_put("ipMode", "VIP");
            }
        }
    }
}

fn apps(value: &mut Value, name: &str) {
    match name {
        "DeploymentSpec" => {
            value.or_put("replicas", 1);
            value.or_put("revisionHistoryLimit", 10);
            value.or_put("progressDeadlineSeconds", 600);
        }
        "DeploymentStrategy" => rolling(value, "25%".into(), "25%".into()),
        "DaemonSetUpdateStrategy" => rolling(value, 1.into(), 0.into()),
        "DaemonSet" => {
            value.or_put("spec.revisionHistoryLimit", 10);
            let generation = &mut value["metadata"]["annotations"][TEMPLATE_GENERATION];
            if generation.is_null() {
                *generation = "0".into();
            }
        }
        "StatefulSetSpec" => {
            value.or_put("replicas", 1);
            value.or_put("revisionHistoryLimit", 10);
            value.or_put("podManagementPolicy", "OrderedReady");
            value.or_put("persistentVolumeClaimRetentionPolicy.whenDeleted", "Retain");
            value.or_put("persistentVolumeClaimRetentionPolicy.whenScaled", "Retain");
            for claim in value.items_mut("volumeClaimTemplates") {
                claim.put("apiVersion", "v1");
                claim.put("kind", "PersistentVolumeClaim");
            }
        }
        "StatefulSetUpdateStrategy" => {
            if value["type"].is_null() {
                value.put("type", "RollingUpdate");
                value.or_put("rollingUpdate", json!({}));
            }
            if value["type"] == "RollingUpdate" && value["rollingUpdate"].is_object() {
                value.or_put("rollingUpdate.partition", 0);
                value.cut("rollingUpdate.maxUnavailable");
            }
        }
        "ReplicaSetSpec" => value.or_put("replicas", 1),
        _ => {}
    }
}

fn rolling(strategy: &mut Value, unavailable: Value, surge: Value) {
    strategy.or_put("type", "RollingUpdate");
    if strategy["type"] == "RollingUpdate" {
        strategy.or_put("rollingUpdate.maxUnavailable", unavailable);
        strategy.or_put("rollingUpdate.maxSurge", surge);
    }
}

fn batch(value: &mut Value, name: &str) {
    match name {
        "Job" => {
            let spec = &mut value["spec"];
            if spec["parallelism"].is_null() {
                spec.or_put("completions", 1);
                spec.put("parallelism", 1);
            }
            let per_index = spec["backoffLimitPerIndex"].is_number();
            spec.or_put("backoffLimit", if per_index { i32::MAX } else { 6 });
            spec.or_put("completionMode", "NonIndexed");
            spec.or_put("suspend", false);
            spec.or_put("manualSelector", false);
            let has_policy = spec["podFailurePolicy"].is_object();
            let replaced = if has_policy {
                "Failed"
            } else {
                "TerminatingOrFailed"
            };
            spec.or_put("podReplacementPolicy", replaced);
        }
        "CronJobSpec" => {
            value.or_put("concurrencyPolicy", "Allow");
            value.or_put("suspend", false);
            value.or_put("successfulJobsHistoryLimit", 3);
            value.or_put("failedJobsHistoryLimit", 1);
        }
        "PodFailurePolicyOnPodConditionsPattern" => value.or_put("status", "True"),
        _ => {}
    }
}

fn autoscaler(spec: &mut Value, name: &str) {
    spec.or_put("minReplicas", 1);
    if name.starts_with("autoscaling.v1.") || name.starts_with("autoscaling.v2beta1.") {
        return;
    }
    spec.or_put("metrics", json!([super::convert::cpu_metric(80.into())]));
    if let Some(behavior) = spec.get_mut("behavior") {
        let policy = |kind, value| json!({"type": kind, "value": value, "periodSeconds": 15});
        behavior.or_put("scaleUp.stabilizationWindowSeconds", 0);
        behavior.or_put("scaleUp.selectPolicy", "Max");
        behavior.or_put(
            "scaleUp.policies",
            [policy("Pods", 4), policy("Percent", 100)],
        );
        behavior.or_put("scaleDown.selectPolicy", "Max");
        behavior.or_put("scaleDown.policies", [policy("Percent", 100)]);
    }
}

/// The beta API had other defaults.
fn lenient_webhook(webhook: &mut Value) {
    webhook.or_put("failurePolicy", "Ignore");
    webhook.or_put("matchPolicy", "Exact");
    webhook.or_put("sideEffects", "Unknown");
    webhook.or_put("timeoutSeconds", 30);
    webhook.or_put("admissionReviewVersions", ["v1beta1"]);
}

fn admission(value: &mut Value, name: &str) {
    if matches!(
        name,
        "ValidatingWebhook" | "MutatingWebhook" | "MatchResources"
    ) {
        value.or_put("matchPolicy", "Equivalent");
        value.or_put("namespaceSelector", json!({}));
        value.or_put("objectSelector", json!({}));
    }
    if matches!(name, "ValidatingWebhook" | "MutatingWebhook") {
        value.or_put("failurePolicy", "Fail");
        value.or_put("timeoutSeconds", 10);
    }
    match name {
        "MutatingWebhook" => value.or_put("reinvocationPolicy", "Never"),
        "RuleWithOperations" | "NamedRuleWithOperations" => value.or_put("scope", "*"),
        "ServiceReference" => value.or_put("port", 443),
        "ValidatingAdmissionPolicySpec" => value.or_put("failurePolicy", "Fail"),
        _ => {}
    }
}

fn others(value: &mut Value, group: &str, name: &str) {
    match (group, name) {
        ("rbac", "RoleRef") => value.or_put("apiGroup", RBAC),
        ("rbac", "Subject") if value["kind"] == "User" || value["kind"] == "Group" => {
            value.or_put("apiGroup", RBAC);
        }
        ("networking", "NetworkPolicyPort") => value.or_put("protocol", "TCP"),
        ("networking", "NetworkPolicySpec") => {
            let count = if value["egress"].is_array() { 2 } else { 1 };
            value.or_put("policyTypes", &["Ingress", "Egress"][..count]);
        }
        ("networking", "IngressClassParametersReference") => value.or_put("scope", "Cluster"),
        ("discovery", "EndpointPort") => {
            value.or_put("name", "");
            value.or_put("protocol", "TCP");
        }
        ("storage", "StorageClass") => {
            value.or_put("reclaimPolicy", "Delete");
            value.or_put("volumeBindingMode", "Immediate");
        }
        ("storage", "CSIDriverSpec") => {
            value.or_put("attachRequired", true);
            value.or_put("fsGroupPolicy", "ReadWriteOnceWithFSType");
            value.or_put("volumeLifecycleModes", ["Persistent"]);
            for flag in [
                "podInfoOnMount",
                "requiresRepublish",
                "seLinuxMount",
                "storageCapacity",
            ] {
                value.or_put(flag, false);
            }
        }
        ("scheduling", "PriorityClass") => value.or_put("preemptionPolicy", "PreemptLowerPriority"),
        ("apiextensions" | "apiregistration", "ServiceReference") => value.or_put("port", 443),
        ("apiextensions", "CustomResourceDefinition") => {
            let kind = value.at("spec.names.kind").text().to_owned();
            if !kind.is_empty() {
                value.or_put("spec.names.singular", kind.to_lowercase());
                value.or_put("spec.names.listKind", kind + "List");
            }
            value.or_put("spec.conversion", json!({"strategy": "None"}));
        }
        ("authentication", "TokenRequestSpec") => value.or_put("expirationSeconds", 3600),
        ("flowcontrol", "FlowSchemaSpec") if value["matchingPrecedence"] == 0 => {
            value.put("matchingPrecedence", 1000);
        }
        ("flowcontrol", "LimitedPriorityLevelConfiguration") => {
            value.or_put("nominalConcurrencyShares", 30);
            value.or_put("lendablePercent", 0);
        }
        ("flowcontrol", "QueuingConfiguration") => {
            for (key, size) in [("handSize", 8), ("queues", 64), ("queueLengthLimit", 50)] {
                if value[key] == 0 {
                    value.put(key, size);
                }
            }
        }
        ("resource", "ExactDeviceRequest" | "DeviceSubRequest") => {
            value.or_put("allocationMode", "ExactCount");
            if value["allocationMode"] == "ExactCount" {
                value.or_put("count", 1);
            }
        }
        _ => {}
    }
}
