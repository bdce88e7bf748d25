//! Keeps what Secrets hold out of messages, wherever it has landed.

use std::collections::BTreeSet;
use std::fmt;

use aho_corasick::AhoCorasick;
use base64::prelude::*;
use fleetlab_manifest::yaml;
use serde_json::Value;

use crate::world::World;

/// What is printed in place of a secret.
pub(crate) const MASKED: &str = "***";
/// A shorter value occurs by chance, so it is masked only where a value is quoted or compared.
const SHORTEST_DISTINCT: usize = 4;
/// A shorter value may be part of an ordinary word, so it is masked only as a whole one.
const SHORTEST_UNMISTAKABLE: usize = 7;
/// A line of a longer secret is hidden on its own from this length on, since it may be indented.
const SHORTEST_LINE: usize = 20;
/// For fewer texts, looking for each in turn is quicker than preparing to look for all at once.
const MANY: usize = 64;

/// The texts to hide.
#[derive(Clone, Default)]
pub struct Mask {
    /// Each with its replacement, the longest first so that no part of it is left.
    hidden: Vec<(String, String)>,
    finder: Option<AhoCorasick>,
}

impl Mask {
    /// Hides all that any Secret has held in a scenario, unless secrets are to be shown.
    pub fn new(world: &World, show_secrets: bool) -> Self {
        Self::of(
            world
                .backend()
                .history()
                .secrets()
                .filter(|_| !show_secrets),
        )
    }

    /// Hides these values: as they are, in base64, line by line, and each value in them if they are
    /// YAML or JSON.
    pub fn of<'a>(secrets: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut values = BTreeSet::new();
        for secret in secrets.flat_map(with_long_lines) {
            values.insert(BASE64_STANDARD.encode(secret));
            values.insert(String::from_utf8_lossy(secret).trim().to_owned());
            if let Ok(document @ (Value::Object(_) | Value::Array(_))) = yaml::parse(secret) {
                scalars(&document, &mut values);
            }
        }
        let mut hidden = Vec::new();
        for value in values.iter().filter(|value| !value.is_empty()) {
            let quoted = Value::from(value.as_str()).to_string();
            if value.len() < SHORTEST_DISTINCT {
                hidden.push((quoted, format!("\"{MASKED}\"")));
                hidden.push((format!("found {value}"), format!("found {MASKED}")));
            } else {
                let spellings = [
                    value.clone(),
                    quoted[1..quoted.len() - 1].to_owned(),
                    BASE64_STANDARD.encode(value),
                ];
                let spellings = spellings.into_iter().chain(inside_base64(value));
                hidden.extend(spellings.map(|spelling| (spelling, MASKED.to_owned())));
            }
        }
        hidden.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        hidden.dedup();
        let finder = (hidden.len() >= MANY)
            .then(|| AhoCorasick::new(hidden.iter().map(|(secret, _)| secret)).ok());
        Self {
            finder: finder.flatten(),
            hidden,
        }
    }

    /// `text` without them.
    pub fn apply(&self, text: &str) -> String {
        let present: BTreeSet<usize> = match &self.finder {
            Some(finder) => (finder.find_overlapping_iter(text))
                .map(|found| found.pattern().as_usize())
                .collect(),
            None => (0..self.hidden.len())
                .filter(|index| text.contains(&self.hidden[*index].0))
                .collect(),
        };
        present.into_iter().fold(text.to_owned(), |text, index| {
            let (secret, mask) = &self.hidden[index];
            replace(&text, secret, mask)
        })
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").finish_non_exhaustive()
    }
}

fn with_long_lines(secret: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = secret.split(|byte| *byte == b'\n');
    let long = lines.filter(|line| (SHORTEST_LINE..secret.len()).contains(&line.len()));
    long.chain([secret])
}

/// How a value reads within the base64 of a longer text, at each of the three offsets.
fn inside_base64(value: &str) -> impl Iterator<Item = String> {
    let offsets = (0..3usize).filter(|_| value.len() >= SHORTEST_UNMISTAKABLE);
    offsets.map(|offset| {
        let encoded = BASE64_STANDARD.encode(" ".repeat(offset) + value);
        encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6].to_owned()
    })
}

fn replace(text: &str, secret: &str, mask: &str) -> String {
    let joins = |a: &str, b: &str| {
        let is_escape = a.chars().nth_back(1) == Some('\\');
        a.ends_with(char::is_alphanumeric) && b.starts_with(char::is_alphanumeric) && !is_escape
    };
    let (mut masked, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let is_word = !joins(&text[..start], secret) && !joins(secret, &text[end..]);
        if is_word || secret.len() >= SHORTEST_UNMISTAKABLE {
            masked.extend([&text[done..start], mask]);
            done = end;
        }
    }
    masked + &text[done..]
}

fn scalars(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields.values().for_each(|field| scalars(field, found)),
        Value::Array(items) => items.iter().for_each(|item| scalars(item, found)),
        Value::String(text) => drop(found.insert(text.trim().to_owned())),
        Value::Number(number) => drop(found.insert(number.to_string())),
        Value::Bool(_) | Value::Null => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_a_secret_in_each_form_that_it_takes() {
        let mask = Mask::of([&b"db: {password: 'hun\"ter2', pin: 42}\n"[..], b"abc"].into_iter());
        let text = r#"pg://u:hun"ter2@db "hun\"ter2" aHVuInRlcjI= found 42 "abc" abcd line 42"#;
        assert_eq!(
            mask.apply(text),
            r#"pg://u:***@db "***" *** found *** "***" abcd line 42"#
        );
    }

    #[test]
    fn hides_a_secret_within_the_base64_of_a_longer_text() {
        let mask = Mask::of([&b"hunter22"[..]].into_iter());
        let masked = ["ab:", "abc:", "abcd:"]
            .map(|before| mask.apply(&BASE64_STANDARD.encode(format!("{before}hunter22@db"))));
        assert_eq!(
            masked,
            ["YWI6***JAZGI=", "YWJjOm***QGRi", "YWJjZDp***kBkYg=="]
        );
    }

    #[test]
    fn hides_each_of_many_secrets_whole() {
        let secrets: Vec<_> = (0..200).map(|n| format!("password-{n}")).collect();
        let mask = Mask::of(secrets.iter().map(String::as_bytes));
        assert_eq!(
            mask.apply("password-1 password-199 password"),
            "*** *** password"
        );
    }

    #[test]
    fn hides_a_secret_of_several_lines_though_it_is_indented() {
        let key = b"MIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n";
        let text = "key: |\n  MIIEvQIBADANBgkqhkiG9w0B\n  AQEFAASCBKcwggSjAgEAAoIB\n";
        assert_eq!(
            Mask::of([&key[..]].into_iter()).apply(text),
            "key: |\n  ***\n  ***\n"
        );
    }

    #[test]
    fn a_short_value_is_hidden_only_as_a_whole_word() {
        let mask = Mask::of([&b"Config"[..], b"hunter22"].into_iter());
        assert_eq!(
            mask.apply(r"ConfigMap a-Config \nConfig xhunter22y"),
            r"ConfigMap a-*** \n*** x***y"
        );
    }
}
