//! `fleetlab explain`.

use super::shop;

#[test]
fn says_why_a_cluster_is_targeted_or_not() {
    shop().preview("explain prod").expect(0, &["shop-apps-web goes to c-x7k2q as the release shop/shop-apps-web, with the customization live"]);
    let moved = shop().replace("fleet/clusters.yaml", "env: dev", "env: lab");
    moved.preview("explain dev").expect(
        0,
        &["shop-apps-db does not target dev: its labels do not satisfy env in (dev,prod)"],
    );
    shop().preview("explain dev apps/web").expect(
        0,
        &[
            "live (apps/web/fleet.yaml:6) does not match",
            "from apps/web/fleet.yaml:1, the bundle's root",
        ],
    );
}

#[test]
fn traces_a_value_down_to_the_defaults() {
    let parts = [
        "tag = \"1.0\"",
        "from apps/web/fleet.yaml:8, the customization live",
        "over \"latest\" from apps/web/values.yaml:1, the chart's defaults",
    ];
    shop()
        .preview("explain prod shop-apps-web tag")
        .expect(0, &parts);
    shop()
        .preview("explain dev shop-apps-web greeting")
        .expect(0, &["\"hello from dev\"", "${ .ClusterName }"]);
    shop()
        .preview("explain dev shop-apps-web replicas")
        .expect(0, &["replicas = 1"]);
    shop()
        .preview("explain dev shop-apps-web nothing")
        .expect(2, &["nothing sets `nothing`"]);
}
