//! Templates in compiled form: flat tables in which functions and variables are already resolved.

mod block;
mod expression;
mod literal;
mod parser;

use std::ops::Range;

pub(crate) use literal::{parse_float, parse_integer};
pub(crate) use parser::{compile, parse};

use super::coverage::Counters;
use super::functions::Function;

/// A run of bytes in the source, or of rows in one of a unit's tables.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    fn new(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            end: end as u32,
        }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A row of [`Unit::expressions`].
pub(crate) type ExprId = u32;
/// A variable's place among those of its template. `$` is the first.
pub(crate) type Slot = u32;

/// The code of one text, which refers to that text but does not hold it.
#[derive(Debug, Default)]
pub(crate) struct Unit {
    /// The text outside any `define`.
    pub root: Body,
    pub definitions: Vec<(Literal, Body)>,
    pub nodes: Vec<Node>,
    pub expressions: Vec<Expr>,
    pub names: Vec<Name>,
    /// String constants that had escapes.
    pub unescaped: Vec<u8>,
    /// Only while coverage is counted.
    pub counters: Option<Counters>,
}

impl Unit {
    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + self.nodes.capacity() * size_of::<Node>()
            + self.expressions.capacity() * size_of::<Expr>()
            + self.names.capacity() * size_of::<Name>()
            + self.unescaped.capacity()
    }

    #[inline]
    pub fn literal<'a>(&'a self, source: &'a [u8], literal: Literal) -> &'a [u8] {
        match literal {
            Literal::Source(span) => &source[span.range()],
            Literal::Unescaped(span) => &self.unescaped[span.range()],
        }
    }
}

/// One template.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Body {
    pub nodes: Span,
    pub slots: u32,
    /// How deep running it may recurse.
    pub nesting: u32,
    /// Whether it is all white space, and so never replaces another of its name.
    pub blank: bool,
}

/// A string constant.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Literal {
    Source(Span),
    Unescaped(Span),
}

/// A field's name, ready for looking up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Name {
    pub prefix: u64,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Node {
    Text(Span),
    Print(ExprId),
    /// An action that only sets a variable.
    Run(ExprId),
    /// `if`, or `with` when it `binds_dot`.
    If {
        test: ExprId,
        binds_dot: bool,
        then: Span,
        otherwise: Span,
    },
    Range {
        over: ExprId,
        key: Option<Slot>,
        item: Option<Slot>,
        body: Span,
        otherwise: Span,
    },
    /// `name` is a string constant.
    Template {
        name: ExprId,
        argument: Option<ExprId>,
    },
    Break,
    Continue,
    /// Adds to one of [`Unit::counters`].
    Count(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Expr {
    pub kind: Kind,
    /// Its text, for errors.
    pub span: Span,
}

/// Arguments in [`Unit::expressions`]. If `piped`, the last came down the pipe and runs first.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Arguments {
    pub span: Span,
    pub piped: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Dot,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Complex(f64, f64),
    Str(Literal),
    Variable(Slot),
    Fields {
        of: Receiver,
        names: Span,
    },
    /// [`Kind::Fields`] whose last name is given arguments.
    Method {
        fields: ExprId,
        arguments: Arguments,
    },
    Call {
        function: &'static Function,
        arguments: Arguments,
    },
    /// `and` or `or`, which stop at the first argument whose truth is `until`.
    Logic {
        until: bool,
        arguments: Arguments,
    },
    Parenthesized(ExprId),
    Assign {
        slot: Slot,
        value: ExprId,
    },
    /// A mistake that Go reports only if it is reached.
    Mistake(Mistake),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Receiver {
    Dot,
    Variable(Slot),
    Expr(ExprId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Mistake {
    UndefinedVariable,
    NotAFunction,
    NilCommand,
    Overflow,
}
