//! A comparison as Markdown and as HTML. Both are built of HTML blocks, in which escaped text is inert.

use super::{Change, ImageChange, Loss, Report};
use crate::preview::findings::Finding;
use crate::preview::words::count;

/// The most characters that GitHub takes in a comment.
const COMMENT_SIZE: usize = 65_536;

/// Room that is kept for saying what was left out, and for closing tags.
const RESERVE: usize = 1_000;

/// The longest cell or list item.
const LONGEST_ITEM: usize = 1_000;

const STYLE: &str = "body{font:15px/1.5 system-ui,sans-serif;max-width:70rem;margin:2rem auto;padding:0 1rem;color-scheme:light dark}\
    table{border-collapse:collapse}td,th{border:1px solid #8884;padding:.2rem .6rem;text-align:left}\
    pre{overflow:auto;background:#8881;padding:.6rem}ins,del{text-decoration:none}ins{background:#2a43}del{background:#f443}";

/// A part of the report, which can be cut short between any two items.
struct Section {
    opening: String,
    noun: &'static str,
    items: Vec<String>,
    closing: &'static str,
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// Text on one line, as code, so that it mentions and links to nothing.
fn code(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(LONGEST_ITEM)];
    format!(
        "<code>{}</code>",
        escaped(text)
            .replace(['\n', '\r'], " ")
            .replace('`', "&#96;")
    )
}

fn table(
    title: &str,
    noun: &'static str,
    columns: [&str; 4],
    rows: impl Iterator<Item = [String; 4]>,
) -> Section {
    let row = |cells: [String; 4]| {
        format!(
            "<tr>{}</tr>\n",
            cells
                .map(|cell| format!("<td>{}</td>", code(&cell)))
                .concat()
        )
    };
    let heads = columns.map(|column| format!("<th>{column}</th>")).concat();
    Section {
        opening: format!("<h4>{title}</h4>\n<table>\n<tr>{heads}</tr>\n"),
        noun,
        items: rows.map(row).collect(),
        closing: "</table>\n\n",
    }
}

fn list(title: &str, noun: &'static str, items: impl Iterator<Item = Vec<String>>) -> Section {
    let item = |lines: Vec<String>| {
        format!(
            "<li>{}</li>\n",
            lines
                .iter()
                .map(|line| code(line))
                .collect::<Vec<_>>()
                .join("<br>")
        )
    };
    Section {
        opening: format!("<h4>{title}</h4>\n<ul>\n"),
        noun,
        items: items.map(item).collect(),
        closing: "</ul>\n\n",
    }
}

impl Report {
    fn sections(&self, block: fn(&str) -> String) -> Vec<Section> {
        let details = |change: &Change| {
            format!(
                "<details><summary>{}</summary>\n{}</details>\n\n",
                code(&change.heading()),
                block(&change.body())
            )
        };
        let lines = |finding: &Finding| {
            finding
                .text()
                .lines()
                .map(|line| line.trim().to_owned())
                .collect()
        };
        let sections = [
            table(
                "Losses",
                "lost object",
                ["Fate", "Object", "Bundle", "Clusters"],
                self.losses.iter().map(Loss::cells),
            ),
            list("New errors", "error", self.errors.iter().map(lines)),
            list(
                "Not evaluated",
                "unevaluated item",
                self.unknown.iter().map(|finding| vec![finding.reason()]),
            ),
            table(
                "Images",
                "image change",
                ["From", "To", "Bundle", "Clusters"],
                self.images.iter().map(ImageChange::cells),
            ),
            Section {
                opening: "<h4>Changes</h4>\n\n".into(),
                noun: "bundle change",
                items: self.changes.iter().map(details).collect(),
                closing: "",
            },
            list(
                "Assumed",
                "assumption",
                self.assumptions
                    .iter()
                    .map(|assumption| vec![assumption.clone()]),
            ),
        ];
        sections
            .into_iter()
            .filter(|section| !section.items.is_empty())
            .collect()
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("### fleetlab diff\n\n<p>{}</p>\n\n", code(&self.summary()));
        let mut left_out = Vec::new();
        for Section {
            opening,
            noun,
            items,
            closing,
        } in self.sections(fenced)
        {
            let mut room = COMMENT_SIZE.saturating_sub(RESERVE + text.len() + opening.len());
            let fits = |item: &&String| {
                room.checked_sub(item.len())
                    .map(|rest| room = rest)
                    .is_some()
            };
            let shown: Vec<&str> = items.iter().filter(fits).map(String::as_str).collect();
            if shown.len() < items.len() {
                left_out.push(count(items.len() - shown.len(), noun));
            }
            if !shown.is_empty() {
                text += &[&opening, &shown.concat(), closing].concat();
            }
        }
        if !left_out.is_empty() {
            text += &format!(
                "**Left out for lack of room:** {}. `fleetlab diff --format html` has everything.\n",
                left_out.join(", ")
            );
        }
        text
    }

    pub fn html(&self) -> String {
        let sections = self
            .sections(highlighted)
            .into_iter()
            .map(|section| [&section.opening, &section.items.concat(), section.closing].concat());
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>fleetlab diff</title>\n<style>{STYLE}</style>\n\
             <h1>fleetlab diff</h1>\n<p>{}</p>\n{}</html>\n",
            escaped(&self.summary()),
            sections
                .collect::<String>()
                .replace("<details>", "<details open>"),
        )
    }
}

/// Inside a fence that is longer than any run of backticks in it.
fn fenced(diff: &str) -> String {
    let longest = diff
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("\n{fence}diff\n{diff}{fence}\n\n")
}

fn highlighted(diff: &str) -> String {
    let lines = diff.lines().map(|line| match line.as_bytes().first() {
        Some(b'+') => format!("<ins>{}</ins>\n", escaped(line)),
        Some(b'-') => format!("<del>{}</del>\n", escaped(line)),
        _ => format!("{}\n", escaped(line)),
    });
    format!("<pre>{}</pre>", lines.collect::<String>())
}
