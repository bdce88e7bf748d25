//! What every reconciler stands on: requests, watches, caches, a work queue and the outside world.
//!
//! Nothing here spawns a task, reads the wall clock or draws a random number. A controller is one
//! future, so dropping it is a kill, and on a paused clock it behaves the same in every run.

mod backoff;
mod cache;
mod condition;
mod connection;
mod doubts;
mod environment;
mod error;
mod events;
mod json;
mod object;
mod queue;
mod request;
mod uri;
mod watch;

pub use backoff::Backoff;
pub use cache::{Cache, Change};
pub use condition::{Condition, Conditions};
pub use connection::Kube;
pub use environment::{Attempts, Clock, Environment, Settings};
pub use error::ApiError;
pub(crate) use error::{is_conflict, is_outage, may_pass};
pub use events::{EventType, Events};
pub use json::{Payload, Reply};
pub(crate) use object::MetadataOnly;
pub use object::{Flat, Key, Kind, Metadata, Object, OwnerReference, Resource, Spec};
pub use queue::{Next, Queue};
pub use request::Request;
pub use uri::Scope;
pub use watch::{Watch, WatchEvent};
