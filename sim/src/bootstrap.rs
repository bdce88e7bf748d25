//! What a new cluster contains. It is encoded once, and every cluster shares the bytes.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::{
    catalog::Kind,
    server::{ClusterState, Server},
    storage::{Content, Pool},
    world::Shared,
};

const RBAC: &str = "rbac.authorization.k8s.io";
const READ: &str = "get list watch";
const WRITE: &str = "create delete deletecollection patch update";

/// Verbs, API group and resources, after the default roles of Kubernetes.
type Rules = &'static [(&'static str, &'static str, &'static str)];

const VIEW: Rules = &[
    (
        READ,
        "",
        "bindings configmaps endpoints events limitranges namespaces namespaces/status serviceaccounts",
    ),
    (
        READ,
        "",
        "persistentvolumeclaims persistentvolumeclaims/status pods pods/log pods/status services services/status",
    ),
    (
        READ,
        "",
        "replicationcontrollers replicationcontrollers/scale replicationcontrollers/status resourcequotas resourcequotas/status",
    ),
    (
        READ,
        "apps",
        "controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status",
    ),
    (
        READ,
        "apps",
        "replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status",
    ),
    (
        READ,
        "autoscaling",
        "horizontalpodautoscalers horizontalpodautoscalers/status",
    ),
    (READ, "batch", "cronjobs cronjobs/status jobs jobs/status"),
    (READ, "discovery.k8s.io", "endpointslices"),
    (READ, "extensions", "ingresses ingresses/status"),
    (
        READ,
        "networking.k8s.io",
        "ingresses ingresses/status networkpolicies",
    ),
    (
        READ,
        "policy",
        "poddisruptionbudgets poddisruptionbudgets/status",
    ),
    (
        READ,
        "resource.k8s.io",
        "resourceclaims resourceclaims/status resourceclaimtemplates",
    ),
];

const EDIT: Rules = &[
    (
        READ,
        "",
        "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy",
    ),
    (
        WRITE,
        "",
        "configmaps events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale secrets serviceaccounts",
    ),
    (
        WRITE,
        "",
        "pods pods/attach pods/exec pods/portforward pods/proxy services services/proxy",
    ),
    ("create", "", "pods/eviction serviceaccounts/token"),
    ("impersonate", "", "serviceaccounts"),
    (
        WRITE,
        "apps",
        "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale",
    ),
    (WRITE, "autoscaling", "horizontalpodautoscalers"),
    (WRITE, "batch", "cronjobs jobs"),
    (READ, "coordination.k8s.io", "leases"),
    (WRITE, "coordination.k8s.io", "leases"),
    (WRITE, "extensions", "ingresses"),
    (WRITE, "networking.k8s.io", "ingresses networkpolicies"),
    (WRITE, "policy", "poddisruptionbudgets"),
    (
        WRITE,
        "resource.k8s.io",
        "resourceclaims resourceclaimtemplates",
    ),
];

const ADMIN: Rules = &[
    (
        "create",
        "authorization.k8s.io",
        "localsubjectaccessreviews",
    ),
    (READ, RBAC, "rolebindings roles"),
    (WRITE, RBAC, "rolebindings roles"),
];

const BASIC_USER: Rules = &[
    (
        "create",
        "authorization.k8s.io",
        "selfsubjectaccessreviews selfsubjectrulesreviews",
    ),
    ("create", "authentication.k8s.io", "selfsubjectreviews"),
];

const AUTH_DELEGATOR: Rules = &[
    ("create", "authentication.k8s.io", "tokenreviews"),
    ("create", "authorization.k8s.io", "subjectaccessreviews"),
];

static CONTENTS: LazyLock<Vec<Arc<Content>>> = LazyLock::new(|| {
    let pool = &mut Pool::default();
    let encode =
        |(group, kind, object)| Content::encode(Kind::known(group, kind), &object, &[], None, pool);
    core_objects()
        .into_iter()
        .chain(rbac_objects())
        .map(encode)
        .collect()
});

