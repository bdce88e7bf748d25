//! Reads pipelines, commands and operands.

use bstr::ByteSlice;

use super::parser::{Parser, is_space};
use super::{Arguments, Expr, Kind, Mistake, Name, Receiver, Span};
use crate::template::error::{Fault, Result};
use crate::template::value::Key;
use crate::template::{functions, limits};

/// What closes a pipeline.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Action,
    Parenthesis,
}

const KEYWORDS: [&str; 10] = [
    "block", "break", "continue", "define", "else", "end", "if", "range", "template", "with",
];

/// The variables on the left of `:=` or `=`.
struct Targets {
    first: Span,
    second: Option<Span>,
    declares: bool,
}

impl<'s> Parser<'s> {
    /// The error for whatever comes next.
    #[cold]
    pub(super) fn unexpected(&self, context: &str) -> Fault {
        let rest = self.rest();
        let sigil = usize::from(matches!(rest, [b'.' | b'$', ..]));
        let word = &rest[..sigil + word_length(&rest[sigil..])];
        let token = match (word, rest.chars().next()) {
            (_, None) => return self.error("unclosed action"),
            ([], Some(other)) => format!("{:?}", other.to_string()),
            _ if word == b"." || is_keyword(word) => {
                format!("<{}>", word.as_bstr())
            }
            _ => format!("{:?}", word.as_bstr()),
        };
        self.error(format!("unexpected {token} in {context}"))
    }

