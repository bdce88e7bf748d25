//! Conversions and arithmetic. Whatever is not a number counts as zero.

use num_bigint::{BigInt, Sign};

use super::prelude::*;
use super::variadic;
use crate::template::syntax::{parse_float, parse_integer};

pub(super) static FUNCTIONS: &[Function] = &[
    function("int", &[Any], |_, a| Ok(Value::int(to_integer(a[0])))),
    function("int64", &[Any], |_, a| Ok(Value::int64(to_integer(a[0])))),
    function("float64", &[Any], |_, a| Ok(Value::Float(to_float(a[0])))),
    function("atoi", &[Str], |_, a| {
        Ok(Value::int(decimal_integer(&a[0].text())))
    }),
    function("toDecimal", &[Any], |m, a| {
        Ok(Value::int64(
            i64::from_str_radix(&format::display(m.heap, a[0])?, 8).unwrap_or(0),
        ))
    }),
    function("add1", &[Any], |_, a| {
        Ok(Value::int64(to_integer(a[0]).wrapping_add(1)))
    }),
    variadic("add", &[Any], |_, a| fold(a, i64::wrapping_add)),
    function("sub", &[Any, Any], |_, a| fold(a, i64::wrapping_sub)),
    variadic("mul", &[Any, Any], |_, a| fold(a, i64::wrapping_mul)),
    function("div", &[Any, Any], |_, a| divide(a, i64::wrapping_div)),
    function("mod", &[Any, Any], |_, a| divide(a, i64::wrapping_rem)),
    variadic("max", &[Any, Any], |_, a| fold(a, i64::max)),
    variadic("min", &[Any, Any], |_, a| fold(a, i64::min)),
    variadic("maxf", &[Any, Any], |_, a| fold_floats(a, f64::max)),
    variadic("minf", &[Any, Any], |_, a| fold_floats(a, f64::min)),
    function("add1f", &[Any], |m, a| {
        fold_decimals(m.heap, &[a[0], Value::int(1)], Decimal::plus)
    }),
    variadic("addf", &[Any], |m, a| {
        fold_decimals(m.heap, a, Decimal::plus)
    }),
    variadic("subf", &[Any, Any], |m, a| {
        fold_decimals(m.heap, a, |a, Decimal(b, scale)| a.plus(Decimal(-b, scale)))
    }),
    variadic("mulf", &[Any, Any], |m, a| {
        fold_decimals(m.heap, a, |a, b| Ok(Decimal(a.0 * b.0, a.1 + b.1)))
    }),
    variadic("divf", &[Any, Any], |m, a| {
        fold_decimals(m.heap, a, Decimal::over)
    }),
    function("floor", &[Any], |_, a| {
        Ok(Value::Float(to_float(a[0]).floor()))
    }),
    function("ceil", &[Any], |_, a| {
        Ok(Value::Float(to_float(a[0]).ceil()))
    }),
    variadic("round", &[Any, Int, Parameter::Float], |_, a| {
        let scale = 10f64.powf(to_float(a[1]));
        let scaled = to_float(a[0]) * scale;
        let up = scaled.fract() >= a.get(2).map_or(0.5, |&threshold| to_float(threshold));
        Ok(Value::Float(
            if up { scaled.ceil() } else { scaled.floor() } / scale,
        ))
    }),
    function("until", &[Int], |m, a| {
        steps(m.heap, 0, a[0].integer(), a[0].integer().signum()).map(Value::List)
    }),
    function("untilStep", &[Int, Int, Int], |m, a| {
        steps(m.heap, a[0].integer(), a[1].integer(), a[2].integer()).map(Value::List)
    }),
    variadic("seq", &[Int], sequence),
];

pub(super) fn to_integer(value: Value<'_>) -> i64 {
    match value {
        Value::Int(_, IntKind::Duration) => 0,
        Value::Int(number, _) => number,
        Value::Bool(value) => value.into(),
        Value::Float(number) if number.abs() < i64::MAX as f64 => number as i64,
        // What the conversion gives on x86-64.
        Value::Float(_) => i64::MIN,
        Value::Str(text) if text.len() <= LONGEST_NUMBER => {
            let text = value.text();
            let zeros = |(_, fraction): &(&str, &str)| {
                !fraction.is_empty() && fraction.bytes().all(|b| b == b'0')
            };
            let whole = text
                .rsplit_once('.')
                .filter(zeros)
                .map_or(&*text, |(whole, _)| whole);
            parse_integer(whole)
                .and_then(|number| number.try_into().ok())
                .unwrap_or(0)
        }
        _ => 0,
    }
}

/// A longer string is not worth reading as a number.
const LONGEST_NUMBER: usize = 1_000;

fn to_float(value: Value<'_>) -> f64 {
    match value {
        Value::Float(number) => number,
        Value::Str(text) if text.len() <= LONGEST_NUMBER => {
            parse_float(&value.text()).unwrap_or(0.0)
        }
        other => to_integer(other) as f64,
    }
}

