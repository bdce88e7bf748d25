//! Keeps a Secret's values out of a status, which many more people may read.

use std::sync::LazyLock;

use fleetlab_plan::quirk::{Profile, Quirk};
use regex::Regex;
use serde_json::Value;

use super::cluster::Kind;
use crate::runtime::ApiError;

const HIDDEN: &str = "(hidden)";

/// Where an API server quotes a value of the wrong type, or a whole object that it cannot decode.
static QUOTATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(, got ).*|(Invalid value: )"(?:\{.*\}|map\[.*\])""#).expect("it is valid")
});

fn hides(profile: &Profile) -> bool {
    !profile.has(Quirk::SecretDataInStatus)
}

/// Hides the values in the patch that would undo an object's drift.
pub fn redact_patch(patch: &mut Value, kind: &Kind, profile: &Profile) {
    if kind.is("", "Secret")
        && let Some(Value::Object(data)) = patch.get_mut("data")
        && hides(profile)
    {
        data.values_mut().for_each(|value| *value = HIDDEN.into());
    }
}

/// Hides the values in the server's reasons for refusing an object.
pub fn redact_refusal(mut error: anyhow::Error, kind: &Kind, profile: &Profile) -> anyhow::Error {
    if kind.is("", "Secret")
        && let Some(ApiError::Refused(status)) = error.downcast_mut()
        && QUOTATION.is_match(&status.message)
        && hides(profile)
    {
        status.message = QUOTATION
            .replace_all(&status.message, format!("${{1}}${{2}}{HIDDEN}"))
            .into_owned();
    }
    error
}
