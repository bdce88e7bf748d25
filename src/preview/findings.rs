//! Problems, with repeats grouped, and how a terminal shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::process::ExitCode;

use fleetlab_plan::Diagnostic;
use serde::Serialize;
use serde_json::{Value, json};

use super::fleet::{NOT_CACHED, Problem};
use super::session::Caution;
use super::words::{count, cut, inert, listed, short};

/// How many things that could not be evaluated a terminal is shown.
const UNKNOWN_SHOWN: usize = 4;
const REASON_LENGTH: usize = 240;

/// How many lines of one message a terminal is shown, and how long they may be.
const MESSAGE_LINES: usize = 6;
const LINE_LENGTH: usize = 400;

/// One cause, and all that it affects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    pub bundles: BTreeSet<String>,
    pub clusters: BTreeSet<String>,
}

/// Groups equal diagnostics, the gravest first and then by place.
pub fn grouped(problems: impl IntoIterator<Item = Problem>) -> Vec<Finding> {
    let mut groups: BTreeMap<Diagnostic, (BTreeSet<String>, BTreeSet<String>)> = BTreeMap::new();
    for problem in problems {
        let (bundles, clusters) = groups.entry(problem.diagnostic).or_default();
        bundles.extend(problem.bundle);
        clusters.extend(problem.cluster);
    }
    groups
        .into_iter()
        .map(|(diagnostic, (bundles, clusters))| Finding {
            diagnostic,
            bundles,
            clusters,
        })
        .collect()
}

