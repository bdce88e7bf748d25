Feature: Which clusters get a bundle

  The GitRepo's `targets` choose the clusters. The customizations in fleet.yaml only change what
  those clusters get, and can never add one. A target names a cluster, its labels, a group or a
  group's labels, and all that it names must hold.

  Background:
    Given the clusters:
      | name    | labels                                                    |
      | dev     | env=dev                                                   |
      | prod-eu | env=prod, region=eu                                       |
      | c-x7k2p | env=prod, management.cattle.io/cluster-display-name=tokyo |
    And I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterGroup
      metadata: {name: live, namespace: fleet-default, labels: {tier: gold}}
      spec:
        selector: {matchLabels: {env: prod}}
      """
    And repository "shop" has the files of "scenarios/web"

  Scenario Outline: A target chooses <what>
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        targets: <targets>
      """
    Then Bundle "shop" targets <clusters>

    Examples:
      | what                            | targets                                                                    | clusters                              |
      | a cluster by name               | [{clusterName: dev}]                                                       | exactly cluster "dev"                 |
      | a cluster by its Rancher name   | [{clusterName: tokyo}]                                                     | exactly cluster "c-x7k2p"             |
      | clusters by label               | [{clusterSelector: {matchLabels: {env: prod}}}]                            | exactly clusters "prod-eu", "c-x7k2p" |
      | clusters that lack a label      | [{clusterSelector: {matchExpressions: [{key: region, operator: DoesNotExist}]}}] | exactly clusters "dev", "c-x7k2p" |
      | all with an empty selector      | [{clusterSelector: {}}]                                                    | exactly every cluster                 |
      | a group by name                 | [{clusterGroup: live}]                                                     | exactly clusters "prod-eu", "c-x7k2p" |
      | groups by label                 | [{clusterGroupSelector: {matchLabels: {tier: gold}}}]                      | exactly clusters "prod-eu", "c-x7k2p" |
      | only what meets all criteria    | [{clusterGroup: live, clusterSelector: {matchLabels: {region: eu}}}]       | exactly cluster "prod-eu"             |
      | along with the other targets    | [{clusterName: dev}, {clusterName: tokyo}]                                 | exactly clusters "dev", "c-x7k2p"     |
      | nothing if it has no criterion  | [{name: everyone}]                                                         | no cluster                            |

  Scenario: A GitRepo without targets goes to the group called default
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterGroup
      metadata: {name: default, namespace: fleet-default}
      spec:
        selector: {matchLabels: {env: dev}}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec: {repo: "http://git.test/shop"}
      """
    Then Bundle "shop" targets exactly cluster "dev"

  Scenario: A GitRepo in fleet-local deploys to the management cluster itself
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-local}
      spec: {repo: "http://git.test/shop"}
      """
    Then GitRepo "fleet-local/shop" is Ready
    And ConfigMap "default/page" exists
    And on every cluster, ConfigMap "page" does not exist

  Scenario: A customization cannot add a cluster
    Given repository "shop" has the file "fleet.yaml":
      """
      targetCustomizations:
        - clusterName: prod-eu
          helm: {values: {title: Live}}
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" targets exactly cluster "dev"

  Scenario: overrideTargets replaces the GitRepo's choice
    Given repository "shop" has the file "fleet.yaml":
      """
      overrideTargets: [{clusterGroup: live}]
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" targets exactly clusters "prod-eu", "c-x7k2p"

  Scenario: Labels bring a bundle to a cluster, and take it away
    Given I deploy repository "shop" to clusters matching "region=eu"
    When I label Cluster "dev" with "region=eu"
    Then on cluster "dev", ConfigMap "page" exists
    When I label Cluster "prod-eu" with "region-"
    Then Bundle "shop" targets exactly cluster "dev"
    And on cluster "prod-eu", ConfigMap "page" does not exist

  Scenario: A cluster that joins later gets what it matches
    Given I deploy repository "shop" to clusters matching "env=dev"
    When the clusters:
      | name  | labels  |
      | dev-2 | env=dev |
    Then Bundle "shop" is Ready on clusters "dev", "dev-2"
    And on cluster "dev", release "default/shop" is at revision 1
