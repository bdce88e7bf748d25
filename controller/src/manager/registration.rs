//! Registration by token, as in Fleet: an agent trades a shared token for credentials of its own.
//!
//! The token can only create ClusterRegistrations. The answer is a Secret whose name only the
//! agent can work out, and the token is allowed to read that one Secret.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetlab_manifest::object::parse_duration;
use fleetlab_manifest::yaml;
use fleetlab_plan::names::concatenate;
use fleetlab_plan::spec::{ClusterRegistrationSpec, ClusterSpec, Labels};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Manager;
use super::access::{ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS, apply_owned, binding};
use crate::api::names::{AGENT_ACCOUNT, SYSTEM_NAMESPACE, label};
use crate::api::{
    API_VERSION, Cluster, ClusterRegistration, ClusterRegistrationStatus, ClusterRegistrationToken,
    Secret,
};
use crate::runtime::{Backoff, Key, Kind, Kube, Metadata, Next, OwnerReference};

/// On a ClusterRegistration: the token that it was made with.
const TOKEN_LABEL: &str = "fleet.cattle.io/registration-token";
/// How long an agent has to fetch its credentials, before the registration and its answer go.
const ANSWER_LIFETIME: Duration = Duration::from_secs(40 * 60);
/// Credentials end with their service account, and not by age.
const TOKEN_SECONDS: u64 = 10 * 365 * 24 * 3600;

/// What an agent is told when it may join.
pub struct Granted {
    /// The bearer token of its own service account.
    pub token: String,
    /// The name of its Cluster.
    pub cluster_name: String,
}

impl Granted {
    /// Reads the manager's answer, or an agent's copy of it.
    pub fn read(secret: &Secret) -> anyhow::Result<Self> {
        let field = |name: &str| {
            let value = secret.fields.data.get(name);
            let value = value.with_context(|| format!("Secret {} has no {name}", secret.key()))?;
            anyhow::Ok(String::from_utf8(BASE64_STANDARD.decode(value)?)?)
        };
        Ok(Self {
            token: field("token")?,
            cluster_name: field("clusterName")?,
        })
    }
}

/// The agent's side: asks to join a workspace, through a client that holds the token `token_name`.
///
/// `request.client_random` must be unguessable. This waits for as long as the manager takes.
pub async fn register(
    client: kube::Client,
    workspace: &str,
    token_name: &str,
    request: &ClusterRegistrationSpec,
) -> anyhow::Result<Granted> {
    let kube = Kube::new(client, "fleetlab-agent");
    let registration = json!({
        "apiVersion": API_VERSION,
        "kind": "ClusterRegistration",
        "metadata": {"generateName": "request-", "namespace": workspace, "labels": {TOKEN_LABEL: token_name}},
        "spec": request,
    });
    kube.of::<ClusterRegistration>(&Key::new(workspace, ""))
        .create(&registration)
        .await
        .context("could not ask to register")?;
    let key = Key::new(workspace, answer_name(request));
    let mut backoff = Backoff::default();
    loop {
        tokio::time::sleep(backoff.next_delay()).await;
        match kube.get::<Secret>(&key).await {
            Ok(Some(answer)) => return Granted::read(&answer),
            Err(error) if error.code() == Some(401) => {
                return Err(error).context("the registration token has expired");
            }
            _ => tracing::info!("waiting for the manager to grant the registration"),
        }
    }
}

fn answer_name(request: &ClusterRegistrationSpec) -> String {
    let digest = Sha256::new_with_prefix(&request.client_id)
        .chain_update(&request.client_random)
        .finalize();
    format!("c-{}", &hex::encode(digest)[..61])
}

fn account_of(token: &ClusterRegistrationToken) -> Key {
    let name = concatenate(&[&token.metadata.name, &token.metadata.uid]);
    token.key().sibling(name)
}

impl Manager {
    pub(super) async fn reconcile_token(&self, kube: &Kube, key: &Key) -> anyhow::Result<Next> {
        let Some(token) = self.handled::<ClusterRegistrationToken>(key) else {
            return Ok(Next::OnChange);
        };
        let ttl = (!token.spec.ttl.is_empty())
            .then(|| parse_duration(&token.spec.ttl))
            .transpose();
        let ttl = ttl
            .map_err(|error| anyhow!("invalid ttl: {error}"))?
            .filter(|ttl| !ttl.is_zero());
        let left = ttl.map(|ttl| self.time_left(&token.metadata, ttl));
        if left == Some(Duration::ZERO) {
            kube.of::<ClusterRegistrationToken>(key).delete().await?;
            return Ok(Next::OnChange);
        }
        if token.status.secret_name.is_empty() {
            self.issue(kube, &token).await?;
        }
        let mut status = token.status.clone();
        status.secret_name.clone_from(&key.name);
        let expires = token
            .metadata
            .creation_timestamp
            .zip(ttl)
            .map(|(created, ttl)| created.checked_add(ttl))
            .transpose()?;
        status.expires = expires.map(|time| time.to_string()).unwrap_or_default();
        self.put_status(kube, &*token, &status).await?;
        Ok(left.map_or(Next::OnChange, Next::After))
    }

    async fn issue(&self, kube: &Kube, token: &ClusterRegistrationToken) -> anyhow::Result<()> {
        let (key, account, owner) = (token.key(), account_of(token), OwnerReference::to(token));
        let taken = self
            .store
            .secrets
            .get(&key)
            .is_some_and(|secret| !secret.metadata.owner_references.contains(&owner));
        ensure!(
            !taken,
            "Secret {key} already exists, and is not this token's"
        );
        let rule = json!({"apiGroups": ["fleet.cattle.io"], "resources": ["clusterregistrations"], "verbs": ["create"]});
        apply_owned(kube, SERVICE_ACCOUNTS, &account, json!({}), &owner).await?;
        allow(kube, &account, &account, rule, &owner).await?;
        let values = json!({"clusterNamespace": key.namespace, "tokenName": key.name, "token": bearer_token(kube, &account).await?});
        let secret = secret(
            "fleet.cattle.io/cluster-registration-values",
            [("values", &*yaml::to_string(&values))],
        );
        Ok(apply_owned(kube, Secret::RESOURCE, &key, secret, &owner).await?)
    }

