//! The `version` module.
