//! A comparison as Markdown and as HTML. Both are built of HTML blocks, in which escaped text is inert.

use super::text::{NAMED, clusters};
use super::{Change, Report};
use crate::preview::findings::Finding;
use crate::preview::words::{NAMES_SHOWN, count, cut, inert, short};
use crate::report::html::{escape, page, unified_diff};

/// The most characters that GitHub takes in a comment.
const COMMENT_SIZE: usize = 65_536;

/// Room that is kept for saying what was left out.
const RESERVE: usize = 500;

/// The longest cell or line of a comment, outside its diffs.
const LONGEST_TEXT: usize = 1_000;

/// A comment has little room, and a page has everything.
#[derive(Clone, Copy, PartialEq)]
enum Medium {
    Comment,
    Page,
}

/// A part of the report, which can be cut short between any two items.
struct Section {
    opening: String,
    noun: &'static str,
    items: Vec<String>,
    /// For each item, what can be said in less room. Empty if nothing can.
    briefs: Vec<String>,
    closing: &'static str,
}

impl Medium {
    /// Text on one line, as code, so that it mentions and links to nothing.
    fn code(self, text: &str) -> String {
        let most = match self {
            Self::Comment => LONGEST_TEXT,
            Self::Page => usize::MAX,
        };
        let text = escape(&inert(&cut(text, most))).replace(['\n', '\r'], " ");
        format!("<code>{}</code>", text.replace('`', "&#96;"))
    }

    /// On a page, the clusters that a short list does not name.
    fn all_clusters<'a>(self, keys: impl ExactSizeIterator<Item = &'a String>) -> String {
        if self == Self::Comment || keys.len() <= NAMES_SHOWN {
            return String::new();
        }
        let names: Vec<&str> = keys.map(|key| short(key)).collect();
        format!(
            "<details><summary class=\"muted\">All {} clusters</summary>{}</details>",
            names.len(),
            self.code(&names.join(", "))
        )
    }

    fn section(self, title: &str, noun: &'static str, items: Vec<String>) -> Section {
        let level = if self == Self::Page { 2 } else { 4 };
        Section {
            opening: format!("<h{level}>{title}</h{level}>\n"),
            briefs: Vec::new(),
            closing: "",
            noun,
            items,
        }
    }

    /// Each row has three cells, and then its clusters.
    fn table<'a>(
        self,
        (title, noun): (&str, &'static str),
        columns: [&str; 3],
        rows: impl Iterator<Item = ([&'a str; 3], &'a [String])>,
    ) -> Section {
        let row = |(cells, keys): ([&str; 3], &[String])| {
            format!(
                "<tr><td>{}</td><td>{}{}</td></tr>\n",
                cells.map(|cell| self.code(cell)).join("</td><td>"),
                self.code(&clusters(keys)),
                self.all_clusters(keys.iter())
            )
        };
        let mut section = self.section(title, noun, rows.map(row).collect());
        let heads = columns.join("</th><th>");
        section.opening += &format!("<table>\n<tr><th>{heads}</th><th>Clusters</th></tr>\n");
        section.closing = "</table>\n\n";
        section
    }

    fn list(self, title: &str, noun: &'static str, items: impl Iterator<Item = String>) -> Section {
        let items = items.map(|item| format!("<li>{item}</li>\n"));
        let mut section = self.section(title, noun, items.collect());
        section.opening += "<ul>\n";
        section.closing = "</ul>\n\n";
        section
    }

    fn finding(self, finding: &Finding, text: &str) -> String {
        let lines: Vec<String> = text.lines().map(|line| self.code(line.trim())).collect();
        lines.join("<br>") + &self.all_clusters(finding.clusters.iter())
    }

    fn changes(self, changes: &[Change]) -> Section {
        let whole = |change: &Change| {
            let heading = self.code(&change.heading());
            match self {
                Self::Comment => format!(
                    "<details><summary>{heading}</summary>\n{}</details>\n\n",
                    fenced(&change.body(NAMED))
                ),
                Self::Page => format!(
                    "<details open><summary>{heading}</summary>\n{}{}</details>\n",
                    self.all_clusters(change.clusters.iter()),
                    unified_diff(&change.body(usize::MAX))
                ),
            }
        };
        let brief = |change: &Change| format!("<p>{}</p>\n\n", self.code(&change.heading()));
        Section {
            briefs: changes.iter().map(brief).collect(),
            ..self.section(
                "Changes",
                "bundle change",
                changes.iter().map(whole).collect(),
            )
        }
    }
}

