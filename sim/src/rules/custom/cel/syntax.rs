//! What an expression must be for the library, which recurses freely, to parse and run it safely.

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{EntryExpr, Expr};
use serde_json::{Value, json};

use super::KEY;
use crate::rules::json::Json;

const MOST_BYTES: usize = 10_000;
const MOST_DEPTH: usize = 100;
/// Enough for one level of an expression in an unoptimised build.
const STACK_PER_LEVEL: usize = 64 << 10;

/// Why an entry of `x-kubernetes-validations` cannot be used.
pub(in crate::rules) fn compilation_error(rule: &Value) -> Option<String> {
    if length(rule) > MOST_BYTES {
        return Some(format!(
            "the expression is longer than the limit of {MOST_BYTES} bytes"
        ));
    }
    with_stack_for(length(rule), || {
        match kube_cel::compile_schema(&json!({ KEY: [rule] }))
            .validations
            .pop()?
        {
            Ok(compiled) => (compiled.message_program.iter().chain([&compiled.program]))
                .find_map(|program| check(program.expression(), 1).err()),
            Err(error) => Some(error.to_string()),
        }
    })
}

/// The bytes of the longer of an entry's expressions, which has no more levels than that.
pub(super) fn length(rule: &Value) -> usize {
    rule["rule"]
        .text()
        .len()
        .max(rule["messageExpression"].text().len())
}

/// Runs `work` with the stack that expressions of so many levels need.
pub(super) fn with_stack_for<T>(levels: usize, work: impl FnOnce() -> T) -> T {
    let bytes = (levels + 8) * STACK_PER_LEVEL;
    stacker::maybe_grow(bytes, bytes, work)
}

/// How many levels the expression has.
pub(super) fn depth(expression: &IdedExpr) -> usize {
    1 + operands(expression)
        .into_iter()
        .map(depth)
        .max()
        .unwrap_or(0)
}

fn check(expression: &IdedExpr, depth: usize) -> Result<(), String> {
    if depth > MOST_DEPTH {
        return Err(format!(
            "the expression is nested deeper than the limit of {MOST_DEPTH}"
        ));
    }
    if let Expr::Struct(object) = &expression.expr {
        return Err(format!("undeclared reference to '{}'", object.type_name));
    }
    operands(expression)
        .into_iter()
        .try_for_each(|operand| check(operand, depth + 1))
}

/// The expressions directly within this one. A method's receiver comes first.
pub(super) fn operands(expression: &IdedExpr) -> Vec<&IdedExpr> {
    match &expression.expr {
        Expr::Call(call) => call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect(),
        Expr::Comprehension(each) => {
            vec![
                &each.iter_range,
                &each.accu_init,
                &each.loop_cond,
                &each.loop_step,
                &each.result,
            ]
        }
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map
            .entries
            .iter()
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}
