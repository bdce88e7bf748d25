//! The previews, on small repositories.

mod check;
mod commits;
mod diff;
mod explain;
mod history;
mod project;
mod remote;
mod render;
mod rollout;
mod secrets;
mod servers;

use serde_json::Value;

use crate::sandbox::{Run, Sandbox};

const CLUSTERS: &str = "\
apiVersion: fleet.cattle.io/v1alpha1
kind: Cluster
metadata: {name: dev, labels: {env: dev}}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: Cluster
metadata: {name: c-x7k2q, labels: {env: prod, management.cattle.io/cluster-display-name: prod}}
";

const GIT_REPO: &str = "\
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: shop}
spec:
  repo: https://git.test/shop
  branch: main
  paths: [apps/*]
  targets: [{clusterSelector: {matchExpressions: [{key: env, operator: In, values: [dev, prod]}]}}]
";

const WEB_OPTIONS: &str = "\
defaultNamespace: shop
helm:
  values:
    greeting: hello from ${ .ClusterName }
targetCustomizations:
  - name: live
    clusterSelector: {matchLabels: {env: prod}}
    helm: {values: {tag: '1.0'}}
";

const WEB_DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {greeting: {{ .Values.greeting }}}}
    spec: {containers: [{name: web, image: 'web:{{ .Values.tag }}'}]}
";

const CLAIM: &str = "\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

/// Two clusters and a GitRepo `shop`, with no bundle yet.
fn fleet() -> Sandbox {
    Sandbox::new()
        .file(
            "fleetlab.yaml",
            "management: [fleet/]\nsources: {'https://git.test/shop': .}\n",
        )
        .file("fleet/clusters.yaml", CLUSTERS)
        .file("fleet/repo.yaml", GIT_REPO)
}

/// That fleet with a chart, `shop-apps-web`, and a claim, `shop-apps-db`.
pub fn shop() -> Sandbox {
    fleet()
        .file("apps/web/fleet.yaml", WEB_OPTIONS)
        .file(
            "apps/web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}\n",
        )
        .file("apps/web/values.yaml", "tag: latest\nreplicas: 1\n")
        .file("apps/web/templates/web.yaml", WEB_DEPLOYMENT)
        .file("apps/db/fleet.yaml", "defaultNamespace: db\n")
        .file("apps/db/claim.yaml", CLAIM)
}

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  {data}\n")
}

impl Sandbox {
    /// Runs a command line that has no quotes, offline.
    fn preview(&self, line: &str) -> Run {
        self.run(&line.split(' ').chain(["--offline"]).collect::<Vec<_>>())
    }
}

impl Run {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.all()))
    }
}
