//! Nobody may grant a permission that they do not hold, unless they may `escalate` or `bind`.

use fleetlab_manifest::object;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    User,
    policy::{Reference, Rule},
};
use crate::{
    catalog::{CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS, ROLES},
    server::{Server, Target, Write},
    status::{Status, Subject},
};

/// A refusal lists this many of the missing permissions.
const LISTED: usize = 20;

impl Server<'_> {
    pub fn prevent_escalation(
        &mut self,
        write: &Write,
        old: Option<&Value>,
        new: &Value,
    ) -> Result<(), Status> {
        let Write {
            kind, namespace, ..
        } = *write;
        let Some(user) = write.user.filter(|user| !user.is_master()) else {
            return Ok(());
        };
        let fields = ["rules", "aggregationRule", "roleRef", "subjects"];
        if old.is_some_and(|old| fields.iter().all(|field| old[field] == new[field])) {
            return Ok(());
        }
        let target = Target {
            group: &kind.group,
            namespace,
            ..Target::default()
        };
        let granted = match &*kind.store {
            ROLES | CLUSTER_ROLES => {
                if self.allows(
                    user,
                    Target {
                        verb: "escalate",
                        plural: &kind.plural,
                        name: write.name,
                        ..target
                    },
                ) {
                    return Ok(());
                }
                // An aggregation rule can collect any permission.
                let everything = json!([{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}, {"verbs": ["*"], "nonResourceURLs": ["*"]}]);
                let rules = if new["aggregationRule"].is_null() {
                    &new["rules"]
                } else {
                    &everything
                };
                Vec::<Rule>::deserialize(rules).unwrap_or_default().into()
            }
            ROLE_BINDINGS | CLUSTER_ROLE_BINDINGS => {
                let role = Reference::deserialize(&new["roleRef"]).unwrap_or_default();
                let plural = if role.kind == "Role" {
                    "roles"
                } else {
                    "clusterroles"
                };
                if self.allows(
                    user,
                    Target {
                        verb: "bind",
                        plural,
                        name: &role.name,
                        ..target
                    },
                ) {
                    return Ok(());
                }
                let missing = || {
                    Status::not_found(Subject {
                        group: &kind.group,
                        kind: plural,
                        name: &role.name,
                    })
                };
                self.cluster
                    .rules_of_role(&role.role_key(namespace))
                    .ok_or_else(missing)?
            }
            _ => return Ok(()),
        };
        let missing = self.missing_permissions(user, namespace, &granted);
        if missing.is_empty() {
            return Ok(());
        }
        let User { name, groups, .. } = user;
        let why = format!(
            "user {name:?} (groups={groups:?}) is attempting to grant RBAC permissions not currently held:\n{}",
            missing.join("\n")
        );
        Err(Status::forbidden(kind.subject(object::name(new)), &why))
    }

    fn missing_permissions(
        &mut self,
        user: &User,
        namespace: &str,
        granted: &[Rule],
    ) -> Vec<String> {
        let held = self.cluster.rules_of_user(user, namespace);
        let held = || held.iter().flat_map(|rules| rules.iter());
        let missing =
            granted.iter().flat_map(|rule| {
                let resources = targets(rule)
                    .filter(|target| !held().any(|held| held.allows(*target)))
                    .map(describe);
                let paths = rule
                    .paths
                    .iter()
                    .flat_map(|path| rule.verbs.iter().map(move |verb| (verb, path)));
                let paths =
                    paths.filter(|(verb, path)| !held().any(|held| held.allows_path(verb, path)));
                resources.chain(paths.map(|(verb, path)| {
                    format!("{{NonResourceURLs:[{path:?}], Verbs:[{verb:?}]}}")
                }))
            });
        missing.take(LISTED).collect()
    }
}

/// Each single thing that a rule allows. A `*` in it stays, so that only a `*` covers it.
fn targets(rule: &Rule) -> impl Iterator<Item = Target<'_>> {
    let names = || {
        rule.resource_names
            .iter()
            .map(String::as_str)
            .chain(rule.resource_names.is_empty().then_some(""))
    };
    let groups = rule.api_groups.iter().map(|group| Target {
        group,
        ..Target::default()
    });
    groups
        .flat_map(|target| {
            rule.resources.iter().map(move |resource| {
                let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                Target {
                    plural,
                    subresource,
                    ..target
                }
            })
        })
        .flat_map(move |target| names().map(move |name| Target { name, ..target }))
        .flat_map(|target| rule.verbs.iter().map(move |verb| Target { verb, ..target }))
}

fn describe(target: Target) -> String {
    let Target {
        verb, group, name, ..
    } = target;
    let names = if name.is_empty() {
        String::new()
    } else {
        format!(" ResourceNames:[{name:?}],")
    };
    format!(
        "{{APIGroups:[{group:?}], Resources:[{:?}],{names} Verbs:[{verb:?}]}}",
        super::policy::resource(target)
    )
}
