//! Plans both sides, but only where they can differ, and groups the clusters by outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleetlab_plan::{Diagnostic, Quirk};

use super::delta::{Delta, Version};
use super::{Change, ImageChange, Report, Verb, effects};
use crate::preview::findings::grouped;
use crate::preview::fleet::documents::Provenance;
use crate::preview::fleet::{
    Deployed, Fleet, Member, Owner, Planned, Problem, Setback, State, Targeted,
};
use crate::preview::parallel;
use crate::preview::shape::{self, Shape};
use crate::preview::words::{listed, short};

/// Up to this many variants of one bundle's change are shown in full.
const VARIANTS_SHOWN: usize = 4;

/// The two sides, and for each cluster of the new one its index in the old.
pub struct Comparison<'a> {
    pub old: &'a Fleet,
    pub new: &'a Fleet,
    before: Vec<Option<usize>>,
}

/// One bundle on both sides.
struct Pair<'a> {
    key: &'a str,
    old: Option<&'a Planned>,
    new: Option<&'a Planned>,
}

/// What is kept of a difference on one cluster.
pub struct Summary {
    pub verb: Verb,
    pub shape: Shape,
    pub paused: bool,
    /// Whether it touches what other bundles can read: CRDs, and ConfigMaps or Secrets.
    supplies: [bool; 2],
    images: BTreeSet<(String, String)>,
}

enum Outcome {
    Same,
    Differs(Summary),
    Failed(Diagnostic),
    Unknown(Diagnostic),
}

/// For each cluster of the new side, the bundles that differ on it.
pub type Differences<'a> = Vec<BTreeMap<&'a str, Summary>>;

pub fn compare(old: &Fleet, new: &Fleet) -> Report {
    let before = new
        .members
        .iter()
        .map(|member| old.member_index(&member.key))
        .collect();
    let comparison = Comparison { old, new, before };
    let is_known = |problem: &Problem| {
        let same = |known: &Problem| {
            (&known.bundle, &known.diagnostic.message)
                == (&problem.bundle, &problem.diagnostic.message)
        };
        old.errors().any(|known| same(&known))
    };
    let mut errors: Vec<Problem> = new.errors().filter(|problem| !is_known(problem)).collect();
    let mut unknown = new.unknown.clone();
    let only_old = old.unknown.iter().filter(|gone| {
        !new.unknown
            .iter()
            .any(|still| (&still.bundle, &still.git_repo) == (&gone.bundle, &gone.git_repo))
    });
    unknown.extend(only_old.map(|problem| Problem {
        diagnostic: before_the_change(problem.diagnostic.clone()),
        ..problem.clone()
    }));

    let pairs = comparison.pairs();
    let mut differences: Differences<'_> = new.members.iter().map(|_| BTreeMap::new()).collect();
    // A bundle that is the same on both sides can still read what another one changes.
    for second_round in [false, true] {
        let touched: Vec<[bool; 2]> = (differences.iter())
            .map(|bundles| {
                [0, 1].map(|sort| bundles.values().any(|summary| summary.supplies[sort]))
            })
            .collect();
        let unlike: Vec<bool> = (0..new.members.len())
            .map(|index| comparison.is_unlike(index))
            .collect();
        let outcomes = |pair: &Pair<'_>| {
            let is_same = comparison.is_same(pair);
            let wanted = |&index: &usize| match (second_round, !is_same || unlike[index]) {
                (false, differs) => differs,
                (true, differs) => !differs && comparison.reads(pair, touched[index]),
            };
            comparison.outcomes(
                pair,
                &(0..new.members.len()).filter(wanted).collect::<Vec<_>>(),
            )
        };
        let all = if new.members.len() < 64 {
            parallel::map(&pairs, outcomes)
        } else {
            pairs.iter().map(outcomes).collect()
        };
        for (pair, (index, outcome)) in pairs
            .iter()
            .zip(all)
            .flat_map(|(pair, outcomes)| outcomes.into_iter().map(move |outcome| (pair, outcome)))
        {
            let problem = |diagnostic| Problem {
                bundle: Some(pair.key.into()),
                cluster: Some(new.members[index].key.clone()),
                ..Problem::new(diagnostic)
            };
            match outcome {
                Outcome::Same => {}
                Outcome::Differs(summary) => drop(differences[index].insert(pair.key, summary)),
                Outcome::Failed(error) => errors.push(problem(error)),
                Outcome::Unknown(reason) => unknown.push(problem(reason)),
            }
        }
    }

    let mut report = Report {
        assumptions: new.assumptions.clone(),
        ..Report::default()
    };
    let is_gone = |owner: &&Arc<Owner>| {
        owner.document.provenance == Provenance::Written && !new.owners.contains_key(&owner.title())
    };
    let gone = old.owners.values().filter(is_gone);
    report.assumptions.extend(
        gone.map(|owner| format!("{} is deleted, since it is no longer found", owner.title())),
    );
    for pair in &pairs {
        comparison.describe(pair, &differences, &mut report);
    }
    report.changes.sort_by_key(|change| change.change);
    let left: Vec<_> = old
        .members
        .iter()
        .filter(|member| new.member_index(&member.key).is_none())
        .map(|member| short(&member.key))
        .collect();
    if !left.is_empty() {
        let reason = format!(
            "these clusters leave the fleet, and what becomes of them is out of sight: {}",
            listed(left)
        );
        unknown.push(Problem::new(Diagnostic::warning("cluster-removed", reason)));
    }
    report.losses = effects::play_all(&comparison, &differences, &mut errors, &mut unknown);
    (report.errors, report.unknown) = (grouped(errors), grouped(unknown));
    report
}

