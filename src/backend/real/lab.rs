//! What a real backend must provide. Watching, waiting and history are done for it.

use std::time::Duration;

use async_trait::async_trait;
use fleetlab_controller::runtime::Settings;
use fleetlab_controller::sources::hosted::Hosts;
use serde_json::Value;

use crate::backend::{ClusterId, NewCluster, SourceChange};

/// A place with real clusters, shared by all the scenarios of a run. Dropping it ends what it owns.
pub trait Venue: Send + Sync {
    /// A lab for one scenario. It is called on that scenario's thread, inside its runtime, and
    /// should start nothing yet: only what a [`Lab`] starts can be interrupted and cleaned up.
    fn open(&self) -> anyhow::Result<Box<dyn Lab>>;
}

/// The clusters, controllers and sources of one scenario.
///
/// A method that cannot be done there fails with [`Skip`](crate::backend::Skip). Tasks may be
/// spawned with `spawn_local`, and end with the scenario.
#[async_trait(?Send)]
pub trait Lab {
    /// The sources, as steps write them.
    fn hosts(&self) -> &Hosts;

    /// Passes on a change to the hosts, to whatever serves them.
    async fn source_changed(&mut self, change: SourceChange) -> anyhow::Result<()>;

    /// Whether the controller is stock Fleet itself, and not fleetlab's.
    fn is_stock(&self) -> bool {
        false
    }

    /// For how long nothing must change before the controller is taken to be done.
    fn quiet_window(&self) -> Duration;

    /// Why the controller here cannot be tested with this object, which is applied or has appeared.
    fn cannot_handle(&self, _object: &Value) -> Option<String> {
        None
    }

    /// Provides a clean management cluster with the controller's CRDs, and an administrator's client.
    async fn start_management(&mut self) -> anyhow::Result<kube::Client>;

    /// Provides clean downstream clusters, and an administrator's client for each, in order.
    async fn start_clusters(
        &mut self,
        clusters: &[NewCluster],
    ) -> anyhow::Result<Vec<kube::Client>>;

    /// Starts the controller, killing the one that runs.
    async fn start_controller(&mut self, settings: &Settings) -> anyhow::Result<()>;

    /// Starts a cluster's agent, killing the one that runs. The Cluster object exists. The
    /// management cluster's own agent is started only once something is deployed there.
    async fn start_agent(&mut self, cluster: &ClusterId) -> anyhow::Result<()>;

    /// Cuts a cluster's agent off from the management cluster, or connects it again.
    async fn set_link(&mut self, cluster: &ClusterId, up: bool) -> anyhow::Result<()>;

    /// Makes the pods of an image crash, or run.
    async fn set_image(
        &mut self,
        cluster: &ClusterId,
        image: &str,
        crashes: bool,
    ) -> anyhow::Result<()>;

    /// Fails if something that should be running has died.
    fn check_health(&mut self) -> anyhow::Result<()> {
        Ok(())
    }

    /// The log of each controller and agent so far, by a name that can be a file's.
    async fn logs(&mut self) -> Vec<(String, String)>;

    /// Ends the scenario, however far it got. With `keep`, leaves the clusters as they are, and
    /// says how to reach and remove them.
    async fn close(&mut self, keep: bool) -> Option<String>;
}

/// A time that a real control plane is given to do one thing, however busy the machine.
const STARTING_TIME: Duration = Duration::from_secs(180);

/// Asks again and again until there is an answer, or an error.
pub async fn eventually<T>(
    what: &str,
    mut ask: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<T> {
    let deadline = tokio::time::Instant::now() + STARTING_TIME;
    loop {
        if let Some(answer) = ask().await? {
            return Ok(answer);
        }
        anyhow::ensure!(
            tokio::time::Instant::now() < deadline,
            "waited {} s in vain for {what}",
            STARTING_TIME.as_secs()
        );
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
