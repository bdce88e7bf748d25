//! The fields that Kustomize touches without being told, gaps included.
//!
//! A kind is written `Kind`, `group/Kind`, `/version/Kind` or `group/version/Kind`, and `*` is any.

use super::{Config, FieldSpec, Reference};

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

/// Each of `paths` in each of `kinds`, both separated by spaces. `pod:` stands for the way to the
/// kind's pod spec, `container:` for that to its containers and init containers, and a leading `+`
/// for `create`.
fn specs(table: &[(&str, &str)]) -> Vec<FieldSpec> {
    let mut specs = Vec::new();
    for (kinds, paths) in table {
        for (group, version, kind) in kinds.split(' ').map(gvk) {
            let pod = match kind.as_str() {
                "Pod" => "spec",
                "PodTemplate" => "template/spec",
                "CronJob" => "spec/jobTemplate/spec/template/spec",
                _ => "spec/template/spec",
            };
            for written in paths.split(' ') {
                let path = written.trim_start_matches('+');
                let paths = match path.split_once(':') {
                    Some(("pod", path)) => vec![format!("{pod}/{path}")],
                    Some((_, path)) => {
                        vec![
                            format!("{pod}/containers/{path}"),
                            format!("{pod}/initContainers/{path}"),
                        ]
                    }
                    None => vec![path.to_owned()],
                };
                specs.extend(paths.into_iter().map(|path| FieldSpec {
                    group: group.clone(),
                    version: version.clone(),
                    kind: kind.clone(),
                    path,
                    create: written.starts_with('+'),
                }));
            }
        }
    }
    specs
}

fn gvk(written: &str) -> (String, String, String) {
    let (api, kind) = written.rsplit_once('/').unwrap_or(("", written));
    let (group, version) = api.split_once('/').unwrap_or((api, ""));
    (
        group.to_owned(),
        version.to_owned(),
        kind.trim_matches('*').to_owned(),
    )
}

pub fn config() -> Config {
    let template_labels = specs(&[
        ("*", "+metadata/labels"),
        (
            "/v1/ReplicationController Deployment ReplicaSet DaemonSet apps/StatefulSet batch/Job",
            "+spec/template/metadata/labels",
        ),
        (
            "apps/StatefulSet",
            "+spec/volumeClaimTemplates[]/metadata/labels",
        ),
        (
            "batch/CronJob",
            "+spec/jobTemplate/metadata/labels +spec/jobTemplate/spec/template/metadata/labels",
        ),
    ]);
    Config {
        name_prefix: specs(&[("*", "metadata/name")]),
        name_suffix: specs(&[("*", "metadata/name")]),
        namespace: specs(&[
            ("Namespace", "+metadata/name"),
            (
                "apiregistration.k8s.io/APIService",
                "+spec/service/namespace",
            ),
            (
                "apiextensions.k8s.io/CustomResourceDefinition",
                "spec/conversion/webhook/clientConfig/service/namespace",
            ),
        ]),
        common_labels: [selectors(), template_labels.clone()].concat(),
        labels: Vec::new(),
        template_labels,
        common_annotations: specs(&[
            ("*", "+metadata/annotations"),
            (
                "/v1/ReplicationController Deployment ReplicaSet DaemonSet StatefulSet batch/Job",
                "+spec/template/metadata/annotations",
            ),
            (
                "batch/CronJob",
                "+spec/jobTemplate/metadata/annotations \
                 +spec/jobTemplate/spec/template/metadata/annotations",
            ),
        ]),
        var_reference: var_references(),
        images: specs(&[(
            "*",
            "+spec/containers[]/image +spec/initContainers[]/image +spec/volumes[]/image/reference \
             +pod:containers[]/image +pod:initContainers[]/image +pod:volumes[]/image/reference",
        )]),
        replicas: specs(&[(
            "Deployment ReplicationController ReplicaSet StatefulSet",
            "+spec/replicas",
        )]),
        name_reference: name_references(),
    }
}

fn selectors() -> Vec<FieldSpec> {
    let affinity = ["podAffinity", "podAntiAffinity"].map(|affinity| {
        format!(
            "pod:affinity/{affinity}/preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm\
             /labelSelector/matchLabels \
             pod:affinity/{affinity}/requiredDuringSchedulingIgnoredDuringExecution\
             /labelSelector/matchLabels"
        )
    });
    specs(&[
        ("/v1/Service /v1/ReplicationController", "+spec/selector"),
        (
            "Deployment ReplicaSet DaemonSet apps/StatefulSet",
            "+spec/selector/matchLabels",
        ),
        ("apps/Deployment apps/StatefulSet", &affinity.join(" ")),
        (
            "apps/Deployment apps/StatefulSet",
            "pod:topologySpreadConstraints/labelSelector/matchLabels",
        ),
        (
            "batch/Job policy/PodDisruptionBudget",
            "spec/selector/matchLabels",
        ),
        (
            "batch/CronJob",
            "spec/jobTemplate/spec/selector/matchLabels",
        ),
        (
            "networking.k8s.io/NetworkPolicy",
            "spec/podSelector/matchLabels spec/ingress/from/podSelector/matchLabels \
             spec/egress/to/podSelector/matchLabels",
        ),
    ])
}

