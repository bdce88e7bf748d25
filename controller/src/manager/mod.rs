//! The `manager` module.
