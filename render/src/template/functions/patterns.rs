//! Regular expressions.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use fleetlab_manifest::go_regex;
use regex::{Captures, Regex};

use super::prelude::*;
use crate::template::library::Table;

pub(super) static FUNCTIONS: &[Function] = &[
    function("regexMatch", &[Str, Str], |m, a| {
        let regex = m.heap.forgive(compile(m, a))?;
        Ok(Value::Bool(
            regex.is_some_and(|regex| regex.is_match(&a[1].text())),
        ))
    }),
    function("mustRegexMatch", &[Str, Str], |m, a| {
        Ok(Value::Bool(compile(m, a)?.is_match(&a[1].text())))
    }),
    function("regexFind", &[Str, Str], |m, a| {
        Ok(Value::str(
            compile(m, a)?
                .find(subject(m.heap, a[1]))
                .map_or("", |found| found.as_str()),
        ))
    }),
    function("regexFindAll", &[Str, Str, Int], find_all),
    function("regexReplaceAll", &[Str, Str, Str], |m, a| {
        replace(m, a, true)
    }),
    function("regexReplaceAllLiteral", &[Str, Str, Str], |m, a| {
        replace(m, a, false)
    }),
    function("regexSplit", &[Str, Str, Int], split),
    function("regexQuoteMeta", &[Str], |m, a| {
        let escape = |&byte: &u8| {
            br"\.+*?()|[]{}^$"
                .contains(&byte)
                .then_some(b'\\')
                .into_iter()
                .chain([byte])
        };
        m.string(a[0].bytes().iter().flat_map(escape).collect::<Vec<_>>())
    }),
];

type Cache = Table<Box<[u8]>, Arc<Regex>>;

/// How many compiled patterns the process keeps.
const CACHED: usize = 512;

/// Compiles the first argument, and pays for searching the second.
fn compile<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Arc<Regex>> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let pattern = a[0].bytes();
    m.heap.spend(10 + a[1].bytes().len() / 4)?;
    // A run pays once for each pattern, cached or not, so that no limit depends on earlier runs.
    if m.patterns.insert(pattern) {
        m.heap.spend(compilation_steps(&a[0].text()))?;
    }
    if let Some(regex) = cache().get(pattern) {
        return Ok(regex.clone());
    }
    let regex = Arc::new(go_regex::compile(&a[0].text()).map_err(|error| error.to_string())?);
    let mut cache = cache();
    if cache.len() >= CACHED {
        cache.clear();
    }
    cache.insert(pattern.into(), regex.clone());
    Ok(regex)
}

/// A repetition compiles to that many copies, and each copy of a Unicode class is large.
fn compilation_steps(pattern: &str) -> usize {
    let counts = pattern
        .split(['{', ','])
        .skip(1)
        .filter_map(|rest| rest.split('}').next()?.parse().ok());
    let copies = counts.fold(1usize, |copies, count: usize| {
        copies.saturating_mul(count.max(1)).min(1_000)
    });
    let is_unicode = pattern.contains(r"\p") || pattern.contains(r"\P");
    2_000 + pattern.len() * (200 + 4 * copies) + if is_unicode { 2_000 * copies } else { 0 }
}

fn subject<'a>(heap: &'a Heap, text: Value<'a>) -> &'a str {
    let valid = text
        .bytes()
        .to_str()
        .or_else(|_| heap.bytes(text.text().as_bytes()).to_str());
    valid.unwrap_or_default()
}

/// A count, where a negative one means all.
fn most(count: Value<'_>) -> usize {
    count.integer().try_into().unwrap_or(usize::MAX)
}

fn find_all<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let regex = compile(m, a)?;
    let found = regex.find_iter(subject(m.heap, a[1])).take(most(a[2]));
    let list = List::collect(
        m.heap,
        ListKind::Strings,
        found.map(|found| Value::str(found.as_str())),
    )?;
    Ok(Value::List(if list.len() == 0 {
        List::nil(ListKind::Strings)
    } else {
        list
    }))
}

fn replace<'a>(m: &mut Machine<'a>, a: &[Value<'a>], expands: bool) -> Result<Value<'a>> {
    let (regex, text, replacement, heap) = (compile(m, a)?, a[1].text(), a[2].text(), m.heap);
    let references = if expands {
        replacement.matches('$').count()
    } else {
        0
    };
    let (mut out, mut copied) = (String::new(), 0);
    for found in regex.find_iter(&text) {
        heap.spend(4 + references)?;
        heap.admit_text(out.len() + references * found.len())?;
        out.push_str(&text[copied..found.start()]);
        match (references > 0)
            .then(|| regex.captures_at(&text, found.start()))
            .flatten()
        {
            Some(captures) => expand(&captures, &replacement, &mut out),
            None => out.push_str(&replacement),
        }
        copied = found.end();
    }
    m.string(out + &text[copied..])
}

/// Fills in `$1`, `$name` and `${name}`. A `$` that starts none of these stays.
fn expand(captures: &Captures<'_>, mut template: &str, out: &mut String) {
    while let Some((before, after)) = template.split_once('$') {
        out.push_str(before);
        let start = after.strip_prefix('{').unwrap_or(after);
        let rest = start.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let name = &start[..start.len() - rest.len()];
        let rest = if after.starts_with('{') {
            rest.strip_prefix('}')
        } else {
            Some(rest)
        };
        let Some(rest) = rest.filter(|_| !name.is_empty()) else {
            out.push('$');
            template = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let number = name
            .parse()
            .ok()
            .filter(|_| name == "0" || !name.starts_with('0'));
        let group = number.map_or_else(|| captures.name(name), |number| captures.get(number));
        out.push_str(group.map_or("", |group| group.as_str()));
        template = rest;
    }
    out.push_str(template);
}

fn split<'a>(m: &mut Machine<'a>, a: &[Value<'a>]) -> Result<Value<'a>> {
    let (regex, text, most) = (compile(m, a)?, subject(m.heap, a[1]), most(a[2]));
    if most == 0 {
        return Ok(Value::List(List::nil(ListKind::Strings)));
    }
    // An empty match at either end of the text separates nothing.
    let separators = regex
        .find_iter(text)
        .filter(|found| found.end() > 0 && found.start() < text.len());
    let mut start = 0;
    let ends = separators
        .take(most - 1)
        .map(|found| (found.start(), found.end()))
        .chain([(text.len(), 0)]);
    let parts = ends.map(|(end, next)| Value::str(&text[std::mem::replace(&mut start, next)..end]));
    let any = !text.is_empty() || a[0].is_true();
    List::collect(m.heap, ListKind::Strings, parts.filter(|_| any)).map(Value::List)
}
