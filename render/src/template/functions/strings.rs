//! Trimming, cutting, joining and quoting. Go's strings are bytes, and lengths count those.

use super::prelude::*;
use super::variadic;

pub(super) static FUNCTIONS: &[Function] = &[
    function("hello", &[], |_, _| Ok(Value::str("Hello!"))),
    function("toString", &[Any], |m, a| {
        format::to_text(m.heap, a[0]).map(Value::Str)
    }),
    function("trim", &[Str], |_, a| {
        Ok(Value::Str(a[0].bytes().trim_with(char::is_whitespace)))
    }),
    function("trimAll", &[Str, Str], |m, a| {
        let cut = a[0].text();
        m.heap.spend(cut.len() / 64 * a[1].bytes().len())?;
        Ok(Value::Str(a[1].bytes().trim_with(|c| cut.contains(c))))
    }),
    function("trimPrefix", &[Str, Str], |_, a| {
        Ok(a[1]
            .bytes()
            .strip_prefix(a[0].bytes())
            .map_or(a[1], Value::Str))
    }),
    function("trimSuffix", &[Str, Str], |_, a| {
        Ok(a[1]
            .bytes()
            .strip_suffix(a[0].bytes())
            .map_or(a[1], Value::Str))
    }),
    function("hasPrefix", &[Str, Str], |_, a| {
        Ok(Value::Bool(a[1].bytes().starts_with(a[0].bytes())))
    }),
    function("hasSuffix", &[Str, Str], |_, a| {
        Ok(Value::Bool(a[1].bytes().ends_with(a[0].bytes())))
    }),
    function("contains", &[Str, Str], |_, a| {
        Ok(Value::Bool(a[1].bytes().contains_str(a[0].bytes())))
    }),
    function("trunc", &[Int, Str], |_, a| {
        let (count, text) = (a[0].integer(), a[1].bytes());
        let kept = text.len().min(count.unsigned_abs() as usize);
        Ok(Value::Str(if count < 0 {
            &text[text.len() - kept..]
        } else {
            &text[..kept]
        }))
    }),
    function("substr", &[Int, Int, Str], substring),
    function("repeat", &[Int, Str], |m, a| {
        let count = repetitions(a[0])?;
        m.heap
            .admit_text(count.saturating_mul(a[1].bytes().len()))?;
        m.string(a[1].bytes().repeat(count))
    }),
    function("indent", &[Int, Str], |m, a| indent(m, b"", a)),
    function("nindent", &[Int, Str], |m, a| indent(m, b"\n", a)),
    function("replace", &[Str, Str, Str], replace),
    function("plural", &[Str, Str, Int], |_, a| {
        Ok(if a[2].integer() == 1 { a[0] } else { a[1] })
    }),
    variadic("quote", &[Any], |m, a| {
        spaced(m, a, |out, heap, value| {
            let text = format::to_text(heap, value)?;
            heap.spend(text.len() / 2)?;
            format::quote(out, text, '"', false);
            heap.admit_text(out.len())
        })
    }),
    variadic("squote", &[Any], |m, a| {
        spaced(m, a, |out, heap, value| {
            out.push(b'\'');
            format::write(out, heap, value).map(|()| out.push(b'\''))
        })
    }),
    variadic("cat", &[Any], |m, a| spaced(m, a, format::write)),
    function("toStrings", &[Any], |m, a| {
        to_strings(m.heap, a[0]).map(Value::List)
    }),
    function("sortAlpha", &[Any], sort_alpha),
    function("join", &[Str, Any], join),
    function("splitList", &[Str, Str], |m, a| {
        split(m.heap, a[0].bytes(), -1, a[1].bytes()).map(Value::List)
    }),
    function("split", &[Str, Str], |m, a| {
        numbered(m.heap, split(m.heap, a[0].bytes(), -1, a[1].bytes())?)
    }),
    function("splitn", &[Str, Int, Str], |m, a| {
        numbered(
            m.heap,
            split(m.heap, a[0].bytes(), a[1].integer(), a[2].bytes())?,
        )
    }),
];

fn repetitions(count: Value<'_>) -> Result<usize> {
    count
        .integer()
        .try_into()
        .map_err(|_| "strings: negative Repeat count".into())
}

fn substring<'a>(_: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (start, end, text) = (a[0].integer(), a[1].integer(), a[2].bytes());
    let length = text.len() as i64;
    let end = if start >= 0 && !(0..=length).contains(&end) {
        length
    } else {
        end
    };
    match usize::try_from(end)
        .ok()
        .and_then(|end| text.get(start.max(0) as usize..end))
    {
        Some(part) => Ok(Value::Str(part)),
        None => fail!(
            "runtime error: slice bounds out of range [{}:{end}] with length {length}",
            start.max(0)
        ),
    }
}

