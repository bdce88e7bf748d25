//! A test harness and simulator for multi-cluster GitOps.
//!
//! [`feature`] reads Gherkin, [`steps`] gives each step its meaning in a [`world`], a [`backend`]
//! provides that world's clusters, [`runner`] plays the scenarios and [`report`] tells the result.
//!
//! A team adds steps of its own by building the command line with them:
//!
//! ```no_run
//! use fleetlab::steps::{Args, Definition, Role, Steps};
//! use fleetlab::world::World;
//!
//! async fn has_owner(world: &mut World, args: &Args) -> anyhow::Result<()> {
//!     for target in world.targets(args).await? {
//!         if target.require().await?["metadata"]["labels"]["team"] != args.text("team") {
//!             return Err(target.finding("belongs to another team").into());
//!         }
//!     }
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let owner = Definition::new(Role::Check, r#"ON OBJECT belongs to "team""#, has_owner);
//!     fleetlab::cli::main(&Steps::default().with("Our own", vec![owner]))
//! }
//! ```

pub mod backend;
pub mod cli;
pub mod feature;
pub mod hunt;
pub mod preview;
pub mod project;
pub mod report;
pub mod runner;
pub mod steps;
mod stored;
mod walk;
pub mod world;
