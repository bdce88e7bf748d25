use fleetlab_manifest::schema::{NEWEST_MINOR, OLDEST_MINOR};

use crate::Entry;

/// What can go wrong outside a request. A request fails with a [`kube::Error`], as on any cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The APIs of this minor version are not known.
    #[error(
        "Kubernetes 1.{0} is not simulated: choose one from 1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}"
    )]
    UnknownVersion(u32),
    /// The simulation already has a cluster of this name.
    #[error("there is already a cluster named {0:?}")]
    DuplicateCluster(String),
    /// The API server refuses a CustomResourceDefinition, with this message.
    #[error("{0}")]
    InvalidCrd(String),
    /// Something kept writing. This is its latest write.
    #[error("still changing after a simulated hour: {0}")]
    Unsettled(Box<Entry>),
    /// Serving could not start.
    #[error("cannot serve on loopback: {0}")]
    Serve(#[source] Box<dyn std::error::Error + Send + Sync>),
}