fn indent<'a>(m: &mut Machine<'a>, opening: &[u8], a: &[Value<'a>]) -> Result<Value<'a>> {
    let (width, text, heap) = (repetitions(a[0])?, a[1].bytes(), m.heap);
    m.build(|out| {
        out.extend_from_slice(opening);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text)
            .map(|at| at + 1)
            .chain([text.len()])
        {
            heap.admit_text(out.len().saturating_add(width))?;
            out.resize(out.len() + width, b' ');
            out.extend_from_slice(&text[start..end]);
            start = end;
        }
        Ok(())
    })
}

/// Each character's bytes. A byte that is not UTF-8 is one character.
pub(super) fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    <[u8]>::utf8_chunks(text).flat_map(|chunk| {
        let valid = chunk.valid().split_inclusive(|_| true).map(str::as_bytes);
        valid.chain(chunk.invalid().chunks(1))
    })
}

fn replace<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (old, new, text, heap) = (a[0].bytes(), a[1].bytes(), a[2].bytes(), m.heap);
    if old.is_empty() {
        return m.build(|out| {
            joined(
                out,
                heap,
                new,
                [old].into_iter().chain(characters(text)).chain([old]),
            )
        });
    }
    if !text.contains_str(old) {
        return Ok(a[2]);
    }
    m.build(|out| joined(out, heap, new, text.split_str(old)))
}

fn joined<'t>(
    out: &mut Vec<u8>,
    heap: &Heap,
    glue: &[u8],
    parts: impl Iterator<Item = &'t [u8]>,
) -> Result<()> {
    for (at, part) in parts.enumerate() {
        heap.spend(1)?;
        heap.admit_text(out.len() + part.len())?;
        out.extend_from_slice(if at == 0 { b"" } else { glue });
        out.extend_from_slice(part);
    }
    Ok(())
}

/// Writes the values that are not nil, with spaces between.
fn spaced<'a>(
    m: &mut Machine<'a>,
    values: &[Value<'a>],
    write: fn(&mut Vec<u8>, &'a Heap, Value<'a>) -> Result<()>,
) -> Result<Value<'a>> {
    m.capture(|m| {
        for (at, &value) in values.iter().filter(|value| !value.is_nil()).enumerate() {
            m.out.extend((at > 0).then_some(b' '));
            write(&mut m.out, m.heap, value)?;
        }
        Ok(())
    })
}

fn to_strings<'a>(heap: &'a Heap, value: Value<'a>) -> Result<List<'a>> {
    let items = match value {
        Value::List(list) if list.kind == ListKind::Strings => return Ok(list),
        Value::List(_) | Value::Bytes(_) => super::lists::list_of(heap, value, "")?,
        other => List::new(heap, ListKind::Any, &[other]),
    };
    let texts = items.iter().filter(|item| !item.is_nil());
    let texts = texts.map(|item| format::to_text(heap, item).map(Value::Str));
    List::collect(heap, ListKind::Strings, texts.collect::<Result<Vec<_>>>()?)
}

fn sort_alpha<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let list = match a[0] {
        Value::Nil => List::new(m.heap, ListKind::Strings, &[Value::str("<nil>")]),
        other => to_strings(m.heap, other)?,
    };
    m.heap
        .spend(list.iter().map(|text| 8 + text.bytes().len() / 32).sum())?;
    Ok(Value::List(list.sorted_in_place()))
}

fn join<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (parts, heap) = (to_strings(m.heap, a[1])?, m.heap);
    m.build(|out| joined(out, heap, a[0].bytes(), parts.iter().map(Value::bytes)))
}

/// Go's `strings.SplitN`: a negative `most` means all.
pub(crate) fn split<'a>(
    heap: &'a Heap,
    separator: &[u8],
    most: i64,
    text: &'a [u8],
) -> Result<List<'a>> {
    let most = usize::try_from(most).unwrap_or(usize::MAX);
    if !separator.is_empty() {
        return List::collect(
            heap,
            ListKind::Strings,
            text.splitn_str(most, separator).map(Value::Str),
        );
    }
    let mut start = 0;
    let parts = characters(text)
        .take(most)
        .enumerate()
        .map(|(at, character)| {
            let part = if at + 1 == most {
                &text[start..]
            } else {
                character
            };
            start += character.len();
            Value::Str(part)
        });
    List::collect(heap, ListKind::Strings, parts)
}

/// A map with the keys `_0`, `_1` and so on.
fn numbered<'a>(heap: &'a Heap, parts: List<'a>) -> Result<Value<'a>> {
    heap.admit(parts.len() * 128)?;
    let key = |at: usize| heap.bytes(format!("_{at}").as_bytes());
    let mut entries: Vec<_> = parts
        .iter()
        .enumerate()
        .map(|(at, part)| (key(at), part))
        .collect();
    entries.sort_unstable_by_key(|&(key, _)| key);
    Ok(Value::Map(
        Map::from_entries(heap, entries).with_kind(MapKind::Strings),
    ))
}
