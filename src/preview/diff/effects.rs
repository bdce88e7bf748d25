//! Plays the old state and then the new one in the simulator, on one cluster of each shape.

use std::collections::{BTreeMap, BTreeSet};

use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::Diagnostic;

use super::compare::{Comparison, Differences, Summary};
use super::delta::title;
use super::{Fate, Loss, Verb};
use crate::preview::fleet::{Deployed, Planned, Problem, Setback};
use crate::preview::parallel;
use crate::preview::play::{Groundwork, MOST_PLAYS, Part, Rest, play, too_many_shapes};
use crate::preview::secrets::Secrets;
use crate::preview::shape::{self, Shape};

/// Removing one of these takes other bundles' objects with it.
const CONTAINERS: [&str; 2] = ["CustomResourceDefinition", "Namespace"];

/// Objects of these kinds take data with them, so they are listed first.
const PRECIOUS: [&str; 5] = [
    "Namespace",
    "CustomResourceDefinition",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "StatefulSet",
];

type Rendered<'a> = (&'a Planned, Deployed);

/// What one play showed.
#[derive(Default)]
struct Effects {
    /// Each with its object and bundle.
    losses: Vec<(Fate, String, String)>,
    errors: Vec<Problem>,
    unknown: Vec<Problem>,
}

/// Returns the losses, and adds to the errors and to what is unknown.
pub fn play_all(
    comparison: &Comparison<'_>,
    differences: &Differences<'_>,
    errors: &mut Vec<Problem>,
    unknown: &mut Vec<Problem>,
) -> Vec<Loss> {
    let members = &comparison.new.members;
    let shapes = differences
        .iter()
        .enumerate()
        .filter(|(_, bundles)| bundles.values().any(|summary| !summary.paused))
        .map(|(index, bundles)| {
            let each = bundles.iter().map(|(key, summary)| {
                summary.shape.and(Shape {
                    outline: shape::hash(key),
                    exact: 0,
                })
            });
            (index, each.fold(members[index].shape(), Shape::and))
        });
    let groups = shape::groups(&shapes.collect::<Vec<_>>(), MOST_PLAYS / 2);
    let (played, skipped) = groups.split_at(groups.len().min(MOST_PLAYS));
    unknown.extend(
        skipped
            .iter()
            .flatten()
            .map(|&index| too_many_shapes(&members[index].key)),
    );

    let mut losses: BTreeMap<(Fate, bool, String, String), Vec<String>> = BTreeMap::new();
    for (group, effects) in played.iter().zip(parallel::map(played, |group| {
        effects(comparison, group[0], &differences[group[0]])
    })) {
        let keys = || group.iter().map(|&index| members[index].key.clone());
        for (fate, object, bundle) in effects.losses {
            let is_plain = !PRECIOUS.contains(&object.split(' ').next().unwrap_or_default());
            losses
                .entry((fate, is_plain, bundle, object))
                .or_default()
                .extend(keys());
        }
        for (found, all) in [
            (effects.errors, &mut *errors),
            (effects.unknown, &mut *unknown),
        ] {
            all.extend(found.iter().flat_map(|problem| {
                keys().map(|key| Problem {
                    cluster: Some(key),
                    ..problem.clone()
                })
            }));
        }
    }
    losses
        .into_iter()
        .map(|((fate, _, bundle, object), clusters)| Loss {
            fate,
            object,
            bundle,
            clusters,
        })
        .collect()
}

