use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::*;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings";
const ACCOUNTS: &str = "/api/v1/namespaces/default/serviceaccounts";
const SECRETS: &str = "/api/v1/namespaces/default/secrets";

fn role(name: &str, group: &str, resource: &str, verbs: &[&str]) -> Value {
    json!({"metadata": {"name": name}, "rules": [{"apiGroups": [group], "resources": [resource], "verbs": verbs}]})
}

/// Binds a role to the service account `robot`.
fn binding(kind: &str, role: &str) -> Value {
    json!({"metadata": {"name": role}, "roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "ServiceAccount", "name": "robot"}]})
}

#[tokio::test(start_paused = true)]
async fn rights_follow_roles_and_bindings_as_they_change() {
    let (cluster, admin) = start();
    let robot = Api::new(
        cluster
            .link("robot")
            .service_account_client("default", "robot"),
    );
    robot.get("/apis/apps/v1").await.ok();
    robot.get(MAPS).await.fails(
        403,
        r#"cannot list resource "configmaps" in API group "" in the namespace "default""#,
    );

    admin.post(BINDINGS, binding("Role", "reader")).await.ok();
    admin
        .post(ROLES, role("reader", "", "configmaps", &["list"]))
        .await
        .ok();
    robot.get(MAPS).await.ok();
    robot
        .get("/api/v1/configmaps")
        .await
        .fails(403, "at the cluster scope");

    admin
        .put(
            &format!("{ROLES}/reader"),
            &role("reader", "", "secrets", &["list"]),
        )
        .await
        .ok();
    robot.get(MAPS).await.fails(403, "cannot list");
    robot.get(SECRETS).await.ok();

    admin.delete(&format!("{BINDINGS}/reader")).await.ok();
    robot.get(SECRETS).await.fails(403, "cannot list");
}

#[tokio::test(start_paused = true)]
async fn nobody_grants_what_they_do_not_hold() {
    let (_, admin) = start();
    let robot = admin.with("impersonate-user", "system:serviceaccount:default:robot");
    admin
        .post(BINDINGS, binding("ClusterRole", "admin"))
        .await
        .ok();
    robot
        .post(
            ROLES,
            role("held", "apps", "deployments", &["get", "patch"]),
        )
        .await
        .ok();
    robot
        .post(ROLES, role("more", "apps", "*", &["get"]))
        .await
        .fails(403, "not currently held");
    robot
        .post(BINDINGS, binding("ClusterRole", "view"))
        .await
        .ok();
    robot
        .post(BINDINGS, binding("ClusterRole", "cluster-admin"))
        .await
        .fails(403, "not currently held");
}

#[tokio::test(start_paused = true)]
async fn labelled_cluster_roles_extend_the_built_in_ones() {
    let (_, admin) = start();
    let robot = admin.with("impersonate-user", "system:serviceaccount:default:robot");
    let widgets = "/apis/example.com/v1/namespaces/default/widgets";
    admin
        .post(BINDINGS, binding("ClusterRole", "admin"))
        .await
        .ok();
    assert_eq!(robot.get(widgets).await.code, 403);

    let mut extension = role("widgets", "example.com", "widgets", &["list"]);
    extension["metadata"]["labels"] =
        json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    admin
        .post(&format!("{RBAC}/clusterroles"), extension)
        .await
        .ok();
    assert_eq!(robot.get(widgets).await.code, 404);
    admin
        .delete(&format!("{RBAC}/clusterroles/widgets"))
        .await
        .ok();
    assert_eq!(robot.get(widgets).await.code, 403);
}

#[tokio::test(start_paused = true)]
async fn a_token_is_good_on_its_own_cluster_until_it_expires() {
    let (cluster, admin) = start();
    admin.post(ACCOUNTS, named("robot")).await.ok();
    let issued = admin
        .post(
            &format!("{ACCOUNTS}/robot/token"),
            json!({"spec": {"expirationSeconds": 600}}),
        )
        .await
        .ok();
    let bearer = format!("Bearer {}", text(&issued["status"]["token"]));
    let robot = admin.with("authorization", &bearer);
    robot
        .get(MAPS)
        .await
        .fails(403, "system:serviceaccount:default:robot");
    robot
        .with("impersonate-user", "admin")
        .get(MAPS)
        .await
        .fails(403, "cannot impersonate");
    assert_eq!(
        admin
            .with("authorization", &format!("{bearer}x"))
            .get(MAPS)
            .await
            .code,
        401
    );

    let other = Api::new(cluster.simulation().cluster("other").client());
    other.post(ACCOUNTS, named("robot")).await.ok();
    assert_eq!(
        other.with("authorization", &bearer).get(MAPS).await.code,
        401
    );

    cluster.simulation().advance(Duration::from_secs(600)).await;
    assert_eq!(robot.get(MAPS).await.code, 401);
}

#[tokio::test(start_paused = true)]
async fn a_token_secret_is_filled_in_and_goes_with_its_account() {
    let (_, admin) = start();
    admin.post(ACCOUNTS, named("robot")).await.ok();
    let metadata =
        json!({"name": "token", "annotations": {"kubernetes.io/service-account.name": "robot"}});
    admin
        .post(
            SECRETS,
            json!({"metadata": metadata, "type": "kubernetes.io/service-account-token"}),
        )
        .await
        .ok();
    let secret = admin.get(&format!("{SECRETS}/token")).await.ok();
    let token = BASE64_STANDARD
        .decode(text(&secret["data"]["token"]))
        .unwrap();
    let robot = admin.with("authorization", &format!("Bearer {}", token.escape_ascii()));
    robot.get("/version").await.ok();

    admin.delete(&format!("{ACCOUNTS}/robot")).await.ok();
    assert!(!admin.exists(&format!("{SECRETS}/token")).await);
    assert_eq!(robot.get("/version").await.code, 401);
}