    /// Reads letters, digits and underscores, unless a digit comes first.
    pub(super) fn word(&mut self) -> Result<&'s [u8]> {
        match self.peek() {
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80..) => self.name(0),
            _ => Ok(b""),
        }
    }

    /// Reads a sigil of the given length and the word after it.
    fn name(&mut self, sigil: usize) -> Result<&'s [u8]> {
        let start = self.at;
        self.at += sigil + word_length(&self.source[start + sigil..]);
        match self.peek() {
            None | Some(b' ' | b'\t' | b'\r' | b'\n' | b'.' | b',' | b'|' | b':' | b')' | b'(') => {
            }
            Some(_) if self.at_close() => {}
            Some(_) => {
                let next = self.rest().chars().next().unwrap_or_default();
                return Err(self.error(format!("bad character U+{:04X} '{next}'", next as u32)));
            }
        }
        Ok(&self.source[start..self.at])
    }

    /// Reads a pipeline and what closes it. The flag tells whether it sets a variable.
    pub(super) fn pipeline(&mut self, context: &str, ending: Ending) -> Result<(Expr, bool)> {
        let depth = self.depth;
        let targets = self.targets(context)?;
        let mut value = None;
        for stage in 1.. {
            self.skip_space();
            match ending {
                Ending::Action if self.close() => break,
                Ending::Parenthesis if self.eat(b")") => break,
                Ending::Parenthesis if self.at_close() => {
                    return Err(self.error("unclosed left paren"));
                }
                Ending::Action if self.peek() == Some(b')') => {
                    return Err(self.error("unexpected right paren"));
                }
                _ => {}
            }
            self.descend()?;
            value = Some(self.command(context, value, stage)?);
        }
        self.depth = depth;
        let mut value = value.ok_or_else(|| self.error(format!("missing value for {context}")))?;
        let Some(Targets {
            first,
            second,
            declares,
        }) = targets
        else {
            return Ok((value, false));
        };
        for span in std::iter::once(first).chain(second) {
            let name = &self.source[span.range()];
            let slot = if declares {
                Some(self.template.declare(name))
            } else {
                self.template.slot(name)
            };
            let kind = match slot {
                Some(slot) => Kind::Assign {
                    slot,
                    value: self.store(value),
                },
                None => {
                    return Ok((
                        Expr {
                            kind: Kind::Mistake(Mistake::UndefinedVariable),
                            span,
                        },
                        true,
                    ));
                }
            };
            value = Expr { kind, ..value };
        }
        Ok((value, true))
    }

    fn targets(&mut self, context: &str) -> Result<Option<Targets>> {
        self.skip_space();
        let start = self.at;
        let Some(first) = self.target()? else {
            return Ok(None);
        };
        let mut second = None;
        if self.eat(b",") {
            if context != "range" {
                return Err(self.error(format!("too many declarations in {context}")));
            }
            self.skip_space();
            second = self.target()?;
            if second.is_none() {
                return Err(self.error("range can only initialize variables"));
            }
        }
        let declares = self.eat(b":=");
        if !declares && !self.eat(b"=") {
            if second.is_some() {
                return Err(self.unexpected(context));
            }
            self.at = start;
            return Ok(None);
        }
        for span in std::iter::once(first).chain(second) {
            let name = &self.source[span.range()];
            if self.template.slot(name).is_none() {
                self.template.variables.push((name, None));
            }
        }
        if self.template.variables.len() > limits::NAMES {
            return Err(self.error(format!("exceeded the limit of {} variables", limits::NAMES)));
        }
        Ok(Some(Targets {
            first,
            second,
            declares,
        }))
    }

    fn target(&mut self) -> Result<Option<Span>> {
        if self.peek() != Some(b'$') {
            return Ok(None);
        }
        let start = self.at;
        self.name(1)?;
        let span = Span::new(start, self.at);
        self.skip_space();
        Ok(Some(span))
    }

    fn command(&mut self, context: &str, piped: Option<Expr>, stage: usize) -> Result<Expr> {
        let parenthesized = self.peek() == Some(b'(');
        let start = self.at;
        let head = self.operand(context)?;
        let first = self.open_expressions.len();
        let mut end = self.at;
        loop {
            let spaced = self.peek().is_some_and(is_space);
            self.skip_space();
            if self.at_close() || self.peek() == Some(b')') || self.eat(b"|") {
                break;
            } else if !spaced {
                return Err(self.unexpected("operand"));
            }
            let argument = self.operand("operand")?;
            self.open_expressions.push(argument);
            end = self.at;
        }
        self.open_expressions.extend(piped);
        if self.open_expressions.len() == first {
            let nil = matches!(head.kind, Kind::Nil);
            return Ok(if nil {
                Expr {
                    kind: Kind::Mistake(Mistake::NilCommand),
                    ..head
                }
            } else {
                head
            });
        }
        let stored = self.unit.expressions.len();
        self.unit
            .expressions
            .extend(self.open_expressions.drain(first..));
        let span = Span::new(stored, self.unit.expressions.len());
        let arguments = Arguments {
            span,
            piped: piped.is_some(),
        };
        let kind = match head.kind {
            Kind::Call { function, .. } if !parenthesized => Kind::Call {
                function,
                arguments,
            },
            Kind::Logic { until, .. } if !parenthesized => Kind::Logic { until, arguments },
            Kind::Fields { .. } => Kind::Method {
                fields: self.store(head),
                arguments,
            },
            kind if stage > 1 && is_constant(kind) => {
                return Err(self.error(format!("non executable command in pipeline stage {stage}")));
            }
            _ => {
                return Ok(Expr {
                    kind: Kind::Mistake(Mistake::NotAFunction),
                    ..head
                });
            }
        };
        Ok(Expr {
            kind,
            span: Span::new(start, end),
        })
    }

    fn at_field(&self) -> bool {
        matches!(
            self.rest(),
            [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.., ..]
        )
    }

    fn operand(&mut self, context: &str) -> Result<Expr> {
        let start = self.at;
        let of = if self.at_field() {
            Receiver::Dot
        } else {
            let term = self.term(context)?;
            if !self.at_field() {
                return Ok(term);
            }
            match term.kind {
                Kind::Variable(slot) => Receiver::Variable(slot),
                kind if is_constant(kind) => {
                    let term = self.source[term.span.range()].as_bstr();
                    return Err(self.error(format!("unexpected . after term {term:?}")));
                }
                _ => Receiver::Expr(self.store(term)),
            }
        };
        let first = self.unit.names.len();
        while self.at_field() {
            let name = &self.name(1)?[1..];
            let span = Span::new(self.at - name.len(), self.at);
            self.unit.names.push(Name {
                prefix: Key::new(name).prefix,
                span,
            });
        }
        let names = Span::new(first, self.unit.names.len());
        Ok(Expr {
            kind: Kind::Fields { of, names },
            span: Span::new(start, self.at),
        })
    }

    fn term(&mut self, context: &str) -> Result<Expr> {
        let start = self.at;
        let kind = match self.rest() {
            [b'"' | b'`', ..] => Kind::Str(self.string()?),
            [b'\'', ..] => self.character()?,
            [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..] => self.number()?,
            [b'.', ..] => self.name(1).map(|_| Kind::Dot)?,
            [b'$', ..] => self.variable()?,
            [b'(', ..] => {
                self.at += 1;
                match self.pipeline("parenthesized pipeline", Ending::Parenthesis)? {
                    (
                        call @ Expr {
                            kind: Kind::Call { .. },
                            ..
                        },
                        _,
                    ) => return Ok(call),
                    (other, _) => Kind::Parenthesized(self.store(other)),
                }
            }
            _ => self.identifier(context)?,
        };
        Ok(Expr {
            kind,
            span: Span::new(start, self.at),
        })
    }

    fn variable(&mut self) -> Result<Kind> {
        let name = self.name(1)?;
        match self.template.slot(name) {
            Some(slot) => Ok(Kind::Variable(slot)),
            None if self
                .template
                .variables
                .iter()
                .any(|&(known, _)| known == name) =>
            {
                Ok(Kind::Mistake(Mistake::UndefinedVariable))
            }
            None => Err(self.error(format!("undefined variable {:?}", name.as_bstr()))),
        }
    }

    fn identifier(&mut self, context: &str) -> Result<Kind> {
        let arguments = Arguments::default();
        Ok(match self.word()? {
            b"true" => Kind::Bool(true),
            b"false" => Kind::Bool(false),
            b"nil" => Kind::Nil,
            b"and" => Kind::Logic {
                until: false,
                arguments,
            },
            b"or" => Kind::Logic {
                until: true,
                arguments,
            },
            name => match functions::find(name, self.options.functions) {
                Some(function) => Kind::Call {
                    function,
                    arguments,
                },
                None if name.is_empty() || is_keyword(name) => {
                    self.at -= name.len();
                    return Err(self.unexpected(context));
                }
                None => {
                    return Err(self.error(format!("function {:?} not defined", name.as_bstr())));
                }
            },
        })
    }
}

fn is_keyword(word: &[u8]) -> bool {
    KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word)
}

fn is_constant(kind: Kind) -> bool {
    use Kind::{Bool, Complex, Dot, Float, Int, Nil, Str};
    matches!(
        kind,
        Dot | Nil | Bool(_) | Int(_) | Float(_) | Complex(..) | Str(_)
    )
}

/// The length of the letters, digits and underscores that `text` starts with.
pub(super) fn word_length(text: &[u8]) -> usize {
    let ascii = text
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
        .count();
    if text.get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    let end = text
        .char_indices()
        .find(|&(_, _, c)| !c.is_alphanumeric() && c != '_');
    end.map_or(text.len(), |(start, ..)| start)
}
