//! `schema` and `completions`.

use fleetlab_manifest::yaml;

use crate::sandbox::Sandbox;

/// The paths of what a schema finds wrong with a file.
fn faults(file: &str, text: &str) -> Vec<String> {
    let schema = Sandbox::new().run(&["schema", file]).stdout;
    let validator = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();
    let document = yaml::parse(text).unwrap();
    let errors = validator.iter_errors(&document);
    let mut paths: Vec<_> = errors
        .map(|error| error.instance_path().to_string())
        .collect();
    paths.sort();
    paths
}

#[test]
fn the_schema_of_fleet_yaml_takes_our_options_and_finds_typos() {
    let sound = "
x-common: &common {any: [thing]}
namespaceProject: {displayName: shop}
ignore: {labels: ['team-*']}
kustomize:
helm: {values: *common, timeoutSeconds: 30}
rolloutStrategy: {maxUnavailable: 25%, maxUnavailablePartitions: 1}
targetCustomizationMode: AllMatches
targetCustomizations: [{clusterName: dev, namespaceLabels: {tier: gold}}]
";
    assert_eq!(faults("fleet.yaml", sound), [""; 0]);
    assert_eq!(faults("fleet.yaml", ""), [""; 0]);
    let flawed = "
helm: {valueFiles: [a.yaml]}
rolloutStrategy: {maxUnavailable: [1]}
targetCustomizationMode: All
targetCustomizations: [{clusterSelector: {env: dev}}]
";
    assert_eq!(
        faults("fleet.yaml", flawed),
        [
            "/helm",
            "/rolloutStrategy/maxUnavailable",
            "/targetCustomizationMode",
            "/targetCustomizations/0/clusterSelector"
        ]
    );
}

#[test]
fn the_schema_of_the_project_file_takes_the_documented_one() {
    let page = include_str!("../../docs/previews.md");
    let documented = page
        .split("```yaml\n")
        .nth(1)
        .and_then(|rest| rest.split("```").next());
    assert_eq!(faults("fleetlab.yaml", documented.unwrap()), [""; 0]);
    assert_eq!(
        faults("fleetlab.yaml", "managment: [a]\nfeatures: b"),
        ["", "/features"]
    );
}

#[test]
fn completions_offer_flags_and_quirks_but_no_hidden_command() {
    for shell in ["bash", "zsh", "fish"] {
        Sandbox::new()
            .run(&["completions", shell])
            .expect(0, &["prove-quirks", "namespace-metadata-leaks"])
            .lacks(&["git-server"]);
    }
}
