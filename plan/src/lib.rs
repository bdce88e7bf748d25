//! What each cluster should get from a Fleet repository, as pure functions.

pub mod diagnostic;
pub mod path;
pub mod quirk;
pub mod spec;
pub mod tree;

pub use diagnostic::{Diagnostic, Place, Severity};
pub use quirk::{Profile, Quirk};
pub use tree::Tree;
