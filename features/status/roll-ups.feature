Feature: How status adds up

  Each deployment has one state. The Bundle adds up its clusters, the GitRepo its bundles, the
  Cluster everything on it, and the ClusterGroup its clusters. Each shows the worst state, and one
  example of everything that is wrong.

  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterGroup
      metadata: {name: everything, namespace: fleet-default}
      spec: {selector: {}}
      """
    And repository "shop" has the files of "scenarios/web"

  Scenario: When all is well, everything counts as ready
    When I deploy repository "shop" to every cluster
    Then GitRepo "shop" has:
      """
      status:
        readyClusters: 2
        summary: {ready: 2, desiredReady: 2}
        resourceCounts: {ready: 4, desiredReady: 4}
        display: {readyBundleDeployments: 2/2, state: null}
      """
    And Cluster "dev" has:
      """
      status: {readyGitRepos: 1, display: {readyBundles: 1/1}}
      """
    And ClusterGroup "everything" has:
      """
      status: {clusterCount: 2, nonReadyClusterCount: 0}
      """

  @e2e
  Scenario: One crashing workload shows at every level, with its cluster
    Given on cluster "prod", pods of image "registry.test/web:1.0.0" crash
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" reports "NotReady(1) [Cluster fleet-default/prod]"
    And GitRepo "shop" reports "deployment.apps default/web"
    And Cluster "prod" reports "NotReady(1) [Bundle shop]"
    And Cluster "dev" is Ready
    And ClusterGroup "everything" has:
      """
      status: {display: {state: NotReady, readyClusters: "1/2 (prod)"}}
      """

  Scenario: The GitRepo lists each object with the clusters on which it is in each state
    Given I deploy repository "shop" to every cluster
    When on cluster "prod", I delete ConfigMap "page"
    Then GitRepo "shop" has:
      """
      status:
        resources:
          - id: default/page
            state: Missing
            perClusterState: {ready: [fleet-default/dev], missing: [fleet-default/prod]}
          - {id: default/web, type: apps.deployment, state: Ready}
      """

  @fails-with:cluster-status-misses-drift
  Scenario: Drift shows on the Cluster
    Given I deploy repository "shop" to every cluster
    When on cluster "prod", I delete ConfigMap "page"
    Then Cluster "prod" reports "default/page missing"

  @e2e
  Scenario: A cluster that is offline waits, and catches up
    Given I deploy repository "shop" to every cluster
    And cluster "prod" goes offline
    When I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
    Then GitRepo "shop" reports "WaitApplied(1) [Cluster fleet-default/prod]"
    When cluster "prod" comes back online
    Then GitRepo "shop" is Ready

  Scenario: A cluster that leaves a group leaves its counts
    Given I patch ClusterGroup "everything" with:
      """
      spec: {selector: {matchExpressions: [{key: env, operator: Exists}]}}
      """
    And I deploy repository "shop" to every cluster
    When I label Cluster "dev" with "env-"
    Then ClusterGroup "everything" has:
      """
      status: {clusterCount: 1, summary: {desiredReady: 1}}
      """
