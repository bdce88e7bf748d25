//! A fresh install in the simulator, on one cluster of each shape.

use std::collections::BTreeSet;

use fleetlab_plan::Diagnostic;

use super::{Holdings, Tally};
use crate::preview::fleet::{Fleet, Member, Problem, Setback};
use crate::preview::play::{Groundwork, MOST_PLAYS, Part, play, too_many_shapes};
use crate::preview::secrets::Secrets;
use crate::preview::words::listed;
use crate::preview::{parallel, shape};

/// Adds what the controller fails at, and returns what had to be assumed.
pub fn check(fleet: &Fleet, holdings: &[Holdings<'_>], tally: &mut Tally) -> Vec<String> {
    let busy = holdings
        .iter()
        .enumerate()
        .filter(|(_, holdings)| !holdings.targeting.is_empty());
    let shapes: Vec<_> = busy
        .map(|(index, holdings)| (index, holdings.shape.and(fleet.members[index].shape())))
        .collect();
    let groups = shape::groups(&shapes, MOST_PLAYS / 2);
    let (played, skipped) = groups.split_at(groups.len().min(MOST_PLAYS));
    tally.unknown.extend(
        skipped
            .iter()
            .flatten()
            .map(|&index| too_many_shapes(&fleet.members[index].key)),
    );

    let installs = parallel::map(played, |group| {
        install(fleet, &fleet.members[group[0]], &holdings[group[0]])
    });
    let (mut kinds, mut namespaces) = (BTreeSet::new(), BTreeSet::new());
    for (group, (groundwork, found)) in played.iter().zip(installs) {
        kinds.extend(groundwork.assumed_kinds);
        namespaces.extend(groundwork.assumed_namespaces);
        for (problems, all) in [
            (found.problems, &mut tally.problems),
            (found.unknown, &mut tally.unknown),
        ] {
            let on = |problem: &Problem, index: usize| Problem {
                cluster: Some(fleet.members[index].key.clone()),
                ..problem.clone()
            };
            all.extend(
                problems
                    .iter()
                    .flat_map(|problem| group.iter().map(move |&index| on(problem, index))),
            );
        }
    }
    let kinds = (!kinds.is_empty()).then(|| {
        format!(
            "kinds that no bundle defines are installed, with any fields: {}",
            listed(&kinds)
        )
    });
    let namespaces = (!namespaces.is_empty()).then(|| {
        format!(
            "namespaces that no bundle creates exist: {}",
            listed(&namespaces)
        )
    });
    kinds.into_iter().chain(namespaces).collect()
}

fn install(fleet: &Fleet, member: &Member, holdings: &Holdings<'_>) -> (Groundwork, Tally) {
    let rendered = holdings
        .targeting
        .iter()
        .filter(|planned| !planned.is_guess);
    let rendered = rendered.filter_map(|planned| {
        Some((
            *planned,
            fleet
                .deploy(planned, member, &fleet.target(planned, member))?
                .ok()?,
        ))
    });
    let rendered: Vec<_> = rendered.collect();
    let parts: Vec<Part<'_>> = rendered
        .iter()
        .map(|(planned, deployed)| Part { planned, deployed })
        .collect();
    let deployments: Vec<_> = parts.iter().map(|part| part.deployed).collect();
    let groundwork = Groundwork::new(fleet, member, &deployments);
    let secrets = Secrets::of(deployments.iter().copied(), fleet.show_secrets);
    let mut tally = Tally::default();
    match play(fleet, member, &groundwork, std::slice::from_ref(&parts)) {
        Ok(rests) => {
            for part in &parts {
                let Some(message) = rests[0].failures.get(&part.planned.key) else {
                    continue;
                };
                let problem =
                    |diagnostic| Problem::of(part.planned, None, secrets.diagnostic(diagnostic));
                match part.setback(member, message) {
                    Setback::Failed(error) => tally.problems.push(problem(error)),
                    Setback::Unknown(reason) => tally.unknown.push(problem(reason)),
                    Setback::HeldBack | Setback::Unpartitioned => {}
                }
            }
        }
        Err(error) => {
            let reason = secrets.text(&format!("an install could not be simulated: {error:#}"));
            tally
                .unknown
                .push(Problem::new(Diagnostic::warning("not-simulated", reason)));
        }
    }
    (groundwork, tally)
}
