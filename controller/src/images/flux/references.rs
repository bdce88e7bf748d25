//! References between objects, and what may be said when one leads nowhere.

use std::rc::Rc;

use fleetlab_plan::Quirk;

use super::outcome::Failure;
use super::{Reconciled, Run, Topic};
use crate::runtime::{Key, Object};

const MOST_NAMESPACES: usize = 3;

impl<S: Reconciled> Run<'_, S> {
    /// Whether tenants are kept apart. If so, nothing about another namespace may be revealed.
    pub(super) fn is_isolated(&self) -> bool {
        self.flux.env.settings.no_cross_namespace_refs
    }

    /// Refuses a reference to another namespace, whether or not anything is there.
    pub(super) fn check_reach<T: Reconciled>(&self, target: &Key) -> Result<(), String> {
        if self.is_isolated() && target.namespace != self.key.namespace {
            let kind = &T::RESOURCE.kind;
            return Err(format!(
                "cannot access '{kind}/{target}', cross-namespace references have been blocked"
            ));
        }
        Ok(())
    }

    /// Another object. This one is reconciled again when that one changes.
    pub(super) fn read<T: Reconciled>(&self, target: &Key) -> Option<Rc<Object<T>>> {
        self.depend_on(Topic::Object(T::ROLE, target.clone()));
        T::cache(self.flux).get(target)
    }

    /// The object that `field` refers to, or a failure that says where it was sought and where it is.
    pub(super) fn require<T: Reconciled>(
        &self,
        target: &Key,
        field: &str,
    ) -> Result<Rc<Object<T>>, Failure> {
        self.read(target).ok_or_else(|| {
            let (group, _) = T::RESOURCE.group_and_version();
            let mut message = format!("{}.{group} {:?} not found", T::RESOURCE.kind, target.name);
            if !self.flux.env.profile.has(Quirk::MissingSourceNoHint) {
                message += &format!(" in namespace {:?}", target.namespace);
                if let Some(place) = self.whereabouts::<T>(&target.name) {
                    message += &format!("; it is in {place}: set {field}.namespace");
                }
            }
            Failure::waiting("DependencyNotReady", message)
        })
    }

    /// Such as `namespace "flux-system"`: where objects of this name are, if that may be told.
    pub(super) fn whereabouts<T: Reconciled>(&self, name: &str) -> Option<String> {
        self.depend_on(Topic::Named(T::ROLE, name.to_owned()));
        let cache = T::cache(self.flux);
        let visible = if self.is_isolated() {
            cache.in_namespace(&self.key.namespace)
        } else {
            cache.all()
        };
        let namesakes = visible.iter().filter(|object| object.metadata.name == name);
        let namespaces: Vec<_> = namesakes
            .take(MOST_NAMESPACES)
            .map(|object| format!("{:?}", object.metadata.namespace))
            .collect();
        match &namespaces[..] {
            [] => None,
            [one] => Some(format!("namespace {one}")),
            several => Some(format!("namespaces {}", several.join(", "))),
        }
    }
}
