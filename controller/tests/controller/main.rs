//! The sources and the binary. The reconcilers are specified in `features/`.
//!
//! Tests that need `git`, `ssh`, `sshd` or `docker-registry` run with `--ignored`.

mod agent;
mod charts;
mod credentials;
mod git;
mod process;
mod registry;
mod support;
