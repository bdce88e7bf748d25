//! A test harness and simulator for multi-cluster GitOps.
