//! RBAC: the rules that a user holds, found without going through everyone else's bindings.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{ACCOUNT_PREFIX, User};
use crate::{
    catalog::{CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES},
    server::{ClusterState, Server, Target},
    storage::{self, Object, Revision},
};

#[derive(Default)]
pub(crate) struct Policy {
    /// Built when the first user who is not an administrator turns up, and kept current from then.
    grants: Option<BTreeSet<Grant>>,
    /// The rules of the roles that were needed since they last changed, by key.
    rules: BTreeMap<String, Arc<[Rule]>>,
    aggregating_roles: BTreeMap<Arc<str>, Object>,
}

/// One subject of one binding.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Grant {
    is_group: bool,
    subject: String,
    /// Empty for the whole cluster.
    namespace: String,
    binding: String,
    role_key: String,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Rule {
    pub verbs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

/// A binding's role, or one of its subjects.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reference {
    pub kind: String,
    pub name: String,
    namespace: String,
}

impl Reference {
    /// The key of the role that a binding in `namespace` refers to.
    pub fn role_key(&self, namespace: &str) -> String {
        storage::key(if self.kind == "Role" { namespace } else { "" }, &self.name)
    }
}

impl Rule {
    pub fn allows(&self, target: Target) -> bool {
        let is_resource = |pattern: &String| match pattern.split_once('/') {
            Some((plural, subresource)) => {
                subresource == target.subresource && (plural == "*" || plural == target.plural)
            }
            None => pattern == "*" || (pattern == target.plural && target.subresource.is_empty()),
        };
        includes(&self.verbs, target.verb)
            && includes(&self.api_groups, target.group)
            && self.resources.iter().any(is_resource)
            && (self.resource_names.is_empty()
                || self.resource_names.iter().any(|name| name == target.name))
    }

    pub fn allows_path(&self, verb: &str, path: &str) -> bool {
        let is_path = |pattern: &String| {
            pattern
                .strip_suffix('*')
                .map_or(pattern == path, |prefix| path.starts_with(prefix))
        };
        includes(&self.verbs, verb) && self.paths.iter().any(is_path)
    }
}

fn includes(patterns: &[String], value: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| pattern == "*" || pattern == value)
}

/// A target's resource as a rule spells it, such as `deployments/scale`.
pub(super) fn resource(target: Target) -> String {
    match target.subresource {
        "" => target.plural.to_owned(),
        subresource => format!("{}/{subresource}", target.plural),
    }
}

fn grants(binding: &Object) -> impl Iterator<Item = Grant> {
    let role_key = binding
        .member::<Reference>("roleRef")
        .role_key(binding.namespace());
    binding
        .member::<Vec<Reference>>("subjects")
        .into_iter()
        .map(move |subject| Grant {
            is_group: subject.kind == "Group",
            subject: match (subject.kind.as_str(), subject.namespace.as_str()) {
                ("ServiceAccount", "") => {
                    format!("{ACCOUNT_PREFIX}{}:{}", binding.namespace(), subject.name)
                }
                ("ServiceAccount", namespace) => {
                    format!("{ACCOUNT_PREFIX}{namespace}:{}", subject.name)
                }
                _ => subject.name,
            },
            namespace: binding.namespace().to_owned(),
            binding: binding.name().to_owned(),
            role_key: role_key.clone(),
        })
}

impl Policy {
    pub fn note(&mut self, revision: &Revision) {
        let object = revision.object();
        let key = &object.content.key;
        match (&*object.kind().store, &mut self.grants) {
            (ROLES | CLUSTER_ROLES, _) => {
                self.rules.remove(&**key);
                match revision
                    .after
                    .as_ref()
                    .filter(|role| role.piece("aggregationRule").is_some())
                {
                    Some(role) => self.aggregating_roles.insert(key.clone(), role.clone()),
                    None => self.aggregating_roles.remove(key),
                };
            }
            (ROLE_BINDINGS | CLUSTER_ROLE_BINDINGS, Some(index)) => {
                for grant in revision.before.iter().flat_map(grants) {
                    index.remove(&grant);
                }
                index.extend(revision.after.iter().flat_map(grants));
            }
            _ => {}
        }
    }

    pub fn aggregating_roles(&self) -> impl Iterator<Item = &Object> {
        self.aggregating_roles.values()
    }
}

impl ClusterState {
    /// The rules of the Role or ClusterRole with this key.
    pub(super) fn rules_of_role(&mut self, key: &str) -> Option<Arc<[Rule]>> {
        if let Some(rules) = self.policy.rules.get(key) {
            return Some(rules.clone());
        }
        let store = if key.starts_with('/') {
            CLUSTER_ROLES
        } else {
            ROLES
        };
        let rules: Vec<Rule> = self.stores.get(store)?.get(key)?.member("rules");
        Some(
            self.policy
                .rules
                .entry(key.to_owned())
                .or_insert(rules.into())
                .clone(),
        )
    }

    /// The rules of each role that applies to `user` in `namespace`, or at the cluster scope.
    pub(super) fn rules_of_user(&mut self, user: &User, namespace: &str) -> Vec<Arc<[Rule]>> {
        let index = self.policy.grants.take().unwrap_or_else(|| {
            let bindings = self
                .objects(CLUSTER_ROLE_BINDINGS, "")
                .chain(self.objects(ROLE_BINDINGS, ""));
            bindings.flat_map(grants).collect()
        });
        let mut rules = Vec::new();
        let scopes = BTreeSet::from(["", namespace]);
        for (is_group, subject) in user
            .groups
            .iter()
            .map(|group| (true, group))
            .chain([(false, &user.name)])
        {
            for scope in &scopes {
                let first = Grant {
                    is_group,
                    subject: subject.clone(),
                    namespace: scope.to_string(),
                    ..Grant::default()
                };
                let held = index.range(&first..).take_while(|grant| {
                    (grant.is_group, &grant.subject, &*grant.namespace)
                        == (is_group, subject, scope)
                });
                rules.extend(held.filter_map(|grant| self.rules_of_role(&grant.role_key)));
            }
        }
        self.policy.grants = Some(index);
        rules
    }
}

impl Server<'_> {
    pub(super) fn allows(&mut self, user: &User, target: Target) -> bool {
        user.is_master() || self.holds_rule(user, target.namespace, |rule| rule.allows(target))
    }

    pub(super) fn allows_path(&mut self, user: &User, verb: &str, path: &str) -> bool {
        user.is_master() || self.holds_rule(user, "", |rule| rule.allows_path(verb, path))
    }

    fn holds_rule(
        &mut self,
        user: &User,
        namespace: &str,
        is_wanted: impl Fn(&Rule) -> bool,
    ) -> bool {
        self.cluster
            .rules_of_user(user, namespace)
            .iter()
            .any(|rules| rules.iter().any(&is_wanted))
    }
}
