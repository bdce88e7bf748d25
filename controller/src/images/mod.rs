//! The `images` module.
