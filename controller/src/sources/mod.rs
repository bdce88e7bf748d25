//! Where deployments come from: git repositories, chart repositories and image registries.
//!
//! The controller sees only the three traits here. [`hosted`] implements them in process, and
//! [`network`] against real servers.

mod charts;
mod credentials;
mod error;
mod fetch;
mod git;
pub mod hosted;
pub mod network;
mod oci;
mod registry;

use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use charts::{Charts, Published};
pub use credentials::{Credentials, Login};
pub use error::{Error, Result};
pub use git::{
    Author, Blob, Changes, Commit, Destination, Git, Push, Reference, local_tree, without_login,
};
pub use registry::{Image, Registry};

/// Everything outside Kubernetes that the controller reads or writes. Cheap to clone.
#[derive(Clone)]
pub struct Sources {
    /// Git repositories.
    pub git: Rc<dyn Git>,
    /// Helm chart repositories, over HTTP or OCI.
    pub charts: Rc<dyn Charts>,
    /// Container image registries.
    pub registry: Rc<dyn Registry>,
}

fn lock<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
