//! Fleet's kinds, and the few others that the controller reads.
//!
//! Their specs are [`fleetlab_plan::spec`]'s. This module adds status, API paths and CRDs.

/// Declares a status whose fields are absent when empty, and empty when absent or null.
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
            #[serde(deserialize_with = "crate::api::null_as_empty")]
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

/// Go writes a time that is not set as null.
pub(crate) fn null_as_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    serde::Deserialize::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cluster_that_stock_fleet_has_never_seen_can_be_read() {
        let status = serde_json::from_str(r#"{"agent": {"lastSeen": null}}"#);
        assert_eq!(status.ok(), Some(super::ClusterStatus::default()));
    }
}