fn before_the_change(mut reason: Diagnostic) -> Diagnostic {
    reason.message = format!("before the change: {}", reason.message);
    reason
}

impl<'a> Comparison<'a> {
    /// A cluster of the new side, as the old side has it.
    pub fn old_member(&self, index: usize) -> Option<&'a Member> {
        Some(&self.old.members[self.before[index]?])
    }

    /// The bundles about which both sides can speak.
    fn pairs(&self) -> Vec<Pair<'a>> {
        let keys: BTreeSet<&str> = self
            .old
            .bundles
            .iter()
            .chain(&self.new.bundles)
            .map(|planned| planned.key.as_str())
            .collect();
        let pairs = keys.into_iter().map(|key| Pair {
            key,
            old: self.old.bundle(key),
            new: self.new.bundle(key),
        });
        let comparable = pairs.filter(|pair| match (pair.old, pair.new) {
            (Some(old), None) => !is_out_of_sight(self.new, self.old, old),
            (None, Some(new)) => !self.old.unknown.iter().any(|problem| problem.covers(new)),
            (_, new) => new.is_some_and(|new| new.targeting.is_ok()),
        });
        comparable.collect()
    }

    fn is_unlike(&self, index: usize) -> bool {
        self.old_member(index)
            .is_none_or(|old| !old.is_like(&self.new.members[index]))
    }

    fn is_same(&self, pair: &Pair<'_>) -> bool {
        self.old.profile.quirks() == self.new.profile.quirks()
            && pair.old.zip(pair.new).is_some_and(|(old, new)| {
                (&old.bundle.spec, &old.rules, &old.workspaces)
                    == (&new.bundle.spec, &new.rules, &new.workspaces)
            })
    }

    /// Whether a bundle may read what has changed on a cluster, or on the management cluster.
    fn reads(&self, pair: &Pair<'_>, [crds, data]: [bool; 2]) -> bool {
        let Some(planned) = pair.new else {
            return false;
        };
        let layers = || planned.bundle.spec.layers().map(|(_, options)| options);
        layers().any(|options| {
            !options.downstream_resources.is_empty()
                || data && !options.helm().values_from.is_empty()
        }) || (crds || data) && planned.mentions().lookups
            || crds && planned.mentions().api_versions
    }

    fn targets(&self, pair: &Pair<'_>) -> [Vec<Targeted>; 2] {
        [(self.old, pair.old), (self.new, pair.new)].map(|(fleet, planned)| {
            planned
                .map(|planned| fleet.targets(planned))
                .unwrap_or_default()
        })
    }

    fn outcomes(&self, pair: &Pair<'_>, members: &[usize]) -> Vec<(usize, Outcome)> {
        if members.is_empty() {
            return Vec::new();
        }
        let [old_targets, new_targets] = self.targets(pair);
        parallel::map(members, |&index| {
            let old = pair.old.zip(self.before[index]).and_then(|(planned, at)| {
                self.old
                    .deploy(planned, &self.old.members[at], &old_targets[at])
            });
            let new = pair.new.and_then(|planned| {
                self.new
                    .deploy(planned, &self.new.members[index], &new_targets[index])
            });
            (index, self.outcome(pair, index, old, new))
        })
    }

    fn outcome(
        &self,
        pair: &Pair<'_>,
        index: usize,
        old: Option<Result<Deployed, Setback>>,
        new: Option<Result<Deployed, Setback>>,
    ) -> Outcome {
        let (old, new) = match (old, new) {
            (Some(Err(Setback::Failed(known))), Some(Err(Setback::Failed(error))))
                if known.message == error.message =>
            {
                return Outcome::Same;
            }
            (_, Some(Err(Setback::Failed(error)))) => return Outcome::Failed(error),
            (_, Some(Err(Setback::Unknown(reason)))) => return Outcome::Unknown(reason),
            (_, Some(Err(Setback::HeldBack | Setback::Unpartitioned))) => return Outcome::Same,
            (Some(Err(Setback::Unknown(reason))), _) => {
                return Outcome::Unknown(before_the_change(reason));
            }
            (old, new) => (old.and_then(Result::ok), new.and_then(Result::ok)),
        };
        let Some(delta) = self
            .delta(index, old.as_ref(), new.as_ref())
            .filter(|_| old.is_some() || new.is_some())
        else {
            return Outcome::Same;
        };
        let member = &self.new.members[index];
        let paused = delta.verb != Verb::Removed
            && (member.paused || pair.new.is_some_and(|planned| planned.bundle.spec.paused));
        let supplies = |kinds: &[&str]| {
            let [old, new] = [&old, &new].map(|side| {
                side.iter()
                    .flat_map(Deployed::all_objects)
                    .filter(|object| kinds.contains(&fleetlab_manifest::object::kind(object)))
            });
            !old.eq(new)
        };
        Outcome::Differs(Summary {
            verb: delta.verb,
            shape: delta.shape(member).and(Shape {
                outline: paused.into(),
                exact: 0,
            }),
            images: delta.images(),
            supplies: [
                supplies(&["CustomResourceDefinition"]),
                supplies(&["ConfigMap", "Secret"]),
            ],
            paused,
        })
    }

    fn delta<'d>(
        &'d self,
        index: usize,
        old: Option<&'d Deployed>,
        new: Option<&'d Deployed>,
    ) -> Option<Delta<'d>> {
        let old = old
            .zip(self.old_member(index))
            .map(|(deployed, member)| Version {
                fleet: self.old,
                member,
                deployed,
            });
        Delta::new(
            old,
            new.map(|deployed| Version {
                fleet: self.new,
                member: &self.new.members[index],
                deployed,
            }),
        )
    }

    /// A bundle's deployment on one cluster, on each side where it has one.
    pub fn deployments(&self, key: &str, index: usize) -> [Option<(&'a Planned, Deployed)>; 2] {
        [
            (self.old, self.old_member(index)),
            (self.new, Some(&self.new.members[index])),
        ]
        .map(|(fleet, member)| {
            let (planned, member) = (fleet.bundle(key)?, member?);
            Some((planned, fleet.deployed(planned, member)?))
        })
    }

    fn describe(&self, pair: &Pair<'_>, differences: &Differences<'_>, report: &mut Report) {
        let summaries: BTreeMap<usize, &Summary> = differences
            .iter()
            .enumerate()
            .filter_map(|(index, bundles)| Some((index, bundles.get(pair.key)?)))
            .collect();
        let key_of = |index: &usize| self.new.members[*index].key.clone();
        let mut images: BTreeMap<&(String, String), Vec<String>> = BTreeMap::new();
        for (index, summary) in summaries.iter().filter(|(_, summary)| !summary.paused) {
            summary
                .images
                .iter()
                .for_each(|change| images.entry(change).or_default().push(key_of(index)));
        }
        let images = images
            .into_iter()
            .map(|((from, to), clusters)| ImageChange {
                from: from.clone(),
                to: to.clone(),
                bundle: pair.key.into(),
                clusters,
            });
        report.images.extend(images);

        let shapes: Vec<_> = summaries
            .iter()
            .map(|(index, summary)| (*index, summary.shape))
            .collect();
        for group in shape::groups(&shapes, VARIANTS_SHOWN) {
            let first = summaries[&group[0]];
            let [old, new] = self
                .deployments(pair.key, group[0])
                .map(|side| side.map(|(_, deployed)| deployed));
            let old = old.filter(|_| first.verb != Verb::Added);
            report.changes.push(Change {
                bundle: pair.key.into(),
                change: first.verb,
                uniform: group
                    .iter()
                    .all(|index| summaries[index].shape == first.shape),
                paused: first.paused,
                objects: self
                    .delta(group[0], old.as_ref(), new.as_ref())
                    .map(|delta| delta.objects())
                    .unwrap_or_default(),
                clusters: group.iter().map(key_of).collect(),
            });
        }
    }
}

/// Whether a bundle of the old side is missing from the new one only because something could not
/// be read there, or would be refused. Fleet deletes nothing then.
fn is_out_of_sight(new: &Fleet, old: &Fleet, planned: &Planned) -> bool {
    if new.unknown.iter().any(|problem| problem.covers(planned)) {
        return true;
    }
    match (
        new.owners.get(&planned.owner.title()),
        &planned.owner.document.provenance,
    ) {
        (Some(owner), _) => match owner.state {
            State::Read => false,
            State::Empty => !new.profile.includes(Quirk::NoBundlesUninstallsAll),
            State::Refused | State::Unavailable => true,
        },
        (None, Provenance::Deployed(parent)) if *parent != planned.key => {
            match new.bundle(parent) {
                Some(parent) => {
                    parent.targeting.is_err()
                        || new
                            .deployments(parent, |_, outcome| outcome.is_err())
                            .contains(&Some(true))
                }
                None => old.bundle(parent).is_some_and(|parent| {
                    parent.owner.title() != planned.owner.title()
                        && is_out_of_sight(new, old, parent)
                }),
            }
        }
        (None, _) => false,
    }
}
