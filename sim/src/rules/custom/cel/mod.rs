//! The CEL rules of `x-kubernetes-validations`.

mod cost;
mod size;
mod syntax;

use std::cell::Cell;
use std::sync::OnceLock;

use kube_cel::cel::IdedExpr;
use kube_cel::{CompiledSchema, ErrorKind, ValidationError};
use serde_json::Value;

pub(in crate::rules) use syntax::compilation_error;

use super::Checks;
use crate::rules::json::Json;
use crate::rules::validate::At;
use cost::Scope;
use size::Size;

const KEY: &str = "x-kubernetes-validations";
/// The steps that all the rules may take on one object, as on a real server.
const BUDGET: f64 = 10_000_000.0;

/// The rules of one schema, without those of the schemas below it, compiled on first use.
pub(super) struct Rules {
    schema: Value,
    compiled: OnceLock<Compiled>,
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

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let longest = self.schema[KEY].items().iter().map(syntax::length).max();
            syntax::with_stack_for(longest.unwrap_or(0), || {
                let schema = kube_cel::compile_schema(&self.schema);
                let depth = expressions(&schema).map(syntax::depth).max().unwrap_or(0);
                Compiled { schema, depth }
            })
        })
    }
}

struct Compiled {
    schema: CompiledSchema,
    /// The levels of its deepest expression.
    depth: usize,
}

impl Compiled {
    fn compares_with_old(&self) -> bool {
        let mut rules = self.schema.validations.iter().flatten();
        rules.any(|rule| rule.is_transition_rule)
    }

    fn cost(&self, value: &Value, old: Option<&Value>) -> f64 {
        let mut scope = Scope(vec![
            ("self", Size::of(value)),
            ("oldSelf", old.map(Size::of).unwrap_or_default()),
        ]);
        expressions(&self.schema)
            .map(|expression| scope.estimate(expression).0)
            .sum()
    }
}

fn expressions(schema: &CompiledSchema) -> impl Iterator<Item = &IdedExpr> {
    let rules = schema.validations.iter().flatten();
    rules
        .flat_map(|rule| rule.message_program.iter().chain([&rule.program]))
        .map(|program| program.expression())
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
    walk(checks, object, old, &Cell::new(0.0));
}

fn walk(checks: &Checks, at: At, old: Option<&Value>, spent: &Cell<f64>) {
    if !checks.has_rules || !at.is_set() || spent.get() > BUDGET {
        return;
    }
    // A value that has not changed is forgiven, unless the rule is about changes.
    let has_changed = old != Some(at.value);
    if let Some(compiled) = checks.rules.as_ref().map(Rules::compiled)
        && (has_changed || compiled.compares_with_old())
    {
        // An estimate that overflowed may be no number, which `min` passes over.
        spent.set(spent.get() + compiled.cost(at.value, old).min(f64::MAX));
        if spent.get() > BUDGET {
            return at.with(&checks.types.as_str().into()).invalid(&format!(
                "validation failed due to running out of cost budget, no further validation \
                 rules will be run: the estimated cost passes the limit of {BUDGET}"
            ));
        }
        let outcome = syntax::with_stack_for(compiled.depth, || {
            kube_cel::validate_compiled(&compiled.schema, at.value, old)
        });
        for failure in outcome.err().into_iter().flat_map(|all| all.into_vec()) {
            if has_changed || failure.rule.contains("oldSelf") {
                report(at, &checks.types, &failure);
            }
        }
    }
    checks.descend(at, old, true, &|checks, at, old| {
        walk(checks, at, old, spent)
    });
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
