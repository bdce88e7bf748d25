//! A place in an object, which knows its path and collects what is wrong there.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::{self, Display};

use serde_json::Value;

use crate::rules::json::Json;
use crate::status::Cause;

/// Runs checks on an object, and gives what they found.
pub fn collect(object: &Value, checks: impl FnOnce(At)) -> Vec<Cause> {
    let causes = RefCell::default();
    checks(At {
        value: object,
        step: Step::Field(""),
        parent: None,
        causes: &causes,
    });
    causes.into_inner()
}

/// A value, which is null if absent, and the way to it.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub value: &'a Value,
    step: Step<'a>,
    parent: Option<&'a At<'a>>,
    causes: &'a RefCell<Vec<Cause>>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Key(&'a str),
    Index(usize),
}

impl<'a> At<'a> {
    fn below(&'a self, step: Step<'a>, value: &'a Value) -> Self {
        Self {
            value,
            step,
            parent: Some(self),
            causes: self.causes,
        }
    }

    /// The place at a dotted path.
    pub fn get(&'a self, path: &'a str) -> Self {
        self.field(path, self.value.at(path))
    }

    /// A value that is reported under the given field name.
    pub fn field(&'a self, name: &'a str, value: &'a Value) -> Self {
        self.below(Step::Field(name), value)
    }

    /// The entry of a map, reported as `[key]`.
    pub fn key(&'a self, key: &'a str) -> Self {
        self.below(Step::Key(key), &self.value[key])
    }

    pub fn index(&'a self, index: usize) -> Self {
        self.below(Step::Index(index), &self.value[index])
    }

    pub fn items(&'a self) -> impl Iterator<Item = Self> {
        (0..self.value.items().len()).map(|index| self.index(index))
    }

    /// Checks each item of the list at a dotted path.
    pub fn each(&self, path: &str, check: impl FnMut(At)) {
        self.get(path).items().for_each(check);
    }

    /// The object as a whole.
    pub fn root(&self) -> Self {
        self.parent.map_or(*self, At::root)
    }

    /// The same place, reported with another value.
    pub fn with(&self, value: &'a Value) -> Self {
        Self { value, ..*self }
    }

    pub fn text(&self) -> &'a str {
        self.value.text()
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn causes(&self) -> std::cell::Ref<'a, Vec<Cause>> {
        self.causes.borrow()
    }

    /// Whether a check would pass, without reporting anything.
    pub fn passes(&self, check: impl FnOnce()) -> bool {
        let known = self.causes().len();
        check();
        self.causes.borrow_mut().split_off(known).is_empty()
    }

    /// Whether the latest causes name this place or the one that holds it.
    pub fn is_reported(&self) -> bool {
        const LATEST: usize = 32;
        let places = [Some(self), self.parent].map(|place| place.map(At::to_string));
        let causes = self.causes();
        let mut latest = causes.iter().rev().take(LATEST);
        latest.any(|cause| places.iter().flatten().any(|place| *place == cause.field))
    }

    pub fn report(&self, reason: &'static str, summary: &str, detail: &str) {
        let colon = if detail.is_empty() { "" } else { ": " };
        let field = Some(self.to_string()).filter(|path| !path.is_empty());
        self.causes.borrow_mut().push(Cause {
            reason,
            field: field.unwrap_or_else(|| "<nil>".to_owned()),
            message: format!("{summary}{colon}{detail}"),
        });
    }

    pub fn required(&self, detail: &str) {
        self.report("FieldValueRequired", "Required value", detail);
    }

    pub fn forbidden(&self, detail: &str) {
        self.report("FieldValueForbidden", "Forbidden", detail);
    }

    pub fn invalid(&self, detail: &str) {
        self.report(
            "FieldValueInvalid",
            &format!("Invalid value: {}", self.value),
            detail,
        );
    }

    pub fn duplicate(&self) {
        self.report(
            "FieldValueDuplicate",
            &format!("Duplicate value: {}", self.value),
            "",
        );
    }

    pub fn not_found(&self) {
        self.report(
            "FieldValueNotFound",
            &format!("Not found: {}", self.value),
            "",
        );
    }

    pub fn too_long(&self, limit: usize) {
        let unit = if limit == 1 { "byte" } else { "bytes" };
        self.report(
            "FieldValueTooLong",
            "Too long",
            &format!("may not be more than {limit} {unit}"),
        );
    }

    pub fn unsupported(&self, choices: &[&str]) {
        let choices: Vec<_> = choices.iter().map(|choice| format!("{choice:?}")).collect();
        let summary = format!("Unsupported value: {}", self.value);
        let detail = format!("supported values: {}", choices.join(", "));
        self.report("FieldValueNotSupported", &summary, &detail);
    }

    /// Refuses an absent or empty value. Tells whether there is one.
    pub fn require(&self, detail: &str) -> bool {
        let present = self.is_set() && self.value != "";
        if !present {
            self.required(detail);
        }
        present
    }

    /// Refuses a value that is set.
    pub fn forbid(&self, detail: &str) {
        if self.is_set() {
            self.forbidden(detail);
        }
    }

    /// Refuses a text, if there is one, for each problem that the syntax finds.
    pub fn conforms(&self, syntax: fn(&str) -> Vec<String>) {
        if !self.text().is_empty() {
            self.check_text(self.text(), syntax);
        }
    }

    /// Refuses some text that belongs to this place, such as a key.
    pub fn check_text(&self, text: &str, syntax: fn(&str) -> Vec<String>) {
        for problem in syntax(text) {
            self.with(&text.into()).invalid(&problem);
        }
    }

    pub fn one_of(&self, choices: &[&str]) {
        if !choices.contains(&self.text()) {
            self.with(&self.text().into()).unsupported(choices);
        }
    }

    pub fn non_negative(&self) {
        if self.value.int() < 0 {
            self.invalid("must be greater than or equal to 0");
        }
    }

    pub fn positive(&self) {
        if self.is_set() && self.value.int() <= 0 {
            self.invalid("must be greater than 0");
        }
    }

    pub fn between(&self, lowest: i64, highest: i64) {
        if self.is_set() && !(lowest..=highest).contains(&self.value.int()) {
            self.invalid(&format!(
                "must be between {lowest} and {highest}, inclusive"
            ));
        }
    }

    /// Refuses a change to the value at a dotted path, of which `old` has the earlier one.
    pub fn immutable(&self, old: &Value, path: &str) {
        let place = self.get(path);
        if place.value != old.at(path) {
            place.invalid("field is immutable");
        }
    }

    /// Refuses items of the list at `path` that repeat an earlier one's `key`.
    pub fn unique(&self, path: &str, key: &str) {
        let list = self.get(path);
        let mut seen = BTreeSet::new();
        for item in list.items() {
            if item.value[key]
                .as_str()
                .is_some_and(|text| !seen.insert(text))
            {
                item.get(key).duplicate();
            }
        }
    }
}

impl Display for At<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(parent) = self.parent else {
            return Ok(());
        };
        parent.fmt(f)?;
        match self.step {
            Step::Field(name) if parent.parent.is_none() => f.write_str(name),
            Step::Field(name) => write!(f, ".{name}"),
            Step::Key(key) => write!(f, "[{key}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        }
    }
}
