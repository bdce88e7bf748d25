//! How a check says what it found, so that the report can add why.

use std::fmt;

use fleetlab_manifest::object::{Path, Step};

use super::Target;

/// One way in which a check is not met.
pub struct Finding {
    /// What was expected and what was found.
    pub text: String,
    /// The object that it is about.
    pub target: Option<Target>,
    /// The field of that object.
    pub field: Option<Path>,
}

impl Finding {
    /// Where the API server keeps the field: a Secret has it encoded, and a release's record packed.
    pub fn stored_field(&self) -> Option<Path> {
        let mut field = self.field.clone()?;
        let target = self.target.as_ref()?;
        if target.is_release() {
            field.0 = vec![Step::Field("data".into())];
        } else if target.is_secret() && field.0.first() == Some(&Step::Field("stringData".into())) {
            field.0[0] = Step::Field("data".into());
        }
        Some(field)
    }
}

impl From<String> for Finding {
    fn from(text: String) -> Self {
        Self {
            text,
            target: None,
            field: None,
        }
    }
}

/// All that a check has found wrong. As a step's error, it gets the report's explanations.
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    /// Adds a finding.
    pub fn push(&mut self, finding: impl Into<Finding>) {
        self.0.push(finding.into());
    }

    /// The check's result: it passes if nothing was found.
    pub fn verdict(self) -> anyhow::Result<()> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(self.into())
        }
    }
}

impl From<Finding> for anyhow::Error {
    fn from(finding: Finding) -> Self {
        Findings(vec![finding]).into()
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self.0.iter().map(|finding| finding.text.as_str()).collect();
        f.write_str(&texts.join("\n"))
    }
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Findings {}
