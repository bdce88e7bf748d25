//! The step table as text: `fleetlab steps` and `docs/steps.md`.

use super::{Definition, Steps, Takes};

impl Steps {
    /// The steps whose phrase, note or section has this word, for a terminal.
    pub fn listing(&self, word: &str) -> String {
        let word = word.to_lowercase();
        let mut text = String::new();
        for (title, definitions) in &self.sections {
            let mentions = |d: &&Definition| {
                [d.phrase, d.note, title]
                    .iter()
                    .any(|t| t.to_lowercase().contains(&word))
            };
            for (index, definition) in definitions.iter().filter(mentions).enumerate() {
                if index == 0 {
                    text += &format!("{title}\n\n");
                }
                text += &format!("  {}\n", definition.phrase);
                for line in definition
                    .note
                    .lines()
                    .chain(definition.full_example().lines())
                {
                    text += &format!("      {line}\n");
                }
                text.push('\n');
            }
        }
        text
    }

    /// The whole reference, in Markdown.
    pub fn markdown(&self) -> String {
        let mut text = include_str!("reference.md").to_owned();
        for (title, definitions) in &self.sections {
            text += &format!("\n## {title}\n");
            for definition in definitions {
                text += &format!("\n### `{}`\n\n", definition.phrase);
                if !definition.note.is_empty() {
                    text += &format!("{}\n\n", definition.note);
                }
                text += &format!("```gherkin\n{}```\n", definition.full_example());
            }
        }
        text
    }
}

impl Definition {
    /// The example as it would stand in a feature file.
    fn full_example(&self) -> String {
        let mut lines = self.example.lines();
        let Some(step) = lines.next() else {
            return String::new();
        };
        let keyword = if self.role().checks() { "Then" } else { "When" };
        let fence = match self.takes {
            Takes::Text | Takes::Yaml | Takes::Manifests => "  \"\"\"\n",
            Takes::Nothing | Takes::Table => "",
        };
        let attachment: String = lines.map(|line| format!("  {line}\n")).collect();
        format!("{keyword} {step}\n{fence}{attachment}{fence}")
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn each_example_is_an_instance_of_its_own_step() {
        let steps = Steps::default();
        for definition in steps.definitions() {
            let file = Path::new("example.feature");
            let text = format!("Feature: f\nScenario: s\n{}", definition.full_example());
            let scenarios = crate::feature::parse(file, &text).unwrap();
            let bound = steps.bind_step(file, &scenarios[0].steps[0]).unwrap();
            assert_eq!(bound.definition.phrase, definition.phrase);
        }
    }
}
