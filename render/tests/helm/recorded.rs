//! Edge cases, with the answers of `helm template rel CHART -n demo --include-crds` at version 4.2.0.
//!
//! In the files of functions, a template is followed by an indented line: its output as JSON, or
//! `fails:` and words of the error. It runs in the chart of `fixture.txt`.

use fleetlab_render::helm::{Chart, Error, parse_values, without_ignored};
use serde_json::Value;

use crate::{files, render};

/// Describes how a result differs from the recorded one, if it does.
fn mismatch(case: &str, got: Result<String, Error>, wanted: Result<&str, &str>) -> Option<String> {
    let got = got.map_err(|error| {
        error
            .to_string()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    });
    match (&got, wanted) {
        (Ok(got), Ok(wanted)) if got == wanted => None,
        (Err(got), Err(words)) if got.contains(words.trim()) => None,
        _ => Some(format!("{case}\n  helm: {wanted:?}\n  here: {got:?}")),
    }
}

fn assert_none(mismatches: impl Iterator<Item = String>) {
    let mismatches: Vec<_> = mismatches.collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

fn check_functions(recording: &str) {
    let lines: Vec<_> = recording
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    assert_none(lines.chunks(2).filter_map(|case| {
        let mut files = files(include_str!("recorded/fixture.txt"));
        files.insert("templates/NOTES.txt".into(), case[0].to_owned().into());
        let got =
            render(&Chart::load(&files).unwrap(), &Value::Null).map(|rendered| rendered.notes);
        match case[1].strip_prefix("  fails:") {
            Some(words) => mismatch(case[0], got, Err(words)),
            None => mismatch(
                case[0],
                got,
                Ok(&serde_json::from_str::<String>(case[1]).unwrap()),
            ),
        }
    }));
}

#[test]
fn language() {
    check_functions(include_str!("recorded/language.txt"));
}

#[test]
fn printf() {
    check_functions(include_str!("recorded/printf.txt"));
}

#[test]
fn strings() {
    check_functions(include_str!("recorded/strings.txt"));
}

#[test]
fn collections() {
    check_functions(include_str!("recorded/collections.txt"));
}

#[test]
fn numbers_versions_and_dates() {
    check_functions(include_str!("recorded/numbers.txt"));
}

#[test]
fn formats_and_built_in_objects() {
    check_functions(include_str!("recorded/formats.txt"));
}

/// What Helm prints for a chart's files, with `given.yaml` as the user's values.
fn printed(listing: &str) -> Result<String, Error> {
    let mut files = files(listing);
    let values = parse_values(&files.remove("given.yaml").unwrap_or_default()).unwrap();
    let rendered = render(&Chart::load(&without_ignored(&files)?)?, &values)?;
    let part = |source: &str, text: &str| format!("---\n# Source: {source}\n{text}\n");
    let crds = rendered
        .crds
        .iter()
        .map(|crd| part(&crd.source, str::from_utf8(&crd.text).unwrap()));
    let manifests: String = crds
        .chain(
            rendered
                .manifests
                .iter()
                .map(|it| part(&it.source, &it.text)),
        )
        .collect();
    let hooks: String = rendered
        .hooks
        .iter()
        .map(|hook| part(&hook.document.source, &hook.document.text))
        .collect();
    Ok(format!("{}\n{hooks}", manifests.trim_end())
        .trim_end()
        .into())
}

#[test]
fn whole_charts() {
    assert_none(
        include_str!("recorded/charts.txt")
            .split("\n== ")
            .filter_map(|case| {
                let (title, rest) = case.split_once('\n').unwrap();
                match (rest.split_once("-- prints\n"), rest.split_once("-- fails")) {
                    (Some((listing, output)), _) => {
                        mismatch(title, printed(listing), Ok(output.trim_end()))
                    }
                    (_, Some((listing, words))) => mismatch(title, printed(listing), Err(words)),
                    _ => Some(format!("{title} has no answer")),
                }
            }),
    );
}
