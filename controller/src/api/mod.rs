//! Fleet's kinds, and the few others that the controller reads.
//!
//! Their specs are [`fleetlab_plan::spec`]'s. This module adds status, API paths and CRDs.

/// Declares a status whose fields are absent when empty, and empty when absent.
macro_rules! status_struct {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(skip_serializing_if = "fleetlab_plan::spec::is_default")]
            pub $field: $type,
        )*}
    )*};
}

mod builtin;
mod crd;
mod deployment;
mod kinds;
pub mod names;
mod status;
mod summary;

pub use builtin::*;
pub use crd::{Crd, crds};
pub use deployment::*;
pub use kinds::*;
pub use status::*;
pub use summary::*;
