//! The `schema` module.
