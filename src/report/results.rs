//! A run's results as the report files tell them: by feature, step by step, with secrets masked.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fleetlab_manifest::yaml;
use jiff::Timestamp;

use super::{cucumber, html, junit};
use crate::feature::{Attachment, Heading, Mistake, Scenario, Step};
use crate::preview::secrets::Secrets;
use crate::runner::{Outcome, Verdict};

/// What has become of each scenario of a run.
pub struct Results {
    /// What the run was made with, in words.
    pub conditions: String,
    pub(super) started: Timestamp,
    show_secrets: bool,
    features: BTreeMap<Arc<Path>, Feature>,
}

pub(super) struct Feature {
    pub file: String,
    pub heading: Arc<Heading>,
    pub scenarios: Vec<Played>,
}

/// A scenario, or a mistake that stands in for one and has no steps.
#[derive(Default)]
pub(super) struct Played {
    pub line: usize,
    pub name: String,
    pub description: String,
    pub rule: Option<Arc<Heading>>,
    pub tags: Vec<String>,
    pub status: Status,
    /// Why it failed or was skipped, in one line.
    pub reason: String,
    /// The same in full.
    pub message: String,
    pub duration: Duration,
    pub steps: Vec<PlayedStep>,
    pub trace: Option<Vec<u8>>,
}

pub(super) struct PlayedStep {
    pub written: Step,
    pub status: Status,
    pub duration: Duration,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Status {
    Passed,
    #[default]
    Failed,
    Skipped,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::Passed, Self::Failed, Self::Skipped];

    pub fn sign(self) -> char {
        match self {
            Self::Passed => '✓',
            Self::Failed => '✗',
            Self::Skipped => '-',
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        })
    }
}

impl Results {
    /// The results of a run that starts now.
    #[expect(clippy::disallowed_methods, reason = "a report says when it was made")]
    pub fn start(show_secrets: bool) -> Self {
        Self {
            conditions: String::new(),
            started: Timestamp::now(),
            show_secrets,
            features: BTreeMap::new(),
        }
    }

    /// Adds a scenario. `flags` are those that run it again.
    pub fn add(&mut self, scenario: &Scenario, mut outcome: Outcome, flags: &str) {
        let record = outcome.record.unwrap_or_default();
        let declared = declared_secrets(scenario, self.show_secrets);
        let hide = |text: &str| declared.text(&record.mask.apply(text));
        let mut scenario = scenario.clone();
        scenario
            .steps
            .iter_mut()
            .for_each(|step| hide_in(step, hide));
        // An outline's name may hold a cell of its examples.
        scenario.name = hide(&scenario.name);
        if let Verdict::Failed(failure) = &mut outcome.verdict {
            failure.message = declared.text(&failure.message);
        }
        let reached = record.durations.len();
        let (status, reason, message, passed) = match &outcome.verdict {
            Verdict::Passed => (
                Status::Passed,
                "",
                outcome.notes.join("\n\n"),
                scenario.steps.len(),
            ),
            Verdict::Skipped(reason) => {
                let message = format!("skipped: {reason}");
                (
                    Status::Skipped,
                    &**reason,
                    message,
                    reached.saturating_sub(1),
                )
            }
            Verdict::Failed(failure) => (
                Status::Failed,
                failure.message.lines().next().unwrap_or_default(),
                super::failure(&scenario, failure, flags),
                failure.step.unwrap_or(reached),
            ),
        };
        let steps = (0..)
            .zip(scenario.steps)
            .map(|(index, written)| PlayedStep {
                written,
                status: match &outcome.verdict {
                    _ if index < passed => Status::Passed,
                    Verdict::Failed(failure) if failure.step == Some(index) => Status::Failed,
                    _ => Status::Skipped,
                },
                duration: record.durations.get(index).copied().unwrap_or_default(),
            });
        let played = Played {
            line: scenario.line,
            name: scenario.name,
            description: scenario.description,
            rule: scenario.rule,
            tags: scenario.tags,
            status,
            reason: reason.to_owned(),
            message,
            duration: outcome.duration,
            steps: steps.collect(),
            trace: record.trace,
        };
        self.put(scenario.file, scenario.feature, played);
    }

    /// Adds a mistake in a feature file, as a failure.
    pub fn add_mistake(&mut self, mistake: &Mistake) {
        let heading = Heading {
            line: 1,
            name: mistake.file.display().to_string(),
            description: String::new(),
        };
        let played = Played {
            line: mistake.line,
            name: format!("A mistake at line {}", mistake.line),
            reason: mistake
                .message
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
            message: mistake.to_string(),
            ..Played::default()
        };
        self.put(mistake.file.as_path().into(), heading.into(), played);
    }

    fn put(&mut self, file: Arc<Path>, heading: Arc<Heading>, played: Played) {
        let feature = self
            .features
            .entry(file)
            .or_insert_with_key(|file| Feature {
                file: file.display().to_string(),
                heading,
                scenarios: Vec::new(),
            });
        let at = (feature.scenarios).partition_point(|earlier| earlier.line <= played.line);
        feature.scenarios.insert(at, played);
    }

    /// As one page that needs no other file.
    pub fn html(&self) -> String {
        html::report(self)
    }

    /// As JUnit XML.
    pub fn junit(&self) -> String {
        junit::report(self)
    }

    /// As Cucumber JSON.
    pub fn cucumber_json(&self) -> String {
        cucumber::report(self)
    }

    pub(super) fn features(&self) -> impl Iterator<Item = &Feature> {
        self.features.values()
    }

    pub(super) fn scenarios(&self) -> impl Iterator<Item = &Played> {
        self.features().flat_map(|feature| &feature.scenarios)
    }

    pub(super) fn count(&self, status: Status) -> usize {
        self.scenarios()
            .filter(|each| each.status == status)
            .count()
    }
}

impl Feature {
    /// Names a scenario within the run, with only what a URL's fragment takes as it is.
    pub fn id_of(&self, played: &Played) -> String {
        let file = url::form_urlencoded::byte_serialize(self.file.as_bytes()).collect::<String>();
        format!("{}:{}", file.replace("%2F", "/"), played.line)
    }
}

impl Played {
    pub fn is_mistake(&self) -> bool {
        self.steps.is_empty()
    }
}

/// The Secrets in a scenario's doc strings, which it may not have come to create.
fn declared_secrets(scenario: &Scenario, are_shown: bool) -> Secrets {
    let documents = scenario
        .steps
        .iter()
        .flat_map(|step| match &step.attachment {
            Attachment::Text { text, .. } if text.contains("Secret") => {
                yaml::parse_all(text).unwrap_or_default()
            }
            _ => Vec::new(),
        });
    let secrets: Vec<_> = documents.filter(|each| each["kind"] == "Secret").collect();
    Secrets::read(&secrets, are_shown)
}

fn hide_in(step: &mut Step, hide: impl Fn(&str) -> String) {
    step.text = hide(&step.text);
    match &mut step.attachment {
        Attachment::None => {}
        Attachment::Text { text, .. } => *text = hide(text),
        Attachment::Table(rows) => rows
            .iter_mut()
            .flatten()
            .for_each(|cell| *cell = hide(cell)),
    }
}
