//! What each cluster should get from a Fleet repository, as pure functions.
//!
//! ```text
//! tree --read--> Bundle --target--> Deployment --release--> objects
//! ```
//!
//! No stage touches a disk, a network or a clock. What one lacks, such as a remote chart or an
//! object for `lookup`, comes back as a request: fetch it and call again.

mod bundle;
pub mod cluster;
pub mod content;
pub mod decode;
pub mod diagnostic;
pub mod explain;
pub mod glob;
pub mod names;
pub mod origin;
pub mod path;
pub mod policy;
pub mod quirk;
pub mod read;
pub mod release;
pub mod rollout;
pub mod spec;
pub mod target;
pub mod tree;
pub mod values;

pub use bundle::Bundle;
pub use cluster::{Cluster, Group, Project};
pub use diagnostic::{Diagnostic, Place, Severity};
pub use quirk::{Profile, Quirk};
pub use tree::Tree;
