//! A comparison in words, and for a terminal.

use std::collections::BTreeSet;

use super::{Change, Fate, Report, Verb};
use crate::preview::findings::{Finding, caveats, unknown_count};
use crate::preview::words::{count, listed, short};

/// How many objects of a bundle that comes or goes are named.
pub const NAMED: usize = 8;

pub fn clusters(keys: &[String]) -> String {
    listed(keys.iter().map(|key| short(key)))
}

impl Fate {
    pub fn word(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Reinstalled => "reinstalled",
            Self::Orphaned => "orphaned",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Deleted => "Deleted",
            Self::Reinstalled => "Reinstalled (deleted, then created again)",
            Self::Orphaned => "Orphaned (left on the cluster, in no bundle)",
        }
    }
}

impl Verb {
    pub fn sign(self) -> char {
        match self {
            Self::Removed => '-',
            Self::Added => '+',
            Self::Changed => '~',
        }
    }
}

impl Change {
    /// As `shop-web changes on dev, prod`.
    pub fn heading(&self) -> String {
        let verb = match self.change {
            Verb::Removed => "is removed from",
            Verb::Added => "is added to",
            Verb::Changed => "changes on",
        };
        let first = short(&self.clusters[0]);
        let varies = if self.uniform {
            String::new()
        } else {
            format!(" (as on {first}; names or values differ on the others)")
        };
        let paused = if self.paused {
            ", once it is no longer paused"
        } else {
            ""
        };
        format!(
            "{} {verb} {}{varies}{paused}",
            short(&self.bundle),
            clusters(&self.clusters)
        )
    }

    /// The objects, in the manner of a unified diff. Every line starts with a sign or a blank.
    /// Of a bundle that comes or goes, it has the first `named`.
    pub fn body(&self, named: usize) -> String {
        let shown = if self.change == Verb::Changed {
            self.objects.len()
        } else {
            named
        };
        let mut text = String::new();
        for object in self.objects.iter().take(shown) {
            text += &format!(
                "{} {}\n{}",
                object.change.sign(),
                object.object.replace('\n', " "),
                object.diff
            );
        }
        if self.objects.len() > shown {
            text += &format!(
                "{} and {} more\n",
                self.change.sign(),
                self.objects.len() - shown
            );
        }
        text
    }
}

impl Report {
    pub fn summary(&self) -> String {
        let bundles: BTreeSet<_> = self.changes.iter().map(|change| &change.bundle).collect();
        let mut parts = match bundles.len() {
            0 if self.unknown.is_empty() => vec!["no changes".to_owned()],
            0 => vec!["no changes in what could be evaluated".to_owned()],
            changed => vec![format!(
                "{} changed on {}",
                count(changed, "bundle"),
                count(self.clusters().len(), "cluster")
            )],
        };
        for fate in [Fate::Deleted, Fate::Reinstalled, Fate::Orphaned] {
            let objects = self.losses.iter().filter(|loss| loss.fate == fate).count();
            parts.extend(
                (objects > 0).then(|| format!("{} {}", count(objects, "object"), fate.word())),
            );
        }
        parts.extend((!self.errors.is_empty()).then(|| count(self.errors.len(), "new error")));
        format!(
            "{}{}, {}",
            parts.join(", "),
            unknown_count(&self.unknown),
            self.sides
        )
    }

    pub fn text(&self) -> String {
        let mut sections: Vec<String> = Vec::new();
        for losses in self.losses.chunk_by(|a, b| a.fate == b.fate) {
            let lines = losses.iter().map(|loss| {
                let (bundle, clusters) = (short(&loss.bundle), clusters(&loss.clusters));
                format!("  - {}, of {bundle}, on {clusters}\n", loss.object)
            });
            sections.push(format!(
                "{}:\n{}",
                losses[0].fate.meaning(),
                lines.collect::<String>()
            ));
        }
        sections.push(self.errors.iter().map(Finding::text).collect());
        if !self.images.is_empty() {
            let lines = self.images.iter().map(|image| {
                let (bundle, clusters) = (short(&image.bundle), clusters(&image.clusters));
                format!(
                    "  ~ {} -> {}, in {bundle}, on {clusters}\n",
                    image.from, image.to
                )
            });
            sections.push(format!("Images:\n{}", lines.collect::<String>()));
        }
        for change in &self.changes {
            let body: String = change
                .body(NAMED)
                .lines()
                .map(|line| format!("  | {line}\n"))
                .collect();
            sections.push(format!("{}:\n{body}", change.heading()));
        }
        sections.push(format!(
            "{}{}\n",
            caveats(&self.unknown, &self.assumptions, false),
            self.summary()
        ));
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }
}
