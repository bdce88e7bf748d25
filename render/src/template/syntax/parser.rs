//! Reads text, comments and actions.

use bstr::ByteSlice;
use memchr::memmem::Finder;

use super::expression::Ending;
use super::{Body, Expr, ExprId, Node, Slot, Span, Unit};
use crate::template::error::{Fault, Frame, Result};
use crate::template::{Options, coverage, limits};

/// Compiles `source`, which errors call `file`.
pub(crate) fn compile(file: &str, source: &[u8], options: &Options) -> Result<Unit> {
    let mut unit = parse(file, source, options)?;
    coverage::instrument(&mut unit, file, source, options);
    Ok(unit)
}

/// Compiles `source` as it is written, with no counters.
pub(crate) fn parse(file: &str, source: &[u8], options: &Options) -> Result<Unit> {
    let (left, right) = match options.delimiters {
        ("", _) | (_, "") => Options::default().delimiters,
        delimiters => delimiters,
    };
    let mut parser = Parser {
        file,
        source,
        options,
        left: Finder::new(left),
        right: right.as_bytes(),
        at: 0,
        unit: Unit::default(),
        open_nodes: Vec::new(),
        open_expressions: Vec::new(),
        template: TemplateState::new(),
        depth: 0,
    };
    if source.len() > limits::TEXT {
        return Err(parser.error(format!(
            "exceeded the text limit of {} MiB",
            limits::TEXT >> 20
        )));
    }
    let (nodes, stop) = parser.list()?;
    match stop {
        Stop::Eof => parser.unit.root = parser.body(nodes),
        Stop::End => return Err(parser.error("unexpected {{end}}")),
        Stop::Else | Stop::ElseMore => return Err(parser.error("unexpected {{else}}")),
    }
    Ok(parser.unit)
}

pub(super) struct Parser<'s> {
    file: &'s str,
    pub source: &'s [u8],
    pub options: &'s Options,
    left: Finder<'s>,
    right: &'s [u8],
    pub at: usize,
    pub unit: Unit,
    /// The children of unfinished parents, which move to the unit side by side once all are known.
    open_nodes: Vec<Node>,
    pub open_expressions: Vec<Expr>,
    pub template: TemplateState<'s>,
    pub depth: u32,
}

pub(super) struct TemplateState<'s> {
    /// The variables in scope. One without a slot may be named, but has no value at this point.
    pub variables: Vec<(&'s [u8], Option<Slot>)>,
    slots: u32,
    nesting: u32,
    pub loops: u32,
}

impl<'s> TemplateState<'s> {
    pub fn new() -> Self {
        Self {
            variables: vec![(b"$", Some(0))],
            slots: 1,
            nesting: 1,
            loops: 0,
        }
    }

    pub fn declare(&mut self, name: &'s [u8]) -> Slot {
        let slot = self.variables.len() as Slot;
        self.variables.push((name, Some(slot)));
        self.slots = self.slots.max(slot + 1);
        slot
    }

    pub fn slot(&self, name: &[u8]) -> Option<Slot> {
        self.variables
            .iter()
            .rev()
            .find_map(|&(known, slot)| slot.filter(|_| known == name))
    }
}

/// What ended a list of nodes.
#[derive(PartialEq)]
pub(super) enum Stop {
    Eof,
    End,
    Else,
    /// An `else` that goes on with `if` or `with`.
    ElseMore,
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'s> Parser<'s> {
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Fault {
        Fault::from(message.into()).within(Frame::at(self.file, self.source, self.at))
    }

    pub fn rest(&self) -> &'s [u8] {
        &self.source[self.at..]
    }

    pub fn peek(&self) -> Option<u8> {
        self.source.get(self.at).copied()
    }

    pub fn eat(&mut self, text: &[u8]) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Skips white space, up to the ` -` of a closing delimiter.
    pub fn skip_space(&mut self) {
        while self.peek().is_some_and(is_space) && !self.at_trimming_close() {
            self.at += 1;
        }
    }

    fn at_trimming_close(&self) -> bool {
        matches!(self.rest(), [space, b'-', rest @ ..] if is_space(*space) && rest.starts_with(self.right))
    }

