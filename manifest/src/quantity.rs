//! The `quantity` module.
