//! Helm 4's charts: loading, values, rendering, archives and repository indexes.

mod capabilities;
mod chart;
mod document;
mod error;
mod index;
mod inputs;
mod metadata;

pub use capabilities::{Capabilities, KubeVersion};
pub use chart::{Chart, Crd, Outcome, Rendered, package, unpack, without_ignored};
pub use document::{
    DeletePolicy, Document, Event, Hook, Sorted, install_rank, sort, split, uninstall_rank,
};
pub use error::Error;
pub use index::{Index, IndexEntry, choose_version};
pub use inputs::{Inputs, Lookup, Lookups, Reads, Release};
pub use metadata::{Dependency, Maintainer, Metadata};
