//! Cucumber JSON, in the dialect of Cucumber-JVM, which most of its readers were written for.

use serde_json::{Value, json};

use super::results::{Feature, Played, PlayedStep, Results, Status};
use crate::feature::Attachment;

pub(super) fn report(results: &Results) -> String {
    let feature = |feature: &Feature| {
        let elements = feature.scenarios.iter();
        json!({
            "uri": feature.file,
            "id": feature.file,
            "line": feature.heading.line,
            "keyword": "Feature",
            "name": feature.heading.name,
            "description": feature.heading.description,
            "elements": Value::from_iter(elements.map(|played| element(results, feature, played))),
        })
    };
    format!("{:#}\n", Value::from_iter(results.features().map(feature)))
}

/// A Background's steps stand among the scenario's own, so that its failure is the scenario's.
fn element(results: &Results, feature: &Feature, played: &Played) -> Value {
    let mut steps: Vec<_> = played.steps.iter().map(|each| step(played, each)).collect();
    // Readers work a scenario's status out from its steps, so a failure outside them needs one.
    let is_blameless = |step: &PlayedStep| step.status != Status::Failed;
    if played.status == Status::Failed && played.steps.iter().all(is_blameless) {
        steps.push(json!({
            "keyword": "* ",
            "name": played.reason,
            "line": played.line,
            "match": {},
            "result": {"status": "failed", "duration": 0, "error_message": played.message},
        }));
    }
    let tags = played
        .tags
        .iter()
        .map(|tag| json!({"name": format!("@{tag}")}));
    json!({
        "id": feature.id_of(played),
        "type": "scenario",
        "keyword": "Scenario",
        "line": played.line,
        "name": played.name,
        "description": played.description,
        "start_timestamp": format!("{:.3}", results.started),
        "tags": Value::from_iter(tags),
        "steps": steps,
    })
}

fn step(played: &Played, step: &PlayedStep) -> Value {
    let written = &step.written;
    let mut json = json!({
        "keyword": format!("{} ", written.keyword),
        "name": written.text,
        "line": written.line,
        "match": {},
        "result": {"status": step.status.to_string(), "duration": step.duration.as_nanos()},
    });
    if step.status == Status::Failed {
        json["result"]["error_message"] = played.message.as_str().into();
    }
    match &written.attachment {
        Attachment::None => {}
        Attachment::Text { text, first_line } => {
            json["doc_string"] = json!({"line": first_line - 1, "value": text});
        }
        Attachment::Table(rows) => {
            json["rows"] = rows.iter().map(|cells| json!({"cells": cells})).collect();
        }
    }
    json
}
