//! Aggregated ClusterRoles, which collect the rules of the roles that they select.

use fleetlab_manifest::selector::{LabelSelector, Selector};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Task;
use crate::{
    catalog::CLUSTER_ROLES,
    server::{ClusterState, Server},
    storage::{Object, Revision},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AggregationRule {
    cluster_role_selectors: Vec<LabelSelector>,
}

pub(super) fn is_aggregating(role: &Object) -> bool {
    role.piece("aggregationRule").is_some()
}

fn selectors(role: &Object) -> Vec<Selector> {
    let rule: AggregationRule = role.member("aggregationRule");
    rule.cluster_role_selectors
        .iter()
        .filter_map(|selector| selector.compile().ok())
        .collect()
}

pub(super) fn notice(cluster: &mut ClusterState, revision: &Revision) {
    if !revision.object().kind().is(CLUSTER_ROLES) {
        return;
    }
    let is_selected = |selector: Selector| {
        revision
            .before
            .iter()
            .chain(&revision.after)
            .any(|role| selector.matches(&*role.content))
    };
    if cluster
        .policy
        .aggregating_roles()
        .flat_map(selectors)
        .any(is_selected)
    {
        cluster.agenda.add(Task::AggregateRoles);
    }
}

pub(super) fn aggregate(server: &mut Server) {
    for role in server
        .cluster
        .policy
        .aggregating_roles()
        .cloned()
        .collect::<Vec<_>>()
    {
        let mut rules = Vec::new();
        for selector in selectors(&role) {
            let roles = server.cluster.objects(CLUSTER_ROLES, "");
            for part in
                roles.filter(|part| part.uid != role.uid && selector.matches(&*part.content))
            {
                for rule in part.member::<Vec<Value>>("rules") {
                    if !rules.contains(&rule) {
                        rules.push(rule);
                    }
                }
            }
        }
        // Roles that select each other would otherwise pass their rules round in ever new orders.
        let held: Vec<Value> = role.member("rules");
        if rules.len() != held.len() || rules.iter().any(|rule| !held.contains(rule)) {
            server.amend(&role, "", json!({"rules": rules}));
        }
    }
}
