//! The repository that is previewed. Each chart is the one that `helm create` writes.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use fleetlab_controller::api::API_VERSION;
use serde_json::{Value, json};

pub const CLUSTERS: usize = 1_000;
pub const CHARTS: usize = 50;

/// The Deployment and the Ingress differ on every cluster, and half of them get an autoscaler.
const OPTIONS: &str = "\
defaultNamespace: NAME
helm:
  releaseName: NAME
  values:
    podLabels:
      region: ${ .ClusterLabels.region }
    podAnnotations:
      example.com/cluster: ${ .ClusterName }
    resources:
      requests: {cpu: 100m, memory: 128Mi}
    ingress:
      enabled: true
      hosts:
        - host: NAME.${ .ClusterName }.example.com
          paths: [{path: /, pathType: Prefix}]
targetCustomizations:
  - name: prod
    clusterSelector: {matchLabels: {env: prod}}
    helm: {values: {autoscaling: {enabled: true, minReplicas: 3}}}
";

pub fn clusters() -> impl Iterator<Item = Value> {
    (0..CLUSTERS).map(|index| {
        let (env, region) = (["dev", "prod"][index % 2], format!("r{}", index % 7));
        let labels = json!({"env": env, "region": region});
        let metadata = json!({"name": format!("edge-{index}"), "namespace": "fleet-default", "labels": labels});
        json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": metadata, "spec": {}})
    })
}

/// Writes and commits it.
pub fn write(root: &Path) -> anyhow::Result<()> {
    fs::create_dir(root)?;
    let spec = json!({"repo": "https://git.test/apps", "branch": "main", "paths": ["app-*"], "targets": [{"clusterSelector": {}}]});
    let repo = json!({"apiVersion": API_VERSION, "kind": "GitRepo", "metadata": {"name": "apps"}, "spec": spec});
    let objects = json!({"items": Value::from_iter(clusters().chain([repo]))});
    fs::write(root.join("management.json"), objects.to_string())?;
    fs::write(root.join("fleetlab.yaml"), "management: [management.json]")?;
    for name in (0..CHARTS).map(|index| format!("app-{index}")) {
        run(root, &format!("helm create {name}"))?;
        let options = OPTIONS.replace("NAME", &name);
        fs::write(root.join(name).join("fleet.yaml"), options)?;
    }
    run(root, "git init -q -b main")?;
    run(root, "git add .")?;
    run(
        root,
        "git -c user.name=A -c user.email=a@example.com commit -qm Start",
    )
}

/// Changes one file, which every cluster gets.
pub fn bump_an_image(root: &Path) -> anyhow::Result<()> {
    let file = root.join("app-0/values.yaml");
    let values = fs::read_to_string(&file)?;
    ensure!(values.contains("tag: \"\""), "the chart has no empty tag");
    Ok(fs::write(
        file,
        values.replace("tag: \"\"", "tag: \"1.1\""),
    )?)
}

fn run(root: &Path, line: &str) -> anyhow::Result<()> {
    let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = Command::new(program);
    let output = command
        .args(arguments.split(' '))
        .current_dir(root)
        .output();
    let output = output.with_context(|| format!("this needs {program}"))?;
    ensure!(output.status.success(), "{line} failed");
    Ok(())
}
