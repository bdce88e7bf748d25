//! Runs templates: text, blocks, loops and calls of other templates.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::error::{Fault, Frame, Result, fail};
use super::functions::Cluster;
use super::heap::Heap;
use super::library::{Code, Library};
use super::syntax::{self, Body, Expr, ExprId, Kind, Node, Receiver, Slot, Span};
use super::value::{IntKind, Time, Value};
use super::{Entropy, Impurity, Options, format, limits};

/// A run this shallow fits any thread's stack.
const SHALLOW_NESTING: u32 = 100;
/// The stack that one template may need, in a build without optimisation.
const STACK_RESERVE: usize = 1 << 20;
const STACK_SEGMENT: usize = 4 << 20;
/// How much of an expression an error quotes.
const QUOTED_CHARS: usize = 120;

/// The state of one run.
pub(crate) struct Machine<'a> {
    pub heap: &'a Heap,
    pub options: Options,
    pub cluster: Cluster<'a>,
    pub impurity: Impurity,
    /// The output so far. Functions also build their strings at its end.
    pub(super) out: Vec<u8>,
    pub(super) variables: Vec<Value<'a>>,
    /// The function being called.
    pub(super) function: &'static str,
    /// The regular expressions that have been paid for.
    pub(super) patterns: BTreeSet<&'a [u8]>,
    library: &'a Library,
    /// The texts that `tpl` is running, whose definitions hide the library's.
    overlays: Vec<Code<'a>>,
    entropy: Entropy,
    random: Option<StdRng>,
    calls: u32,
    nesting: u32,
}

/// A running template.
pub(super) struct Scope<'a> {
    pub code: Code<'a>,
    name: &'a [u8],
    /// Where its variables start.
    pub base: usize,
}

