//! What `render` says besides the objects: its table, its errors and its count.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Printed;
use crate::preview::findings::{Finding, caveats, grouped, problem_json, unknown_count};
use crate::preview::fleet::{Fleet, Member, Planned, Problem, Setback};
use crate::preview::words::{count, listed};

/// How many bundles and errors a summary lists.
const ROWS_SHOWN: usize = 20;
const ERRORS_SHOWN: usize = 5;

/// What has been rendered so far, and what could not be.
pub(super) struct Report<'a> {
    fleet: &'a Fleet,
    pub rows: Vec<(&'a str, Row<'a>)>,
    pub deployments: usize,
    pub errors: Vec<Problem>,
    pub unknown: Vec<Problem>,
}

/// One bundle, over all its clusters.
#[derive(Default)]
pub(super) struct Row<'a> {
    pub clusters: Vec<&'a str>,
    pub namespaces: BTreeSet<String>,
    pub objects: BTreeSet<usize>,
    pub is_partial: bool,
}

impl<'a> Report<'a> {
    pub fn new(fleet: &'a Fleet, names: &[String], bundles: &[&Planned]) -> Self {
        let is_asked = |problem: &Problem| {
            names.is_empty()
                || problem.bundle.is_none()
                || names.iter().any(|name| problem.is_about(name))
        };
        let refuses_asked = |problem: &Problem| {
            bundles
                .iter()
                .any(|planned| problem.git_repo == Some(planned.owner.document.key()))
        };
        let errors = fleet.problems.iter().filter(|problem| {
            problem.diagnostic.is_error() && (is_asked(problem) || refuses_asked(problem))
        });
        Self {
            errors: errors
                .cloned()
                .chain(bundles.iter().filter_map(|planned| planned.failure()))
                .collect(),
            unknown: fleet
                .unknown
                .iter()
                .filter(|problem| is_asked(problem))
                .cloned()
                .collect(),
            rows: Vec::new(),
            deployments: 0,
            fleet,
        }
    }

    pub fn keep(
        &mut self,
        planned: &Planned,
        member: &Member,
        outcome: Result<Printed, Setback>,
    ) -> Option<Printed> {
        let problem = |diagnostic| Problem::of(planned, Some(member), diagnostic);
        match outcome {
            Ok(printed) => {
                self.deployments += 1;
                return Some(printed);
            }
            Err(Setback::Failed(error)) => self.errors.push(problem(error)),
            Err(Setback::Unknown(reason)) => self.unknown.push(problem(reason)),
            Err(Setback::HeldBack | Setback::Unpartitioned) => {}
        }
        None
    }

    pub fn json(&self) -> String {
        let list = |problems: &[Problem], field| {
            problems
                .iter()
                .map(|problem| format!("\n{}", problem_json(problem, field)))
                .collect::<Vec<_>>()
                .join(",")
        };
        format!(
            "],\n\"errors\": [{}],\n\"notEvaluated\": [{}],\n\"assumptions\": {},\n\"profile\": {}}}\n",
            list(&self.errors, "message"),
            list(&self.unknown, "reason"),
            Value::from(self.fleet.assumptions.clone()),
            Value::from(self.fleet.profile.name()),
        )
    }

    pub fn table(&self) -> String {
        let rows = self.rows.iter().filter(|(_, row)| !row.clusters.is_empty());
        let mut lines = vec![["BUNDLE", "NAMESPACE", "OBJECTS", "CLUSTERS"].map(str::to_owned)];
        lines.extend(rows.clone().take(ROWS_SHOWN).map(|(bundle, row)| {
            let ends: BTreeSet<_> = row
                .objects
                .first()
                .into_iter()
                .chain(row.objects.last())
                .collect();
            let objects = ends
                .into_iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join("-");
            let objects = objects + if row.is_partial { " (partial)" } else { "" };
            let first = row.namespaces.first().cloned().unwrap_or_default();
            let namespace = if row.namespaces.len() > 1 {
                format!("{first}, …")
            } else {
                first
            };
            [
                (*bundle).to_owned(),
                namespace,
                objects,
                listed(&row.clusters),
            ]
        }));
        let width = |column: usize| {
            lines
                .iter()
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or_default()
        };
        let (bundles, namespaces, objects) = (width(0), width(1), width(2));
        let lines = lines
            .iter()
            .map(|[a, b, c, d]| format!("{a:bundles$}  {b:namespaces$}  {c:objects$}  {d}\n"));
        match rows.count() {
            0 => String::new(),
            1..=ROWS_SHOWN => lines.chain(["\n".to_owned()]).collect(),
            all => lines
                .chain([format!(
                    "and {} more; --bundle chooses among them\n\n",
                    all - ROWS_SHOWN
                )])
                .collect(),
        }
    }

    pub fn ending(&self) -> String {
        let (errors, unknown) = (
            grouped(self.errors.iter().cloned()),
            grouped(self.unknown.iter().cloned()),
        );
        let mut text: String = errors
            .iter()
            .take(ERRORS_SHOWN)
            .map(Finding::text)
            .collect();
        if errors.len() > ERRORS_SHOWN {
            text += &format!(
                "and {} more, which `fleetlab check` lists\n",
                errors.len() - ERRORS_SHOWN
            );
        }
        let rows = self
            .rows
            .iter()
            .map(|(_, row)| row)
            .filter(|row| !row.clusters.is_empty());
        let clusters: BTreeSet<_> = rows.clone().flat_map(|row| &row.clusters).collect();
        let mut assumptions = self.fleet.assumptions.clone();
        if rows.clone().any(|row| row.is_partial) {
            assumptions
                .push("a `valuesFrom` object that nothing supplies is empty (partial)".to_owned());
        }
        format!(
            "{text}{}{} of {} on {}, {}{}, as {}\n",
            caveats(&unknown, &assumptions, false),
            count(self.deployments, "deployment"),
            count(rows.count(), "bundle"),
            count(clusters.len(), "cluster"),
            count(errors.len(), "error"),
            unknown_count(&unknown),
            self.fleet.profile,
        )
    }
}
