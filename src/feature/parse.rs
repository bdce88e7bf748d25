//! From Gherkin's tree to flat scenarios.

use std::path::Path;
use std::sync::Arc;

use cucumber::gherkin::{self, GherkinEnv};

use super::outline::{check_placeholders, fill};
use super::source::{SHIELD, Source};
use super::{Attachment, Heading, Mistake, Scenario, Step};

const LONGEST_KEYWORD: usize = 40;
const STEP_KEYWORDS: [&str; 5] = ["given", "when", "then", "and", "but"];

/// Reads the scenarios of a feature file.
pub fn read(file: &Path) -> Result<Vec<Scenario>, Mistake> {
    let bytes = std::fs::read(file).map_err(|error| Mistake::new(file, 1, error.to_string()))?;
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => parse(file, &text),
        _ => Err(Mistake::new(
            file,
            1,
            "this is not UTF-8 text: save it as UTF-8, not as UTF-16 or in a Windows code page",
        )),
    }
}

/// Parses the text of a feature file.
pub fn parse(file: &Path, text: &str) -> Result<Vec<Scenario>, Mistake> {
    let source = Source::new(file, text)?;
    let feature = gherkin::Feature::parse(&source.text, GherkinEnv::default())
        .map_err(|_| syntax_mistake(file, &source))?;
    let mut reader = Reader {
        file: file.into(),
        source: &source,
        scenarios: Vec::new(),
    };
    let whole = reader.enter(
        &Scope::default(),
        feature.span,
        &feature.name,
        &feature.tags,
        feature.description.as_deref(),
        feature.background.as_ref(),
    )?;
    reader.add_all(&whole, &feature.scenarios)?;
    for rule in &feature.rules {
        let description = rule.description.as_deref();
        let background = rule.background.as_ref();
        let scope = reader.enter(
            &whole,
            rule.span,
            &rule.name,
            &rule.tags,
            description,
            background,
        )?;
        reader.add_all(&scope, &rule.scenarios)?;
    }
    Ok(reader.scenarios)
}

fn syntax_mistake(file: &Path, source: &Source) -> Mistake {
    // The parser blames the furthest place that it looked at for a keyword. Padding keeps that in the line.
    let pad = |line: &str| match line.starts_with('#') {
        true => format!("{line}\n"),
        false => format!("{line}{:LONGEST_KEYWORD$}\n", ""),
    };
    let padded: String = source.text.lines().map(pad).collect();
    let error = gherkin::Feature::parse(padded, GherkinEnv::default()).err();
    // The error tells its position only in its text, as "Error at LINE:COLUMN".
    let text = error.map(|error| error.to_string()).unwrap_or_default();
    let position = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let line = position.split(':').next().and_then(|n| n.parse().ok());
    let line = line.unwrap_or(1).min(source.text.lines().count()).max(1);
    let found = source.line(line);
    if (1..=line).all(|n| matches!(source.line(n).chars().next(), None | Some('#'))) {
        return Mistake::new(
            file,
            1,
            "this file has no `Feature:`: write one, or remove the file",
        );
    }
    let started =
        (1..line).any(|n| !matches!(source.line(n).chars().next(), None | Some('#' | '@')));
    let fix = if found.starts_with(['“', '”', '„']) {
        "these are typographic quotes, and a doc string starts and ends with a plain \"\"\""
    } else if started {
        "expected a step (Given, When, Then, And, But), its table or doc string, or a heading \
         such as `Scenario:`"
    } else {
        "a feature file starts with `Feature:`"
    };
    Mistake::new(file, line, format!("cannot read `{found}`: {fix}"))
}

/// What a Feature or Rule hands down to its scenarios.
#[derive(Clone, Default)]
struct Scope {
    headings: Vec<Arc<Heading>>,
    tags: Vec<String>,
    background: Vec<Step>,
}

struct Reader<'a> {
    file: Arc<Path>,
    source: &'a Source,
    scenarios: Vec<Scenario>,
}