impl Finding {
    /// As `bundle shop-web, on dev, prod`, or nothing.
    pub fn scope(&self) -> String {
        let names = |keys: &BTreeSet<String>| listed(keys.iter().map(|key| short(key)));
        let bundles = (!self.bundles.is_empty()).then(|| {
            format!(
                "{} {}",
                if self.bundles.len() == 1 {
                    "bundle"
                } else {
                    "bundles"
                },
                names(&self.bundles)
            )
        });
        let clusters = (!self.clusters.is_empty()).then(|| format!("on {}", names(&self.clusters)));
        bundles
            .into_iter()
            .chain(clusters)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// In the manner of a compiler.
    pub fn text(&self) -> String {
        let Diagnostic {
            severity,
            rule,
            place,
            message,
            hint,
            quirk,
        } = &self.diagnostic;
        let mut text = format!("{severity}[{rule}]: {}\n", clipped(message));
        let scope = self.scope();
        let _ = match (place, scope.is_empty()) {
            (Some(place), true) => writeln!(text, "  --> {place}"),
            (Some(place), false) => writeln!(text, "  --> {place} ({scope})"),
            (None, false) => writeln!(text, "  --> {scope}"),
            (None, true) => Ok(()),
        };
        let quirk = quirk.map(|quirk| format!("(quirk {quirk})"));
        let advice: Vec<String> = hint
            .iter()
            .map(|hint| format!("hint: {}", clipped(hint)))
            .chain(quirk)
            .collect();
        if !advice.is_empty() {
            text += &format!("  {}\n", advice.join(" "));
        }
        text
    }

    /// For JSON, of something that could not be evaluated.
    pub fn reason_json(&self) -> Value {
        let Diagnostic { place, message, .. } = &self.diagnostic;
        json!({"reason": message, "file": place.as_ref().map(|place| &place.file), "bundles": self.bundles, "clusters": self.clusters})
    }

    /// One line, for something that could not be evaluated.
    pub fn reason(&self) -> String {
        let reason = clipped(self.diagnostic.message.lines().next().unwrap_or_default());
        let place = self.diagnostic.place.iter().map(|place| place.to_string());
        let subject = Some(self.scope())
            .filter(|scope| !scope.is_empty())
            .into_iter()
            .chain(place)
            .next();
        subject.map_or(reason.clone(), |subject| format!("{subject}: {reason}"))
    }
}

/// A message that is short enough to read. Its later lines start with a bar, so that none of them
/// can pass for a command to a CI runner.
fn clipped(message: &str) -> String {
    message
        .lines()
        .take(MESSAGE_LINES)
        .map(|line| cut(line, LINE_LENGTH))
        .collect::<Vec<_>>()
        .join("\n  | ")
}

/// The closing sections of a report: what could not be evaluated, and what was assumed.
pub fn caveats(unknown: &[Finding], assumptions: &[String], all: bool) -> String {
    let mut text = String::new();
    if !unknown.is_empty() {
        text += "Not evaluated:\n";
        let reasons = match all {
            true => unknown.iter().map(Finding::reason).collect(),
            false => few_reasons(unknown),
        };
        text.extend(reasons.iter().map(|reason| format!("  - {reason}\n")));
    }
    if !assumptions.is_empty() {
        text += "Assumed:\n";
        text.extend(
            assumptions
                .iter()
                .map(|assumption| format!("  - {assumption}\n")),
        );
    }
    text
}

/// What fits a screen. All bundles that only lack the network share a line.
fn few_reasons(unknown: &[Finding]) -> Vec<String> {
    let (uncached, mut others): (Vec<_>, Vec<_>) = unknown.iter().partition(|finding| {
        finding.diagnostic.message.ends_with(NOT_CACHED) && !finding.bundles.is_empty()
    });
    let mut reasons = Vec::new();
    if uncached.len() > 1 {
        let bundles: BTreeSet<_> = uncached.iter().flat_map(|own| &own.bundles).collect();
        reasons.push(format!(
            "{} whose sources are not in the cache, which `fleetlab fetch` fills: {}",
            count(bundles.len(), "bundle"),
            listed(bundles.iter().map(|key| short(key)))
        ));
    } else {
        others.splice(..0, uncached);
    }
    let shown = others.iter().take(UNKNOWN_SHOWN);
    reasons.extend(shown.map(|finding| cut(&finding.reason(), REASON_LENGTH)));
    let more = others.len().saturating_sub(UNKNOWN_SHOWN);
    reasons.extend((more > 0).then(|| format!("and {more} more, which --format json lists")));
    reasons
}

/// As `, 2 not evaluated`, or nothing.
pub fn unknown_count(unknown: &[Finding]) -> String {
    let bundles: BTreeSet<_> = unknown
        .iter()
        .flat_map(|finding| &finding.bundles)
        .collect();
    let others = unknown
        .iter()
        .filter(|finding| finding.bundles.is_empty())
        .count();
    let parts = [(bundles.len(), "bundle"), (others, "source")]
        .into_iter()
        .filter(|(number, _)| *number > 0);
    parts
        .map(|(number, noun)| format!(", {} not evaluated", count(number, noun)))
        .collect()
}

/// A problem for JSON, with its text under `field`, and only the names that it is particular to.
pub fn problem_json(problem: &Problem, field: &str) -> Value {
    let Problem {
        bundle,
        cluster,
        git_repo,
        diagnostic,
    } = problem;
    let place = diagnostic.place.as_deref();
    let mut entry = json!({
        "gitRepo": git_repo,
        "bundle": bundle,
        "cluster": cluster,
        "file": place.map(|place| &place.file),
        "line": place.and_then(|place| place.line),
        "rule": diagnostic.rule,
        field: diagnostic.message,
        "hint": diagnostic.hint,
        "quirk": diagnostic.quirk,
    });
    fleetlab_manifest::object::map_at(&mut entry, &[]).retain(|_, value| !value.is_null());
    entry
}

/// 2 under `--strict` if something is unknown, else 1 if something failed.
pub fn exit_code(failed: bool, has_unknown: bool, caution: Caution) -> ExitCode {
    ExitCode::from(if has_unknown && caution.strict {
        2
    } else {
        u8::from(failed)
    })
}

/// JSON that [`print`] leaves as it is.
pub fn json_text(value: &Value) -> String {
    format!("{value:#}\n")
        .replace("##[", "##\\u005b")
        .replace("##vso[", "##vso\\u005b")
}

/// Prints text that may come from a repository.
pub fn print(text: &str) -> std::io::Result<()> {
    print_as_is(&inert(text))
}

/// A reader that has gone is no error.
pub fn print_as_is(text: &str) -> std::io::Result<()> {
    use std::io::Write;
    unless_reader_left(std::io::stdout().write_all(text.as_bytes()))
}

pub fn unless_reader_left(written: std::io::Result<()>) -> std::io::Result<()> {
    written.or_else(|error| {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}
