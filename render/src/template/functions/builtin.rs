//! Go's own functions, and Sprig's that choose between values or inspect them.

use std::cmp::Ordering;

use super::prelude::*;
use super::variadic;

pub(super) static FUNCTIONS: &[Function] = &[
    function("not", &[Any], |_, a| Ok(Value::Bool(!a[0].is_true()))),
    variadic("eq", &[Any, Any], |m, a| {
        equals_any(m.heap, a[0], &a[1..]).map(Value::Bool)
    }),
    function("ne", &[Any, Any], |m, a| {
        Ok(Value::Bool(!equals(m.heap, a[0], a[1])?))
    }),
    function("lt", &[Any, Any], |m, a| {
        Ok(Value::Bool(order(m.heap, a)?.is_lt()))
    }),
    function("le", &[Any, Any], |m, a| {
        Ok(Value::Bool(order(m.heap, a)?.is_le()))
    }),
    function("gt", &[Any, Any], |m, a| {
        Ok(Value::Bool(order(m.heap, a)?.is_gt()))
    }),
    function("ge", &[Any, Any], |m, a| {
        Ok(Value::Bool(order(m.heap, a)?.is_ge()))
    }),
    function("len", &[Any], |_, a| Ok(Value::int(length(a[0])? as i64))),
    variadic("index", &[Any, Any], index),
    variadic("call", &[Any, Any], |_, a| match a[0] {
        Value::Nil => fail!("call of nil"),
        other => fail!("non-function of type {}", other.type_name()),
    }),
    variadic("print", &[Any], |m, a| {
        m.capture(|m| format::print(&mut m.out, m.heap, a))
    }),
    variadic("printf", &[Str, Any], |m, a| {
        m.capture(|m| format::printf(&mut m.out, m.heap, a[0].bytes(), &a[1..]))
    }),
    variadic("println", &[Any], println),
    variadic("default", &[Any, Any], |_, a| {
        Ok(*a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]))
    }),
    function("empty", &[Any], |_, a| Ok(Value::Bool(!a[0].is_true()))),
    variadic("coalesce", &[Any], |_, a| {
        Ok(*a
            .iter()
            .find(|value| value.is_true())
            .unwrap_or(&Value::Nil))
    }),
    variadic("all", &[Any], |_, a| {
        Ok(Value::Bool(a.iter().all(|value| value.is_true())))
    }),
    variadic("any", &[Any], |_, a| {
        Ok(Value::Bool(a.iter().any(|value| value.is_true())))
    }),
    function("ternary", &[Any, Any, Parameter::Bool], |_, a| {
        Ok(if a[2].is_true() { a[0] } else { a[1] })
    }),
    function("fail", &[Str], |_, a| fail!("{}", a[0].text())),
    function("typeOf", &[Any], |_, a| Ok(Value::str(a[0].type_name()))),
    function("kindOf", &[Any], |_, a| Ok(Value::str(a[0].kind_name()))),
    function("typeIs", &[Str, Any], |_, a| {
        Ok(Value::Bool(a[0].bytes() == a[1].type_name().as_bytes()))
    }),
    function("kindIs", &[Str, Any], |_, a| {
        Ok(Value::Bool(a[0].bytes() == a[1].kind_name().as_bytes()))
    }),
    function("typeIsLike", &[Str, Any], |_, a| {
        let name = a[1].type_name();
        Ok(Value::Bool(
            [name, name.trim_start_matches('*')].contains(&&*a[0].text()),
        ))
    }),
    function("deepEqual", &[Any, Any], |m, a| {
        a[0].deep_equal(a[1], m.heap, 0).map(Value::Bool)
    }),
    function("deepCopy", &[Any], |m, a| match a[0] {
        Value::Nil => fail!("reflect: call of reflect.Value.Type on zero Value"),
        value => value.deep_copy(m.heap, 0),
    }),
];

