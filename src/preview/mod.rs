//! Previews of a real repository, which need no cluster.
//!
//! A `Session` opens a folder, and a `Fleet` is what it comes to: clusters, bundles, and on request
//! their deployments. Two rules hold throughout. What rests on an assumption is never an error, and
//! what could not be evaluated is an outcome of its own.

pub(crate) mod audit;
pub mod check;
pub mod diff;
pub mod explain;
pub mod fetch;
mod findings;
mod fleet;
pub mod init;
mod parallel;
mod play;
pub mod render;
pub mod rollout;
pub(crate) mod scenario;
pub(crate) mod secrets;
mod session;
mod shape;
mod sources;
pub(crate) mod words;