    pub(super) async fn reconcile_registration(
        &self,
        kube: &Kube,
        key: &Key,
    ) -> anyhow::Result<Next> {
        let Some(request) = self.handled::<ClusterRegistration>(key) else {
            return Ok(Next::OnChange);
        };
        let left = self.time_left(&request.metadata, ANSWER_LIFETIME);
        if left.is_zero() {
            kube.of::<ClusterRegistration>(key).delete().await?;
            return Ok(Next::OnChange);
        }
        if request.status.granted {
            return Ok(Next::After(left));
        }
        ensure!(
            !request.spec.client_id.is_empty(),
            "the registration has no clientID"
        );
        let clusters = self.store.clusters.in_namespace(&key.namespace);
        let Some(cluster) = clusters
            .iter()
            .find(|cluster| cluster.spec.client_id == request.spec.client_id)
        else {
            self.create_cluster(kube, &request).await?;
            return Ok(Next::After(super::BURST));
        };
        ensure!(
            !cluster.status.namespace.is_empty(),
            "Cluster {} has no namespace yet",
            cluster.key()
        );
        self.answer(kube, &request, cluster).await?;
        let status = ClusterRegistrationStatus {
            cluster_name: cluster.metadata.name.clone(),
            granted: true,
        };
        self.put_status(kube, &*request, &status).await?;
        Ok(Next::After(left))
    }

    async fn create_cluster(
        &self,
        kube: &Kube,
        request: &ClusterRegistration,
    ) -> anyhow::Result<()> {
        let client_id = request.spec.client_id.clone();
        let key = request.key().sibling(format!(
            "cluster-{}",
            hex::encode(&Sha256::digest(&client_id)[..6])
        ));
        // These labels are trusted in targeting, so an agent could draw another cluster's bundles with them.
        let is_reserved = |key: &str| {
            key.starts_with("fleet.cattle.io/") || key.starts_with("management.cattle.io/")
        };
        let mut labels: Labels = request.spec.cluster_labels.clone();
        labels.retain(|key, _| !is_reserved(key));
        labels.insert(label::CLUSTER.to_owned(), key.name.clone());
        Ok(self
            .put(
                kube,
                None,
                Metadata {
                    labels,
                    ..Metadata::named(&key)
                },
                &ClusterSpec {
                    client_id,
                    ..ClusterSpec::default()
                },
            )
            .await?)
    }

    async fn answer(
        &self,
        kube: &Kube,
        request: &ClusterRegistration,
        cluster: &Cluster,
    ) -> anyhow::Result<()> {
        let (key, owner) = (
            request.key().sibling(answer_name(&request.spec)),
            OwnerReference::to(request),
        );
        let namespace = fleetlab_plan::cluster::namespace_name(
            &cluster.metadata.namespace,
            &cluster.metadata.name,
        );
        let answer = secret(
            "fleet.cattle.io/agent-credential",
            [
                (
                    "token",
                    &*bearer_token(kube, &Key::new(&namespace, AGENT_ACCOUNT)).await?,
                ),
                ("deploymentNamespace", &namespace),
                ("clusterNamespace", &cluster.metadata.namespace),
                ("clusterName", &cluster.metadata.name),
                ("systemNamespace", SYSTEM_NAMESPACE),
            ],
        );
        apply_owned(kube, Secret::RESOURCE, &key, answer, &owner).await?;
        if let Some(token) = request
            .metadata
            .label(TOKEN_LABEL)
            .and_then(|name| self.store.tokens.get(&key.sibling(name)))
        {
            let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": [key.name], "verbs": ["get"]});
            allow(kube, &key, &account_of(&token), rule, &owner).await?;
        }
        Ok(())
    }

    fn time_left(&self, object: &Metadata, lifetime: Duration) -> Duration {
        let age = object
            .creation_timestamp
            .map(|created| self.env.now().duration_since(created));
        lifetime.saturating_sub(age.and_then(|age| age.try_into().ok()).unwrap_or_default())
    }
}

/// Makes a Role with one rule, and binds it to an account.
async fn allow(
    kube: &Kube,
    role: &Key,
    account: &Key,
    rule: Value,
    owner: &OwnerReference,
) -> anyhow::Result<()> {
    apply_owned(kube, ROLES, role, json!({"rules": [rule]}), owner).await?;
    Ok(apply_owned(
        kube,
        ROLE_BINDINGS,
        role,
        binding(account, "Role", &role.name),
        owner,
    )
    .await?)
}

async fn bearer_token(kube: &Kube, account: &Key) -> anyhow::Result<String> {
    let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": TOKEN_SECONDS}});
    let reply: Value = kube
        .at(SERVICE_ACCOUNTS, account)
        .subresource("token")
        .create(&request)
        .await?
        .parse()?;
    Ok(reply["status"]["token"]
        .as_str()
        .context("the API server issued no token")?
        .to_owned())
}

fn secret<const N: usize>(r#type: &str, data: [(&str, &str); N]) -> Value {
    let data: Labels = data
        .into_iter()
        .map(|(key, text)| (key.to_owned(), BASE64_STANDARD.encode(text)))
        .collect();
    json!({"type": r#type, "data": data})
}
