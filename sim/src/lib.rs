//! Fake Kubernetes clusters behind a real [`kube::Client`], with virtual time.
//!
//! A cluster is a function call away: there is no process and no socket. It has watches, optimistic
//! concurrency, server-side apply, validation, CRDs, RBAC, garbage collection and workloads that
//! become ready, so a controller runs on it unchanged.
//!
//! ```
//! use fleetlab_sim::Cluster;
//! use k8s_openapi::api::apps::v1::Deployment;
//! use kube::Api;
//! use serde_json::{from_value, json};
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cluster = Cluster::new();
//! let deployments: Api<Deployment> = Api::default_namespaced(cluster.client());
//! let web = from_value(json!({
//!     "metadata": {"name": "web"},
//!     "spec": {
//!         "selector": {"matchLabels": {"app": "web"}},
//!         "template": {
//!             "metadata": {"labels": {"app": "web"}},
//!             "spec": {"containers": [{"name": "web", "image": "web:1"}]},
//!         },
//!     },
//! }))?;
//! deployments.create(&Default::default(), &web).await?;
//!
//! cluster.simulation().settle().await?;
//! let status = deployments.get("web").await?.status.unwrap_or_default();
//! assert_eq!(status.ready_replicas, Some(1));
//! # Ok(())
//! # }
//! ```
//!
//! Time is tokio's. Under `#[tokio::test(start_paused = true)]` an hour passes in no time, and the
//! same seed gives the same [journal](Simulation::journal), byte for byte.
//!
//! | To | Use |
//! |---|---|
//! | have several clusters, let time pass, read the journal | [`Simulation`] |
//! | get a client, look at objects, switch controllers | [`Cluster`] |
//! | install custom resources | [`Crds`] |
//! | cut a client off, or limit it by RBAC | [`Link`] |
//! | fail or hold one request | [`Requests`], [`Hold`] |
//! | kill a controller and start it again | [`Process`] |
//! | add random trouble, or check that a seed repeats | [`Chaos`], [`run_twice`] |
//! | point kubectl or helm at it | [`Simulation::serve`] |

mod auth;
mod bootstrap;
mod builtin;
mod calls;
mod catalog;
mod cluster;
mod conditions;
mod crds;
mod determinism;
mod error;
mod events;
mod faults;
mod journal;
mod link;
mod openapi;
mod process;
mod protobuf;
mod rules;
mod serve;
mod server;
mod simulation;
mod status;
mod storage;
mod tables;
mod workloads;
mod world;

pub use builtin::Builtin;
pub use calls::Call;
pub use cluster::{Cluster, KindInfo};
pub use crds::Crds;
pub use determinism::{Divergence, run_twice};
pub use error::Error;
pub use faults::{Chaos, Hold, Requests};
pub use fleetlab_manifest::object::ObjectId;
pub use journal::{Change, Entry, Verb};
pub use link::Link;
pub use process::Process;
pub use serve::Served;
pub use simulation::Simulation;