impl Reader<'_> {
    fn enter(
        &self,
        outer: &Scope,
        span: gherkin::Span,
        name: &str,
        tags: &[String],
        description: Option<&str>,
        background: Option<&gherkin::Background>,
    ) -> Result<Scope, Mistake> {
        self.check_description(span, description, is_mistyped_heading)?;
        let mut scope = outer.clone();
        scope.headings.push(Arc::new(Heading {
            line: self.heading_line(span),
            name: name.to_owned(),
            description: prose(description),
        }));
        scope.tags.extend_from_slice(tags);
        if let Some(background) = background {
            let description = background.description.as_deref();
            self.check_description(background.span, description, is_mistyped_step)?;
            scope.background.extend(self.steps(&background.steps, true));
        }
        Ok(scope)
    }

    /// A span may start at the comments above what it covers.
    fn heading_line(&self, span: gherkin::Span) -> usize {
        let (first, last) = (
            self.source.line_at(span.start),
            self.source.line_at(span.end),
        );
        let has_content =
            |n: &usize| !matches!(self.source.line(*n).chars().next(), None | Some('#'));
        (first..=last).find(has_content).unwrap_or(first)
    }

    /// Gherkin takes any unknown line under a heading for prose, so a typo would drop steps.
    fn check_description(
        &self,
        span: gherkin::Span,
        description: Option<&str>,
        is_typo: fn(&str) -> bool,
    ) -> Result<(), Mistake> {
        let lines = description.unwrap_or_default().lines();
        let Some(typo) = lines
            .map(|l| l.trim_start_matches(SHIELD))
            .find(|l| is_typo(l))
        else {
            return Ok(());
        };
        let first = self.source.line_at(span.start);
        let line = (first..=self.source.line_at(span.end)).find(|n| self.source.line(*n) == typo);
        let message = format!(
            "`{typo}` looks like a mistyped step or heading, and would be skipped as prose: \
             check its first word, or reword it"
        );
        Err(Mistake::new(&self.file, line.unwrap_or(first), message))
    }

    fn steps(&self, steps: &[gherkin::Step], in_background: bool) -> Vec<Step> {
        let convert = |step: &gherkin::Step| {
            let line = self.heading_line(step.span);
            let doc_string = step
                .docstring
                .as_ref()
                .and(self.source.doc_string_after(line));
            let attachment = match (doc_string, &step.table) {
                (Some((first_line, text)), _) => Attachment::Text {
                    text: text.to_owned(),
                    first_line,
                },
                (None, Some(table)) => Attachment::Table(table.rows.clone()),
                (None, None) => Attachment::None,
            };
            Step {
                keyword: step.keyword.trim().to_owned(),
                text: step.value.clone(),
                line,
                in_background,
                attachment,
            }
        };
        steps.iter().map(convert).collect()
    }

    fn add_all(&mut self, scope: &Scope, scenarios: &[gherkin::Scenario]) -> Result<(), Mistake> {
        for written in scenarios {
            let description = written.description.as_deref();
            self.check_description(written.span, description, is_mistyped_step)?;
            let line = self.heading_line(written.span);
            let last_line = written.steps.last().map_or(line, |step| {
                self.source
                    .line_at(step.table.as_ref().map_or(step.span, |t| t.span).end - 1)
            });
            let mut selected_by: Vec<_> = scope
                .headings
                .iter()
                .map(|each| each.line..=each.line)
                .collect();
            selected_by.push(line..=last_line);
            let scenario = Scenario {
                file: self.file.clone(),
                line,
                name: written.name.clone(),
                description: prose(description),
                feature: scope.headings[0].clone(),
                rule: scope.headings.get(1).cloned(),
                tags: [&scope.tags[..], &written.tags].concat(),
                steps: [scope.background.clone(), self.steps(&written.steps, false)].concat(),
                selected_by,
            };
            if written.examples.is_empty() {
                if ["Scenario Outline", "Scenario Template"].contains(&written.keyword.as_str()) {
                    let message = "this outline has no `Examples:` to fill in its placeholders";
                    return Err(Mistake::new(&self.file, line, message));
                }
                self.scenarios.push(scenario);
                continue;
            }
            for examples in &written.examples {
                self.add_examples(&scenario, examples)?;
            }
        }
        Ok(())
    }

    fn add_examples(
        &mut self,
        outline: &Scenario,
        examples: &gherkin::Examples,
    ) -> Result<(), Mistake> {
        let heading = self.heading_line(examples.span);
        let Some(table) = examples.table.as_ref().filter(|table| table.rows.len() > 1) else {
            let message = "these Examples have no rows, so the outline would never run";
            return Err(Mistake::new(&self.file, heading, message));
        };
        check_placeholders(outline, &table.rows[0])?;
        let lines = self.source.rows_from(table.span.start);
        for (row, line) in table.rows.iter().zip(lines).skip(1) {
            let fill = |text: &mut String| *text = fill(text, &table.rows[0], row);
            let mut scenario = outline.clone();
            scenario.line = line;
            scenario
                .selected_by
                .extend([heading..=heading, line..=line]);
            scenario.tags.extend_from_slice(&examples.tags);
            fill(&mut scenario.name);
            for step in scenario.steps.iter_mut().filter(|step| !step.in_background) {
                fill(&mut step.text);
                match &mut step.attachment {
                    Attachment::None => {}
                    Attachment::Text { text, .. } => fill(text),
                    Attachment::Table(rows) => rows.iter_mut().flatten().for_each(fill),
                }
            }
            self.scenarios.push(scenario);
        }
        Ok(())
    }
}

