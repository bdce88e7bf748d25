//! The `fields` module.
