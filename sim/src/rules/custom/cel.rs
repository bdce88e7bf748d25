//! The CEL rules of `x-kubernetes-validations`.

use std::sync::OnceLock;

use kube_cel::{CompiledSchema, ErrorKind, ValidationError};
use serde_json::{Value, json};

use super::Checks;
use crate::rules::json::Json;
use crate::rules::validate::At;

const KEY: &str = "x-kubernetes-validations";

/// The rules of one schema, without those of the schemas below it, compiled on first use.
pub(super) struct Rules {
    schema: Value,
    compiled: OnceLock<CompiledSchema>,
}

impl Rules {
    pub fn new(schema: &Value) -> Self {
        let mut own = schema.clone();
        remove_rules(&mut own);
        own[KEY] = schema[KEY].clone();
        Self {
            schema: own,
            compiled: OnceLock::new(),
        }
    }
}

fn remove_rules(schema: &mut Value) {
    match schema {
        Value::Object(map) => {
            map.remove(KEY);
            map.values_mut().for_each(remove_rules);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_rules),
        _ => {}
    }
}

/// Why an entry of `x-kubernetes-validations` does not parse.
pub(in crate::rules) fn compilation_error(rule: &Value) -> Option<String> {
    let compiled = kube_cel::compile_schema(&json!({ KEY: [rule] }));
    compiled
        .compilation_errors()
        .first()
        .map(ToString::to_string)
}

/// Evaluates all rules, unless the object does not even have the shape that they assume.
pub(super) fn evaluate(checks: &Checks, object: At, old: Option<&Value>) {
    let malformed = object.causes().iter().any(|cause| {
        !matches!(
            cause.reason,
            "FieldValueInvalid" | "FieldValueForbidden" | "FieldValueDuplicate"
        )
    });
    if checks.has_rules && malformed {
        return object.with(&Value::Null).invalid(
            "some validation rules were not checked because the object was invalid; \
             correct the existing errors to complete validation",
        );
    }
    walk(checks, object, old);
}

fn walk(checks: &Checks, at: At, old: Option<&Value>) {
    if !checks.has_rules || !at.is_set() {
        return;
    }
    if let Some(rules) = &checks.rules {
        let compiled = rules
            .compiled
            .get_or_init(|| kube_cel::compile_schema(&rules.schema));
        let failures = kube_cel::validate_compiled(compiled, at.value, old).err();
        for failure in failures
            .into_iter()
            .flat_map(|failures| failures.into_vec())
        {
            // A value that has not changed is forgiven, unless the rule is about changes.
            if old != Some(at.value) || failure.rule.contains("oldSelf") {
                report(at, &checks.types, &failure);
            }
        }
    }
    checks.descend(at, old, true, &walk);
}

fn report(at: At, type_name: &str, failure: &ValidationError) {
    let path = failure.field_path.trim_start_matches('.');
    let place = if path.is_empty() {
        at
    } else {
        at.field(path, at.value.at(path))
    };
    let type_name = Value::from(type_name);
    let message = match failure.kind {
        ErrorKind::ValidationFailure => failure.message.clone(),
        _ => format!("{} evaluating rule: {}", failure.message, failure.rule),
    };
    match failure.reason.as_deref() {
        Some("FieldValueRequired") => place.required(&message),
        Some("FieldValueForbidden") => place.forbidden(&message),
        Some("FieldValueDuplicate") => place.with(&type_name).duplicate(),
        _ => place.with(&type_name).invalid(&message),
    }
}
