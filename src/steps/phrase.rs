//! Matching a step's text against a phrase, whose notation [`super::Definition::new`] describes.

use std::time::Duration;

use super::args::{Clusters, ObjectName, Part, Repo, Write};

const QUOTES: [(char, &[char]); 5] = [
    ('"', &['"']),
    ('\'', &['\'']),
    ('“', &['”']),
    ('„', &['“', '”']),
    ('‘', &['’']),
];

type PartReader = fn(&mut Cursor) -> Option<Part>;

/// Each part's name in a phrase, what it looks like without its quoted text, and its reader.
const PARTS: [(&str, &str, PartReader); 8] = [
    ("NTH", "2nd", |c| c.nth().map(Part::Nth)),
    ("WRITE", "the next write to Kind \"\"", |c| {
        c.write().map(Part::Write)
    }),
    ("NUMBER", "1", |c| c.number().map(Part::Number)),
    ("TIME", "1 minute", |c| c.time().map(Part::Time)),
    ("STATE", "Ready", |c| c.word().map(Part::Text)),
    ("OBJECT", "Kind \"\"", |c| c.object().map(Part::Object)),
    ("REPO", "repository \"\"", |c| c.repo().map(Part::Repo)),
    ("CLUSTERS", "cluster \"\"", |c| {
        c.clusters().map(Part::Clusters)
    }),
];

/// One reading of a phrase, with every choice made.
#[derive(Debug)]
pub(super) struct Form(pub String);

impl Form {
    /// Every reading of a phrase.
    pub fn all(phrase: &str) -> Vec<Self> {
        let Some(open) = phrase.find(['(', '[']) else {
            return vec![Self(phrase.to_owned())];
        };
        let optional = phrase[open..].starts_with('[');
        let (inside, after) = phrase[open + 1..]
            .split_once(if optional { ']' } else { ')' })
            .unwrap_or_else(|| panic!("a bracket is not closed in the phrase `{phrase}`"));
        let choices = inside.split('|').chain(optional.then_some(""));
        choices
            .flat_map(|choice| Self::all(&[&phrase[..open], choice, after].concat()))
            .collect()
    }

    /// The parts of `text`, each under its name, if all of it has this form.
    pub fn read(&self, text: &str) -> Option<Vec<(String, Part)>> {
        let mut cursor = Cursor(text);
        let mut parts = Vec::new();
        let mut rest = self.0.as_str();
        while let Some(next) = rest.chars().next() {
            if let Some(quoted) = rest.strip_prefix('"') {
                let (name, after) = quoted.split_once('"')?;
                let list = after.strip_prefix('…');
                let part = match list {
                    Some(_) => Part::Texts(cursor.texts()?),
                    None => Part::Text(cursor.text()?),
                };
                parts.push((name.to_owned(), part));
                rest = list.unwrap_or(after);
            } else if let Some((name, _, read)) = PARTS.iter().find(|p| rest.starts_with(p.0)) {
                parts.push(((*name).to_owned(), read(&mut cursor)?));
                rest = &rest[name.len()..];
            } else {
                let (literal, after) = rest.split_at(next.len_utf8());
                cursor.take(literal)?;
                rest = after;
            }
        }
        cursor.0.is_empty().then_some(parts)
    }

    /// How alike this form and `text` are, from 0 to 1, whatever they quote.
    pub fn likeness(&self, text: &str) -> f64 {
        let sample = PARTS
            .iter()
            .fold(self.0.clone(), |form, (name, sample, _)| {
                form.replace(name, sample)
            });
        strsim::normalized_levenshtein(&outline(&sample), &outline(text))
    }
}

/// `text` without what it quotes, and with `Kind` for each kind.
fn outline(text: &str) -> String {
    let mut cursor = Cursor(text);
    let mut outline = String::new();
    while let Some(next) = cursor.0.chars().next() {
        if cursor.attempt(Cursor::object).is_some() {
            outline.push_str("Kind \"\"");
        } else if cursor.attempt(Cursor::texts).is_some() {
            outline.push_str("\"\"");
        } else {
            outline.push(next);
            cursor.0 = &cursor.0[next.len_utf8()..];
        }
    }
    outline
}

