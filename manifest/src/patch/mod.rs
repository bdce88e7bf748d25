//! The `patch` module.
