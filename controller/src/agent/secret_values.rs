//! Values that the manager keeps out of a BundleDeployment, since they came from a Secret.

use std::borrow::Cow;

use anyhow::{Context, Result};
use base64::prelude::*;
use fleetlab_plan::spec::BundleDeploymentOptions;

use super::pass::Pass;
use crate::api::names::{self, VALUES_KEY};
use crate::api::{BundleDeployment, Secret};
use crate::runtime::Kind;

/// The deployment's options, with all their values.
pub async fn options<'d>(
    pass: &Pass<'_>,
    deployment: &'d BundleDeployment,
) -> Result<Cow<'d, BundleDeploymentOptions>> {
    let mut options = Cow::Borrowed(&deployment.spec.options);
    if !deployment.spec.values_hash.is_empty() {
        let name = names::values_secret(&deployment.spec.values_hash);
        let key = deployment.key().sibling(name);
        let secret = pass.management.get::<Secret>(&key).await?;
        let encoded = (secret.as_ref())
            .and_then(|secret| secret.fields.data.get(VALUES_KEY))
            .with_context(|| format!("the values in Secret {key} are missing"))?;
        options.to_mut().helm.get_or_insert_default().values =
            serde_json::from_slice(&BASE64_STANDARD.decode(encoded)?)?;
    }
    Ok(options)
}