    pub fn at_close(&self) -> bool {
        self.peek() == Some(self.right[0]) && self.rest().starts_with(self.right)
            || self.at_trimming_close()
    }

    /// Reads a closing delimiter, if one is next, with the white space that it trims.
    pub fn close(&mut self) -> bool {
        if !self.at_trimming_close() {
            return self.eat(self.right);
        }
        self.at += 2 + self.right.len();
        self.at += self
            .rest()
            .iter()
            .take_while(|&&byte| is_space(byte))
            .count();
        true
    }

    pub fn expect_close(&mut self, context: &str) -> Result<()> {
        self.skip_space();
        if self.close() {
            Ok(())
        } else {
            Err(self.unexpected(context))
        }
    }

    /// Goes one level deeper. The caller restores `depth`.
    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        self.template.nesting = self.template.nesting.max(self.depth + 1);
        if self.depth > limits::NESTING {
            return Err(self.error(format!("exceeded the nesting limit of {}", limits::NESTING)));
        }
        Ok(())
    }

    pub fn store(&mut self, expr: Expr) -> ExprId {
        self.unit.expressions.push(expr);
        self.unit.expressions.len() as ExprId - 1
    }

    pub fn body(&self, nodes: Span) -> Body {
        let blank = self.unit.nodes[nodes.range()].iter().all(|node| {
            matches!(node, Node::Text(text) if self.source[text.range()].chars().all(char::is_whitespace))
        });
        Body {
            nodes,
            slots: self.template.slots,
            nesting: self.template.nesting,
            blank,
        }
    }

    pub fn list(&mut self) -> Result<(Span, Stop)> {
        let first = self.open_nodes.len();
        let stop = loop {
            if !self.text() {
                break Stop::Eof;
            }
            if let Some(stop) = self.action()? {
                break stop;
            }
        };
        let start = self.unit.nodes.len();
        self.unit.nodes.extend(self.open_nodes.drain(first..));
        Ok((Span::new(start, self.unit.nodes.len()), stop))
    }

    /// Reads text and the opening delimiter after it. False at the end of the source.
    fn text(&mut self) -> bool {
        let start = self.at;
        let found = self.left.find(self.rest());
        let mut end = found.map_or(self.source.len(), |offset| start + offset);
        self.at = end + found.map_or(0, |_| self.left.needle().len());
        if matches!(self.rest(), [b'-', space, ..] if is_space(*space)) {
            self.at += 2;
            end -= self.source[start..end]
                .iter()
                .rev()
                .take_while(|&&b| is_space(b))
                .count();
        }
        if start < end {
            self.open_nodes.push(Node::Text(Span::new(start, end)));
        }
        found.is_some()
    }

    fn action(&mut self) -> Result<Option<Stop>> {
        if self.eat(b"/*") {
            return self.comment().map(|()| None);
        }
        self.skip_space();
        let start = self.at;
        let node = match self.word()? {
            b"end" => return self.expect_close("end").map(|()| Some(Stop::End)),
            b"else" => return self.otherwise().map(Some),
            b"define" if self.depth == 0 => return self.define().map(|()| None),
            b"if" => self.conditional("if")?,
            b"with" => self.conditional("with")?,
            b"range" => self.range()?,
            b"template" => self.template_call()?,
            b"block" => self.block()?,
            b"break" => self.jump(Node::Break, "{{break}}")?,
            b"continue" => self.jump(Node::Continue, "{{continue}}")?,
            _ => {
                self.at = start;
                let (expr, assigns) = self.pipeline("command", Ending::Action)?;
                let id = self.store(expr);
                if assigns {
                    Node::Run(id)
                } else {
                    Node::Print(id)
                }
            }
        };
        self.open_nodes.push(node);
        Ok(None)
    }

    fn comment(&mut self) -> Result<()> {
        let length = self
            .rest()
            .find("*/")
            .ok_or_else(|| self.error("unclosed comment"))?;
        self.at += length + 2;
        if self.close() {
            Ok(())
        } else {
            Err(self.error("comment ends before closing delimiter"))
        }
    }
}