/// A step's text, split after its prefixes.
pub(super) struct Prefixed<'a> {
    pub right_away: bool,
    pub barring_faults: bool,
    pub on: Option<Clusters>,
    pub rest: &'a str,
}

impl<'a> Prefixed<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Cursor(text);
        let right_away = cursor.take("right away, ").is_some();
        let barring_faults = cursor.take("barring faults, ").is_some();
        let on = cursor.attempt(|cursor| {
            cursor.take("on ")?;
            let clusters = cursor.clusters()?;
            cursor.take(", ").map(|()| clusters)
        });
        Self {
            right_away,
            barring_faults,
            on,
            rest: cursor.0,
        }
    }
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// Moves on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }

    /// A space in `literal` stands for any run of blanks.
    fn take(&mut self, literal: &str) -> Option<()> {
        self.0 = literal.chars().try_fold(self.0, |rest, c| match c {
            ' ' => rest.strip_prefix(char::is_whitespace).map(str::trim_start),
            _ => rest.strip_prefix(c),
        })?;
        Some(())
    }

    fn run_of(&mut self, belongs: impl Fn(char) -> bool) -> Option<&'a str> {
        let (run, rest) = self
            .0
            .split_at(self.0.find(|c| !belongs(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        (!run.is_empty()).then_some(run)
    }

    fn word(&mut self) -> Option<String> {
        self.run_of(char::is_alphanumeric).map(str::to_owned)
    }

    fn number(&mut self) -> Option<u32> {
        self.run_of(|c| c.is_ascii_digit())?.parse().ok()
    }

    fn nth(&mut self) -> Option<u32> {
        if self.take("next").is_some() {
            return Some(1);
        }
        let nth = self.number().filter(|nth| *nth > 0)?;
        let mut endings = ["st", "nd", "rd", "th"].into_iter();
        endings.find_map(|ending| self.take(ending)).map(|()| nth)
    }

    fn write(&mut self) -> Option<Write> {
        self.take("the ")?;
        let nth = self.nth()?;
        self.take(" write to ")?;
        let object = self.object()?;
        let cluster =
            self.attempt(|cursor| cursor.take(" on cluster ").and_then(|()| cursor.text()));
        Some(Write {
            nth,
            object,
            cluster,
        })
    }

    fn time(&mut self) -> Option<Duration> {
        let count = self.number()?;
        let units = [(" second", 1), (" minute", 60), (" hour", 3600)];
        let (_, seconds) = units
            .into_iter()
            .find(|(unit, _)| self.take(unit).is_some())?;
        self.take("s");
        Some(Duration::from_secs(seconds) * count)
    }

    fn text(&mut self) -> Option<String> {
        let (open, close) = QUOTES.iter().find(|(open, _)| self.0.starts_with(*open))?;
        let (text, rest) = self.0[open.len_utf8()..].split_once(*close)?;
        self.0 = rest;
        Some(text.to_owned())
    }

    fn texts(&mut self) -> Option<Vec<String>> {
        let mut texts = vec![self.text()?];
        let another = |cursor: &mut Self| {
            cursor.take(", ").or_else(|| cursor.take(" and "))?;
            cursor.text()
        };
        while let Some(text) = self.attempt(another) {
            texts.push(text);
        }
        Some(texts)
    }

    fn object(&mut self) -> Option<ObjectName> {
        let kind = self.run_of(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
        let kind = kind.filter(|kind| kind.starts_with(|c: char| c.is_ascii_uppercase()))?;
        self.take(" ")?;
        Some(ObjectName::new(kind, &self.text()?))
    }

    fn repo(&mut self) -> Option<Repo> {
        self.take("repository ")?;
        Some(Repo::new(&self.text()?))
    }

    fn clusters(&mut self) -> Option<Clusters> {
        if self.take("every cluster").is_some() {
            Some(Clusters::Every)
        } else if self.take("the management cluster").is_some() {
            Some(Clusters::Management)
        } else if self.take("clusters matching ").is_some() {
            self.text().map(Clusters::Matching)
        } else {
            self.take("clusters ").or_else(|| self.take("cluster "))?;
            self.texts().map(Clusters::Named)
        }
    }
}
