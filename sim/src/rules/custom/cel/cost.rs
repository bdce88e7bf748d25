//! The most steps that an expression can take on given values. The library cannot be stopped once
//! it runs, so this stands in for the real server's running count.

use std::rc::Rc;

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{ComprehensionExpr, Expr, LiteralValue, operators};

use super::size::Size;
use super::syntax::operands;

/// What compiling a regular expression counts for.
const PATTERN_STEPS: f64 = 100.0;
/// Each turn of `map` and `filter` copies the result so far, at this many nodes a step.
const COPIED_PER_STEP: f64 = 32.0;

/// The variables in scope, innermost last.
pub(super) struct Scope<'a>(pub Vec<(&'a str, Size<'a>)>);

impl<'a> Scope<'a> {
    /// The steps, and the size of the result.
    pub fn estimate(&mut self, expression: &'a IdedExpr) -> (f64, Size<'a>) {
        if let Expr::Comprehension(each) = &expression.expr {
            return self.comprehension(each);
        }
        let (steps, sizes): (Vec<_>, Vec<_>) = operands(expression)
            .into_iter()
            .map(|operand| self.estimate(operand))
            .unzip();
        let (own, size) = match &expression.expr {
            Expr::Call(function) => call(&function.func_name, &sizes),
            Expr::Ident(name) => {
                let variable = self.0.iter().rfind(|(each, _)| each == name);
                (
                    0.0,
                    variable.map(|(_, size)| size.clone()).unwrap_or_default(),
                )
            }
            Expr::Select(select) if !select.test => (0.0, field(&sizes[0], &select.field)),
            Expr::List(_) | Expr::Map(_) => {
                let list = Size::list(sizes.into_iter());
                (list.nodes, list)
            }
            Expr::Literal(LiteralValue::Int(number)) => {
                (0.0, Size::number((**number as f64).abs()))
            }
            Expr::Literal(LiteralValue::String(text)) => {
                (0.0, Size::text(text.inner().len() as f64))
            }
            Expr::Literal(LiteralValue::Bytes(bytes)) => {
                (0.0, Size::text(bytes.inner().len() as f64))
            }
            _ => (0.0, Size::default()),
        };
        (1.0 + own + steps.iter().sum::<f64>(), size)
    }

    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> (f64, Size<'a>) {
        let (before, range) = self.estimate(&each.iter_range);
        let item = range.item.as_deref().cloned().unwrap_or_default();
        self.0.push((&each.iter_var, item));
        self.0.push((&each.accu_var, Size::default()));
        let (condition, _) = self.estimate(&each.loop_cond);
        let (step, added) = self.estimate(&each.loop_step);
        self.0.truncate(self.0.len() - 2);
        let result = match each.accu_init.expr {
            Expr::List(_) => added.member().times(range.length),
            _ => Size::default(),
        };
        let turn = condition + step + result.nodes / COPIED_PER_STEP;
        (1.0 + before + range.length * turn, result)
    }
}

fn field<'a>(object: &Size<'a>, name: &str) -> Size<'a> {
    match object.fields.get(name) {
        Some(field) => Size::clone(field),
        // The name is escaped, or the map is a literal.
        None if name.contains("__") || object.fields.is_empty() => object.member(),
        None => Size::default(),
    }
}

fn call<'a>(name: &str, operands: &[Size<'a>]) -> (f64, Size<'a>) {
    use operators::{CONDITIONAL, EQUALS, INDEX, NOT_EQUALS};
    let all = joined(operands);
    match (name, operands) {
        (CONDITIONAL, [_, then, otherwise]) => {
            let mut either = then.clone();
            either.include(otherwise);
            (0.0, either)
        }
        (INDEX, [collection, _]) => (0.0, collection.member()),
        ("size", [value]) => (0.0, Size::number(value.length)),
        (EQUALS | NOT_EQUALS, [left, right]) => (left.nodes.min(right.nodes), Size::default()),
        (operators::ADD | operators::SUBSTRACT, _) => (all.nodes, all),
        ("first" | "last" | "min" | "max", [list]) => (all.nodes, list.member()),
        ("range", [.., count]) => (count.number, count.clone().times(count.number)),
        ("flatten", [list, ..]) => {
            let mut item = list.member();
            item.include(&item.member());
            (
                all.nodes,
                Size {
                    length: list.nodes,
                    item: Some(Rc::new(item)),
                    ..all
                },
            )
        }
        ("distinct", [list]) => (list.length * list.nodes, all),
        // The functions of `sets`, whose name comes as a receiver.
        ("contains" | "equivalent" | "intersects", [_, left, right]) => {
            (left.nodes * right.nodes, Size::default())
        }
        ("matches", _) => (PATTERN_STEPS + all.nodes, Size::default()),
        ("split" | "findAll", [text, ..]) => {
            let pieces = Size::text(text.length).times(text.length + 1.0);
            (
                text.length,
                Size {
                    nodes: text.length + 1.0,
                    ..pieces
                },
            )
        }
        ("replace", [text, _, new, ..]) => made_text((text.length + 1.0) * (new.length + 1.0)),
        ("join" | "format", [first, .., last]) => {
            let list = if name == "join" { first } else { last };
            made_text(all.length + list.length * (all.member().length + last.length))
        }
        ("join", [list]) => made_text(list.length * list.member().length),
        _ => (
            all.nodes,
            Size {
                number: f64::from(u32::MAX),
                ..all
            },
        ),
    }
}

/// The size of the operands put end to end.
fn joined<'a>(operands: &[Size<'a>]) -> Size<'a> {
    let mut all = Size::default();
    operands.iter().for_each(|operand| all.include(operand));
    let sum = |part: fn(&Size) -> f64| operands.iter().map(part).sum();
    Size {
        length: sum(|size| size.length),
        nodes: sum(|size| size.nodes),
        number: sum(|size| size.number),
        ..all
    }
}

fn made_text<'a>(length: f64) -> (f64, Size<'a>) {
    let text = Size::text(length);
    (text.nodes, text)
}
