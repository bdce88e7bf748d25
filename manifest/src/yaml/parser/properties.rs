//! Anchors, tags and directives.

use super::{Parser, Tree};
use crate::yaml::Error;
use crate::yaml::resolve::Tag;

#[derive(Clone, Copy, Default)]
pub(super) struct Properties<'a> {
    pub anchor: Option<OpenAnchor<'a>>,
    pub tag: Option<Tag>,
}

/// An anchor whose node is being read, and the parser's counts before it.
#[derive(Clone, Copy)]
pub(super) struct OpenAnchor<'a> {
    pub name: &'a str,
    pub weight: usize,
    pub deepest: usize,
}

impl Properties<'_> {
    pub fn is_empty(&self) -> bool {
        self.anchor.is_none() && self.tag.is_none()
    }
}

fn in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn in_uri(byte: u8) -> bool {
    in_name(byte) || b";/?:@&=+$,.!~*'()[]%".contains(&byte)
}

impl<'a, T: Tree> Parser<'a, T> {
    /// Reads the anchor and tag that stand next on this line.
    pub(super) fn properties(&mut self) -> Result<Properties<'a>, Error> {
        let mut properties = Properties::default();
        loop {
            match self.cursor.peek() {
                b'&' if properties.anchor.is_none() => {
                    let name = self.anchor_name()?;
                    self.anchors.insert(name, None);
                    let deepest = std::mem::replace(&mut self.deepest, self.depth);
                    properties.anchor = Some(OpenAnchor {
                        name,
                        weight: self.weight,
                        deepest,
                    });
                }
                b'!' if properties.tag.is_none() => properties.tag = Some(self.tag()?),
                _ => return Ok(properties),
            }
            self.cursor.fresh = false;
            self.cursor.skip_blanks();
        }
    }

    /// Joins properties that were written on two lines.
    pub(super) fn join(
        &self,
        first: Properties<'a>,
        second: Properties<'a>,
    ) -> Result<Properties<'a>, Error> {
        if first.anchor.and(second.anchor).is_some() || first.tag.and(second.tag).is_some() {
            return Err(self
                .cursor
                .error("a value can have only one anchor and one tag"));
        }
        Ok(Properties {
            anchor: first.anchor.or(second.anchor),
            tag: first.tag.or(second.tag),
        })
    }

    /// Reads `&name` or `*name`.
    pub(super) fn anchor_name(&mut self) -> Result<&'a str, Error> {
        let cursor = &mut self.cursor;
        let start = cursor.offset;
        cursor.offset += 1;
        let name = cursor.take_while(in_name);
        if name.is_empty()
            || !(cursor.is_space(cursor.offset) || b"?:,]}%@`".contains(&cursor.peek()))
        {
            let message =
                "`&` and `*` need a name of letters and digits: quote the value if it is text";
            return Err(cursor.error_at(start, message));
        }
        Ok(name)
    }

    fn tag(&mut self) -> Result<Tag, Error> {
        let cursor = &mut self.cursor;
        let start = cursor.offset;
        let written = cursor.take_while(in_uri);
        let tag = if written == "!" && cursor.peek() == b'<' {
            cursor.offset += 1;
            let name = cursor.take_while(in_uri);
            let closed = cursor.peek() == b'>';
            cursor.offset += usize::from(closed);
            (closed && !name.is_empty()).then(|| Tag::named(name))
        } else if written == "!" {
            Some(Tag::Other)
        } else {
            let handle = written[1..].find(|c| !in_name(c as u8));
            let handle = handle.filter(|length| written[1 + length..].starts_with('!'));
            let (handle, suffix) = written.split_at(handle.map_or(1, |length| length + 2));
            let prefix = self.tag_prefixes.get(handle).copied().or(match handle {
                "!" => Some("!"),
                "!!" => Some("tag:yaml.org,2002:"),
                _ => None,
            });
            prefix
                .filter(|_| !suffix.is_empty())
                .map(|prefix| Tag::named(&[prefix, suffix].concat()))
        };
        tag.filter(|_| cursor.is_space(cursor.offset))
            .ok_or_else(|| cursor.error_at(start, "invalid tag: quote the value if it is text"))
    }

    /// Reads the `%` lines before a document, and tells whether there were any.
    pub(super) fn directives(&mut self) -> Result<bool, Error> {
        self.tag_prefixes.clear();
        let cursor = &mut self.cursor;
        let first = cursor.offset;
        while cursor.peek() == b'%' && cursor.column() == 0 {
            let start = cursor.offset;
            cursor.skip_to_line_end();
            let words = cursor.text[start..cursor.offset].split_ascii_whitespace();
            match words
                .take_while(|word| !word.starts_with('#'))
                .collect::<Vec<_>>()[..]
            {
                ["%YAML", "1.1"] => {}
                ["%TAG", handle, prefix] => drop(self.tag_prefixes.insert(handle, prefix)),
                _ => {
                    let message = "the only directives allowed are `%YAML 1.1` and `%TAG`";
                    return Err(cursor.error_at(start, message));
                }
            }
            cursor.skip_to_token()?;
        }
        Ok(cursor.offset > first)
    }
}
