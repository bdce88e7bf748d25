//! The Secrets that image automation refers to.

use anyhow::Context;
use serde_json::Value;

use crate::api::Secret;
use crate::runtime::{Key, Kube};

/// A Secret that must exist.
pub(super) async fn read(kube: &Kube, key: &Key) -> anyhow::Result<Value> {
    let secret = kube.of::<Secret>(key).get().await?;
    secret.with_context(|| {
        format!(
            "Secret {:?} not found in namespace {:?}",
            key.name, key.namespace
        )
    })
}
