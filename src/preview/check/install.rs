//! A fresh install in the simulator, on one cluster of each shape.
//!
//! Deployments that cannot affect each other are independent, so each knot of those that can is
//! played once, however many shapes of cluster have it.

use std::collections::{BTreeMap, BTreeSet};

use fleetlab_manifest::object::{self, ObjectId};
use fleetlab_plan::Diagnostic;

use super::{Holdings, Tally};
use crate::preview::fleet::{Deployed, Fleet, Member, Planned, Problem, Setback};
use crate::preview::play::{Groundwork, MOST_PLAYS, Part, play, too_many_shapes};
use crate::preview::secrets::Secrets;
use crate::preview::words::listed;
use crate::preview::{parallel, shape};

/// A deployment, with a hash of the knot that it is in.
struct Tied<'a> {
    planned: &'a Planned,
    deployed: Deployed,
    knot: u64,
}

/// What became of the knots that one cluster played.
struct Played {
    groundwork: Groundwork,
    /// By knot and bundle.
    failures: BTreeMap<(u64, String), Result<String, String>>,
}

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
    let (groups, skipped) = groups.split_at(groups.len().min(MOST_PLAYS));
    tally.unknown.extend(
        skipped
            .iter()
            .flatten()
            .map(|&index| too_many_shapes(&fleet.members[index].key)),
    );

    let member = |group: &Vec<usize>| &fleet.members[group[0]];
    let all = parallel::map(groups, |group| {
        tied(fleet, member(group), &holdings[group[0]])
    });
    let mut seen = BTreeSet::new();
    let firsts = groups.iter().zip(&all).map(|(group, own)| {
        let first: Vec<&Tied<'_>> = own
            .iter()
            .filter(|tied| !seen.contains(&tied.knot))
            .collect();
        seen.extend(first.iter().map(|tied| tied.knot));
        (member(group), first)
    });
    let firsts: Vec<_> = firsts.filter(|(_, first)| !first.is_empty()).collect();
    let (mut failures, mut kinds, mut namespaces) =
        (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
    for played in parallel::map(&firsts, |(member, first)| install(fleet, member, first)) {
        failures.extend(played.failures);
        kinds.extend(played.groundwork.assumed_kinds);
        namespaces.extend(played.groundwork.assumed_namespaces);
    }

    for (group, own) in groups.iter().zip(&all) {
        for Tied {
            planned,
            deployed,
            knot,
        } in own
        {
            for name in created_namespaces(deployed) {
                namespaces.remove(name);
            }
            let Some(failure) = failures.get(&(*knot, planned.key.clone())) else {
                continue;
            };
            for member in group.iter().map(|&index| &fleet.members[index]) {
                let problem = |diagnostic| Problem::of(planned, Some(member), diagnostic);
                match failure
                    .as_ref()
                    .map(|message| Part { planned, deployed }.setback(member, message))
                {
                    Ok(Setback::Failed(error)) => tally.problems.push(problem(error)),
                    Ok(Setback::Unknown(reason)) => tally.unknown.push(problem(reason)),
                    Ok(Setback::HeldBack | Setback::Unpartitioned) => {}
                    Err(cause) => tally
                        .unknown
                        .push(problem(Diagnostic::warning("not-simulated", cause))),
                }
            }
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

fn created_namespaces(deployed: &Deployed) -> impl Iterator<Item = &str> {
    let declared = deployed
        .all_objects()
        .filter(|object| object::kind(object) == "Namespace")
        .map(object::name);
    declared.chain(
        (deployed.options.create_namespace != Some(false))
            .then_some(deployed.release.namespace.as_str()),
    )
}

/// A cluster's deployments. Two are in one knot if they share an object or a release, if one
/// declares the other's namespace, or if one that may bring CRDs waits for the other.
fn tied<'a>(fleet: &Fleet, member: &Member, holdings: &Holdings<'a>) -> Vec<Tied<'a>> {
    let rendered = holdings
        .targeting
        .iter()
        .filter(|planned| !planned.is_guess)
        .filter_map(|&planned| {
            let deployed = fleet.deployed(planned, member)?;
            Some(Tied {
                planned,
                deployed,
                knot: 0,
            })
        });
    let mut all: Vec<Tied<'a>> = rendered.collect();
    let mut leaders: Vec<usize> = (0..all.len()).collect();
    let mut tie = |a: usize, b: usize| {
        let (from, to) = (leaders[a], leaders[b]);
        leaders
            .iter_mut()
            .filter(|leader| **leader == from)
            .for_each(|leader| *leader = to);
    };
    let mut holders: BTreeMap<ObjectId, usize> = BTreeMap::new();
    for (index, Tied { deployed, .. }) in all.iter().enumerate() {
        let release = ObjectId::new("", "", &deployed.release.namespace, &deployed.release.name);
        for id in fleet.ids(member, deployed).chain([release]) {
            holders
                .insert(id, index)
                .into_iter()
                .for_each(|other| tie(index, other));
        }
    }
    for (
        index,
        Tied {
            planned, deployed, ..
        },
    ) in all.iter().enumerate()
    {
        let declaring = holders
            .get(&ObjectId::new(
                "",
                "Namespace",
                "",
                &deployed.release.namespace,
            ))
            .copied();
        let awaited = (0..all.len())
            .filter(|&other| planned.depends_on(all[other].planned) && planned.mentions().crds);
        awaited.chain(declaring).for_each(|other| tie(index, other));
    }
    let mut knots = vec![member.shape().outline; all.len()];
    for (
        Tied {
            planned, deployed, ..
        },
        &leader,
    ) in all.iter().zip(&leaders)
    {
        let (release, options) = (&deployed.release, &deployed.options);
        let own = (
            &planned.key,
            &release.namespace,
            &options.namespace_labels,
            deployed.all_objects().collect::<Vec<_>>(),
        );
        knots[leader] = shape::hash((knots[leader], own));
    }
    all.iter_mut()
        .zip(leaders)
        .for_each(|(tied, leader)| tied.knot = knots[leader]);
    all
}

fn install(fleet: &Fleet, member: &Member, deployments: &[&Tied<'_>]) -> Played {
    let parts: Vec<Part<'_>> = deployments
        .iter()
        .map(|tied| Part {
            planned: tied.planned,
            deployed: &tied.deployed,
        })
        .collect();
    let deployed: Vec<&Deployed> = parts.iter().map(|part| part.deployed).collect();
    let groundwork = Groundwork::new(fleet, member, &deployed);
    let rests = play(fleet, member, &groundwork, std::slice::from_ref(&parts));
    let secrets = Secrets::of(deployed.iter().copied(), fleet.show_secrets);
    let failures = deployments.iter().filter_map(|Tied { planned, knot, .. }| {
        let failure = match &rests {
            Ok(rests) => Ok(secrets.text(rests[0].failures.get(&planned.key)?)),
            Err(error) => {
                Err(secrets.text(&format!("an install could not be simulated: {error:#}")))
            }
        };
        Some(((*knot, planned.key.clone()), failure))
    });
    Played {
        failures: failures.collect(),
        groundwork,
    }
}
