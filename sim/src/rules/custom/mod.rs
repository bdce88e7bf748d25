//! Custom kinds, whose rules come from their CRD.

mod cel;
mod checks;
mod formats;

use std::sync::OnceLock;

use fleetlab_manifest::schema::Schema;
use serde_json::Value;

pub(super) use cel::compilation_error;
pub(super) use checks::Checks;

use super::json::Json;
use super::validate::{self, At, names};

/// One version of a custom kind.
pub(super) struct Kind {
    pub api_version: String,
    pub name: String,
    pub plural: String,
    pub namespaced: bool,
    /// The entry of the CRD's `spec.versions`.
    pub version: Value,
    schema: OnceLock<Schema>,
    checks: OnceLock<Checks>,
}

impl Kind {
    pub fn new(crd: &Value, version: &str) -> Self {
        let spec = &crd["spec"];
        let entry = spec["versions"]
            .items()
            .iter()
            .find(|entry| entry["name"] == version);
        Self {
            api_version: format!("{}/{version}", spec["group"].text()),
            name: spec["names"]["kind"].text().to_owned(),
            plural: spec["names"]["plural"].text().to_owned(),
            namespaced: spec["scope"] != "Cluster",
            version: entry.cloned().unwrap_or_default(),
            schema: OnceLock::new(),
            checks: OnceLock::new(),
        }
    }

    fn open_api(&self) -> &Value {
        &self.version["schema"]["openAPIV3Schema"]
    }

    pub fn schema(&self) -> &Schema {
        match self.open_api() {
            Value::Null => Schema::unstructured(),
            open_api => self.schema.get_or_init(|| Schema::custom(open_api)),
        }
    }

    pub fn validate(&self, old: Option<&Value>, object: At, subresource: &str) {
        for (key, wanted) in [("kind", &self.name), ("apiVersion", &self.api_version)] {
            if object.value[key] != *wanted {
                return object.get(key).invalid(&format!("must be {wanted}"));
            }
        }
        let before = old.map(|old| &old["metadata"]);
        validate::metadata(object.get("metadata"), before, names::dns_subdomain);
        let checks = self.checks.get_or_init(|| Checks::new(self.open_api()));
        match subresource {
            "status" => checks.check_property(object, old, "status"),
            _ => checks.check(object, old),
        }
        let scale = &self.version["subresources"]["scale"];
        let keys =
            &["specReplicasPath", "statusReplicasPath"][usize::from(subresource == "status")..];
        keys.iter()
            .filter_map(|key| scale[key].as_str())
            .for_each(|path| check_replicas(object, path));
        cel::evaluate(checks, object, old);
    }
}

fn check_replicas(object: At, path: &str) {
    let mut keys = path.split('.').skip(1);
    let Some(value) = keys.try_fold(object.value, |value, key| value.get(key)) else {
        return;
    };
    let replicas = object.field(path, value);
    let (text, go_type) = match value {
        Value::Number(number) if number.is_i64() => {
            if value.int() < 0 {
                replicas.invalid("should be a non-negative integer");
            } else if i32::try_from(value.int()).is_err() {
                replicas.invalid("should be less than or equal to 2147483647");
            }
            return;
        }
        Value::Null => ("<nil>".to_owned(), "<nil>"),
        Value::String(text) => (text.clone(), "string"),
        Value::Number(number) => (number.to_string(), "float64"),
        other => (other.to_string(), "interface {}"),
    };
    replicas.with(&0.into()).invalid(&format!(
        "{path} accessor error: {text} is of the type {go_type}, expected int64"
    ));
}
