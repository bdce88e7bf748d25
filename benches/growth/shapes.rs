//! Repositories that are small but for one dimension.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use fleetlab_controller::api::API_VERSION;
use fleetlab_manifest::yaml;
use serde_json::{Map, Value, json};

/// One way to grow.
pub struct Shape {
    pub name: &'static str,
    pub usual: usize,
    grow: fn(&mut Repository, usize),
}

pub const SHAPES: [Shape; 10] = [
    shape("bundles", 30, |it, size| it.bundles = size),
    shape("clusters", 100, |it, size| it.clusters = size),
    shape("commits", 500, |it, size| it.commits = size),
    shape("files", 100, |it, size| {
        it.files = (0..size).map(|index| map(index, 1)).collect();
    }),
    shape("objects in one file", 100, |it, size| {
        it.files = vec![(0..size).map(|index| map(index, 1)).collect()];
    }),
    shape("keys in one object", 1000, |it, size| {
        it.files = vec![map(0, size)]
    }),
    shape("items in one list", 200, |it, size| {
        let variable = |index| json!({"name": format!("V{index}"), "value": "OLD"});
        it.values["env"] = (0..size).map(variable).collect();
    }),
    shape("values", 500, |it, size| {
        let setting = |index| (format!("key{index}"), json!({"mode": "OLD"}));
        it.values["settings"] = Map::from_iter((0..size).map(setting)).into();
    }),
    shape("levels of values", 6, |it, size| {
        it.values["settings"] = (0..size).fold(
            json!("OLD"),
            |inner, _| json!({"inner": inner, "beside": 1}),
        );
    }),
    shape("customizations", 50, |it, size| {
        let customization = |index| {
            let selector = json!({"matchLabels": {"site": format!("s{index}")}});
            json!({"name": format!("s{index}"), "clusterSelector": selector, "helm": {"values": {"site": index}}})
        };
        it.customizations = (0..size).rev().map(customization).collect();
    }),
];

const fn shape(name: &'static str, usual: usize, grow: fn(&mut Repository, usize)) -> Shape {
    Shape { name, usual, grow }
}

/// The working tree differs from the last commit wherever that says `OLD`.
struct Repository {
    bundles: usize,
    clusters: usize,
    commits: usize,
    files: Vec<String>,
    values: Value,
    customizations: Vec<Value>,
}

const TEMPLATE: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, cluster: "{{ .Values.cluster }}"}}
    spec:
      containers:
        - name: web
          image: example.com/web:1
          env: {{- toYaml .Values.env | nindent 12 }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  settings.yaml: | {{- toYaml .Values.settings | nindent 4 }}
{{- range $path, $_ := .Files.Glob "files/map-*" }}
{{ $.Files.Get $path }}
{{- end }}
"#;

const FEATURE: &str = r#"Feature: The project
  Scenario: It is deployed, and then changed
    Given the fleet of this project
    Then GitRepo "apps" is Ready
    When I replace "NEW" with "NEXT" in the file "app-0/fleet.yaml" of repository "project"
    Then on every cluster, Deployment "app-0/web" is Ready
"#;

fn map(index: usize, keys: usize) -> String {
    let data = String::from_iter((0..keys).map(|key| format!("  key-{key}: OLD\n")));
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: map-{index}}}\ndata:\n{data}")
}

impl Repository {
    fn tree(&self) -> BTreeMap<String, String> {
        let cluster = |index| {
            let metadata = json!({"name": format!("edge-{index}"), "namespace": "fleet-default", "labels": {"site": format!("s{index}")}});
            json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": metadata, "spec": {}})
        };
        let spec = json!({"repo": "https://git.example.com/apps", "branch": "main", "paths": ["app-*"], "targets": [{"clusterSelector": {}}]});
        let repo = json!({"apiVersion": API_VERSION, "kind": "GitRepo", "metadata": {"name": "apps"}, "spec": spec});
        let objects = Value::from_iter((0..self.clusters).map(cluster).chain([repo]));
        let mut tree = BTreeMap::new();
        let mut add = |path: &str, text: &str| tree.insert(path.to_owned(), text.to_owned());
        add("management.json", &json!({"items": objects}).to_string());
        add("fleetlab.yaml", "management: [management.json]");
        add("features/project.feature", FEATURE);
        for app in (0..self.bundles).map(|index| format!("app-{index}")) {
            let mut add = |path: &str, text: &str| add(&format!("{app}/{path}"), text);
            let options = json!({"defaultNamespace": app, "helm": {"values": self.values}, "targetCustomizations": self.customizations});
            add("fleet.yaml", &yaml::to_string(&options));
            add("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
            add(
                "values.yaml",
                &yaml::to_string(&self.values).replace('$', ""),
            );
            add("templates/web.yaml", TEMPLATE);
            let names =
                Vec::from_iter((0..self.files.len()).map(|index| format!("map-{index}.yaml")));
            for (name, text) in names.iter().zip(&self.files) {
                add(&format!("files/{name}"), text);
            }
            let kustomization = json!({"namePrefix": "a-", "resources": names});
            add("files/kustomization.yaml", &yaml::to_string(&kustomization));
        }
        tree
    }
}

/// Makes a git repository of this shape and size.
pub fn write(root: &Path, shape: &Shape, size: usize) -> anyhow::Result<()> {
    let mut repository = Repository {
        bundles: 1,
        clusters: 3,
        commits: 1,
        files: vec![map(0, 1)],
        values: json!({"cluster": "${ .ClusterName }", "env": [], "settings": {"mode": "OLD"}, "note": "OLD"}),
        customizations: Vec::new(),
    };
    (shape.grow)(&mut repository, size);
    let (tree, mut history) = (repository.tree(), String::new());
    for commit in 0..repository.commits {
        history += &format!(
            "commit refs/heads/main\ncommitter A <a@example.com> {commit} +0000\ndata 0\n"
        );
        let log = ("log.txt".to_owned(), commit.to_string());
        for (path, text) in tree
            .iter()
            .filter(|_| commit == 0)
            .chain([(&log.0, &log.1)])
        {
            history += &format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
        }
    }
    fs::create_dir_all(root)?;
    git(root, "init -q -b main", "")?;
    git(root, "fast-import --quiet", &history)?;
    git(root, "reset -q --hard", "")?;
    for (path, text) in tree {
        fs::write(root.join(path), text.replace("OLD", "NEW"))?;
    }
    Ok(())
}

fn git(root: &Path, arguments: &str, input: &str) -> anyhow::Result<()> {
    let mut command = Command::new("git");
    command.args(arguments.split(' ')).current_dir(root);
    let mut git = command
        .stdin(Stdio::piped())
        .spawn()
        .context("this needs git")?;
    git.stdin
        .take()
        .context("no input")?
        .write_all(input.as_bytes())?;
    ensure!(git.wait()?.success(), "git {arguments} failed");
    Ok(())
}