/// Go's `Atoi` with its error ignored: the nearest integer if it is too large, else zero.
pub(super) fn decimal_integer(text: &str) -> i64 {
    text.parse()
        .unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
            std::num::IntErrorKind::PosOverflow => i64::MAX,
            std::num::IntErrorKind::NegOverflow => i64::MIN,
            _ => 0,
        })
}

fn fold<'a>(values: &[Value<'a>], operation: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    Ok(Value::int64(
        values
            .iter()
            .copied()
            .map(to_integer)
            .reduce(operation)
            .unwrap_or(0),
    ))
}

fn divide<'a>(values: &[Value<'a>], operation: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    if to_integer(values[1]) == 0 {
        fail!("runtime error: integer divide by zero");
    }
    fold(values, operation)
}

fn fold_floats<'a>(values: &[Value<'a>], choose: fn(f64, f64) -> f64) -> Result<Value<'a>> {
    let operation = |a: f64, b: f64| {
        if a.is_nan() || b.is_nan() {
            f64::NAN
        } else {
            choose(a, b)
        }
    };
    Ok(Value::Float(
        values
            .iter()
            .copied()
            .map(to_float)
            .reduce(operation)
            .unwrap_or(0.0),
    ))
}

/// An integer times a power of ten. Sprig computes with these, so that `addf 0.1 0.2` is `0.3`.
#[derive(Default)]
struct Decimal(BigInt, i32);

impl Decimal {
    /// The places that a quotient is rounded to.
    const PLACES: i32 = 16;

    fn new(number: f64) -> Result<Self> {
        if !number.is_finite() {
            fail!("Cannot create a Decimal from {number}");
        }
        let (digits, exponent) = format::shortest_digits(number);
        let magnitude: BigInt = digits.parse().unwrap_or_default();
        Ok(Self(
            if number < 0.0 { -magnitude } else { magnitude },
            exponent + 1 - digits.len() as i32,
        ))
    }

    /// The integer, for a power of ten that is no higher than its own.
    fn scaled_to(&self, power: i32) -> BigInt {
        &self.0 * BigInt::from(10).pow(self.1.abs_diff(power))
    }

    fn plus(self, other: Self) -> Result<Self> {
        let power = self.1.min(other.1);
        Ok(Self(self.scaled_to(power) + other.scaled_to(power), power))
    }

    fn over(self, divisor: Self) -> Result<Self> {
        if divisor.0.sign() == Sign::NoSign {
            fail!("decimal division by 0");
        }
        let dividend = Self(self.0, self.1 + Self::PLACES);
        let power = dividend.1.min(divisor.1);
        let (top, bottom) = (dividend.scaled_to(power), divisor.scaled_to(power));
        let rounded = (top.magnitude() * 2u8 + bottom.magnitude()) / (bottom.magnitude() * 2u8);
        Ok(Self(
            BigInt::from_biguint(top.sign() * bottom.sign(), rounded),
            -Self::PLACES,
        ))
    }
}

fn fold_decimals<'a>(
    heap: &Heap,
    values: &[Value<'a>],
    operation: fn(Decimal, Decimal) -> Result<Decimal>,
) -> Result<Value<'a>> {
    let mut decimals = values.iter().map(|&value| Decimal::new(to_float(value)));
    let mut result = decimals.next().transpose()?.unwrap_or_default();
    for decimal in decimals {
        heap.spend(40 + result.0.bits() as usize + result.1.unsigned_abs() as usize)?;
        result = operation(result, decimal?)?;
    }
    Ok(Value::Float(
        format!("{}e{}", result.0, result.1).parse().unwrap_or(0.0),
    ))
}

/// From `start` up to but not including `stop`.
fn steps(heap: &Heap, start: i64, stop: i64, step: i64) -> Result<List<'_>> {
    let heads_there = step != 0 && (stop > start) == (step > 0);
    let count = if heads_there {
        stop.abs_diff(start).div_ceil(step.unsigned_abs()) as usize
    } else {
        0
    };
    heap.admit(count.saturating_mul(size_of::<Value>()))?;
    let number = |at: usize| Value::int(start.wrapping_add(step.wrapping_mul(at as i64)));
    Ok(List::from_fn(heap, ListKind::Ints, count, number))
}

fn sequence<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (start, step, end) = match *a {
        [end] => (1, None, end.integer()),
        [start, end] => (start.integer(), None, end.integer()),
        [start, step, end] => (start.integer(), Some(step.integer()), end.integer()),
        _ => return Ok(Value::str("")),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(
        m.heap,
        start,
        end.wrapping_add(direction),
        step.unwrap_or(direction),
    )?;
    m.capture(|m| {
        numbers.iter().try_for_each(|number| {
            m.out.extend((number.integer() != start).then_some(b' '));
            format::write(&mut m.out, m.heap, number)
        })
    })
}
