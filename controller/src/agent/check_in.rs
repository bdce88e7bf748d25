//! Tells the management cluster that the agent is alive.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::json;

use super::Agent;
use crate::api::Cluster;
use crate::runtime::{ApiError, Backoff, Kube, Metadata, MetadataOnly};

const INTERVAL: Duration = Duration::from_mins(15);

pub async fn regularly(agent: &Agent) -> Infallible {
    let mut backoff = Backoff::default();
    loop {
        let delay = match once(agent, &agent.management).await {
            Ok(_) => {
                backoff = Backoff::default();
                INTERVAL
            }
            Err(error) => {
                tracing::warn!(%error, "could not check in");
                backoff.next_delay()
            }
        };
        tokio::time::sleep(delay).await;
    }
}

/// Checks in. The reply is the agent's only sight of its Cluster, which it may not read.
pub async fn once(agent: &Agent, management: &Kube) -> Result<Metadata, ApiError> {
    let seen = json!({"lastSeen": agent.env.now(), "namespace": agent.config.agent_namespace});
    let request = management.of::<Cluster>(&agent.config.cluster).status();
    Ok(request
        .merge(&json!({"status": {"agent": seen}}))
        .await?
        .parse::<MetadataOnly>()?
        .metadata)
}
