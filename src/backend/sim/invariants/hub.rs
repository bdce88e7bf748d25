//! The invariants about Fleet's own objects on the management cluster.

use std::collections::BTreeMap;

use fleetlab_controller::api::names::label;
use fleetlab_manifest::object::ObjectId;
use fleetlab_sim::{Entry, Verb};

use super::{Author, FLEET, Invariant, Rest, Violations};

#[derive(Default)]
pub(super) struct Hub {
    /// How many steps have acted since the last rest,
    pub actions: usize,
    /// and how many writes they have made. A deletion counts as two: it asks for what follows.
    user_writes: usize,
    /// What the manager has deleted since the last rest,
    deleted: BTreeMap<ObjectId, Entry>,
    /// and of that, what it has made again.
    recreated: Vec<Entry>,
    /// How many objects were made from each GitRepo, HelmOp and Bundle, or name each Content.
    dependants: BTreeMap<ObjectId, usize>,
    /// The GitRepos, HelmOps and Bundles that have gone since the last rest.
    gone: BTreeMap<ObjectId, Entry>,
    contents: BTreeMap<ObjectId, Entry>,
    /// What finalizers hold back, with the write that deleted it and the last one.
    terminating: BTreeMap<ObjectId, [Entry; 2]>,
}

fn is_fleets(finalizer: &str) -> bool {
    finalizer.starts_with("fleet.cattle.io/")
}

/// What a Bundle or a BundleDeployment depends on, by its labels.
fn sources<'a>(entry: &Entry, label: impl Fn(&str) -> Option<&'a str>) -> [Option<ObjectId>; 2] {
    let id = |kind, namespace: Option<&str>, key| {
        Some(ObjectId::new(FLEET, kind, namespace?, label(key)?))
    };
    match entry.kind() {
        "Bundle" => [
            id("GitRepo", Some(entry.namespace()), label::REPO_NAME),
            id("HelmOp", Some(entry.namespace()), label::HELM_OP_NAME),
        ],
        _ => [
            id("Bundle", label(label::BUNDLE_NAMESPACE), label::BUNDLE_NAME),
            id("Content", Some(""), label::CONTENT_NAME),
        ],
    }
}

impl Hub {
    pub fn user_wrote(&mut self, entry: &Entry) {
        self.user_writes += 1 + usize::from(entry.deletes() || entry.verb == Verb::Delete);
    }

    pub fn wrote(&mut self, entry: &Entry, author: Author, violations: &mut Violations) {
        if entry.is_terminating() {
            let writes = self.terminating.entry(entry.id());
            writes.or_insert_with(|| [entry.clone(), entry.clone()])[1] = entry.clone();
        } else if entry.verb == Verb::Delete && !entry.deletes() {
            self.terminating.remove(&entry.id());
        }
        if entry.group() != FLEET {
            return;
        }
        let [before, after] = entry.finalizers();
        let lost = (before.iter()).find(|it| !is_fleets(it) && !after.contains(it));
        if let (Author::Controller, Some(lost)) = (author, lost) {
            let what = format!("{} lost the finalizer {lost}", entry.id());
            violations.add(Invariant::Foreign, what, entry);
        }
        if matches!(entry.kind(), "Bundle" | "BundleDeployment") {
            self.count_dependant(entry);
            if author == Author::Controller && entry.deletes() {
                self.deleted.insert(entry.id(), entry.clone());
            } else if author == Author::Controller && entry.verb == Verb::Create {
                self.recreated.extend(self.deleted.remove(&entry.id()));
            }
        }
        // Whoever lifts a finalizer by hand asks for the clean-up to be skipped.
        let is_forced = author == Author::User && !entry.deletes();
        match (entry.kind(), entry.verb) {
            ("Content", Verb::Create) => drop(self.contents.insert(entry.id(), entry.clone())),
            ("Content", Verb::Delete) => drop(self.contents.remove(&entry.id())),
            ("GitRepo" | "HelmOp" | "Bundle", Verb::Create) => drop(self.gone.remove(&entry.id())),
            ("GitRepo" | "HelmOp" | "Bundle", Verb::Delete) if !is_forced => {
                self.gone.insert(entry.id(), entry.clone());
            }
            _ => {}
        }
    }

    /// One that is being deleted no longer counts.
    fn count_dependant(&mut self, entry: &Entry) {
        let lives = entry.verb != Verb::Delete && !entry.is_terminating();
        let lived = entry.deletes() || (entry.verb == Verb::Update && lives);
        let keys = [label::REPO_NAME, label::HELM_OP_NAME, label::CONTENT_NAME];
        let is_kept = |key: &&str| entry.label(key) == entry.label_before(key);
        if lives == lived && keys.iter().all(is_kept) {
            return;
        }
        let old = sources(entry, |key| entry.label_before(key).filter(|_| lived));
        for source in old.into_iter().flatten() {
            match self.dependants.get_mut(&source) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.dependants.remove(&source)),
            }
        }
        let new = sources(entry, |key| entry.label(key).filter(|_| lives));
        for source in new.into_iter().flatten() {
            *self.dependants.entry(source).or_default() += 1;
        }
    }

    pub fn judge(&mut self, rest: &Rest, violations: &mut Violations) {
        // Of two changes in a row, the second may ask for what the first took away.
        let may_have_asked = self.actions.max(self.user_writes) > 1;
        for entry in self.recreated.iter().filter(|_| !may_have_asked) {
            let what = format!("{} was deleted and made again", entry.id());
            violations.add(Invariant::Wanted, what, entry);
        }
        for (id, entry) in &self.gone {
            if let Some(count) = self.dependants.get(id) {
                let what = format!("{id} is gone, but {count} of the objects made from it are not");
                violations.add(Invariant::Tidy, what, entry);
            }
        }
        self.judge_finalizers(violations);
        self.judge_contents(rest, violations);
        (self.actions, self.user_writes) = (0, 0);
        self.deleted.clear();
        self.recreated.clear();
        self.gone.clear();
    }

    fn judge_finalizers(&self, violations: &mut Violations) {
        let holders = |last: &Entry, wanted| {
            let mut finalizers = last.finalizers()[1].iter();
            finalizers.any(|finalizer| is_fleets(finalizer) == wanted)
        };
        // Another party's finalizer on one object may hold back a whole chain of them.
        if (self.terminating.values()).any(|[_, last]| holders(last, false)) {
            return;
        }
        for (id, [deletion, last]) in &self.terminating {
            if holders(last, true) && last.label(label::SHARD).is_none() {
                let what = format!("{id} is stuck with Fleet's finalizer");
                violations.add(Invariant::Tidy, what, deletion);
            }
        }
    }

    fn judge_contents(&self, rest: &Rest, violations: &mut Violations) {
        let mut unstaged: Vec<_> = self.contents.iter().collect();
        unstaged.retain(|(id, _)| !self.dependants.contains_key(id));
        if unstaged.is_empty() {
            return;
        }
        for deployment in rest.hub().list(FLEET, "BundleDeployment", None) {
            for field in ["deploymentID", "stagedDeploymentID"] {
                let used = deployment["spec"][field].as_str().unwrap_or_default();
                unstaged.retain(|(id, _)| !used.starts_with(&id.name));
            }
        }
        for (id, creation) in unstaged {
            let what = format!("{id} is kept, though no deployment uses it");
            violations.add(Invariant::Bounded, what, creation);
        }
    }
}
