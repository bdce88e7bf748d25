//! Serves a simulation's clusters over HTTPS on loopback, for programs that need a kubeconfig.

mod connection;
mod tls;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use fleetlab_manifest::yaml;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::AbortHandle};
use tower::BoxError;

use crate::{Cluster, Error, Simulation};

/// Every cluster but the first is served below this path, followed by its name.
const CLUSTERS_PATH: &str = "/clusters/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// A simulation that is being served. Dropping this stops the server.
pub struct Served {
    simulation: Simulation,
    address: SocketAddr,
    authority: String,
    token: String,
    task: AbortHandle,
}

impl Simulation {
    /// Serves every cluster on a free loopback port, with TLS and a random token.
    ///
    /// The runtime needs its I/O driver, and a clock that runs: a paused one jumps ahead whenever
    /// the server waits for a socket. Service account tokens issued before this call stop working,
    /// since their key came from the seed.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), fleetlab_sim::Error> {
    /// let cluster = fleetlab_sim::Cluster::new();
    /// let served = cluster.simulation().serve().await?;
    /// assert!(served.kubeconfig().contains(&served.url(&cluster)));
    /// # Ok(())
    /// # }
    /// ```
    pub async fn serve(&self) -> Result<Served, Error> {
        self.listen().await.map_err(Error::Serve)
    }

    async fn listen(&self) -> Result<Served, BoxError> {
        let (acceptor, authority) = tls::acceptor()?;
        let token = BASE64_URL_SAFE_NO_PAD.encode(secret()?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        {
            let shared = &mut self.world.lock().shared;
            shared.signing_key = secret()?;
            shared.authority.clone_from(&authority);
        }
        let endpoint = Arc::new(connection::Endpoint::new(self.clone(), acceptor, &token));
        let task = tokio::spawn(endpoint.accept(listener)).abort_handle();
        Ok(Served {
            simulation: self.clone(),
            address,
            authority,
            token,
            task,
        })
    }
}

fn secret() -> Result<[u8; 32], BoxError> {
    let secret = ring::rand::generate(&ring::rand::SystemRandom::new());
    Ok(secret
        .map_err(|_| "the operating system gives no random numbers")?
        .expose())
}

impl Served {
    /// The name of the only user in [`kubeconfig`](Self::kubeconfig).
    pub const USER: &str = "fleetlab-sim";

    /// The address of a cluster's API server.
    pub fn url(&self, cluster: &Cluster) -> String {
        if cluster.is_first() {
            return format!("https://{}", self.address);
        }
        format!(
            "https://{}{CLUSTERS_PATH}{}",
            self.address,
            utf8_percent_encode(cluster.name(), ESCAPED)
        )
    }

    /// A kubeconfig with an administrator's context for each cluster. The first is the current one.
    pub fn kubeconfig(&self) -> String {
        let clusters = self.simulation.clusters();
        let authority = BASE64_STANDARD.encode(&self.authority);
        let server = |cluster: &Cluster| json!({"name": cluster.name(), "cluster": {"server": self.url(cluster), "certificate-authority-data": authority}});
        let context = |cluster: &Cluster| json!({"name": cluster.name(), "context": {"cluster": cluster.name(), "user": Self::USER}});
        yaml::to_string(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": Value::from_iter(clusters.iter().map(server)),
            "contexts": Value::from_iter(clusters.iter().map(context)),
            "current-context": clusters.first().map(Cluster::name),
            "users": [{"name": Self::USER, "user": {"token": self.token}}],
        }))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.task.abort();
    }
}