fn equals_any<'a>(heap: &'a Heap, value: Value<'a>, others: &[Value<'a>]) -> Result<bool> {
    if others.is_empty() {
        fail!("missing argument for comparison");
    }
    for &other in others {
        if equals(heap, value, other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_basic(value: Value<'_>) -> bool {
    matches!(
        value,
        Value::Bool(_) | Value::Int(..) | Value::Float(_) | Value::Complex(..) | Value::Str(_)
    )
}

fn incompatible<T>(a: Value<'_>, b: Value<'_>) -> Result<T> {
    fail!(
        "incompatible types for comparison: {} and {}",
        a.type_name(),
        b.type_name()
    )
}

fn equals<'a>(heap: &'a Heap, a: Value<'a>, b: Value<'a>) -> Result<bool> {
    match (a, b) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a == b),
        (Value::Str(_), Value::Str(_)) => a.deep_equal(b, heap, 0),
        (Value::Nil, other) | (other, Value::Nil) => Ok(other.holds_nil()),
        _ if a.kind_name() != b.kind_name() && (is_basic(a) || is_basic(b)) => incompatible(a, b),
        _ if a.kind_name() != b.kind_name() => {
            fail!(
                "non-comparable types {} and {}",
                a.type_name(),
                b.type_name()
            )
        }
        _ if a.holds_nil() || b.holds_nil() => Ok(a.holds_nil() == b.holds_nil()),
        (Value::Record(a), Value::Record(b)) if a.name.starts_with('*') => Ok(std::ptr::eq(a, b)),
        (Value::List(_) | Value::Map(_) | Value::Bytes(_) | Value::Pairs(_), _) => {
            fail!(
                "non-comparable type {}: {}",
                format::display(heap, b)?,
                b.type_name()
            )
        }
        _ => a.deep_equal(b, heap, 0),
    }
}

/// Go derives `gt` and `ge` by negation, which makes NaN greater than anything.
fn order(heap: &Heap, pair: &[Value<'_>]) -> Result<Ordering> {
    match (pair[0], pair[1]) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a.cmp(&b)),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(&b).unwrap_or(Ordering::Greater)),
        (Value::Str(a), Value::Str(b)) => heap.spend(a.len().min(b.len()) / 256).map(|()| a.cmp(b)),
        (a, b) if is_basic(a) && is_basic(b) && a.kind_name() != b.kind_name() => {
            incompatible(a, b)
        }
        _ => fail!("invalid type for comparison"),
    }
}

fn length(value: Value<'_>) -> Result<usize> {
    Ok(match value {
        Value::Str(bytes) | Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        Value::Pairs(pairs) => pairs.len(),
        Value::Nil => fail!("len of nil pointer"),
        other => fail!("len of type {}", other.type_name()),
    })
}

fn index<'a>(m: &mut Machine<'a>, arguments: &[Value<'a>]) -> Result<Value<'a>> {
    if arguments[0].is_nil() {
        fail!("index of untyped nil");
    }
    arguments[1..].iter().try_fold(arguments[0], |item, &key| {
        let position = || match key {
            Value::Int(at, _) => Ok(usize::try_from(at).unwrap_or(usize::MAX)),
            Value::Nil => Err("cannot index slice/array with nil".to_owned()),
            other => Err(format!(
                "cannot index slice/array with type {}",
                other.type_name()
            )),
        };
        let found = match (item, key) {
            (Value::Map(map), Value::Str(key)) => Some(map.get(key).unwrap_or(map.kind.zero())),
            (Value::Map(_), Value::Nil) => fail!("value is nil; should be of type string"),
            (Value::Map(_), _) => fail!("value has type {}; should be string", key.type_name()),
            (Value::List(list), _) => list.get(position()?),
            (Value::Str(bytes) | Value::Bytes(bytes), _) => bytes
                .get(position()?)
                .map(|&byte| Value::Int(byte.into(), IntKind::Uint8)),
            (Value::Pairs(pairs), _) => {
                for &(known, value) in pairs {
                    if known.deep_equal(key, m.heap, 0)? {
                        return Ok(value);
                    }
                }
                Some(Value::Nil)
            }
            (Value::Nil, _) => fail!("index of nil pointer"),
            _ => fail!("can't index item of type {}", item.type_name()),
        };
        found.ok_or_else(|| format!("index out of range: {}", key.integer()).into())
    })
}

fn println<'a>(m: &mut Machine<'a>, values: &[Value<'a>]) -> Result<Value<'a>> {
    m.capture(|m| {
        for (at, &value) in values.iter().enumerate() {
            m.out.extend((at > 0).then_some(b' '));
            format::write(&mut m.out, m.heap, value)?;
        }
        m.out.push(b'\n');
        Ok(())
    })
}
