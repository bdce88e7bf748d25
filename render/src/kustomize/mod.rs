//! The `kustomize` module.
