//! The `selector` module.
