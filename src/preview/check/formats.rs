//! A check's findings, for people and for programs.

use std::collections::{BTreeMap, BTreeSet};

use fleetlab_plan::{Severity, path};
use serde_json::{Value, json};

use super::Report;
use crate::preview::findings::{Finding, caveats, json_text, unknown_count};
use crate::preview::words::{count, printable};

/// How many findings fit a screen.
const SHOWN: usize = 8;

impl Report {
    pub fn text(&self, all: bool) -> String {
        // Each rule's first finding comes before any rule's second, within each severity.
        let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
        let mut ranks: Vec<_> = (self.findings.iter().enumerate())
            .map(|(index, finding)| {
                let repeats = seen
                    .entry(finding.diagnostic.rule)
                    .and_modify(|repeats| *repeats += 1)
                    .or_default();
                (finding.diagnostic.severity, *repeats, index)
            })
            .collect();
        ranks.sort();
        let shown: BTreeSet<usize> = ranks
            .iter()
            .take(if all { usize::MAX } else { SHOWN })
            .map(|rank| rank.2)
            .collect();
        let mut text: String = shown
            .iter()
            .map(|&index| self.findings[index].text())
            .collect();
        let mut hidden: BTreeMap<&str, usize> = BTreeMap::new();
        for (_, finding) in self
            .findings
            .iter()
            .enumerate()
            .filter(|(index, _)| !shown.contains(index))
        {
            *hidden.entry(finding.diagnostic.rule).or_default() += 1;
        }
        if !hidden.is_empty() {
            let rules: Vec<_> = hidden
                .iter()
                .map(|(rule, number)| format!("{number} {rule}"))
                .collect();
            text += &format!(
                "and {} more, which --all lists: {}\n",
                hidden.values().sum::<usize>(),
                rules.join(", ")
            );
        }
        let gap = if text.is_empty() { "" } else { "\n" };
        format!(
            "{text}{gap}{}{}\n",
            caveats(&self.unknown, &self.assumptions, all),
            self.summary()
        )
    }

    fn summary(&self) -> String {
        let [errors, warnings, notes] = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| count(self.count(severity), &severity.to_string()));
        let (bundles, clusters) = (
            count(self.bundles, "bundle"),
            count(self.clusters, "cluster"),
        );
        format!(
            "{errors}, {warnings}, {notes} in {bundles} on {clusters}{}, as {}",
            unknown_count(&self.unknown),
            self.profile
        )
    }

    pub fn json(&self) -> String {
        let unknown: Vec<Value> = self.unknown.iter().map(Finding::reason_json).collect();
        json_text(
            &json!({"profile": self.profile, "findings": self.findings, "notEvaluated": unknown, "assumptions": self.assumptions}),
        )
    }

    pub fn github(&self, folder: &str) -> String {
        let data = |text: &str| {
            text.replace('%', "%25")
                .replace('\r', "%0D")
                .replace('\n', "%0A")
        };
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let mut text = String::new();
        for (finding, level, message) in self.leveled(["error", "warning", "notice"]) {
            let mut properties = vec![format!("title={}", property(finding.diagnostic.rule))];
            if let Some(place) = &finding.diagnostic.place {
                properties.insert(
                    0,
                    format!("file={}", property(&path::join(folder, &place.file))),
                );
                properties.splice(1..1, place.line.map(|line| format!("line={line}")));
            }
            text += &format!("::{level} {}::{}\n", properties.join(","), data(&message));
        }
        text.extend(
            self.assumptions
                .iter()
                .map(|assumption| format!("::notice title=assumed::{}\n", data(assumption))),
        );
        printable(&(text + &self.summary() + "\n"))
    }

    pub fn sarif(&self, folder: &str) -> String {
        let results = self.leveled(["error", "warning", "note"]).map(|(finding, level, message)| {
            let locations = finding.diagnostic.place.iter().map(|place| {
                let file = path::join(folder, &place.file);
                let steps = file.split('/').map(|step| url::form_urlencoded::byte_serialize(step.as_bytes()).collect::<String>().replace('+', "%20"));
                let uri = Some(steps.collect::<Vec<_>>().join("/")).filter(|uri| !uri.is_empty()).unwrap_or(".".into());
                json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": place.line.unwrap_or(1)}}})
            });
            json!({
                "ruleId": finding.diagnostic.rule,
                "level": level,
                "message": {"text": message},
                "locations": locations.collect::<Vec<_>>(),
            })
        });
        let rules: BTreeSet<&str> = self
            .findings
            .iter()
            .chain(&self.unknown)
            .map(|finding| finding.diagnostic.rule)
            .collect();
        let rules: Vec<Value> = rules.into_iter().map(|rule| json!({"id": rule})).collect();
        let run = json!({
            "tool": {"driver": {"name": "fleetlab", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": results.collect::<Vec<_>>(),
            "properties": {"profile": self.profile, "assumptions": self.assumptions},
        });
        json_text(
            &json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}),
        )
    }

    /// Each finding with a format's word for its severity, and all its text. What was not evaluated
    /// counts as a note.
    fn leveled(
        &self,
        levels: [&'static str; 3],
    ) -> impl Iterator<Item = (&Finding, &'static str, String)> {
        let findings = self
            .findings
            .iter()
            .map(|finding| (finding, finding.diagnostic.severity, ""));
        let unknown = self
            .unknown
            .iter()
            .map(|finding| (finding, Severity::Note, "not evaluated: "));
        findings
            .chain(unknown)
            .map(move |(finding, severity, start)| {
                let hint = finding
                    .diagnostic
                    .hint
                    .as_ref()
                    .map(|hint| format!("hint: {hint}"));
                let scope = Some(finding.scope()).filter(|scope| !scope.is_empty());
                let lines = [format!("{start}{}", finding.diagnostic.message)]
                    .into_iter()
                    .chain(scope)
                    .chain(hint);
                (
                    finding,
                    levels[severity as usize],
                    lines.collect::<Vec<_>>().join("\n"),
                )
            })
    }
}
