//! The step language: one table that matching, suggestions and the reference all read.

mod args;
mod bind;
mod definition;
mod language;
mod matching;
mod phrase;
mod reference;

pub use args::{Args, Clusters, ObjectName, Repo, Write};
pub use bind::Bound;
pub use definition::{Definition, Role, Takes};

/// The table of steps. The default is fleetlab's own language.
pub struct Steps {
    sections: Vec<(&'static str, Vec<Definition>)>,
}

impl Default for Steps {
    fn default() -> Self {
        Self {
            sections: language::sections(),
        }
    }
}

impl Steps {
    /// Adds steps, which the reference lists under this title.
    pub fn with(mut self, title: &'static str, definitions: Vec<Definition>) -> Self {
        self.sections.push((title, definitions));
        self
    }

    fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.sections
            .iter()
            .flat_map(|(_, definitions)| definitions)
    }
}
