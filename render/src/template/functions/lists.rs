//! Lists.

use super::numbers::to_integer;
use super::prelude::*;
use super::variadic;

pub(super) static FUNCTIONS: &[Function] = &[
    variadic("list", &[Any], |m, a| {
        Ok(Value::List(List::new(m.heap, ListKind::Any, a)))
    }),
    function("append", &[Any, Any], |m, a| {
        Ok(Value::List(
            list_of(m.heap, a[0], "push on")?.appended(m.heap, a[1]),
        ))
    }),
    function("prepend", &[Any, Any], |m, a| {
        collect(
            m.heap,
            std::iter::once(a[1]).chain(list_of(m.heap, a[0], "prepend on")?.iter()),
        )
    }),
    function("first", &[Any], |m, a| {
        Ok(list_of(m.heap, a[0], "find first on")?
            .get(0)
            .unwrap_or(Value::Nil))
    }),
    function("last", &[Any], |m, a| {
        Ok(list_of(m.heap, a[0], "find last on")?
            .iter()
            .next_back()
            .unwrap_or(Value::Nil))
    }),
    function("rest", &[Any], |m, a| {
        Ok(all_but_one(
            m.heap,
            list_of(m.heap, a[0], "find rest on")?,
            1,
        ))
    }),
    function("initial", &[Any], |m, a| {
        Ok(all_but_one(
            m.heap,
            list_of(m.heap, a[0], "find initial on")?,
            0,
        ))
    }),
    function("reverse", &[Any], |m, a| {
        collect(
            m.heap,
            list_of(m.heap, a[0], "find reverse on")?.iter().rev(),
        )
    }),
    function("compact", &[Any], |m, a| {
        filter(m.heap, a[0], "compact on", |_, item| Ok(item.is_true()))
    }),
    function("uniq", &[Any], |m, a| {
        filter(m.heap, a[0], "find uniq on", |kept, item| {
            Ok(!contains(m.heap, kept.iter().copied(), item)?)
        })
    }),
    variadic("without", &[Any, Any], |m, a| {
        filter(m.heap, a[0], "find without on", |_, item| {
            Ok(!contains(m.heap, a[1..].iter().copied(), item)?)
        })
    }),
    function("has", &[Any, Any], |m, a| {
        Ok(Value::Bool(
            !a[1].is_nil() && contains(m.heap, list_of(m.heap, a[1], "find has on")?.iter(), a[0])?,
        ))
    }),
    variadic("slice", &[Any, Any], slice),
    variadic("concat", &[Any], concat),
    function("chunk", &[Int, Any], chunk),
];

/// The list that `value` must be for `action` to make sense.
pub(super) fn list_of<'a>(heap: &'a Heap, value: Value<'a>, action: &str) -> Result<List<'a>> {
    match value {
        Value::List(list) => Ok(list),
        Value::Bytes(bytes) => List::collect(
            heap,
            ListKind::Any,
            bytes
                .iter()
                .map(|&byte| Value::Int(byte.into(), IntKind::Uint8)),
        ),
        Value::Nil => fail!("Cannot {action} nil: give it a list, perhaps with `default (list)`"),
        other => fail!("Cannot {action} type {}", other.kind_name()),
    }
}

fn collect<'a>(heap: &'a Heap, items: impl IntoIterator<Item = Value<'a>>) -> Result<Value<'a>> {
    List::collect(heap, ListKind::Any, items).map(Value::List)
}

fn all_but_one<'a>(heap: &'a Heap, list: List<'a>, start: usize) -> Value<'a> {
    Value::List(match list.len() {
        0 => List::nil(ListKind::Any),
        len if list.kind == ListKind::Any => list.slice(start..start + len - 1),
        len => List::from_fn(heap, ListKind::Any, len - 1, |at| {
            list.get(start + at).unwrap_or(Value::Nil)
        }),
    })
}

fn contains<'a>(
    heap: &Heap,
    items: impl Iterator<Item = Value<'a>>,
    wanted: Value<'a>,
) -> Result<bool> {
    for item in items {
        let same = match (item, wanted) {
            (Value::Str(a), Value::Str(b)) => heap.spend(1 + a.len() / 256).map(|()| a == b)?,
            _ => item.deep_equal(wanted, heap, 0)?,
        };
        if same {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The items that `keeps` accepts, given those that it accepted before.
fn filter<'a>(
    heap: &'a Heap,
    list: Value<'a>,
    action: &str,
    keeps: impl Fn(&[Value<'a>], Value<'a>) -> Result<bool>,
) -> Result<Value<'a>> {
    let mut kept = Vec::new();
    for item in list_of(heap, list, action)?.iter() {
        heap.spend(1)?;
        if keeps(&kept, item)? {
            kept.push(item);
        }
    }
    collect(heap, kept)
}

fn slice<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    if !matches!(a[0], Value::List(_) | Value::Bytes(_)) {
        fail!(
            "list should be type of slice or array but {}",
            a[0].kind_name()
        );
    }
    let list = list_of(m.heap, a[0], "slice")?;
    let bound = |at: usize, default| {
        a.get(at)
            .map_or(default, |&bound| to_integer(bound) as usize)
    };
    let range = bound(1, 0)..bound(2, list.len());
    match a[0] {
        _ if list.len() == 0 => Ok(Value::Nil),
        _ if range.start > range.end || range.end > list.len() => {
            fail!("reflect.Value.Slice: slice index out of bounds")
        }
        Value::Bytes(bytes) => Ok(Value::Bytes(&bytes[range])),
        _ => Ok(Value::List(list.slice(range))),
    }
}

fn concat<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let mut joined = List::nil(ListKind::Any);
    for &value in a {
        let list = list_of(m.heap, value, "concat")?;
        m.heap.spend(list.len() / 4)?;
        m.heap
            .admit(2 * (joined.len() + list.len()) * size_of::<Value>())?;
        joined = match (joined.len(), list.len(), list.kind) {
            (0, 1.., ListKind::Any) => list,
            _ => list
                .iter()
                .fold(joined, |joined, item| joined.appended(m.heap, item)),
        };
    }
    Ok(Value::List(joined))
}

fn chunk<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let list = list_of(m.heap, a[1], "chunk")?;
    let size @ 1.. = a[0].integer().max(0) as usize else {
        fail!("the size of a chunk must be positive");
    };
    let chunk = |start: usize| {
        list.slice(start..list.len().min(start + size))
            .with_kind(ListKind::Any)
    };
    let chunks = (0..list.len())
        .step_by(size)
        .map(|start| Value::List(chunk(start)));
    List::collect(m.heap, ListKind::Lists, chunks).map(Value::List)
}
