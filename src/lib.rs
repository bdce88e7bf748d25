//! A test harness and simulator for multi-cluster GitOps.

pub mod cli;
pub mod preview;
pub mod project;
