//! Service accounts: the default one of each namespace, and the tokens that live in Secrets.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::Task;
use crate::{
    catalog::{Kind, NAMESPACES, SECRETS, SERVICE_ACCOUNTS},
    server::{ClusterState, Deletion, Server},
    storage::{Address, Content, Object, Revision},
};

const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

pub(super) fn is_token_secret(secret: &Object) -> bool {
    secret
        .piece("type")
        .is_some_and(|piece| piece.is(b"\"type\":\"kubernetes.io/service-account-token\""))
}

/// The token Secrets of a deleted account go with it.
pub(super) fn notice(cluster: &mut ClusterState, revision: &Revision) {
    let account = revision.object();
    if revision.after.is_none() && account.kind().is(SERVICE_ACCOUNTS) {
        let tokens = cluster
            .objects(SECRETS, account.namespace())
            .filter(|secret| is_token_secret(secret));
        for address in tokens.map(Object::address).collect::<Vec<_>>() {
            cluster.agenda.add(Task::TokenSecret(address));
        }
    }
}

pub(super) fn ensure_default(server: &mut Server, namespace: &str) {
    let is_active = server
        .cluster
        .find(NAMESPACES, "", namespace)
        .is_some_and(|found| !found.content.is_being_deleted);
    if is_active
        && server
            .cluster
            .find(SERVICE_ACCOUNTS, namespace, "default")
            .is_none()
    {
        let account = json!({"metadata": {"name": "default", "namespace": namespace}});
        let content = Content::encode(
            Kind::known("", "ServiceAccount"),
            &account,
            &[],
            None,
            &mut server.shared.pool,
        );
        let account = server.stamp(content);
        server.commit(None, Some(account));
    }
}

pub(super) fn fill_token(server: &mut Server, address: &Address) {
    let Some(secret) = server
        .cluster
        .at(address)
        .filter(|secret| is_token_secret(secret))
        .cloned()
    else {
        return;
    };
    let annotations = secret.metadata()["annotations"].take();
    let account = server.cluster.find(
        SERVICE_ACCOUNTS,
        secret.namespace(),
        annotations[ACCOUNT_NAME].as_str().unwrap_or_default(),
    );
    let is_named = |account: &&Object| {
        annotations[ACCOUNT_UID]
            .as_str()
            .is_none_or(|uid| uid == account.uid.to_string())
    };
    let Some(account) = account.filter(is_named) else {
        server.delete_stored(secret, &Deletion::default());
        return;
    };
    if secret.member::<Value>("data")["token"].is_null() {
        let patch = json!({
            "metadata": {"annotations": {ACCOUNT_UID: account.uid.to_string()}},
            "data": {
                "token": BASE64_STANDARD.encode(server.secret_token(account, &secret)),
                "namespace": BASE64_STANDARD.encode(secret.namespace()),
                "ca.crt": BASE64_STANDARD.encode(&server.shared.authority),
            },
        });
        server.amend(&secret, "", patch);
    }
}
