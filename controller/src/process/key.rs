//! The installation's secret, which keys the random template functions.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::api::Secret;
use crate::api::names::SYSTEM_NAMESPACE;
use crate::runtime::{Key, Kube, Metadata};

const NAME: &str = "fleetlab-random-key";

/// Reads the key, making it at the first start. Tries until the API server lets it.
pub(super) async fn obtain(kube: &Kube) -> [u8; 32] {
    super::persistently(
        &format!("read Secret {SYSTEM_NAMESPACE}/{NAME}"),
        async || read_or_create(kube).await,
    )
    .await
}

#[expect(clippy::disallowed_methods, reason = "nobody may predict it")]
pub(super) fn random() -> [u8; 32] {
    rand::random()
}

async fn read_or_create(kube: &Kube) -> anyhow::Result<[u8; 32]> {
    let key = Key::new(SYSTEM_NAMESPACE, NAME);
    let secret = match kube.get::<Secret>(&key).await? {
        Some(secret) => secret,
        None => {
            let data = json!({"key": BASE64_STANDARD.encode(random())});
            let new = json!({"apiVersion": "v1", "kind": "Secret", "metadata": Metadata::named(&key), "immutable": true, "data": data});
            kube.of::<Secret>(&key).create(&new).await?.parse()?
        }
    };
    let stored = secret
        .fields
        .data
        .get("key")
        .filter(|stored| !stored.is_empty())
        .context("it has no data under \"key\"")?;
    Ok(Sha256::digest(stored).into())
}
