//! `dependsOn` entries that can never be met.

use std::collections::BTreeMap;

use fleetlab_plan::diagnostic::closest;
use fleetlab_plan::spec::BundleRef;
use fleetlab_plan::{Diagnostic, Severity, path};

use super::Holdings;
use crate::preview::fleet::{Fleet, Planned, Problem};

/// Unless the GitRepos are given, a GitRepo that is not in sight may supply what is missing.
pub fn check(fleet: &Fleet, holdings: &[Holdings<'_>]) -> Vec<Problem> {
    let mut by_bundles: BTreeMap<Vec<&str>, Vec<usize>> = BTreeMap::new();
    for (index, holdings) in holdings.iter().enumerate() {
        by_bundles
            .entry(
                holdings
                    .targeting
                    .iter()
                    .map(|planned| planned.key.as_str())
                    .collect(),
            )
            .or_default()
            .push(index);
    }
    let mut problems = Vec::new();
    for members in by_bundles.into_values() {
        let bundles = &holdings[members[0]].targeting;
        for planned in bundles
            .iter()
            .filter(|planned| !planned.bundle.spec.depends_on.is_empty())
        {
            let entries = planned.bundle.spec.depends_on.iter().enumerate();
            let unmet = entries.filter(|(_, entry)| {
                !bundles
                    .iter()
                    .any(|other| planned.entry_means(entry, other))
            });
            let findings = unmet.filter_map(|(index, entry)| {
                let error = dangling(fleet, planned, entry)?
                    .at(planned.option_place(&["dependsOn", &index.to_string()]));
                let is_certain = fleet.has_all_repos && !fleet.members[members[0]].is_made_up;
                Some(Diagnostic {
                    severity: if is_certain {
                        Severity::Error
                    } else {
                        Severity::Warning
                    },
                    ..error
                })
            });
            for finding in findings.chain(cycle(planned, bundles)) {
                problems.extend(members.iter().map(|&member| {
                    Problem::of(planned, Some(&fleet.members[member]), finding.clone())
                }));
            }
        }
    }
    problems
}

/// Nothing if the entry may mean a bundle that could not be read.
fn dangling(fleet: &Fleet, planned: &Planned, entry: &BundleRef) -> Option<Diagnostic> {
    let unread = fleet.unknown.iter().chain(
        fleet
            .problems
            .iter()
            .filter(|problem| problem.diagnostic.is_error()),
    );
    let may_be_meant = |problem: &Problem| match &problem.bundle {
        Some(key) => {
            fleet.bundle(key).is_none()
                && (entry.name.is_empty() || path::split(key).1 == entry.name)
        }
        None => problem.git_repo.is_some(),
    };
    if unread.into_iter().any(may_be_meant) {
        return None;
    }
    let wanted = match &entry.selector {
        Some(selector) if entry.name.is_empty() => {
            format!("a bundle with the labels {}", selector.compile().ok()?)
        }
        _ => format!("the bundle `{}`", entry.name),
    };
    let error = |message| Diagnostic::error("dangling-dependency", message);
    if fleet
        .bundles
        .iter()
        .any(|other| planned.entry_means(entry, other))
    {
        return Some(
            error(format!(
                "this waits for {wanted}, which is not deployed to the same clusters"
            ))
            .hint("deploy it there too"),
        );
    }
    let unfetched = || {
        fleet
            .unknown
            .iter()
            .filter_map(|problem| Some(path::split(problem.bundle.as_ref()?).1))
    };
    let names = || {
        fleet
            .bundles
            .iter()
            .map(|other| other.bundle.name.as_str())
            .chain(unfetched())
    };
    let meant = names()
        .find(|name| name.ends_with(&format!("-{}", entry.name)))
        .or_else(|| closest(&entry.name, names()));
    Some(
        error(format!(
            "this waits for {wanted}, which no GitRepo here makes"
        ))
        .hint(match meant {
            Some(meant) => {
                format!("did you mean `{meant}`? A bundle's name starts with its GitRepo's")
            }
            None => "correct it, or give the GitRepo that makes it with -f".to_owned(),
        }),
    )
}

/// Reported once, at the first of its bundles.
fn cycle(planned: &Planned, bundles: &[&Planned]) -> Option<Diagnostic> {
    let chain = planned
        .chain_to(planned, bundles)
        .filter(|chain| chain.iter().all(|name| *name >= chain[0]))?;
    let error = Diagnostic::error(
        "dependency-cycle",
        format!(
            "these bundles wait for each other for ever: {}",
            chain.join(" -> ")
        ),
    );
    Some(
        error
            .at(planned.option_place(&["dependsOn"]))
            .hint("remove one of the `dependsOn` entries"),
    )
}
