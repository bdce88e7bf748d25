//! `${ }` in values.

use fleetlab_manifest::yaml;
use fleetlab_plan::{Diagnostic, Profile, Quirk};
use serde_json::Value;

use crate::{PAGE, bundle, deployment};

fn filled(values: &str) -> Result<Value, Diagnostic> {
    let profile = Profile::fleetlab();
    let options = format!("helm:\n  values:\n    {}", values.replace('\n', "\n    "));
    let deployment = deployment(
        &bundle(&[("fleet.yaml", &options), ("a.yaml", PAGE)], &profile),
        "dev",
        &profile,
    )?;
    Ok(deployment.options.helm().values.clone().into_map().into())
}

#[track_caller]
fn gives(values: &str, expected: &str) {
    assert_eq!(filled(values).unwrap(), yaml::parse(expected).unwrap());
}

#[test]
fn values_without_actions_stay_around_those_with() {
    gives(
        "a:\n  kept: '007'\n  size: '${ .ClusterLabels.size }'\nb: [1, '${ .ClusterName }']\nc: global.fleet.clusterLabels.size",
        "{a: {kept: '007', size: 3}, b: [1, dev], c: '3'}",
    );
}

#[test]
fn values_without_actions_take_part_when_an_action_reaches_them() {
    gives(
        "a: x${ if false }\nb: dropped\nc: y${ end }\nd: kept",
        "{a: x, d: kept}",
    );
    gives("${ .ClusterName }: early\ndev: late", "{dev: late}");
    gives(
        "a: ${ printf \"1\\nb\" }${ printf \"%c 2\" 58 }\nb: written",
        "{a: 1, b: written}",
    );
    assert!(filled("a: ${ .ClusterName -}\nb: next").is_err());
}

#[test]
fn an_error_names_the_line_that_was_written() {
    let error =
        filled("z: 1\nb:\n  c: ${ .ClusterLabels.zone }\na: ${ .ClusterName }").unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("fleet.yaml:5: failed to render helm values template: helm.values.b.c"),
        "{error}"
    );
}

#[test]
fn random_values_are_stable_for_a_cluster_and_differ_between_clusters() {
    let profile = Profile::fleetlab();
    let bundle = bundle(
        &[
            ("fleet.yaml", "helm: {values: {a: 'x${ randAlpha 12 }'}}"),
            ("a.yaml", PAGE),
        ],
        &profile,
    );
    let id = |cluster| deployment(&bundle, cluster, &profile).unwrap().id;
    assert!(id("dev") == id("dev") && id("dev") != id("prod"));
    assert_eq!(
        profile.consulted(),
        [Quirk::ValuesNotTemplated, Quirk::RandomValuesRedeploy]
    );
}
