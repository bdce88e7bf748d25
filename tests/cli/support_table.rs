//! Keeps `docs/fleet-support.md` true to the CRDs and to `features/`.

use std::collections::BTreeSet;

use fleetlab_controller::{api, images};
use fleetlab_plan::spec::{BundleSpec, FleetYaml};
use serde_json::Value;

/// Blocks whose fields each have an entry of their own.
const BLOCKS: [&str; 6] = [
    "helm",
    "ignore",
    "correctDrift",
    "rolloutStrategy",
    "gitRepo",
    "helmOp",
];

struct Row {
    kind: &'static str,
    fields: Vec<&'static str>,
    feature: Option<&'static str>,
}

fn rows() -> Vec<Row> {
    let lines = include_str!("../../docs/fleet-support.md")
        .lines()
        .filter(|line| line.starts_with("| "))
        .skip(1);
    let row = |line: &'static str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        Row {
            kind: cells[1],
            fields: cells[2]
                .split(", ")
                .map(|field| field.trim_matches('`'))
                .collect(),
            feature: cells[5]
                .split_once("](../")
                .map(|(_, path)| path.trim_end_matches(')')),
        }
    };
    lines.map(row).collect()
}

fn fields_of(kind: &str) -> BTreeSet<String> {
    let crds = [api::crds(), images::crds()].concat();
    let crd = crds
        .iter()
        .find(|crd| crd["spec"]["names"]["kind"] == kind)
        .unwrap();
    let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let names = |schema: &Value| schema["properties"].as_object().unwrap().clone();
    let fields = names(root["properties"].get("spec").unwrap_or(root)).into_iter();
    let expand =
        |(name, schema): (String, Value)| match BLOCKS.contains(&&*name) && kind != "GitRepo" {
            true => names(&schema)
                .keys()
                .map(|inner| format!("{name}.{inner}"))
                .collect(),
            false => vec![name],
        };
    fields.flat_map(expand).collect()
}

fn field_names<T: schemars::JsonSchema>() -> BTreeSet<String> {
    let schema = schemars::schema_for!(T).to_value();
    schema["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

fn listed(kind: &str) -> BTreeSet<String> {
    let rows = rows().into_iter().filter(|row| row.kind == kind);
    rows.flat_map(|row| row.fields).map(String::from).collect()
}

#[test]
fn the_table_has_every_field_and_no_other() {
    let mut kinds: Vec<String> = api::crds()
        .iter()
        .map(|crd| crd["spec"]["names"]["kind"].as_str().unwrap().to_owned())
        .collect();
    kinds.retain(|kind| kind != "BundleDeployment" && kind != "Content");
    kinds.push("ImageScan".to_owned());
    for kind in kinds {
        let (name, expected) = match &*kind {
            "Bundle" => ("Options", fields_of("Bundle")),
            "HelmOp" => ("HelmOp", &fields_of("HelmOp") - &fields_of("Bundle")),
            other => (other, fields_of(other)),
        };
        assert_eq!(listed(name), expected, "{name}");
    }
    let file = &field_names::<FleetYaml>() - &field_names::<BundleSpec>();
    assert_eq!(listed("fleet.yaml"), file);
}

#[test]
fn each_feature_uses_the_fields_of_its_row() {
    assert!(rows().iter().any(|row| row.feature.is_some()));
    for Row {
        fields, feature, ..
    } in rows()
    {
        let Some(path) = feature else { continue };
        let text = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
        for field in fields {
            assert!(
                text.contains(field.rsplit('.').next().unwrap()),
                "{path} does not use {field}"
            );
        }
    }
}