fn effects(
    comparison: &Comparison<'_>,
    index: usize,
    differences: &BTreeMap<&str, Summary>,
) -> Effects {
    let (fleet, member) = (comparison.new, &comparison.new.members[index]);
    let ids =
        |(_, deployed): &Rendered<'_>| fleet.ids(member, deployed).collect::<BTreeSet<ObjectId>>();
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for (key, summary) in differences.iter().filter(|(_, summary)| !summary.paused) {
        let [before, after] = comparison.deployments(key, index);
        old.extend(before.filter(|_| summary.verb != Verb::Added));
        new.extend(after);
    }
    // Of the bundles that stay as they are, those take part that the change can touch.
    let touched: BTreeSet<ObjectId> = old.iter().chain(&new).flat_map(ids).collect();
    let kept: BTreeSet<ObjectId> = new.iter().flat_map(ids).collect();
    let drops_container = touched
        .difference(&kept)
        .any(|id| CONTAINERS.contains(&id.kind.as_str()))
        || differences
            .values()
            .any(|summary| summary.verb == Verb::Removed)
            && touched
                .iter()
                .any(|id| CONTAINERS.contains(&id.kind.as_str()));
    let others = comparison.old.bundles.iter().filter(|planned| {
        !planned.is_guess
            && differences
                .get(planned.key.as_str())
                .is_none_or(|summary| summary.paused)
    });
    let others = others.filter_map(|planned| {
        let member = comparison.old_member(index)?;
        Some((planned, comparison.old.deployed(planned, member)?))
    });
    let others: Vec<Rendered<'_>> = others
        .filter(|other| drops_container || !ids(other).is_disjoint(&touched))
        .collect();

    let sets = [&old, &new].map(|own| {
        own.iter()
            .chain(&others)
            .map(|(planned, deployed)| Part { planned, deployed })
            .collect::<Vec<_>>()
    });
    let deployments: Vec<&Deployed> = old
        .iter()
        .chain(&new)
        .chain(&others)
        .map(|(_, deployed)| deployed)
        .collect();
    let secrets = Secrets::of(deployments.iter().copied(), fleet.show_secrets);
    let mut effects = Effects::default();
    let not_simulated =
        |reason: String| Diagnostic::warning("not-simulated", secrets.text(&reason));
    let rests = match play(
        fleet,
        member,
        &Groundwork::new(fleet, member, &deployments),
        &sets,
    ) {
        Ok(rests) => rests,
        Err(error) => {
            effects.unknown.push(Problem::new(not_simulated(format!(
                "the change could not be simulated, so what it deletes is unknown: {error:#}"
            ))));
            return effects;
        }
    };
    let (before, after) = (&rests[0], &rests[1]);
    let wanted: BTreeSet<ObjectId> = kept
        .into_iter()
        .chain(others.iter().flat_map(ids))
        .collect();
    let mut seen = BTreeSet::new();
    for part in &sets[0] {
        let own = part
            .deployed
            .release
            .objects
            .iter()
            .map(|object| fleet.id(member, &part.deployed.release, &object.value));
        let fates = own.filter(|id| seen.insert(id.clone())).filter_map(|id| {
            Some((
                fate(&id, before, after, &wanted)?,
                secrets.name(&title(&id)),
            ))
        });
        effects
            .losses
            .extend(fates.map(|(fate, object)| (fate, object, part.planned.key.clone())));
        let is_changed = differences.contains_key(part.planned.key.as_str());
        if let Some(message) = before
            .failures
            .get(&part.planned.key)
            .filter(|_| is_changed)
        {
            let reason = not_simulated(format!(
                "before the change it does not install in the simulator, so its losses may be incomplete: {message}"
            ));
            effects
                .unknown
                .push(Problem::of(part.planned, None, reason));
        }
    }
    for part in &sets[1] {
        let key = &part.planned.key;
        let Some(message) = after
            .failures
            .get(key)
            .filter(|_| !before.failures.contains_key(key))
        else {
            continue;
        };
        let problem = |diagnostic| Problem::of(part.planned, None, secrets.diagnostic(diagnostic));
        match part.setback(member, message) {
            Setback::Failed(error) => effects.errors.push(problem(error)),
            Setback::Unknown(reason) => effects.unknown.push(problem(reason)),
            Setback::HeldBack | Setback::Unpartitioned => {}
        }
    }
    effects
}

fn fate(id: &ObjectId, before: &Rest, after: &Rest, wanted: &BTreeSet<ObjectId>) -> Option<Fate> {
    match (before.objects.get(id)?, after.objects.get(id)) {
        (_, None) => Some(Fate::Deleted),
        (old, Some(new)) if old != new => Some(Fate::Reinstalled),
        _ => (!wanted.contains(id)).then_some(Fate::Orphaned),
    }
}
