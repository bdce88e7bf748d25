//! How many pods of each version of its template a workload has.

use fleetlab_manifest::{json, object::ObjectId};
use jiff::Timestamp;
use serde_json::Value;

use super::status::{after, is_due};
use crate::builtin::Context;
use crate::rules::json::Json;

/// The versions of one workload's pod template, the current one last.
#[derive(Default)]
pub(super) struct Rollout {
    uid: Box<str>,
    pub revisions: Vec<Revision>,
}

pub(super) struct Revision {
    pub number: i64,
    pub hash: String,
    /// As JSON text, which takes a tenth of the memory of a parsed one.
    template: Box<[u8]>,
    pub pods: i64,
    /// When its pods started to run. They do not while an image crashes.
    running_since: Option<Timestamp>,
    /// Whether they have run for `minReadySeconds`.
    available: bool,
}

/// How pods of a new template take the place of the old ones.
#[derive(Clone, Copy)]
pub(super) struct Strategy {
    /// How many pods there may be beyond those wanted.
    pub surge: i64,
    /// How many of those wanted may be unavailable.
    pub unavailable: i64,
    /// How many old pods stay in any case.
    pub kept: i64,
}

impl Revision {
    pub fn template(&self) -> Value {
        serde_json::from_slice(&self.template).unwrap_or_default()
    }

    pub fn ready(&self) -> i64 {
        self.running_since.map_or(0, |_| self.pods)
    }

    pub fn available(&self) -> i64 {
        if self.available { self.pods } else { 0 }
    }
}

impl Rollout {
    /// Takes a workload's rollout out of the state, to be put back with [`Self::keep`].
    pub fn take(context: &mut Context, workload: &Value) -> Self {
        let uid = workload["metadata"]["uid"].text();
        let known = context.state().rollouts.remove(&ObjectId::of(workload));
        known
            .filter(|rollout| *rollout.uid == *uid)
            .unwrap_or_else(|| Self {
                uid: uid.into(),
                ..Self::default()
            })
    }

    pub fn keep(self, context: &mut Context, id: ObjectId) {
        context.state().rollouts.insert(id, self);
    }

    /// Makes the workload's template the current revision.
    pub fn adopt(&mut self, workload: &Value) {
        let template = json::to_vec(&workload["spec"]["template"]);
        let number = self
            .revisions
            .last()
            .map_or(1, |current| current.number + 1);
        match self
            .revisions
            .iter()
            .position(|revision| *revision.template == template)
        {
            Some(index) if index + 1 == self.revisions.len() => {}
            Some(index) => {
                let earlier = self.revisions.remove(index);
                self.revisions.push(Revision { number, ..earlier });
            }
            None => {
                // Most workloads never get a second one.
                self.revisions.reserve_exact(1);
                self.revisions.push(Revision {
                    number,
                    hash: hash(&template),
                    template: template.into(),
                    pods: 0,
                    running_since: None,
                    available: false,
                });
            }
        }
    }

    /// Rolls towards `wanted` pods of the current revision, as far as their health allows.
    pub fn advance(
        &mut self,
        context: &mut Context,
        workload: &Value,
        wanted: i64,
        strategy: Strategy,
    ) {
        let newest = self.revisions.len().saturating_sub(1);
        for (index, revision) in self.revisions.iter_mut().enumerate() {
            if index != newest && revision.pods == 0 {
                (revision.running_since, revision.available) = (None, false);
                continue;
            }
            let crashes = context.has_crashing_images()
                && super::crashes(context, &revision.template()["spec"]);
            revision.running_since =
                (!crashes).then(|| revision.running_since.unwrap_or(context.now()));
            let matures = revision
                .running_since
                .map(|since| after(since, workload["spec"]["minReadySeconds"].int()));
            revision.available = matures.is_some_and(|moment| is_due(context, workload, moment));
        }
        let Some((current, older)) = self.revisions.split_last_mut() else {
            return;
        };
        let mut needed = if current.available {
            0
        } else {
            wanted - strategy.unavailable
        };
        let mut kept = strategy.kept.min(wanted);
        let mut old_pods = 0;
        for revision in older.iter_mut().rev() {
            revision.pods = revision
                .pods
                .min(kept)
                .max(revision.available().min(needed))
                .max(0);
            needed -= revision.available();
            kept -= revision.pods;
            old_pods += revision.pods;
        }
        let room = if current.available {
            wanted
        } else {
            wanted + strategy.surge
        };
        current.pods = (room - old_pods).clamp(0, wanted);

        let limit = workload["spec"]["revisionHistoryLimit"]
            .as_i64()
            .unwrap_or(0);
        let mut excess = older.iter().filter(|revision| revision.pods == 0).count() as i64 - limit;
        self.revisions.retain(|revision| {
            excess -= i64::from(revision.pods == 0);
            revision.pods > 0 || excess < 0
        });
    }

    /// The revision that pods are rolled towards. There is one once a template has been adopted.
    pub fn current(&self) -> &Revision {
        &self.revisions[self.revisions.len() - 1]
    }

    /// Adds up a count over all revisions.
    pub fn sum(&self, count: fn(&Revision) -> i64) -> i64 {
        self.revisions.iter().map(count).sum()
    }
}

/// A count, or a percentage of `total`.
pub(super) fn share(amount: &Value, total: i64, round_up: bool) -> i64 {
    match amount.text().trim_end_matches('%').parse::<i64>() {
        Ok(percent) => {
            percent
                .saturating_mul(total)
                .saturating_add(if round_up { 99 } else { 0 })
                / 100
        }
        Err(_) => amount.int(),
    }
}

/// FNV-1a, spelled in the characters that Kubernetes uses for it.
fn hash(text: &[u8]) -> String {
    let sum = text.iter().fold(0x811c_9dc5_u32, |sum, &byte| {
        (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    sum.to_string()
        .bytes()
        .map(|digit| char::from(b"456789bcdf"[usize::from(digit - b'0')]))
        .collect()
}
