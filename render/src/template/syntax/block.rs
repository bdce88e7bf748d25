//! Reads conditions, loops and definitions.

use bstr::ByteSlice;

use super::expression::Ending;
use super::parser::{Parser, Stop, TemplateState};
use super::{Expr, ExprId, Kind, Literal, Node, Span};
use crate::template::error::Result;
use crate::template::limits;

impl Parser<'_> {
    pub(super) fn otherwise(&mut self) -> Result<Stop> {
        self.skip_space();
        let start = self.at;
        let more = matches!(self.word()?, b"if" | b"with");
        self.at = start;
        if more {
            Ok(Stop::ElseMore)
        } else {
            self.expect_close("else").map(|()| Stop::Else)
        }
    }

    pub(super) fn jump(&mut self, node: Node, name: &str) -> Result<Node> {
        self.expect_close(name)?;
        if self.template.loops == 0 {
            return Err(self.error(format!("{name} outside {{{{range}}}}")));
        }
        Ok(node)
    }

    /// Reads one branch of a block. Its variables can still be named in the next, but are not set.
    fn branch(&mut self) -> Result<(Span, Stop)> {
        let outer = self.template.variables.len();
        self.descend()?;
        let (nodes, stop) = self.list()?;
        self.depth -= 1;
        self.template.variables[outer..]
            .iter_mut()
            .for_each(|(_, slot)| *slot = None);
        if stop == Stop::Eof {
            Err(self.error("unexpected EOF"))
        } else {
            Ok((nodes, stop))
        }
    }

    /// Reads what is left of a block whose latest branch ended with `stop`.
    fn last_branch(&mut self, stop: Stop, context: &str) -> Result<Span> {
        match stop {
            Stop::Else => match self.branch()? {
                (nodes, Stop::End) => Ok(nodes),
                _ => Err(self.error("expected end; found {{else}}")),
            },
            Stop::ElseMore => Err(self.unexpected(context)),
            Stop::End | Stop::Eof => Ok(Span::default()),
        }
    }

    pub(super) fn conditional(&mut self, keyword: &'static str) -> Result<Node> {
        let outer = self.template.variables.len();
        let binds_dot = keyword == "with";
        let mut earlier = Vec::new();
        let mut node = loop {
            let (test, _) = self.pipeline(keyword, Ending::Action)?;
            let test = self.store(test);
            let (then, stop) = self.branch()?;
            if stop == Stop::ElseMore && self.eat(keyword.as_bytes()) {
                earlier.push((test, then));
            } else {
                break Node::If {
                    test,
                    binds_dot,
                    then,
                    otherwise: self.last_branch(stop, keyword)?,
                };
            }
        };
        for (test, then) in earlier.into_iter().rev() {
            self.unit.nodes.push(node);
            let otherwise = Span::new(self.unit.nodes.len() - 1, self.unit.nodes.len());
            node = Node::If {
                test,
                binds_dot,
                then,
                otherwise,
            };
        }
        self.template.variables.truncate(outer);
        Ok(node)
    }

    pub(super) fn range(&mut self) -> Result<Node> {
        let outer = self.template.variables.len();
        let (over, _) = self.pipeline("range", Ending::Action)?;
        let slot_of = |expr: Expr| match expr.kind {
            Kind::Assign { slot, value } => Some((slot, value)),
            _ => None,
        };
        let item = slot_of(over);
        let key = item.and_then(|(_, value)| slot_of(self.unit.expressions[value as usize]));
        let (key, item) = (key.map(|(slot, _)| slot), item.map(|(slot, _)| slot));
        let over = self.store(over);
        self.template.loops += 1;
        let (body, stop) = self.branch()?;
        self.template.loops -= 1;
        let otherwise = self.last_branch(stop, "range")?;
        self.template.variables.truncate(outer);
        Ok(Node::Range {
            over,
            key,
            item,
            body,
            otherwise,
        })
    }

    fn template_name(&mut self, context: &str) -> Result<(Literal, ExprId)> {
        self.skip_space();
        let start = self.at;
        if !matches!(self.peek(), Some(b'"' | b'`')) {
            return Err(self.unexpected(context));
        }
        let name = self.string()?;
        Ok((
            name,
            self.store(Expr {
                kind: Kind::Str(name),
                span: Span::new(start, self.at),
            }),
        ))
    }

    pub(super) fn template_call(&mut self) -> Result<Node> {
        let (_, name) = self.template_name("template clause")?;
        self.skip_space();
        if self.close() {
            return Ok(Node::Template {
                name,
                argument: None,
            });
        }
        let (argument, _) = self.pipeline("template clause", Ending::Action)?;
        Ok(Node::Template {
            name,
            argument: Some(self.store(argument)),
        })
    }

    pub(super) fn block(&mut self) -> Result<Node> {
        let (literal, name) = self.template_name("block clause")?;
        let (argument, _) = self.pipeline("block clause", Ending::Action)?;
        self.definition(literal, "block clause")?;
        Ok(Node::Template {
            name,
            argument: Some(self.store(argument)),
        })
    }

    pub(super) fn define(&mut self) -> Result<()> {
        let (name, _) = self.template_name("define clause")?;
        self.expect_close("define clause")?;
        self.definition(name, "define clause")
    }

    fn definition(&mut self, name: Literal, context: &str) -> Result<()> {
        let outer = std::mem::replace(&mut self.template, TemplateState::new());
        let (nodes, stop) = self.branch()?;
        if stop != Stop::End {
            return Err(self.error(format!("unexpected {{{{else}}}} in {context}")));
        }
        let body = self.body(nodes);
        self.template = outer;
        let text = self.unit.literal(self.source, name);
        let mut definitions = self.unit.definitions.iter();
        match definitions.position(|(known, _)| self.unit.literal(self.source, *known) == text) {
            None => self.unit.definitions.push((name, body)),
            Some(at) if self.unit.definitions[at].1.blank => self.unit.definitions[at].1 = body,
            Some(_) if body.blank => {}
            Some(_) => {
                let text = text.as_bstr();
                return Err(self.error(format!(
                    "template: multiple definition of template {text:?}"
                )));
            }
        }
        if self.unit.definitions.len() > limits::NAMES {
            let limit = limits::NAMES;
            return Err(self.error(format!(
                "exceeded the limit of {limit} definitions in a file"
            )));
        }
        Ok(())
    }
}
