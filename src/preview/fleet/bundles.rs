//! Adds to a fleet the bundles and problems that one of its owners makes.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use fleetlab_manifest::object::ObjectId;
use fleetlab_plan::decode::Shape;
use fleetlab_plan::policy::Rules;
use fleetlab_plan::read::{CHART_UNAVAILABLE, Finding, NO_BUNDLES};
use fleetlab_plan::spec::BundleNamespaceMapping;
use fleetlab_plan::target::Targeting;
use fleetlab_plan::{Bundle, names, path};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::documents::{Document, FLEET, Provenance};
use super::reader::Made;
use super::{Fleet, Owner, Planned, Problem, State, made_up};

impl Fleet {
    pub(super) fn add(
        &mut self,
        kind: &'static str,
        document: &Document,
        rules: &Rules,
        made: Made,
    ) {
        let Made {
            reading,
            assumption,
            unavailable,
            values_secret,
        } = made;
        let git_repo = (kind == "GitRepo").then(|| document.key());
        let problem = |Finding { bundle, diagnostic }| Problem {
            bundle: bundle.map(|name| format!("{}/{name}", document.namespace())),
            git_repo: git_repo.clone(),
            ..Problem::new(diagnostic.or_at(document.place.clone()))
        };
        let has_others = reading.bundles.len() + reading.failures.len() > 1;
        let root = names::release_name(document.name());
        let has_own_options = reading
            .bundles
            .iter()
            .any(|bundle| bundle.name == root && bundle.origins.options.is_some());
        let is_guess = |name: &str| {
            document.provenance == Provenance::MadeUp
                && has_others
                && !has_own_options
                && name == root
        };

        let mut state = if unavailable.is_some() {
            State::Unavailable
        } else {
            State::Read
        };
        self.unknown.extend(unavailable.map(|diagnostic| {
            problem(Finding {
                bundle: git_repo.is_none().then(|| document.name().to_owned()),
                diagnostic,
            })
        }));
        for mut failure in reading.failures {
            let is_in_options = failure
                .diagnostic
                .place
                .as_ref()
                .is_some_and(|place| path::split(&place.file).1.starts_with("fleet.y"));
            if failure.diagnostic.rule == CHART_UNAVAILABLE
                || failure.bundle.as_deref().is_some_and(is_guess) && !is_in_options
            {
                self.unknown.push(problem(failure));
                continue;
            }
            state = if failure.diagnostic.rule == NO_BUNDLES {
                State::Empty
            } else {
                State::Refused
            };
            if git_repo.is_some() && failure.bundle.is_some() {
                failure.diagnostic.message += &format!(
                    ", so Fleet refuses the whole of GitRepo {}",
                    document.name()
                );
            }
            self.problems.push(problem(failure));
        }
        self.problems
            .extend(reading.warnings.into_iter().map(problem));
        self.assumptions
            .extend(assumption.filter(|new| !self.assumptions.contains(new)));
        let owner = Arc::new(Owner {
            kind,
            document: document.clone(),
            state,
        });
        for bundle in reading.bundles {
            // One name for all content keeps random values equal on the two sides of a comparison.
            let targeting = rules
                .admit_bundle(&bundle.spec)
                .and_then(|()| Targeting::new(&bundle, "", rules, &self.profile));
            let workspaces = self.workspaces_of(&bundle);
            self.bundles.push(Planned {
                key: format!("{}/{}", bundle.namespace, bundle.name),
                owner: owner.clone(),
                rules: rules.clone(),
                is_guess: is_guess(&bundle.name),
                reads_cluster: !made_up::keys_read(&bundle.spec).is_empty(),
                downloads: Arc::default(),
                values_secret: values_secret.clone(),
                profile: self.profile.clone(),
                content: OnceLock::new(),
                mentions: OnceLock::new(),
                asked_for_apis: AtomicBool::new(false),
                targeting,
                workspaces,
                bundle,
            });
        }
        self.owners.insert(owner.title(), owner);
    }

    fn workspaces_of(&mut self, bundle: &Bundle) -> BTreeSet<String> {
        let mut workspaces = BTreeSet::from([bundle.namespace.clone()]);
        for mapping in
            self.flat::<BundleNamespaceMapping>("BundleNamespaceMapping", &bundle.namespace)
        {
            let selectors = [mapping.bundle_selector, mapping.namespace_selector]
                .map(|selector| selector?.compile().ok());
            let [Some(bundles), Some(namespaces)] = selectors else {
                continue;
            };
            let candidates: BTreeSet<&str> = self
                .management
                .of(FLEET, "Cluster")
                .map(Document::namespace)
                .collect();
            for name in candidates
                .into_iter()
                .filter(|_| bundles.matches(&bundle.labels))
            {
                let mut labels = self
                    .management
                    .get(&ObjectId::new("", "Namespace", "", name))
                    .map(Document::labels)
                    .unwrap_or_default();
                labels.insert("kubernetes.io/metadata.name".into(), name.into());
                workspaces.extend(namespaces.matches(&labels).then(|| name.to_owned()));
            }
        }
        workspaces
    }

    /// A namespace's objects of a kind that has no `spec`. One that is malformed is an error.
    pub(super) fn flat<T: DeserializeOwned + JsonSchema>(
        &mut self,
        kind: &'static str,
        namespace: &str,
    ) -> Vec<T> {
        let documents = self
            .management
            .of(FLEET, kind)
            .filter(|document| document.namespace() == namespace);
        let decoded = documents.map(|document| document.fields(&Shape::of::<T>()));
        decoded
            .filter_map(|fields| {
                fields
                    .map_err(|error| self.problems.push(Problem::new(error)))
                    .ok()
            })
            .collect()
    }
}