impl Section {
    fn text(&self) -> String {
        match self.items.is_empty() {
            true => String::new(),
            false => [&self.opening, &self.items.concat(), self.closing].concat(),
        }
    }

    /// Shortens and drops items until it takes at most `room`, and says what is gone.
    fn fit(&mut self, room: usize) -> Vec<String> {
        let mut room = room.saturating_sub(self.opening.len() + self.closing.len());
        let mut spare = room.saturating_sub(self.briefs.iter().map(String::len).sum());
        let (all, mut shortened) = (self.items.len(), 0);
        let mut briefs = std::mem::take(&mut self.briefs).into_iter();
        self.items.retain_mut(|item| {
            let brief = briefs.next();
            let brief = brief.filter(|brief| !take(&mut spare, item.len() - brief.len()));
            let is_shortened = brief.map(|brief| *item = brief).is_some();
            let fits = take(&mut room, item.len());
            shortened += usize::from(fits && is_shortened);
            fits
        });
        let gone = [(all - self.items.len(), ""), (shortened, "the details of ")];
        gone.into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, part)| format!("{part}{}", count(number, self.noun)))
            .collect()
    }
}

/// Takes from the room if there is enough.
fn take(room: &mut usize, wanted: usize) -> bool {
    room.checked_sub(wanted).map(|rest| *room = rest).is_some()
}

impl Report {
    fn sections(&self, medium: Medium) -> [Section; 6] {
        let losses = self.losses.iter().map(|loss| {
            let cells = [loss.fate.word(), &loss.object, short(&loss.bundle)];
            (cells, &loss.clusters[..])
        });
        let images = self.images.iter().map(|image| {
            let cells = [image.from.as_str(), &image.to, short(&image.bundle)];
            (cells, &image.clusters[..])
        });
        let errors = self
            .errors
            .iter()
            .map(|error| medium.finding(error, &error.text()));
        let unknown = self
            .unknown
            .iter()
            .map(|own| medium.finding(own, &own.reason()));
        let assumptions = self.assumptions.iter().map(|own| medium.code(own));
        [
            medium.table(
                ("Losses", "lost object"),
                ["Fate", "Object", "Bundle"],
                losses,
            ),
            medium.list("New errors", "error", errors),
            medium.list("Not evaluated", "unevaluated item", unknown),
            medium.table(("Images", "image change"), ["From", "To", "Bundle"], images),
            medium.changes(&self.changes),
            medium.list("Assumed", "assumption", assumptions),
        ]
    }

    pub fn markdown(&self) -> String {
        let summary = Medium::Comment.code(&self.summary());
        let mut text = format!("### fleetlab diff\n\n<p>{summary}</p>\n\n");
        let mut sections = self.sections(Medium::Comment);
        let (mut room, mut left_out) = (COMMENT_SIZE - RESERVE - text.len(), Vec::new());
        // The changes get the room that the others leave.
        let mut by_right: Vec<&mut Section> = sections.iter_mut().collect();
        by_right.sort_by_key(|section| !section.briefs.is_empty());
        for section in by_right {
            left_out.extend(section.fit(room));
            room -= section.text().len();
        }
        text.extend(sections.iter().map(Section::text));
        if !left_out.is_empty() {
            text += &format!(
                "**Left out for lack of room:** {}. `fleetlab diff --format html` has everything.\n",
                left_out.join(", ")
            );
        }
        text
    }

    pub fn html(&self) -> String {
        let summary = escape(&self.summary());
        let sections = self.sections(Medium::Page).map(|section| section.text());
        let body = format!(
            "<h1>fleetlab diff</h1>\n<p>{summary}</p>\n{}",
            sections.concat()
        );
        page("fleetlab diff", &body)
    }
}

/// Inside a fence that is longer than any run of backticks in it.
fn fenced(diff: &str) -> String {
    let diff = inert(diff);
    let longest = diff.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or_default().max(2) + 1);
    format!("\n{fence}diff\n{diff}{fence}\n\n")
}