impl<'a> Scope<'a> {
    pub fn expr(&self, id: ExprId) -> &'a Expr {
        &self.code.unit.expressions[id as usize]
    }

    pub fn text(&self, span: Span) -> &'a [u8] {
        &self.code.source[span.range()]
    }

    /// Adds the place of `expr` to a fault.
    #[cold]
    pub fn blame(&self, expr: &Expr, fault: impl Into<Fault>) -> Fault {
        // Go points at the second link of a chain.
        let link = match expr.kind {
            Kind::Fields { of, names } => {
                self.code.unit.names[names.range()].get(usize::from(matches!(of, Receiver::Dot)))
            }
            _ => None,
        };
        let offset = link.map_or(expr.span.start, |name| name.span.start - 1);
        let words = self.text(expr.span).fields_with(char::is_whitespace);
        let quoted = words.flat_map(|word| std::iter::once(' ').chain(word.chars()));
        fault.into().within(Frame {
            template: self.name.to_str_lossy().into(),
            expression: quoted.skip(1).take(QUOTED_CHARS).collect(),
            ..Frame::at(self.code.file, self.code.source, offset as usize)
        })
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Machine<'a> {
    pub fn new(heap: &'a Heap, library: &'a Library, options: Options, entropy: &Entropy) -> Self {
        Self {
            heap,
            options,
            cluster: Cluster::default(),
            impurity: Impurity::default(),
            out: Vec::with_capacity(4096),
            variables: Vec::new(),
            function: "",
            patterns: BTreeSet::new(),
            library,
            overlays: Vec::new(),
            entropy: *entropy,
            random: None,
            calls: 0,
            nesting: 0,
        }
    }

    /// Runs a template of the library, and returns what it wrote.
    pub fn execute(&mut self, name: &'a str, dot: Value<'a>) -> Result<&[u8]> {
        self.heap.owe(self.out.len() / 2);
        self.out.clear();
        self.include(name.as_bytes(), dot)?;
        Ok(&self.out)
    }

    /// Runs a template by name, writing to the output.
    pub(super) fn include(&mut self, name: &'a [u8], dot: Value<'a>) -> Result<()> {
        let overlaid = self.overlays.iter().rev().find_map(|&code| {
            self.heap.owe(code.unit.definitions.len());
            let mut definitions = code.unit.definitions.iter();
            let found =
                definitions.find(|(known, _)| code.unit.literal(code.source, *known) == name);
            found.map(|&(_, body)| (code, body))
        });
        let found = match overlaid {
            Some((_, body)) if !body.blank => overlaid,
            _ => self.library.find(name).or(overlaid),
        };
        match found {
            Some((code, body)) => self.enter(code, name, body, dot),
            None => fail!("template {:?} not defined", name.as_bstr()),
        }
    }

    /// Compiles and runs a text, writing to the output.
    pub(super) fn interpret(&mut self, source: &'a [u8], dot: Value<'a>) -> Result<()> {
        const NAME: &str = "tpl";
        self.heap.spend(20 + source.len() / 8)?;
        self.heap.admit(source.len() * 16)?;
        let unit = self
            .heap
            .keep(syntax::compile(NAME, source, &self.options)?);
        let code = Code {
            file: NAME,
            source,
            unit,
        };
        let overlays = self.overlays.len();
        self.overlays
            .extend((!unit.definitions.is_empty()).then_some(code));
        let result = self.enter(code, NAME.as_bytes(), unit.root, dot);
        self.overlays.truncate(overlays);
        result
    }

    fn enter(&mut self, code: Code<'a>, name: &'a [u8], body: Body, dot: Value<'a>) -> Result<()> {
        if self.calls >= limits::CALLS {
            let unit = format!("calls (does {:?} call itself for ever?)", name.as_bstr());
            return Err(self.heap.refuse("recursion", limits::CALLS as usize, &unit));
        }
        if self.nesting > limits::TOTAL_NESTING {
            let unit = "blocks and parentheses over all running templates";
            return Err(self
                .heap
                .refuse("recursion", limits::TOTAL_NESTING as usize, unit));
        }
        let scope = Scope {
            code,
            name,
            base: self.variables.len(),
        };
        self.heap.spend(2 + body.slots as usize / 16)?;
        self.heap.admit(scope.base * size_of::<Value>())?;
        self.variables
            .resize(scope.base + body.slots as usize, Value::Absent);
        self.variables[scope.base] = dot.unwrapped();
        self.calls += 1;
        self.nesting += body.nesting;
        let dot = dot.unwrapped();
        let result = if self.nesting <= SHALLOW_NESTING {
            self.run(&scope, body.nodes, dot)
        } else {
            stacker::maybe_grow(STACK_RESERVE, STACK_SEGMENT, || {
                self.run(&scope, body.nodes, dot)
            })
        };
        self.calls -= 1;
        self.nesting -= body.nesting;
        self.variables.truncate(scope.base);
        result.map(drop)
    }

    fn run(&mut self, scope: &Scope<'a>, nodes: Span, dot: Value<'a>) -> Result<Flow> {
        let mut nodes = scope.code.unit.nodes[nodes.range()].iter();
        self.heap.owe(nodes.len());
        while let Some(node) = nodes.next() {
            let flow = match *node {
                Node::Text(text) => {
                    self.write(scope, text)?;
                    continue;
                }
                Node::Print(id) => {
                    self.print(scope, scope.expr(id), dot)?;
                    continue;
                }
                Node::Run(id) => {
                    self.evaluate(scope, scope.expr(id), dot)?;
                    continue;
                }
                Node::If {
                    test,
                    binds_dot,
                    then,
                    otherwise,
                } => {
                    let value = self.evaluate(scope, scope.expr(test), dot)?;
                    if value.is_true() {
                        self.run(scope, then, if binds_dot { value } else { dot })?
                    } else if otherwise.start == otherwise.end {
                        continue;
                    } else if nodes.len() == 0 {
                        // A chain of `else if` takes no stack, however long it is.
                        nodes = scope.code.unit.nodes[otherwise.range()].iter();
                        self.heap.owe(nodes.len());
                        continue;
                    } else {
                        self.run(scope, otherwise, dot)?
                    }
                }
                Node::Range {
                    over,
                    key,
                    item,
                    body,
                    otherwise,
                } => {
                    if self.range(scope, scope.expr(over), (key, item), body, dot)? {
                        continue;
                    }
                    match self.run(scope, otherwise, dot)? {
                        Flow::Break => Flow::Next,
                        flow => flow,
                    }
                }
                Node::Template { name, argument } => {
                    self.template(scope, scope.expr(name), argument, dot)?;
                    continue;
                }
                Node::Count(part) => {
                    super::coverage::count(scope.code.unit, part);
                    continue;
                }
                Node::Break => Flow::Break,
                Node::Continue => Flow::Continue,
            };
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn write(&mut self, scope: &Scope<'a>, span: Span) -> Result<()> {
        let text = scope.text(span);
        if let Err(fault) = self.heap.admit_text(self.out.len() + text.len()) {
            return Err(scope.blame(
                &Expr {
                    kind: Kind::Dot,
                    span,
                },
                fault,
            ));
        }
        self.out.extend_from_slice(text);
        Ok(())
    }

    fn print(&mut self, scope: &Scope<'a>, expr: &'a Expr, dot: Value<'a>) -> Result<()> {
        let value = match self.evaluate(scope, expr, dot)? {
            Value::Absent | Value::Nil => Value::str("<no value>"),
            value => value,
        };
        format::write(&mut self.out, self.heap, value).map_err(|fault| scope.blame(expr, fault))
    }

    fn template(
        &mut self,
        scope: &Scope<'a>,
        name: &'a Expr,
        argument: Option<ExprId>,
        dot: Value<'a>,
    ) -> Result<()> {
        let called = self.evaluate(scope, name, dot)?.bytes();
        let argument = argument
            .map(|id| self.evaluate(scope, scope.expr(id), dot))
            .transpose()?;
        let result = self.include(called, argument.unwrap_or(Value::Absent));
        result.map_err(|fault| scope.blame(name, fault))
    }

    /// Runs a loop. False if there was nothing to loop over.
    fn range(
        &mut self,
        scope: &Scope<'a>,
        over: &'a Expr,
        (key_slot, item_slot): (Option<Slot>, Option<Slot>),
        body: Span,
        dot: Value<'a>,
    ) -> Result<bool> {
        let value = self.evaluate(scope, over, dot)?;
        let entries = value.as_map().map_or(Vec::new(), |map| map.entries());
        self.heap.owe(entries.len());
        let count = match value {
            Value::Absent | Value::Nil => 0,
            Value::List(list) => list.len(),
            Value::Map(_) => entries.len(),
            Value::Pairs(pairs) => pairs.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Int(count, _) if key_slot.is_none() => count.try_into().unwrap_or(0),
            _ => return Err(scope.blame(over, self.cannot_range(value))),
        };
        for at in 0..count {
            self.heap
                .spend(1)
                .map_err(|fault| scope.blame(over, fault))?;
            let index = Value::int(at as i64);
            let (key, item) = match value {
                Value::List(list) => (index, list.get(at).unwrap_or(Value::Nil)),
                Value::Pairs(pairs) => pairs[at],
                Value::Bytes(bytes) => (index, Value::Int(bytes[at].into(), IntKind::Uint8)),
                Value::Int(_, kind) => (index, Value::Int(at as i64, kind)),
                _ => (Value::Str(entries[at].0), entries[at].1),
            };
            for (slot, value) in [(key_slot, key), (item_slot, item)] {
                if let Some(slot) = slot {
                    self.variables[scope.base + slot as usize] = value;
                }
            }
            if self.run(scope, body, item)? == Flow::Break {
                break;
            }
        }
        Ok(count > 0)
    }

    #[cold]
    fn cannot_range(&self, value: Value<'a>) -> Fault {
        match (value, format::display(self.heap, value)) {
            (_, Err(fault)) => fault,
            (Value::Int(..), Ok(text)) => {
                format!("can't use {text} to iterate over more than one variable").into()
            }
            (_, Ok(text)) => format!("range can't iterate over {text}").into(),
        }
    }

    /// Makes a string of what `write` adds to the output.
    pub(super) fn capture(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Value<'a>> {
        let start = self.out.len();
        let result = write(self).and_then(|()| {
            self.heap.admit_text(self.out.len() - start)?;
            self.heap.admit(self.out.len() - start)?;
            Ok(Value::copied(self.heap, &self.out[start..]))
        });
        self.out.truncate(start);
        result
    }

    /// Makes a string of what `write` adds to a buffer.
    pub(super) fn build(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<Value<'a>> {
        self.capture(|machine| write(&mut machine.out))
    }

    /// A string that holds a copy of `text`.
    pub(super) fn string(&self, text: impl AsRef<[u8]>) -> Result<Value<'a>> {
        self.heap.admit_text(text.as_ref().len())?;
        Ok(Value::copied(self.heap, text))
    }

    pub(super) fn random(&mut self) -> &mut StdRng {
        self.impurity.random.get_or_insert(self.function);
        self.random
            .get_or_insert_with(|| StdRng::from_seed(self.entropy.seed))
    }

    pub(super) fn now(&mut self) -> Time<'a> {
        self.impurity.time.get_or_insert(self.function);
        Time::utc(self.entropy.now)
    }
}