fn prose(description: Option<&str>) -> String {
    description.unwrap_or_default().trim().replace(SHIELD, "")
}

/// Also true of a step that has lost its heading.
fn is_mistyped_heading(line: &str) -> bool {
    let before_colon = line.split_once(':').map_or(line, |(start, _)| start).trim();
    let is_near = |heading: &str| strsim::osa_distance(&before_colon.to_lowercase(), heading) <= 1;
    ["background", "scenario", "scenario outline"]
        .into_iter()
        .any(is_near)
        || (line.starts_with("Given ") && is_mistyped_step(line))
}

/// Prose seldom quotes, and nearly every step does or has an attachment.
fn is_mistyped_step(line: &str) -> bool {
    let word = line
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let is_keyword = |keyword: &&str| strsim::osa_distance(&word, keyword) <= 1 && word != "the";
    let is_like_step = line.ends_with([':', '"', '\'']) || line.contains(" \"");
    line.starts_with('|')
        || line == "\"\"\""
        || (STEP_KEYWORDS.iter().any(is_keyword) && is_like_step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scenarios(text: &str) -> Vec<Scenario> {
        parse(Path::new("a.feature"), text).unwrap()
    }

    fn mistake(text: &str) -> String {
        parse(Path::new("a.feature"), text).unwrap_err().to_string()
    }

    #[test]
    fn doc_strings_keep_what_is_indented_past_their_fence() {
        let text = "Feature: f\n Scenario: s\n  Given a:\n   \"\"\"yaml\n     x: \"\"\"\n\n   # y\n   \\\"\\\"\\\"\n   \"\"\"\n";
        let Attachment::Text { text, first_line } = &scenarios(text)[0].steps[0].attachment else {
            panic!("no doc string");
        };
        assert_eq!(
            (text.as_str(), *first_line),
            ("  x: \"\"\"\n\n# y\n\"\"\"", 5)
        );
    }

    #[test]
    fn outlines_give_a_scenario_for_each_row() {
        let found = scenarios(
            "@a\nFeature: f\n Rule: r\n  Background:\n   Given <n>\n  # why\n  Scenario Outline: is <n>\n   \
             Then <n> <no value>\n   @b\n   Examples:\n    | n |\n    | 1 |\n    # skipped\n    | \\d\\| |\n",
        );
        let texts: Vec<_> = found[1].steps.iter().map(|step| &step.text).collect();
        assert_eq!(texts, ["<n>", "\\d| <no value>"]);
        assert_eq!((found[0].name.as_str(), found[0].line), ("is 1", 12));
        assert_eq!(found[1].tags, ["a", "b"]);
        let lines: Vec<_> = (1..20).filter(|line| found[1].is_at(*line)).collect();
        assert_eq!(lines, [2, 3, 7, 8, 10, 14]);
    }

    #[test]
    fn typos_that_gherkin_would_take_for_prose_are_mistakes() {
        let step =
            mistake("Feature: f\n Scenario: s\n  Givn cluster \"a\" goes offline\n  Then b\n");
        assert!(step.starts_with("a.feature:3: `Givn"), "{step}");
        let heading = mistake("Feature: f\n Scenaro: s\n  Then b\n Scenario: t\n  Then c\n");
        assert!(heading.starts_with("a.feature:2: `Scenaro"), "{heading}");
    }

    #[test]
    fn a_surplus_cell_is_a_mistake() {
        let found = mistake("Feature: f\n Scenario: s\n  Given a:\n   | a |\n   | 1 | 2 |\n");
        assert!(
            found.starts_with("a.feature:5: this row has 2 cells"),
            "{found}"
        );
    }
}
