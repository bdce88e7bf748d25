//! A monitor's findings as a BundleDeployment's status.

use fleetlab_plan::spec::BundleDeploymentOptions;
use serde_json::{Map, Value};

use super::finding::{Drift, Finding, Owned};
use super::rules::Rules;
use super::{Monitor, Role, Tracked};
use crate::api::{
    BundleDeploymentStatus, DeployedResource, ModifiedStatus, NonReadyStatus, ResourceCounts,
};

/// How many objects that are not ready, and how many that have drifted, a status lists.
const LISTED: usize = 10;

impl Monitor {
    /// Whether every object that exists is ready.
    pub fn is_ready(&self) -> bool {
        !self.findings().any(|(tracked, finding)| {
            !matches!(tracked.role, Role::Dropped)
                && matches!(
                    finding,
                    Finding::Owned(Owned {
                        not_ready: Some(_),
                        ..
                    })
                )
        })
    }

    /// The objects that are not as the release has them.
    pub fn modified(&self, options: &BundleDeploymentOptions) -> Vec<ModifiedStatus> {
        let entries = self
            .findings()
            .filter_map(|(tracked, finding)| self.modification(tracked, finding, Rules(options)));
        let mut modified: Vec<_> = entries.collect();
        modified.sort_by_cached_key(|entry| {
            format!(
                "{}/{}/{}/{}",
                entry.api_version, entry.kind, entry.namespace, entry.name
            )
        });
        modified
    }

    /// Writes readiness, drift and the list of objects into a status, and returns the first trouble.
    pub fn report(
        &self,
        status: &mut BundleDeploymentStatus,
        options: &BundleDeploymentOptions,
    ) -> Option<String> {
        let mut counts = ResourceCounts::default();
        let (mut resources, mut not_ready) = (Vec::with_capacity(self.objects.len()), Vec::new());
        for (tracked, finding) in self.findings() {
            let owned = match (&tracked.role, finding) {
                (Role::Fresh(_) | Role::Packed(_), Finding::Owned(owned)) => Some(owned),
                _ => None,
            };
            match (self.modification(tracked, finding, Rules(options)), owned) {
                (Some(ModifiedStatus { missing: true, .. }), _) => counts.missing += 1,
                (Some(ModifiedStatus { delete: true, .. }), _) => counts.orphaned += 1,
                (Some(_), _) => counts.modified += 1,
                (
                    None,
                    Some(Owned {
                        not_ready: Some(_), ..
                    }),
                ) => counts.not_ready += 1,
                (None, Some(_)) => counts.ready += 1,
                (None, None) => {}
            }
            let Some(owned) = owned else { continue };
            if let Some((uid, summary)) = owned.not_ready.as_deref().cloned() {
                let [api_version, kind, namespace, name] = tracked.names();
                not_ready.push(NonReadyStatus {
                    uid,
                    api_version,
                    kind,
                    namespace,
                    name,
                    summary,
                });
            }
            let [api_version, kind, namespace, name] = tracked.names();
            resources.push(DeployedResource {
                api_version,
                kind,
                namespace,
                name,
                created_at: owned.created_at.clone(),
            });
        }
        counts.desired_ready = resources.len() + counts.missing;

        let mut modified = self.modified(options);
        let trouble = not_ready
            .first()
            .map(ToString::to_string)
            .or_else(|| modified.first().map(ToString::to_string));
        (status.ready, status.non_modified) = (not_ready.is_empty(), modified.is_empty());
        status.incomplete_state = not_ready.len().max(modified.len()) > LISTED;
        not_ready.truncate(LISTED);
        modified.truncate(LISTED);
        (status.non_ready_status, status.modified_status) = (not_ready, modified);
        (status.resources, status.resource_counts) = (resources, Some(counts));
        trouble
    }

    fn findings(&self) -> impl Iterator<Item = (&Tracked, &Finding)> {
        self.objects
            .iter()
            .filter_map(|tracked| Some((tracked, &tracked.seen.as_ref()?.1)))
    }

    fn modification(
        &self,
        tracked: &Tracked,
        finding: &Finding,
        rules: Rules<'_>,
    ) -> Option<ModifiedStatus> {
        let entry = || {
            let [api_version, kind, namespace, name] = tracked.names();
            ModifiedStatus {
                api_version,
                kind,
                namespace,
                name,
                ..ModifiedStatus::default()
            }
        };
        match (&tracked.role, finding) {
            (Role::Dropped, Finding::Owned(_)) => Some(ModifiedStatus {
                delete: true,
                ..entry()
            }),
            (Role::Dropped, _) => None,
            (_, Finding::Owned(owned)) => {
                let patch = self.unexplained(tracked, owned.drift.as_ref()?)?;
                Some(ModifiedStatus {
                    patch: patch.to_string(),
                    ..entry()
                })
            }
            _ if rules.excuses_absence(&tracked.kind, &tracked.key) => None,
            (_, finding) => Some(ModifiedStatus {
                missing: true,
                exist: matches!(finding, Finding::Foreign),
                ..entry()
            }),
        }
    }

    /// The drift that is left once the release's own autoscalers are allowed for.
    fn unexplained(&self, tracked: &Tracked, drift: &Drift) -> Option<Value> {
        let mut patch = drift.patch.clone();
        let explains = |(other, finding): (&Tracked, &Finding)| match (finding, drift.live_replicas)
        {
            (
                Finding::Owned(Owned {
                    autoscaler: Some(autoscaler),
                    ..
                }),
                Some(replicas),
            ) => {
                other.key.namespace == tracked.key.namespace
                    && autoscaler.allows(&tracked.kind, &tracked.key.name, replicas)
            }
            _ => false,
        };
        if !patch["spec"]["replicas"].is_null() && self.findings().any(explains) {
            let members = patch.as_object_mut()?;
            members["spec"].as_object_mut()?.remove("replicas");
            members.retain(|_, member| !member.as_object().is_some_and(Map::is_empty));
            if members.is_empty() {
                return None;
            }
        }
        Some(patch)
    }
}

impl Tracked {
    fn names(&self) -> [String; 4] {
        [
            &*self.kind.resource.api_version,
            &self.kind.resource.kind,
            &self.key.namespace,
            &self.key.name,
        ]
        .map(str::to_owned)
    }
}
