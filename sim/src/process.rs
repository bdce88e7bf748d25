//! Code under test that can be killed and started again.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::Hold;

/// A switch that kills a controller, with no clean-up, and starts it anew. Clones are the same switch.
///
/// Only the controller's own future is dropped: tasks that it has spawned live on.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// use fleetlab_sim::{Cluster, Process, Requests};
/// use k8s_openapi::api::core::v1::Namespace;
///
/// let (cluster, process) = (Cluster::new(), Process::default());
/// let namespaces = kube::Api::<Namespace>::all(cluster.client());
/// let write = cluster.hold_next_reply(Requests::writes());
/// tokio::spawn(process.clone().restart_at(write));
/// let saw_its_reply = process.run(|| async {
///     namespaces.delete("kube-node-lease", &Default::default()).await.is_ok()
/// });
/// // The first run is killed after its write, and the second finds the namespace gone.
/// assert!(!saw_its_reply.await);
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Process(Arc<Notify>);

impl Process {
    /// Runs what `start` gives, and again after each [`restart`](Self::restart), until a run ends.
    pub async fn run<F: Future>(self, mut start: impl FnMut() -> F) -> F::Output {
        loop {
            tokio::select! {
                biased;
                () = self.0.notified() => {}
                output = Box::pin(start()) => return output,
            }
        }
    }

    /// The running instance takes no further step.
    pub fn restart(&self) {
        self.0.notify_one();
    }

    /// Restarts it once a request is held, so that it never sees the answer.
    pub async fn restart_at(self, mut hold: Hold) {
        hold.reached().await;
        self.restart();
    }
}
