//! The selector syntax of `kubectl -l` and `?labelSelector=`.

use std::str::FromStr;

use super::{Error, Selector, Term, Test};

const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '>', '<'];
const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut rest = Rest(text.trim_matches(SPACES));
        let mut terms = Vec::new();
        while !rest.0.is_empty() {
            if !terms.is_empty() && !rest.take(",") {
                return Err(rest.expected("`,` or the end"));
            }
            terms.push(rest.term()?);
        }
        Self::new(terms.into_iter().map(Ok))
    }
}

/// The text not yet read, which never starts with a space.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn term(&mut self) -> Result<Term, Error> {
        let negated = self.take("!");
        let key = self.word();
        if key.is_empty() {
            return Err(self.expected("a label's key"));
        }
        let test = if negated {
            Test::DoesNotExist
        } else if self.0.is_empty() || self.0.starts_with(',') {
            Test::Exists
        } else if self.take("==") || self.take("=") {
            Test::Equals(self.word().to_owned())
        } else if self.take("!=") {
            Test::NotEquals(self.word().to_owned())
        } else if self.take(">") {
            Test::GreaterThan(self.bound()?)
        } else if self.take("<") {
            Test::LessThan(self.bound()?)
        } else {
            let error = self.expected("in, notin, =, ==, !=, > or <");
            match self.word() {
                "in" => Test::In(self.values()?),
                "notin" => Test::NotIn(self.values()?),
                _ => return Err(error),
            }
        };
        Term::new(key, test)
    }

    fn bound(&mut self) -> Result<i64, Error> {
        let error = self.expected("a whole number");
        let digits = self.word();
        digits
            .parse()
            .ok()
            .filter(|_| !digits.starts_with(['+', '-']))
            .ok_or(error)
    }

    fn values(&mut self) -> Result<Vec<String>, Error> {
        if !self.take("(") {
            return Err(self.expected("`(`"));
        }
        let mut values = vec![self.word().to_owned()];
        while self.take(",") {
            values.push(self.word().to_owned());
        }
        if self.take(")") {
            Ok(values)
        } else {
            Err(self.expected("`,` or `)`"))
        }
    }

    fn take(&mut self, symbol: &str) -> bool {
        let rest = self.0.strip_prefix(symbol);
        self.0 = rest.unwrap_or(self.0).trim_start_matches(SPACES);
        rest.is_some()
    }

    fn word(&mut self) -> &'a str {
        let end = self.0.find(|c| SYMBOLS.contains(&c) || SPACES.contains(&c));
        let (word, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest.trim_start_matches(SPACES);
        word
    }

    fn expected(&self, what: &str) -> Error {
        let found: String = self.0.chars().take(20).collect();
        Error(format!(
            "unable to parse requirement: found '{found}', expected: {what}"
        ))
    }
}
