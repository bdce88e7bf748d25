Feature: Mistakes in templated values

  A template that cannot be filled in must never reach a cluster half done. The cluster keeps what
  it has, and the Bundle says which cluster it is and what is missing. In stock Fleet one such
  cluster holds back all the others, and a random function redeploys for ever.

  Background:
    Given the clusters:
      | name | labels             |
      | east | env=prod, zone=e1  |
      | lab  | env=lab            |
    And repository "shop" has the files of "scenarios/web"
    And repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: first
      """

  # rancher/fleet#5526
  @e2e @fails-with:values-not-templated @fails-with:template-error-blocks-bundle
  Scenario: A missing label is an error for that cluster alone
    Given I deploy repository "shop" to every cluster
    When I replace "first" with "shop-${ .ClusterLabels.zone }" in the file "fleet.yaml" of repository "shop"
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title |
      | east    | shop-e1    |
      | lab     | first      |
    And GitRepo "shop" is not Ready
    And Bundle "shop" reports "cluster lab"
    And Bundle "shop" reports 'map has no entry for key "zone"'
    When I label Cluster "lab" with "zone=w2"
    Then GitRepo "shop" is Ready
    And on cluster "lab", ConfigMap "page" has:
      """
      data: {title: shop-w2}
      """

  @fails-with:values-not-templated @fails-with:template-error-blocks-bundle
  Scenario: A cluster that joins later is served, though another one is in error
    Given I replace "first" with "shop-${ .ClusterLabels.zone }" in the file "fleet.yaml" of repository "shop"
    And I deploy repository "shop" to every cluster
    When the clusters:
      | name | labels  |
      | west | zone=w2 |
    Then Bundle "shop" targets exactly clusters "east", "west"
    And Bundle "shop" is Ready on clusters "east", "west"

  @fails-with:values-not-templated
  Scenario: `default` does not rescue a missing key, but `get` does
    Given I replace "first" with '${ .ClusterLabels.zone | default "none" }' in the file "fleet.yaml" of repository "shop"
    When I deploy repository "shop" to cluster "lab"
    Then Bundle "shop" reports 'map has no entry for key "zone"'
    When I replace ".ClusterLabels.zone" with 'get .ClusterLabels "zone"' in the file "fleet.yaml" of repository "shop"
    Then on cluster "lab", ConfigMap "page" has:
      """
      data: {title: none}
      """

  @fails-with:values-not-templated
  Scenario: A syntax error leaves every deployment as it was
    Given I deploy repository "shop" to every cluster
    When I replace "first" with "${ if .ClusterName }open" in the file "fleet.yaml" of repository "shop"
    Then GitRepo "shop" is not Ready
    And Bundle "shop" reports "targeting error"
    And on every cluster, release "default/shop" is at revision 1
    And on every cluster, ConfigMap "page" has:
      """
      data: {title: first}
      """

  @fails-with:values-not-templated
  Scenario Outline: The function <function> is not available
    Given I replace "first" with '${ <function> "HOME" }' in the file "fleet.yaml" of repository "shop"
    When I deploy repository "shop" to cluster "east"
    Then Bundle "shop" reports 'function "<function>" not defined'
    And on cluster "east", ConfigMap "page" has never existed

    Examples: They would read the controller's environment, or reach the network
      | function      |
      | env           |
      | expandenv     |
      | getHostByName |

    Examples: Only charts have them
      | function |
      | toYaml   |
      | required |

  # rancher/fleet#1510
  @fails-with:values-not-templated
  Scenario: A literal ${VAR} meant for the application is taken for a template
    Given I replace "first" with "${S3_BUCKET}" in the file "fleet.yaml" of repository "shop"
    When I deploy repository "shop" to cluster "east"
    Then Bundle "shop" reports 'function "S3_BUCKET" not defined'
    And Bundle "shop" targets no cluster

  Scenario: disablePreProcess lets a literal ${VAR} through, and the old label syntax still works
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        disablePreProcess: true
        values:
          title: ${S3_BUCKET}
          zone: global.fleet.clusterLabels.zone
      """
    When I deploy repository "shop" to cluster "east"
    Then on cluster "east", release "default/shop" has the values:
      """
      {title: "${S3_BUCKET}", zone: e1}
      """

  @fails-with:random-values-redeploy
  Scenario: A random function gives one value and keeps it
    Given I replace "first" with "key-${ randAlphaNum 12 }" in the file "fleet.yaml" of repository "shop"
    When I deploy repository "shop" to cluster "east"
    Then nothing changes for 2 minutes
    When the controller restarts
    Then on cluster "east", release "default/shop" is at revision 1
