//! A run as a page. It can be read with no script; the scripts add filters, timelines and grids.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::*;
use regex::Regex;

use super::{diff_line, document, escape};
use crate::feature::{Attachment, Heading};
use crate::report::results::{Feature, Played, PlayedStep, Results, Status};

const SCRIPT: &str = concat!(
    include_str!("explorer.js"),
    include_str!("timeline.js"),
    include_str!("grid.js"),
    include_str!("run.js"),
);
/// So many failures are unfolded when the page opens.
const OPEN_FAILURES: usize = 3;

static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("`([^`]+)`").expect("it is valid"));

/// The whole page.
pub(in crate::report) fn report(results: &Results) -> String {
    let counts = Status::ALL.map(|status| format!("{} {status}", results.count(status)));
    let title = format!("fleetlab: {}", counts.join(", "));
    let features: String = results.features().map(feature).collect();
    let body = format!(
        "<main>\n<h1>{title}</h1>\n<p class=\"muted\">{} · {:.0}</p>\n{}{}\
         <section id=\"features\">\n<h2>Features</h2>\n{features}</section>\n</main>\n",
        escape(&results.conditions),
        results.started,
        filters(results),
        failures(results),
    );
    document(&title, include_str!("run.css"), &body, SCRIPT)
}

fn filters(results: &Results) -> String {
    let statuses = Status::ALL.map(|status| {
        format!("<label class=\"{status}\"><input type=\"checkbox\" value=\"{status}\" checked> {status}</label>\n")
    });
    let tags: BTreeSet<_> = results
        .scenarios()
        .flat_map(|played| &played.tags)
        .collect();
    let tags: String = (tags.iter())
        .map(|tag| format!("<option>@{}</option>", escape(tag)))
        .collect();
    format!(
        "<div id=\"filters\" role=\"search\" hidden>\n\
         <input id=\"search\" type=\"search\" placeholder=\"Search (press /)\" aria-label=\"Search the scenarios\">\n{}\
         <select id=\"tag\" aria-label=\"Tag\"><option value=\"\">Any tag</option>{tags}</select>\n\
         <select id=\"theme\" aria-label=\"Theme\"><option value=\"\">System theme</option>\
         <option value=\"light\">Light</option><option value=\"dark\">Dark</option></select>\n\
         </div>\n<p id=\"shown\" class=\"muted\" role=\"status\"></p>\n",
        statuses.concat()
    )
}

fn failures(results: &Results) -> String {
    let failed = results.features().flat_map(|feature| {
        let own = feature.scenarios.iter();
        own.filter(|played| played.status == Status::Failed)
            .map(move |played| (feature, played))
    });
    let failed: String = (failed.enumerate())
        .map(|(index, (feature, played))| scenario(feature, played, index < OPEN_FAILURES))
        .collect();
    match failed.is_empty() {
        true => failed,
        false => format!("<section id=\"failures\">\n<h2>Failures</h2>\n{failed}</section>\n"),
    }
}

fn feature(feature: &Feature) -> String {
    // A failed scenario stands at the top of the page.
    let row = |played: &Played| match played.status {
        Status::Failed => format!(
            "<a class=\"pointer failed\" href=\"#{}\">{}{}</a>\n",
            feature.id_of(played),
            sign(played.status),
            escape(&played.name)
        ),
        _ => scenario(feature, played, false),
    };
    let under_rule = |scenarios: &[Played]| {
        let rows: String = scenarios.iter().map(row).collect();
        match &scenarios[0].rule {
            Some(rule) => format!(
                "<section class=\"rule\"><header>{}</header>\n{rows}</section>\n",
                heading("h4", rule)
            ),
            None => rows,
        }
    };
    let rules = feature.scenarios.chunk_by(|a, b| a.rule == b.rule);
    format!(
        "<section class=\"feature\"><header><span class=\"place\">{}</span>\n{}</header>\n{}</section>\n",
        escape(&feature.file),
        heading("h3", &feature.heading),
        rules.map(under_rule).collect::<String>()
    )
}

fn heading(element: &str, heading: &Heading) -> String {
    let name = escape(&heading.name);
    format!(
        "<{element}>{name}</{element}>\n{}",
        prose(&heading.description)
    )
}

