//! `fleetlab rollout`.

use super::shop;
use crate::sandbox::Sandbox;

fn staged(strategy: &str) -> Sandbox {
    shop().file("apps/db/fleet.yaml", format!("rolloutStrategy: {{{strategy}partitions: [{{name: canary, clusterName: dev, maxUnavailable: 0}}, {{name: rest, clusterSelector: {{}}}}]}}\n"))
}

#[test]
fn a_default_rollout_gates_nothing() {
    shop()
        .preview("rollout shop-apps-db")
        .expect(0, &["wave 1, 2 clusters", "Nothing is gated"]);
}

#[test]
fn a_failing_cluster_holds_the_next_wave() {
    let one_by_one = shop().file(
        "apps/db/fleet.yaml",
        "rolloutStrategy: {maxUnavailable: 1}\n",
    );
    one_by_one
        .preview("rollout shop-apps-db")
        .expect(0, &["wave 1, 1 cluster: c-x7k2q", "wave 2, 1 cluster: dev"]);
    for flag in ["--failing-clusters", "--offline-clusters"] {
        one_by_one
            .preview(&format!("rollout shop-apps-db {flag} env=prod"))
            .expect(0, &["held back for good, 1 cluster: dev"]);
    }
}

#[test]
fn a_partition_that_may_have_none_unavailable_never_starts() {
    staged("")
        .preview("rollout shop-apps-db")
        .expect(0, &["held back for good, 2 clusters"]);
    staged("maxUnavailablePartitions: 1, ")
        .preview("rollout shop-apps-db")
        .expect(0, &["wave 1"]);
}
