//! Counts which parts of templates run, on the threads that ask for it.
//!
//! After [`start`], the compiler puts a counter at the head of each part. Before it there are no
//! counters, so a run pays nothing.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::syntax::{self, Node, Span, Unit};
use super::{Error, Options};

/// A template's name, text and opening delimiter.
type Identity = (String, Vec<u8>, &'static str);
type Registry = BTreeMap<Identity, (Vec<Part>, Counters)>;
/// One for each part of a unit.
pub(crate) type Counters = Arc<[AtomicU64]>;

static REGISTRY: OnceLock<Mutex<Registry>> = OnceLock::new();

thread_local! {
    static COUNTS: Cell<bool> = const { Cell::new(false) };
}

/// A template, and how often its parts have run.
#[derive(Clone, Debug)]
pub struct Counted {
    /// What errors call it.
    pub name: String,
    /// Its source.
    pub text: Vec<u8>,
    /// The same text always has the same parts, in the same order.
    pub parts: Vec<Part>,
}

/// Text and actions that run together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// What makes it run.
    pub role: Role,
    /// Where they are in the source. Nested parts are left out.
    pub pieces: Vec<Range<usize>>,
    /// How often it was entered.
    pub runs: u64,
}

/// What makes a part run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the text outside any block.
    Root,
    /// It is a `define` or `block` of this name.
    Definition(String),
    /// The `if`, `with` or `range` whose pipeline is here in the source finds something.
    Then(Range<usize>),
    /// It finds nothing. There is such a part even where no `else` is written.
    Otherwise(Range<usize>),
}

/// Gives counters to every template that is compiled from now on.
pub fn start() {
    REGISTRY.get_or_init(Mutex::default);
}

/// Sets whether this thread's runs count. At first they do not.
pub fn count_on_this_thread(counts: bool) {
    COUNTS.set(counts);
}

/// Keeps this thread's runs from counting while it lives.
#[must_use]
pub struct Pause {
    counted: bool,
}

/// Starts a [`Pause`].
pub fn pause() -> Pause {
    let counted = COUNTS.replace(false);
    Pause { counted }
}

impl Drop for Pause {
    fn drop(&mut self) {
        COUNTS.set(self.counted);
    }
}

/// Whether this thread's runs count.
pub fn is_counting() -> bool {
    COUNTS.get()
}

/// Each template that has been compiled since [`start`].
pub fn counted() -> Vec<Counted> {
    let Some(registry) = registry() else {
        return Vec::new();
    };
    let all = registry.iter().map(|((name, text, _), (parts, counters))| {
        let parts = parts.iter().zip(&**counters).map(|(part, counter)| Part {
            runs: counter.load(Ordering::Relaxed),
            ..part.clone()
        });
        Counted {
            name: name.clone(),
            text: text.clone(),
            parts: parts.collect(),
        }
    });
    all.collect()
}

/// The parts of a template that has never run.
pub fn parts(text: &[u8], options: &Options) -> Result<Vec<Part>, Error> {
    Ok(mark(&mut syntax::parse("", text, options)?, text))
}

fn registry() -> Option<MutexGuard<'static, Registry>> {
    let locked = REGISTRY.get()?.lock();
    Some(locked.unwrap_or_else(PoisonError::into_inner))
}

/// Gives a unit its counters, if counting has started.
pub(super) fn instrument(unit: &mut Unit, name: &str, source: &[u8], options: &Options) {
    let Some(mut registry) = registry() else {
        return;
    };
    let parts = mark(unit, source);
    let counters = parts.iter().map(|_| AtomicU64::new(0)).collect();
    let identity = (name.to_owned(), source.to_owned(), options.delimiters.0);
    let (_, shared) = registry.entry(identity).or_insert((parts, counters));
    unit.counters = Some(shared.clone());
}

/// Counts one run of a part.
#[cold]
pub(super) fn count(unit: &Unit, part: u32) {
    if let Some(counters) = unit.counters.as_ref().filter(|_| is_counting()) {
        counters[part as usize].fetch_add(1, Ordering::Relaxed);
    }
}

fn mark(unit: &mut Unit, source: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    // Children come before their parent, so they are marked before the parent copies them.
    for index in 0..unit.nodes.len() {
        let mut node = unit.nodes[index];
        if let Node::If {
            test,
            then,
            otherwise,
            ..
        }
        | Node::Range {
            over: test,
            body: then,
            otherwise,
            ..
        } = &mut node
        {
            let test = unit.expressions[*test as usize].span.range();
            *then = headed(unit, *then, Role::Then(test.clone()), &mut parts);
            *otherwise = headed(unit, *otherwise, Role::Otherwise(test), &mut parts);
        }
        unit.nodes[index] = node;
    }
    for index in 0..unit.definitions.len() {
        let (name, body) = unit.definitions[index];
        let name = String::from_utf8_lossy(unit.literal(source, name)).into_owned();
        unit.definitions[index].1.nodes =
            headed(unit, body.nodes, Role::Definition(name), &mut parts);
    }
    unit.root.nodes = headed(unit, unit.root.nodes, Role::Root, &mut parts);
    parts
}

/// A copy of `nodes` that starts by counting a new part.
fn headed(unit: &mut Unit, nodes: Span, role: Role, parts: &mut Vec<Part>) -> Span {
    let piece = |node: &Node| match *node {
        Node::Text(text) => Some(text.range()),
        Node::Print(id)
        | Node::Run(id)
        | Node::If { test: id, .. }
        | Node::Range { over: id, .. }
        | Node::Template { name: id, .. } => Some(unit.expressions[id as usize].span.range()),
        Node::Break | Node::Continue | Node::Count(_) => None,
    };
    let pieces = unit.nodes[nodes.range()].iter().filter_map(piece).collect();
    let start = unit.nodes.len() as u32;
    unit.nodes.push(Node::Count(parts.len() as u32));
    unit.nodes.extend_from_within(nodes.range());
    parts.push(Part {
        role,
        pieces,
        runs: 0,
    });
    Span {
        start,
        end: unit.nodes.len() as u32,
    }
}
