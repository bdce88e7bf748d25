//! Targets, customizations and rollouts that have no effect.

use std::collections::BTreeSet;

use fleetlab_plan::Diagnostic;
use fleetlab_plan::origin::Layer;
use fleetlab_plan::rollout::DEFAULT_THRESHOLD;
use fleetlab_plan::target::{Choice, Selection};

use super::Holdings;
use crate::preview::fleet::{Fleet, Member, Planned, Problem, State};
use crate::preview::words::{count, short};

pub fn of_bundle(fleet: &Fleet, planned: &Planned) -> Vec<Problem> {
    let Ok(selection) = Selection::new(&planned.bundle) else {
        return Vec::new();
    };
    let selected = |member: &&Member| {
        planned.reaches(member) && selection.selecting(&member.cluster).is_some()
    };
    let members: Vec<&Member> = fleet.members.iter().filter(selected).collect();
    let mut findings = Vec::new();
    // Made-up clusters are made to match, and their number says nothing.
    if members.iter().any(|member| !member.is_made_up) {
        findings.extend(idle_customizations(fleet, planned, &selection, &members));
        findings.extend(idle_partitions(planned, members.len()));
    }
    findings
        .into_iter()
        .map(|finding| Problem::of(planned, None, finding))
        .collect()
}

fn idle_customizations(
    fleet: &Fleet,
    planned: &Planned,
    selection: &Selection,
    members: &[&Member],
) -> Vec<Diagnostic> {
    let spec = &planned.bundle.spec;
    let used: BTreeSet<usize> = (members.iter())
        .flat_map(|member| match selection.choose(&member.cluster) {
            Choice::Deployed(applied) => applied,
            Choice::Excluded(by) => vec![by],
            Choice::Unselected => Vec::new(),
        })
        .collect();
    let idle = (0..spec.customizations()).filter(|index| !used.contains(index)).filter_map(|index| {
        let (name, place) = (&spec.targets[index].name, planned.bundle.origins.near(Layer::Target(index), &[]));
        let is_reported = |problem: &Problem| problem.diagnostic.rule.contains("customization") && problem.diagnostic.place.as_deref() == place.as_ref();
        if fleet.problems.iter().any(is_reported) {
            return None;
        }
        let matches = |member: &&Member| selection.matcher(index).matches(&member.cluster);
        let warning = if members.iter().any(matches) {
            Diagnostic::warning("shadowed-customization", format!("the customization `{name}` never applies: each cluster that it matches has matched an earlier one"))
                .hint("move it up, or set `targetCustomizationMode: AllMatches`")
        } else if fleet.members.iter().any(|member| matches(&member)) {
            // The same folder often serves several GitRepos.
            let is_twin = |other: &&Planned| other.key != planned.key && other.bundle.origins.options == planned.bundle.origins.options;
            if fleet.bundles.iter().any(|other| is_twin(&other)) {
                return None;
            }
            Diagnostic::warning("unmatched-customization", format!("the customization `{name}` matches only clusters that the bundle is not deployed to"))
                .hint("a customization selects no cluster: add them to the GitRepo's `targets`")
        } else {
            let why = selection.matcher(index).objection(&members[0].cluster).unwrap_or_default();
            Diagnostic::warning("unmatched-customization", format!("the customization `{name}` matches no cluster"))
                .hint(format!("correct it or remove it; it misses {}, for one, because {why}", short(&members[0].key)))
        };
        Some(warning.at(place))
    });
    idle.collect()
}

fn idle_partitions(planned: &Planned, clusters: usize) -> Option<Diagnostic> {
    let strategy = planned.bundle.spec.rollout_strategy.as_ref()?;
    let threshold = strategy
        .auto_partition_threshold
        .unwrap_or(DEFAULT_THRESHOLD);
    (strategy.auto_partition_size.is_some() && strategy.partitions.is_empty() && (clusters as i64) < threshold).then(|| {
        let message = format!("`autoPartitionSize` has no effect on {}: there are no partitions below {threshold}", count(clusters, "cluster"));
        Diagnostic::warning("ignored-option", message)
            .at(planned.option_place(&["rolloutStrategy", "autoPartitionSize"]))
            .hint("lower `autoPartitionThreshold`")
    })
}

pub fn unpartitioned(planned: &Planned) -> Diagnostic {
    Diagnostic::warning(
        "unpartitioned-cluster",
        "a targeted cluster that is in none of the partitions is never deployed to",
    )
    .at(planned.option_place(&["rolloutStrategy", "partitions"]))
    .hint("add a last partition with `clusterSelector: {}`")
}

/// GitRepos, HelmOps and Bundles that deploy to no cluster.
pub fn of_owners(fleet: &Fleet, holdings: &[Holdings<'_>]) -> Vec<Problem> {
    let busy = holdings
        .iter()
        .flat_map(|holdings| &holdings.targeting)
        .map(|planned| &planned.owner);
    let busy: BTreeSet<_> = busy.map(std::sync::Arc::as_ptr).collect();
    let idle = fleet.owners.values().filter(|owner| {
        owner.state == State::Read && !busy.contains(&std::sync::Arc::as_ptr(owner))
    });
    let findings = idle.filter_map(|owner| {
        let own = |planned: &&Planned| std::sync::Arc::ptr_eq(&planned.owner, owner);
        fleet
            .bundles
            .iter()
            .filter(own)
            .find(|planned| planned.targeting.is_ok())?;
        let (document, workspace) = (&owner.document, owner.document.namespace());
        let hint = if fleet
            .members
            .iter()
            .all(|member| member.cluster.namespace != workspace)
        {
            format!("there is no Cluster in its namespace, {workspace}")
        } else if document.value["spec"]["targets"]
            .as_array()
            .is_none_or(Vec::is_empty)
        {
            "without `targets`, it goes to the ClusterGroup `default`".to_owned()
        } else {
            "`fleetlab explain CLUSTER` says why".to_owned()
        };
        let warning = Diagnostic::warning(
            "targets-nothing",
            format!(
                "{} {} targets no cluster",
                owner.kind,
                short(&document.key())
            ),
        );
        Some(Problem::new(warning.at(document.place.clone()).hint(hint)))
    });
    findings.collect()
}