fn var_references() -> Vec<FieldSpec> {
    specs(&[
        (
            "Pod Deployment ReplicaSet DaemonSet StatefulSet Job CronJob",
            "container:args container:command container:env/value container:volumeMounts/mountPath",
        ),
        (
            "Pod Deployment ReplicaSet DaemonSet Job",
            "pod:volumes/nfs/server",
        ),
        (
            "CronJob",
            "spec/jobTemplate/spec/template/volumes/nfs/server",
        ),
        ("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
        ("PersistentVolume", "spec/nfs/server"),
        ("Deployment", "spec/template/metadata/annotations"),
        (
            "Ingress",
            "spec/rules/host spec/tls/hosts spec/tls/secretName",
        ),
        ("Service", "spec/ports/port spec/ports/targetPort"),
        ("*", "metadata/labels metadata/annotations"),
    ])
}

/// In the order in which they are tried.
fn name_references() -> Vec<Reference> {
    const MOUNTING: &str =
        "/v1/Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
    const RUNNING: &str = "Pod Deployment ReplicationController DaemonSet StatefulSet Job CronJob";
    const SCALED: &[(&str, &str)] = &[("HorizontalPodAutoscaler", "spec/scaleTargetRef/name")];
    const RULES: (&str, &str) = ("Role ClusterRole", "rules/resourceNames");
    let bindings = format!("{RBAC}/RoleBinding {RBAC}/ClusterRoleBinding");
    let webhooks = format!(
        "{ADMISSION}/ValidatingWebhookConfiguration {ADMISSION}/MutatingWebhookConfiguration"
    );
    let to = |target: &str, table: &[(&str, &str)]| {
        let (group, version, kind) = gvk(target);
        Reference {
            group,
            version,
            kind,
            field_specs: specs(table),
        }
    };
    vec![
        to(
            "storage.k8s.io/v1/StorageClass",
            &[
                (
                    "PersistentVolume PersistentVolumeClaim",
                    "spec/storageClassName",
                ),
                (
                    "StatefulSet",
                    "spec/volumeClaimTemplates/spec/storageClassName",
                ),
            ],
        ),
        to(
            "/v1/ServiceAccount",
            &[(&bindings, "subjects"), (RUNNING, "pod:serviceAccountName")],
        ),
        to(
            &format!("{RBAC}/Role"),
            &[(&format!("{RBAC}/RoleBinding"), "roleRef/name")],
        ),
        to(
            &format!("{RBAC}/ClusterRole"),
            &[(&bindings, "roleRef/name")],
        ),
        to(
            "/v1/ConfigMap",
            &[
                (
                    MOUNTING,
                    "pod:volumes/configMap/name pod:volumes/projected/sources/configMap/name",
                ),
                (MOUNTING, "container:env/valueFrom/configMapKeyRef/name"),
                (MOUNTING, "container:envFrom/configMapRef/name"),
                ("Node", "spec/configSource/configMap"),
                (
                    "Ingress",
                    r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap",
                ),
                RULES,
            ],
        ),
        to(
            "/v1/Secret",
            &[
                (
                    MOUNTING,
                    "pod:volumes/secret/secretName pod:volumes/projected/sources/secret/name",
                ),
                (MOUNTING, "container:env/valueFrom/secretKeyRef/name"),
                (
                    MOUNTING,
                    "container:envFrom/secretRef/name pod:imagePullSecrets/name",
                ),
                (
                    "serving.knative.dev/v1/Service",
                    "pod:containers/env/valueFrom/secretKeyRef/name",
                ),
                ("Ingress", "spec/tls/secretName"),
                (
                    "Ingress",
                    r"metadata/annotations/ingress.kubernetes.io\/auth-secret",
                ),
                (
                    "Ingress",
                    r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-secret",
                ),
                (
                    "Ingress",
                    r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret",
                ),
                ("ServiceAccount", "imagePullSecrets/name"),
                ("StorageClass", "parameters/secretName parameters/secretRef"),
                (
                    "StorageClass",
                    "parameters/adminSecretName parameters/userSecretName",
                ),
                ("PersistentVolume", "spec/azureFile/secretName"),
                RULES,
            ],
        ),
        to(
            "/v1/Service",
            &[
                ("apps/StatefulSet", "spec/serviceName"),
                (
                    "Ingress",
                    "spec/rules/http/paths/backend/serviceName spec/backend/serviceName",
                ),
                (
                    "Ingress",
                    "spec/rules/http/paths/backend/service/name spec/defaultBackend/service/name",
                ),
                ("apiregistration.k8s.io/APIService", "spec/service/name"),
                (&webhooks, "webhooks/clientConfig/service"),
            ],
        ),
        to(
            "scheduling.k8s.io/v1/PriorityClass",
            &[(RUNNING, "pod:priorityClassName")],
        ),
        to(
            "/v1/PersistentVolume",
            &[
                ("PersistentVolumeClaim", "spec/volumeName"),
                ("ClusterRole", "rules/resourceNames"),
            ],
        ),
        to(
            "/v1/PersistentVolumeClaim",
            &[(RUNNING, "pod:volumes/persistentVolumeClaim/claimName")],
        ),
        to("Deployment", SCALED),
        to("StatefulSet", SCALED),
        to(
            &format!("{ADMISSION}/ValidatingAdmissionPolicy"),
            &[(
                &format!("{ADMISSION}/ValidatingAdmissionPolicyBinding"),
                "spec/policyName",
            )],
        ),
        to("ReplicaSet", SCALED),
        to("ReplicationController", SCALED),
    ]
}
