//! Go templates, Sprig, Helm and Kustomize, in Rust.

pub mod helm;
pub mod kustomize;
pub mod template;
