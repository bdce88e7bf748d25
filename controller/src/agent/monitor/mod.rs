//! Follows the objects of an installed release, and looks again only at those that change.

mod drift;
mod finding;
mod report;
mod rules;

use std::rc::Rc;

use anyhow::Result;
use fleetlab_plan::quirk::Profile;
use fleetlab_plan::release;
use fleetlab_plan::spec::{BundleDeploymentOptions, DiffOptions, IgnoreOptions};
use serde_json::Value;

use super::Bundle;
use super::cluster::{Cluster, Declared, Identity, Kind, Manifest};
use crate::runtime::{Key, Kube};
use finding::{Finding, Judge, Owned};
use rules::Rules;

/// The objects of one release, and what was last found of each.
pub struct Monitor {
    bundle: Bundle,
    mark: String,
    /// Sorted by identity.
    objects: Vec<Tracked>,
    /// The options under which the findings were made.
    judged_by: (Option<DiffOptions>, Option<IgnoreOptions>),
}

struct Tracked {
    kind: Rc<Kind>,
    key: Key,
    role: Role,
    /// The version that was looked at, and what was found.
    seen: Option<(Option<u64>, Finding)>,
}

enum Role {
    /// Declared by the release, and not looked at yet.
    Fresh(Rc<Manifest>),
    /// Declared by the release. As JSON it takes a tenth of the memory.
    Packed(Rc<[u8]>),
    /// Declared by the previous revision only.
    Dropped,
}

impl Tracked {
    fn identity(&self) -> Identity<'_> {
        self.kind.identify(&self.key)
    }

    /// What was found, unless the object has changed since.
    fn finding(&self) -> Option<&Finding> {
        self.seen
            .as_ref()
            .filter(|(version, _)| *version == self.kind.version(&self.key))
            .map(|(_, finding)| finding)
    }

    fn declares(&self, object: &Manifest) -> bool {
        matches!(&self.role, Role::Packed(json) if json == object.json())
    }
}

impl Monitor {
    /// Follows `declared`, and what is left of the previous revision. Findings of the `earlier`
    /// monitor are kept for the objects that are declared as before.
    pub async fn new(
        cluster: &Cluster,
        bundle: &Bundle,
        declared: Vec<Declared>,
        previous: Vec<Declared>,
        mut earlier: Option<Self>,
    ) -> Self {
        // Fleet looks for leftovers only among the kinds and namespaces that the release still has.
        let is_in_sight = |old: &Declared| {
            declared.iter().any(|new| {
                Rc::ptr_eq(&new.kind, &old.kind) && new.key.namespace == old.key.namespace
            })
        };
        let dropped: Vec<_> = previous
            .into_iter()
            .filter(is_in_sight)
            .map(|old| (old.kind, old.key, Role::Dropped))
            .collect();
        let mut objects = Vec::with_capacity(declared.len());
        // Of two manifests for one object the later counts, and either counts before a dropped one.
        let current = declared
            .into_iter()
            .rev()
            .map(|new| (new.kind, new.key, Role::Fresh(new.object)));
        objects.extend(current.chain(dropped).map(|(kind, key, role)| Tracked {
            kind,
            key,
            role,
            seen: None,
        }));
        objects.sort_by(|a, b| a.identity().cmp(&b.identity()));
        objects.dedup_by(|a, b| a.identity() == b.identity());
        objects.shrink_to_fit();

        for tracked in &mut objects {
            cluster.follow(&tracked.kind).await;
            tracked.kind.monitor(&tracked.key, bundle);
            if let (Some(earlier), Role::Fresh(object)) = (&mut earlier, &tracked.role)
                && let Some(index) = earlier.find(tracked.identity())
                && earlier.objects[index].declares(object)
            {
                tracked.seen = earlier.objects[index].seen.take();
                tracked.role = std::mem::replace(&mut earlier.objects[index].role, Role::Dropped);
            }
        }
        let judged_by = earlier
            .as_mut()
            .map(|earlier| std::mem::take(&mut earlier.judged_by))
            .unwrap_or_default();
        Self {
            bundle: bundle.clone(),
            mark: release::set_hash(&release::set_id(bundle.name())),
            objects,
            judged_by,
        }
    }

    /// The monitor of a release with no objects.
    pub fn empty(bundle: &Bundle) -> Self {
        Self {
            bundle: bundle.clone(),
            mark: String::new(),
            objects: Vec::new(),
            judged_by: (None, None),
        }
    }

    /// Looks at the objects that have changed since the last look.
    pub async fn refresh(
        &mut self,
        kube: &Kube,
        options: &BundleDeploymentOptions,
        profile: &Profile,
    ) -> Result<()> {
        if !self.was_judged_by(options) {
            self.judged_by = (options.diff.clone(), options.ignore.clone());
            self.objects
                .iter_mut()
                .for_each(|tracked| tracked.seen = None);
        }
        let judge = Judge {
            rules: Rules(options),
            mark: &self.mark,
            profile,
        };
        for tracked in self
            .objects
            .iter_mut()
            .filter(|tracked| tracked.finding().is_none())
        {
            let version = tracked.kind.version(&tracked.key);
            let live = tracked
                .kind
                .read(kube, &tracked.key)
                .await?
                .map(|live| live.0);
            let declared: &Value = match &tracked.role {
                Role::Fresh(object) => object,
                Role::Packed(json) => &serde_json::from_slice::<Value>(json)?,
                Role::Dropped => &Value::Null,
            };
            let finding = judge.judge(&tracked.kind, &tracked.key, declared, live);
            tracked.seen = Some((version, finding));
            if let Role::Fresh(object) = &tracked.role {
                tracked.role = Role::Packed(object.json().clone());
            }
        }
        Ok(())
    }

    /// Whether the object is declared as before, and known to be so on the cluster.
    pub fn is_in_sync(&self, target: &Declared, options: &BundleDeploymentOptions) -> bool {
        self.was_judged_by(options)
            && !Rules(options).may_mask(&target.kind)
            && self
                .find(target.identity())
                .map(|index| &self.objects[index])
                .is_some_and(|tracked| {
                    matches!(
                        tracked.finding(),
                        Some(Finding::Owned(Owned { drift: None, .. }))
                    ) && tracked.declares(&target.object)
                })
    }

    /// Whether a declared object is gone, as all are if somebody has uninstalled the release.
    pub fn misses_objects(&self) -> bool {
        self.objects.iter().any(|tracked| {
            !matches!(tracked.role, Role::Dropped) && tracked.kind.version(&tracked.key).is_none()
        })
    }

    fn was_judged_by(&self, options: &BundleDeploymentOptions) -> bool {
        (&self.judged_by.0, &self.judged_by.1) == (&options.diff, &options.ignore)
    }

    fn find(&self, identity: Identity<'_>) -> Option<usize> {
        self.objects
            .binary_search_by(|tracked| tracked.identity().cmp(&identity))
            .ok()
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        for tracked in &self.objects {
            tracked.kind.unmonitor(&tracked.key, &self.bundle);
        }
    }
}
