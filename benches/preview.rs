//! Times the previews on a fleet of 1,000 clusters and 50 charts, whose values differ per cluster.
//!
//! With a folder as its argument, it writes that repository there and stops.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

const CLUSTERS: usize = 1_000;
const CHARTS: usize = 50;
const RUNS: usize = 3;

const OPTIONS: &str = "\
defaultNamespace: NAME
helm:
  values:
    host: NAME.${ .ClusterName }.example.com
    region: ${ .ClusterLabels.region }
targetCustomizations:
  - clusterSelector: {matchLabels: {env: prod}}
    helm: {values: {replicas: 3}}
";

const HELPERS: &str = r#"{{- define "labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | trunc 63 | trimSuffix "-" }}
{{- end }}
"#;

const OBJECTS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Chart.Name }}
  labels: {{- include "labels" . | nindent 4 }}
data:
  host: {{ .Values.host | quote }}
  region: {{ .Values.region | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Chart.Name }}
spec:
  selector: {{- include "labels" . | nindent 4 }}
  ports:
    - port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Chart.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" . | nindent 8 }}
    spec:
      containers:
        - name: app
          image: "registry.test/{{ .Chart.Name }}:{{ .Values.tag }}"
          env:
            - name: HOST
              value: {{ .Values.host | quote }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
"#;

fn main() -> anyhow::Result<()> {
    if let Some(folder) = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
    {
        return write_repository(Path::new(&folder));
    }
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    write_repository(root)?;
    for arguments in [
        "init -q -b main",
        "add .",
        "-c user.name=bench -c user.email=bench@example.com commit -qm Start",
    ] {
        let status = Command::new("git")
            .args(arguments.split(' '))
            .current_dir(root)
            .status();
        ensure!(
            status.context("this needs git")?.success(),
            "git {arguments} failed"
        );
    }
    let each = time(root, "render --format json")? / (CLUSTERS * CHARTS) as u32;
    println!("{:<28} {each:.1?}", "  a deployment");
    time(root, "check")?;
    fs::write(root.join("app-0/values.yaml"), values("1.1"))?;
    time(root, "diff --base main")?;
    Ok(())
}

/// Prints and returns the median time of a command.
fn time(root: &Path, arguments: &str) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fleetlab"));
        command
            .args(arguments.split(' '))
            .args(["--offline", "--strict"])
            .current_dir(root)
            .stdout(Stdio::null());
        let start = Instant::now();
        ensure!(command.status()?.success(), "fleetlab {arguments} failed");
        times.push(start.elapsed());
    }
    times.sort();
    println!("{arguments:<28} {:.2?}", times[RUNS / 2]);
    Ok(times[RUNS / 2])
}

fn values(tag: &str) -> String {
    format!("tag: '{tag}'\nreplicas: 1\nresources:\n  requests: {{cpu: 100m, memory: 128Mi}}\n")
}

fn write_repository(root: &Path) -> anyhow::Result<()> {
    let write = |file: &str, text: &str| {
        let path = root.join(file);
        fs::create_dir_all(path.parent().unwrap_or(root)).and_then(|()| fs::write(path, text))
    };
    let clusters = (0..CLUSTERS).map(|index| {
        let labels = format!("{{env: {}, region: r{}}}", ["dev", "prod"][index % 2], index % 7);
        format!("apiVersion: fleet.cattle.io/v1alpha1\nkind: Cluster\nmetadata: {{name: edge-{index}, namespace: fleet-default, labels: {labels}}}\n---\n")
    });
    let repo = "apiVersion: fleet.cattle.io/v1alpha1\nkind: GitRepo\nmetadata: {name: apps, namespace: fleet-default}\n\
                spec: {repo: 'https://git.test/apps', branch: main, paths: [app-*], targets: [{clusterSelector: {}}]}\n";
    write("management.yaml", &(clusters.collect::<String>() + repo))?;
    write("fleetlab.yaml", "management: [management.yaml]\n")?;
    for name in (0..CHARTS).map(|index| format!("app-{index}")) {
        write(
            &format!("{name}/fleet.yaml"),
            &OPTIONS.replace("NAME", &name),
        )?;
        write(
            &format!("{name}/Chart.yaml"),
            &format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"),
        )?;
        write(&format!("{name}/values.yaml"), &values("1.0"))?;
        write(&format!("{name}/templates/_helpers.tpl"), HELPERS)?;
        write(&format!("{name}/templates/objects.yaml"), OBJECTS)?;
    }
    Ok(())
}
