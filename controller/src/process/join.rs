//! An agent's way into the management cluster: given in a kubeconfig, or won by registering.

use anyhow::{Context, anyhow};
use fleetlab_plan::spec::ClusterRegistrationSpec;
use kube::config::{AuthInfo, Config};
use serde_json::json;

use super::cli::Membership;
use super::{key, persistently};
use crate::api::names::SYSTEM_NAMESPACE;
use crate::api::{Namespace, Secret};
use crate::manager::registration::{Granted, register};
use crate::runtime::{Key, Kube, Metadata};

/// Keeps what a registration granted, since its token may expire.
const CREDENTIALS: &str = "fleetlab-agent-credentials";

/// A client of the management cluster, and this cluster's Cluster there.
pub(super) async fn join(
    membership: &Membership,
    management: &Config,
    downstream: &Kube,
) -> (kube::Client, Key) {
    let attempt = async || {
        let mut config = management.clone();
        let cluster = match &membership.register {
            None => membership
                .cluster
                .clone()
                .context("pass --cluster or --register")?,
            Some(token) => {
                let granted = granted(membership, token, management, downstream).await?;
                config.auth_info = AuthInfo {
                    token: Some(granted.token.into()),
                    ..AuthInfo::default()
                };
                token.sibling(granted.cluster_name)
            }
        };
        Ok((config.try_into()?, cluster))
    };
    persistently("join the management cluster", attempt).await
}

async fn granted(
    membership: &Membership,
    token: &Key,
    management: &Config,
    downstream: &Kube,
) -> anyhow::Result<Granted> {
    let key = Key::new(SYSTEM_NAMESPACE, CREDENTIALS);
    if let Some(kept) = downstream.get::<Secret>(&key).await? {
        return Granted::read(&kept)
            .map_err(|error| anyhow!("{error}: delete it to register again"));
    }
    let client_id = match &membership.client_id {
        Some(id) => id.clone(),
        None => {
            downstream
                .get::<Namespace>(&Key::global("kube-system"))
                .await?
                .context("there is no namespace kube-system")?
                .metadata
                .uid
        }
    };
    let request = ClusterRegistrationSpec {
        client_id,
        client_random: hex::encode(key::random()),
        cluster_labels: membership.labels.iter().cloned().collect(),
    };
    let granted = register(
        management.clone().try_into()?,
        &token.namespace,
        &token.name,
        &request,
    )
    .await?;
    let data = json!({"token": granted.token, "clusterName": granted.cluster_name});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": Metadata::named(&key), "stringData": data});
    downstream.of::<Secret>(&key).create(&secret).await?;
    Ok(granted)
}
