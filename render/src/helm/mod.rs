//! The `helm` module.
