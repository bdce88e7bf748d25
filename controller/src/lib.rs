//! A Fleet-compatible GitOps controller: manager, agent and image automation.

pub mod agent;
#[macro_use]
pub mod api;
pub mod images;
pub mod manager;
pub mod process;
pub mod runtime;
pub mod sources;
pub mod webhook;
