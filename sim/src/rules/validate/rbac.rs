//! Checks on roles and bindings.

use super::{At, names};
use crate::rules::json::Json;

const GROUP: &str = "rbac.authorization.k8s.io";

pub fn by_type(at: At, name: &str) {
    let namespaced = !name.starts_with("Cluster");
    match name {
        "Role" | "ClusterRole" => at.each("rules", |each| rule(each, namespaced)),
        "RoleBinding" | "ClusterRoleBinding" => {
            at.get("roleRef.apiGroup").one_of(&[GROUP]);
            at.get("roleRef.kind")
                .one_of(&["Role", "ClusterRole"][usize::from(!namespaced)..]);
            at.get("roleRef.name").conforms(names::path_segment);
            at.each("subjects", |each| subject(each, namespaced));
        }
        _ => {}
    }
}

fn rule(at: At, namespaced: bool) {
    at.get("verbs")
        .require("verbs must contain at least one value");
    let urls = at.get("nonResourceURLs");
    if !urls.is_set() {
        at.get("apiGroups")
            .require("resource rules must supply at least one api group");
        at.get("resources")
            .require("resource rules must supply at least one resource");
        return;
    }
    if namespaced {
        urls.invalid("namespaced rules cannot apply to non-resource URLs");
    }
    if ["apiGroups", "resources", "resourceNames"]
        .iter()
        .any(|key| at.value[key].is_array())
    {
        urls.invalid("rules cannot apply to both regular resources and non-resource URLs");
    }
}

fn subject(at: At, namespaced: bool) {
    match at.value["kind"].text() {
        "ServiceAccount" => {
            at.get("name").conforms(names::dns_subdomain);
            at.get("apiGroup").one_of(&[""]);
            if !namespaced {
                at.get("namespace").require("");
            }
        }
        "User" | "Group" => at.get("apiGroup").one_of(&[GROUP]),
        _ => at
            .get("kind")
            .unsupported(&["ServiceAccount", "User", "Group"]),
    }
}