/// Lines run together into paragraphs, but for the items of a list.
fn prose(text: &str) -> String {
    let paragraph = |lines: &str| {
        let flowing = lines.lines().map(str::trim).map(|line| {
            let gap = if line.starts_with(['-', '*']) {
                "\n"
            } else {
                " "
            };
            format!("{gap}{line}")
        });
        let flowing = escape(flowing.collect::<String>().trim());
        let marked = CODE.replace_all(&flowing, "<code>$1</code>");
        format!("<p class=\"prose\">{marked}</p>\n")
    };
    text.split_terminator("\n\n").map(paragraph).collect()
}

fn scenario(feature: &Feature, played: &Played, is_open: bool) -> String {
    let (id, status) = (feature.id_of(played), played.status);
    let tags: String = (played.tags.iter())
        .map(|tag| format!(" <span class=\"tag\">@{}</span>", escape(tag)))
        .collect();
    let took = match played.duration.as_secs_f64() {
        0.0 => String::new(),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{seconds:.1} s"),
    };
    let reason = match status {
        Status::Failed => format!(
            "<code class=\"reason\">{}</code>",
            difference(&played.reason)
        ),
        Status::Passed | Status::Skipped => String::new(),
    };
    let trace = played.trace.as_ref().map(|trace| {
        format!(
            "<div data-trace=\"{}\"></div>",
            BASE64_STANDARD.encode(trace)
        )
    });
    format!(
        "<details class=\"scenario {status}\" id=\"{id}\"{}><summary>{}{}{tags} <span class=\"took\">{took}</span>{reason}</summary>\n\
         <div class=\"body\"><div class=\"text\"><a class=\"place\" href=\"#{id}\">{}:{}</a>\n{}{}{}</div>\n{}</div></details>\n",
        if is_open { " open" } else { "" },
        sign(status),
        escape(&played.name),
        escape(&feature.file),
        played.line,
        prose(&played.description),
        message(&played.message),
        steps(&played.steps),
        trace.unwrap_or_default(),
    )
}

fn sign(status: Status) -> String {
    let sign = status.sign();
    format!("<span class=\"sign\" role=\"img\" aria-label=\"{status}\">{sign}</span>")
}

/// A line, with what was expected and what was found marked.
fn difference(line: &str) -> String {
    let parts = (line.split_once("expected "))
        .and_then(|(subject, rest)| Some((subject, rest.split_once(", found ")?)));
    let Some((subject, (expected, found))) = parts else {
        return escape(line);
    };
    let [subject, expected, found] = [subject, expected, found].map(escape);
    format!("{subject}expected <ins>{expected}</ins>, found <del>{found}</del>")
}

fn message(text: &str) -> String {
    let mut in_diff = false;
    let lines = text.lines().map(|line| {
        in_diff = line == "--- expected" || in_diff && !line.is_empty();
        if in_diff {
            diff_line(line)
        } else {
            difference(line)
        }
    });
    match lines.collect::<Vec<_>>().join("\n") {
        lines if lines.is_empty() => lines,
        lines => format!("<pre class=\"message\">{lines}</pre>\n"),
    }
}

fn steps(steps: &[PlayedStep]) -> String {
    let list = |steps: &[PlayedStep]| {
        let items: String = steps.iter().map(step).collect();
        format!("<ol class=\"steps\">\n{items}</ol>\n")
    };
    let (background, own) =
        steps.split_at(steps.partition_point(|step| step.written.in_background));
    if background.is_empty() {
        return list(own);
    }
    let has_failed = background.iter().any(|step| step.status == Status::Failed);
    format!(
        "<details class=\"background\"{}><summary>Background</summary>\n{}</details>\n{}",
        if has_failed { " open" } else { "" },
        list(background),
        list(own)
    )
}

fn step(
    PlayedStep {
        written, status, ..
    }: &PlayedStep,
) -> String {
    let attachment = match &written.attachment {
        Attachment::None => String::new(),
        // A parser drops the first line break of a `pre`.
        Attachment::Text { text, .. } => format!("<pre>\n{}</pre>", escape(text)),
        Attachment::Table(rows) => {
            let rows = rows.iter().enumerate().map(|(index, row)| {
                let name = if index == 0 { "th" } else { "td" };
                let cells = row
                    .iter()
                    .map(|cell| format!("<{name}>{}</{name}> ", escape(cell)));
                format!("<tr>{}</tr>\n", cells.collect::<String>())
            });
            format!("<table>\n{}</table>", rows.collect::<String>())
        }
    };
    format!(
        "<li class=\"{status}\">{}<span class=\"words\"><b>{}</b> {}</span>\n{attachment}</li>\n",
        sign(*status),
        escape(&written.keyword),
        escape(&written.text)
    )
}