pub(crate) fn cluster(
    index: usize,
    name: Arc<str>,
    minor: u32,
    shared: &mut Shared,
) -> ClusterState {
    let mut cluster = ClusterState::empty(index, name, minor);
    let mut server = Server::new(&mut cluster, shared);
    for content in CONTENTS.iter() {
        let object = server.stamp(content.clone());
        server.store(None, Some(object));
    }
    cluster
}

type Objects = Vec<(&'static str, &'static str, Value)>;

fn core_objects() -> Objects {
    let mut objects = Objects::new();
    for name in ["default", "kube-node-lease", "kube-public", "kube-system"] {
        let metadata = json!({"name": name, "labels": {"kubernetes.io/metadata.name": name}});
        let namespace = json!({"metadata": metadata, "spec": {"finalizers": ["kubernetes"]}, "status": {"phase": "Active"}});
        objects.push(("", "Namespace", namespace));
        objects.push((
            "",
            "ServiceAccount",
            json!({"metadata": {"name": "default", "namespace": name}}),
        ));
    }
    let service = json!({
        "metadata": {"name": "kubernetes", "namespace": "default", "labels": {"component": "apiserver", "provider": "kubernetes"}},
        "spec": {
            "type": "ClusterIP",
            "clusterIP": "10.96.0.1",
            "clusterIPs": ["10.96.0.1"],
            "ipFamilies": ["IPv4"],
            "ipFamilyPolicy": "SingleStack",
            "internalTrafficPolicy": "Cluster",
            "sessionAffinity": "None",
            "ports": [{"name": "https", "port": 443, "protocol": "TCP", "targetPort": 6443}],
        },
        "status": {"loadBalancer": {}},
    });
    objects.push(("", "Service", service));
    objects
}

fn rbac_objects() -> Objects {
    let aggregate_to = |role: &str| format!("{RBAC}/aggregate-to-{role}");
    let role = |name: &str, rules: Value, part_of: Option<&str>| {
        let mut role = json!({"metadata": metadata(name), "rules": rules});
        if let Some(whole) = part_of {
            role["metadata"]["labels"][aggregate_to(whole)] = "true".into();
        }
        role
    };
    let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}, {"nonResourceURLs": ["*"], "verbs": ["*"]}]);
    let paths =
        "/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/";
    let mut roles = vec![
        role("cluster-admin", everything, None),
        role("system:auth-delegator", rules(&[AUTH_DELEGATOR]), None),
        role("system:basic-user", rules(&[BASIC_USER]), None),
        role(
            "system:discovery",
            json!([{"nonResourceURLs": words(paths), "verbs": ["get"]}]),
            None,
        ),
    ];
    let levels = [ADMIN, EDIT, VIEW];
    for (level, (name, part_of)) in [
        ("admin", None),
        ("edit", Some("admin")),
        ("view", Some("edit")),
    ]
    .into_iter()
    .enumerate()
    {
        roles.push(role(
            &format!("system:aggregate-to-{name}"),
            rules(&[levels[level]]),
            Some(name),
        ));
        let mut whole = role(name, rules(&levels[level..]), part_of);
        whole["aggregationRule"] =
            json!({"clusterRoleSelectors": [{"matchLabels": {aggregate_to(name): "true"}}]});
        roles.push(whole);
    }
    let bindings = [
        ("cluster-admin", "system:masters"),
        ("system:basic-user", "system:authenticated"),
        ("system:discovery", "system:authenticated"),
    ];
    let bindings = bindings.map(|(role, group)| {
        let binding = json!({
            "metadata": metadata(role),
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group}],
        });
        (RBAC, "ClusterRoleBinding", binding)
    });
    roles
        .into_iter()
        .map(|role| (RBAC, "ClusterRole", role))
        .chain(bindings)
        .collect()
}

fn metadata(name: &str) -> Value {
    json!({"name": name, "labels": {"kubernetes.io/bootstrapping": "rbac-defaults"}})
}

fn rules(tables: &[Rules]) -> Value {
    let rows = tables.iter().copied().flatten();
    rows.map(|(verbs, group, resources)| json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})).collect()
}

fn words(text: &str) -> Value {
    text.split(' ').collect()
}
