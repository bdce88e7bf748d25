//! Guards of the manager that stock Fleet has no settled counterpart to, so no feature shows them.

use crate::sandbox::Sandbox;

const ONE_BUNDLE: &str = r#"Feature: f
Scenario: s
Given the clusters:
  | name |
  | dev  |
And I apply:
  """
  apiVersion: fleet.cattle.io/v1alpha1
  kind: Bundle
  metadata: {name: app, namespace: fleet-default}
  spec:
    resources: [{name: a.yaml, content: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: first}"}]
    targets: [{clusterName: dev}]
  """
"#;

fn passes(steps: &str) {
    Sandbox::with_feature(format!("{ONE_BUNDLE}{steps}"))
        .run(&["test"])
        .expect(0, &["1 passed"]);
}

#[test]
fn a_bundle_of_another_workspace_cannot_take_a_deployments_name() {
    passes(
        r#"When I apply:
  """
  apiVersion: fleet.cattle.io/v1alpha1
  kind: BundleNamespaceMapping
  metadata: {name: guests, namespace: partner}
  bundleSelector: {}
  namespaceSelector: {}
  ---
  apiVersion: fleet.cattle.io/v1alpha1
  kind: Bundle
  metadata: {name: app, namespace: partner}
  spec: {targets: [{clusterName: dev}]}
  """
Then Bundle "partner/app" reports "already has a bundle of this name: fleet-default/app"
And on cluster "dev", ConfigMap "first" was never recreated
"#,
    );
}

#[test]
fn a_cluster_that_cannot_be_read_loses_nothing() {
    passes(
        r#"When I patch CustomResourceDefinition "clusters.fleet.cattle.io" with:
  """
  spec:
    versions:
      - name: v1alpha1
        served: true
        storage: true
        subresources: {status: {}}
        schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  """
And the status of Cluster "dev" becomes:
  """
  readyGitRepos: many
  """
And the controller restarts
Then on cluster "dev", ConfigMap "first" exists
And on cluster "dev", nothing was deleted
"#,
    );
}
