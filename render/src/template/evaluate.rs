//! Evaluates expressions: fields, variables and calls, with Go's checks of their arguments.

use bstr::ByteSlice;

use super::error::{Fault, Result, fail};
use super::functions::{Function, Parameter};
use super::machine::{Machine, Scope};
use super::syntax::{Arguments, Expr, Kind, Mistake, Name, Receiver};
use super::value::{IntKind, Key, List, ListKind, Map, MapKind, Value};
use super::{MissingKey, methods};

/// Calls with no more arguments than this need no allocation.
const FEW_ARGUMENTS: usize = 4;

impl Value<'_> {
    /// The value as a pipeline passes it on.
    #[inline]
    pub(super) fn unwrapped(self) -> Self {
        if matches!(self, Self::Nil) {
            Self::Absent
        } else {
            self
        }
    }
}

impl<'a> Machine<'a> {
    pub(super) fn evaluate(
        &mut self,
        scope: &Scope<'a>,
        expr: &'a Expr,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        Ok(match expr.kind {
            Kind::Dot => dot,
            Kind::Nil => Value::Absent,
            Kind::Bool(value) => Value::Bool(value),
            Kind::Int(number) => Value::int(number),
            Kind::Float(number) => Value::Float(number),
            Kind::Complex(real, imaginary) => Value::Complex(real, imaginary),
            Kind::Str(literal) => Value::Str(scope.code.unit.literal(scope.code.source, literal)),
            Kind::Variable(slot) => self.variables[scope.base + slot as usize],
            Kind::Fields { .. } => return self.fields(scope, expr, Arguments::default(), dot),
            Kind::Method { fields, arguments } => {
                return self.fields(scope, scope.expr(fields), arguments, dot);
            }
            Kind::Call {
                function,
                arguments,
            } => {
                return self.call(scope, expr, function, None, arguments, dot);
            }
            Kind::Logic { until, arguments } => {
                return self.logic(scope, expr, until, arguments, dot);
            }
            Kind::Parenthesized(inner) => self.evaluate(scope, scope.expr(inner), dot)?.unwrapped(),
            Kind::Assign { slot, value } => {
                let value = self.evaluate(scope, scope.expr(value), dot)?.unwrapped();
                self.variables[scope.base + slot as usize] = value;
                value
            }
            Kind::Mistake(mistake) => return Err(report(scope, expr, mistake)),
        })
    }

    fn logic(
        &mut self,
        scope: &Scope<'a>,
        expr: &Expr,
        until: bool,
        arguments: Arguments,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        let all = &scope.code.unit.expressions[arguments.span.range()];
        let Some((last, others)) = all.split_last() else {
            let name = if until { "or" } else { "and" };
            return Err(scope.blame(
                expr,
                format!("wrong number of args for {name}: want at least 1 got 0"),
            ));
        };
        self.heap.owe(all.len());
        let piped = arguments
            .piped
            .then(|| self.evaluate(scope, last, dot))
            .transpose()?;
        for argument in others {
            let value = self.evaluate(scope, argument, dot)?;
            if value.is_true() == until {
                return Ok(value);
            }
        }
        piped.map_or_else(|| self.evaluate(scope, last, dot), Ok)
    }

    fn fields(
        &mut self,
        scope: &Scope<'a>,
        expr: &Expr,
        arguments: Arguments,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        let Kind::Fields { of, names } = expr.kind else {
            unreachable!("the parser gives methods only fields");
        };
        let mut value = match of {
            Receiver::Dot => dot,
            Receiver::Variable(slot) => self.variables[scope.base + slot as usize],
            Receiver::Expr(id) => self.evaluate(scope, scope.expr(id), dot)?,
        };
        let mut names = &scope.code.unit.names[names.range()];
        self.heap.owe(names.len());
        while let [name, rest @ ..] = names {
            let key = Key {
                prefix: name.prefix,
                bytes: scope.text(name.span),
            };
            let arguments = if rest.is_empty() {
                arguments
            } else {
                Arguments::default()
            };
            let plain = arguments.span.start == arguments.span.end;
            names = rest;
            if let Value::Map(map) = value
                && plain
                && (map.kind == MapKind::Any || methods::find(value, key.bytes).is_none())
                && let Some(found) = map.get_key(key)
            {
                value = found;
            } else if let Some(method) = methods::find(value, key.bytes) {
                value = self.call(scope, expr, method, Some(value), arguments, dot)?;
            } else {
                let next = rest.first().map(|Name { span, .. }| scope.text(*span));
                let field = self.field(value, key.bytes, plain, next);
                value = field.map_err(|fault| scope.blame(expr, fault))?;
            }
        }
        Ok(value)
    }

    /// Any field but a key that a map has.
    fn field(
        &self,
        of: Value<'a>,
        name: &[u8],
        plain: bool,
        next: Option<&[u8]>,
    ) -> Result<Value<'a>> {
        let shown = name.as_bstr();
        let found = match (of, self.options.missing_key) {
            (Value::Absent, MissingKey::Error) => fail!("nil data; no entry for key {shown:?}"),
            (Value::Absent, _) | (Value::Map(_), MissingKey::Invalid) if plain => {
                Some(Value::Absent)
            }
            (Value::Absent, _) => return Ok(Value::Absent),
            (Value::Nil, _) => fail!("nil pointer evaluating interface {{}}.{shown}"),
            (Value::Map(_), _) if !plain => fail!("{shown} is not a method but has arguments"),
            (Value::Map(map), MissingKey::Zero) => Some(map.kind.zero()),
            (Value::Map(_), _) => fail!("map has no entry for key {shown:?}"),
            // `Has` records the one version that it is asked for, which says more than the watch would.
            (Value::Record(record), _) if name == b"APIVersions" && next == Some(b"Has") => record
                .peek()?
                .iter()
                .find(|field| field.name == "APIVersions")
                .map(|field| field.value),
            (Value::Record(record), _) => record.get(name)?,
            _ => None,
        };
        match (found, of) {
            (Some(_), _) if !plain => {
                fail!("{shown} has arguments but cannot be invoked as function")
            }
            (Some(value), _) => Ok(value),
            (None, _) => fail!("can't evaluate field {shown} in type {}", of.type_name()),
        }
    }

    fn call(
        &mut self,
        scope: &Scope<'a>,
        expr: &Expr,
        function: &'static Function,
        receiver: Option<Value<'a>>,
        arguments: Arguments,
        dot: Value<'a>,
    ) -> Result<Value<'a>> {
        let given = &scope.code.unit.expressions[arguments.span.range()];
        if !function.takes(given.len()) {
            return Err(scope.blame(expr, function.wrong_count(given.len(), arguments.piped)));
        }
        let first = usize::from(receiver.is_some());
        let (mut few, mut many) = ([Value::Nil; FEW_ARGUMENTS], Vec::new());
        let values = few.get_mut(..first + given.len()).unwrap_or_else(|| {
            many.resize(first + given.len(), Value::Nil);
            &mut many
        });
        if let Some(receiver) = receiver {
            values[0] = receiver;
        }
        let piped = match given.last() {
            Some(last) if arguments.piped => Some(self.evaluate(scope, last, dot)?.unwrapped()),
            _ => None,
        };
        for (at, argument) in given.iter().enumerate() {
            let piped = piped.filter(|_| at + 1 == given.len());
            let value = match piped {
                Some(value) => value,
                None => self.evaluate(scope, argument, dot)?,
            };
            values[first + at] = match (function.parameter(at), value) {
                (Parameter::Any, Value::Absent) => Value::Nil,
                (Parameter::Any, _) | (Parameter::Int, Value::Int(_, IntKind::Int)) => value,
                (Parameter::Str, Value::Str(text)) => {
                    self.heap.owe(text.len() / 16);
                    value
                }
                (parameter, _) => {
                    let written = piped.is_none().then_some(argument);
                    let blamed = written.unwrap_or(expr);
                    self.convert(scope, parameter, value, written)
                        .map_err(|fault| scope.blame(blamed, fault))?
                }
            };
        }
        self.function = function.name;
        match self
            .heap
            .spend(1 + given.len())
            .and_then(|()| (function.run)(self, values))
        {
            Ok(value) => Ok(value.unwrapped()),
            Err(fault) => Err(scope.blame(expr, calling(function, fault))),
        }
    }

    /// Fits a value to a parameter. Constants, which are `written` in place, adapt as Go's do.
    fn convert(
        &self,
        scope: &Scope<'a>,
        parameter: Parameter,
        value: Value<'a>,
        written: Option<&Expr>,
    ) -> Result<Value<'a>> {
        use Parameter as P;
        let wanted = parameter.type_name();
        let constant = written.filter(|expr| {
            matches!(
                expr.kind,
                Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) | Kind::Complex(..) | Kind::Str(_)
            )
        });
        Ok(match (parameter, value, constant) {
            (P::Bool, Value::Bool(_), _) | (P::Float, Value::Float(_), _) => value,
            (P::Dict, Value::Map(map), _) if matches!(map.kind, MapKind::Any | MapKind::Values) => {
                Value::Map(map.with_kind(MapKind::Any))
            }
            (P::Dict, Value::Absent, _) => Value::Map(Map::nil(self.heap)),
            (P::List, Value::Absent, _) => Value::List(List::nil(ListKind::Any)),
            (P::List | P::Named(_), ..) if value.type_name() == wanted => value,
            (P::Float, Value::Int(number, _), Some(_)) => Value::Float(number as f64),
            (P::Int, Value::Float(number), Some(_)) if number.fract() == 0.0 => {
                Value::int(number as i64)
            }
            (P::Named("time.Duration"), Value::Int(..), Some(_))
            | (P::Named("uint32"), Value::Int(0.., _), Some(_)) => value,
            (_, _, Some(expr)) => {
                let found = scope.text(expr.span).as_bstr();
                match parameter {
                    P::Str | P::Bool => fail!("expected {wanted}; found {found}"),
                    P::Int => fail!("expected integer; found {found}"),
                    P::Float => fail!("expected float; found {found}"),
                    _ => fail!("can't handle {found} for arg of type {wanted}"),
                }
            }
            _ if written.is_some_and(|expr| matches!(expr.kind, Kind::Nil)) => {
                fail!("cannot assign nil to {wanted}")
            }
            (_, Value::Absent, _) => fail!("invalid value; expected {wanted}"),
            (_, Value::Nil, _) => {
                fail!("wrong type for value; expected {wanted}; got interface {{}}")
            }
            _ => fail!(
                "wrong type for value; expected {wanted}; got {}",
                value.type_name()
            ),
        })
    }
}

/// Names the function in a fault of its own, but not in one from a template that it ran.
#[cold]
fn calling(function: &Function, mut fault: Fault) -> Fault {
    if fault.0.frames.is_empty() {
        fault.0.message = format!("error calling {}: {}", function.name, fault.0.message);
    }
    fault
}

#[cold]
fn report(scope: &Scope<'_>, expr: &Expr, mistake: Mistake) -> Fault {
    let text = scope.text(expr.span).as_bstr();
    let message = match mistake {
        Mistake::UndefinedVariable => format!("undefined variable: {text}"),
        Mistake::NotAFunction => format!("can't give argument to non-function {text}"),
        Mistake::NilCommand => "nil is not a command".into(),
        Mistake::Overflow => format!("{text} overflows int"),
    };
    scope.blame(expr, message)
}
