//! The `go_regex` module.
