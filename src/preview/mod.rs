//! Previews of a real repository, which need no cluster.
//!
//! A `Session` opens a folder, and a `Fleet` is what it comes to: clusters, bundles, and on request
//! their deployments. Two rules hold throughout. What rests on an assumption is never an error, and
//! what could not be evaluated is an outcome of its own.

mod findings;
mod fleet;
mod parallel;
pub mod render;
mod secrets;
mod session;
mod sources;
mod words;
