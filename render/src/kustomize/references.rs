//! Points the fields that name other objects at those objects' final names.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{Gvk, Reference};
use super::resource::{CLUSTER, Id, Resource};
use super::tree::{Tree, Type};
use super::{Outcome, Problem};

pub fn fix(resources: &mut [Resource], references: &[Reference]) -> Outcome {
    let identities: Vec<Resource> = resources.iter().map(Resource::identity).collect();
    let mut by_former_name: BTreeMap<&str, Vec<&Resource>> = BTreeMap::new();
    let mut original_namespaces: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for resource in &identities {
        for name in resource
            .former_ids()
            .map(|id| id.name)
            .collect::<BTreeSet<_>>()
        {
            by_former_name.entry(name).or_default().push(resource);
        }
        let original = resource.original_id().namespace;
        original_namespaces
            .entry(original)
            .or_default()
            .insert(resource.id().namespace);
    }
    for (resource, identity) in resources.iter_mut().zip(&identities) {
        let (role, subjects) = (
            resource.tree["roleRef"].clone(),
            resource.tree["subjects"].clone(),
        );
        let accounts = (subjects.items().iter())
            .filter(|subject| subject["kind"].text() == "ServiceAccount")
            .filter(|_| identity.kind() == "RoleBinding");
        let namespaces = accounts.filter_map(|subject| subject.get("namespace"));
        if namespaces.clone().any(Tree::is_null) {
            let problem = "a subject's namespace is blank: name one, or leave the field out";
            return Err(identity.error(problem).into());
        }
        let referrer = Referrer {
            identity,
            by_former_name: &by_former_name,
            original_namespaces: &original_namespaces,
            subject_namespaces: namespaces.map(Tree::text).collect(),
        };
        let role = role.get("apiGroup").zip(role.get("kind"));
        let role = role.map(|(group, kind)| Gvk {
            group: group.text(),
            version: "",
            kind: kind.text(),
        });
        let gvk = identity.original_id().into();
        for reference in references {
            for spec in reference
                .field_specs
                .iter()
                .filter(|spec| spec.gvk().covers(gvk))
            {
                let mut kinds = vec![reference.gvk()];
                kinds.extend(role.filter(|_| spec.path.ends_with("roleRef/name")));
                spec.visit(resource, None, &mut |field| referrer.fix(field, &kinds))
                    .map_err(|problem| Problem::from(problem).at(&identity.file, identity.line))?;
            }
        }
    }
    Ok(())
}

struct Referrer<'a> {
    identity: &'a Resource,
    by_former_name: &'a BTreeMap<&'a str, Vec<&'a Resource>>,
    /// The namespaces in which objects started, each with those in which they are now.
    original_namespaces: &'a BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// The further namespaces into which a RoleBinding can see.
    subject_namespaces: BTreeSet<&'a str>,
}

impl Referrer<'_> {
    /// Fixes a name, a map with `name` and perhaps `namespace`, or a list of either.
    fn fix(&self, field: &mut Tree, kinds: &[Gvk]) -> Result<(), String> {
        match field {
            Tree::List(items) => items.iter_mut().try_for_each(|item| self.fix(item, kinds)),
            Tree::Scalar(_) => {
                let candidates = self.candidates(field.text(), kinds);
                match self.choose(candidates, |a, b| a.name() == b.name())? {
                    Some(target) => field.set(target.name(), Type::Inferred),
                    None => Ok(()),
                }
            }
            Tree::Map(map) => {
                let name = map.get("name").ok_or("the reference has no `name`")?;
                let mut candidates = self.candidates(name.text(), kinds);
                if let Some(namespace) = map.get("namespace").map(Tree::text) {
                    let mut moved_to = self
                        .original_namespaces
                        .get(namespace)
                        .into_iter()
                        .flatten();
                    let id = match moved_to.any(|now| self.sees(now)) {
                        true => Resource::original_id,
                        false => Resource::id,
                    };
                    candidates.retain(|candidate| id(candidate).namespace == namespace);
                }
                let alike = |a: &Resource, b: &Resource| {
                    (a.name(), a.namespace()) == (b.name(), b.namespace())
                };
                if let Some(target) = self.choose(candidates, alike)? {
                    let names = [("name", target.name()), ("namespace", target.namespace())];
                    let names = names.into_iter().filter(|(_, text)| !text.is_empty());
                    map.extend(names.map(|(key, text)| (key.to_owned(), Tree::string(text))));
                }
                Ok(())
            }
        }
    }

    fn is_near(&self, namespace: &str) -> bool {
        self.identity.cluster_scoped
            || namespace == CLUSTER
            || namespace == self.identity.id().namespace
    }

    fn sees(&self, namespace: &str) -> bool {
        self.is_near(namespace) || self.subject_namespaces.contains(namespace)
    }

    /// The objects within reach that once had this name and were of all these kinds.
    fn candidates(&self, name: &str, kinds: &[Gvk]) -> Vec<&Resource> {
        let mut candidates = self.by_former_name.get(name).cloned().unwrap_or_default();
        candidates.retain(|candidate| {
            let Id {
                kind, namespace, ..
            } = candidate.id();
            let is_subject =
                kind == "ServiceAccount" && self.subject_namespaces.contains(candidate.namespace());
            let was = |kind: &Gvk| candidate.former_ids().any(|id| kind.covers(id.into()));
            (self.is_near(namespace) || is_subject) && kinds.iter().all(was)
        });
        candidates
    }

    /// Of several candidates, prefers those that got the referrer's own prefixes and suffixes.
    fn choose<'r>(
        &self,
        mut candidates: Vec<&'r Resource>,
        alike: fn(&Resource, &Resource) -> bool,
    ) -> Result<Option<&'r Resource>, String> {
        for allow_none in [true, false] {
            let agree = |a: &[String], b: &[String]| {
                let same_end = a.iter().rev().zip(b.iter().rev()).all(|(a, b)| a == b);
                same_end && (allow_none || a.is_empty() == b.is_empty())
            };
            if candidates.len() > 1 {
                candidates.retain(|candidate| {
                    agree(&candidate.prefixes, &self.identity.prefixes)
                        && agree(&candidate.suffixes, &self.identity.suffixes)
                });
            }
        }
        if candidates
            .iter()
            .all(|candidate| alike(candidate, candidates[0]))
        {
            return Ok(candidates.first().copied());
        }
        let ids: Vec<String> = candidates
            .iter()
            .map(|candidate| candidate.id().to_string())
            .collect();
        Err(format!(
            "found multiple possible referrals: {}",
            ids.join(", ")
        ))
    }
}
