@fails-with:values-not-templated
Feature: Helm values that are filled in for each cluster

  Every cluster needs its own host name, region or replica count. Before Fleet 0.6 that took one
  customization for each cluster. Since then `helm.values` is a template between `${` and `}`, fed
  by the Cluster object: its name, labels, annotations and `spec.templateValues`.

  Background:
    Given the clusters:
      | name | labels                | annotations       | templateValues                      |
      | dev  | env=dev, region=eu    | owner=sandbox     | {replicas: 1, zones: [a]}           |
      | prod | env=prod, region=us   | owner=storefront  | {replicas: 3, zones: [a, b, c]}     |
    And repository "shop" has the files of "scenarios/web"

  Scenario Outline: A template can read <field>
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: ${ <field> }
      """
    When I deploy repository "shop" to every cluster
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title |
      | dev     | <dev>      |
      | prod    | <prod>     |

    Examples:
      | field                     | dev           | prod          |
      | .ClusterName              | dev           | prod          |
      | .ClusterNamespace         | fleet-default | fleet-default |
      | .ClusterLabels.region     | eu            | us            |
      | .ClusterAnnotations.owner | sandbox       | storefront    |
      | .ClusterValues.replicas   | 1             | 3             |

  Scenario: Text can stand around a template, and a default behind it
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: shop-${ .ClusterLabels.region }-${ get .ClusterLabels "brand" | default "plain" }
      """
    And I label Cluster "prod" with "brand=deluxe"
    When I deploy repository "shop" to every cluster
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title     |
      | dev     | shop-eu-plain  |
      | prod    | shop-us-deluxe |

  Scenario: A customization's values are templated, after they are merged over the root's
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: test-${ .ClusterName }
          replicas: ${ .ClusterValues.replicas }
      targetCustomizations:
        - clusterName: prod
          helm:
            values:
              title: live-${ .ClusterLabels.region }
      """
    When I deploy repository "shop" to every cluster
    Then on cluster "dev", release "default/shop" has the values:
      """
      {title: test-dev, replicas: 1}
      """
    And on cluster "prod", release "default/shop" has the values:
      """
      {title: live-us, replicas: 3}
      """

  Scenario: Values files are templated, at the root and in a customization
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        chart: .
        valuesFiles: [common.yaml]
      targetCustomizations:
        - clusterName: prod
          helm: {valuesFiles: [prod.yaml]}
      """
    And repository "shop" has the file "common.yaml":
      """
      title: test-${ .ClusterName }
      """
    And repository "shop" has the file "prod.yaml":
      """
      title: live-${ .ClusterLabels.region }
      """
    When I deploy repository "shop" to every cluster
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title |
      | dev     | test-dev   |
      | prod    | live-us    |

  Scenario: Keys are templated too
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          regions:
            ${ .ClusterLabels.region }: home
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", release "default/shop" has the values:
      """
      regions: {eu: home}
      """

  @e2e @smoke
  Scenario: toJson makes a real list, not a string that looks like one
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          words: ${ list "one" "two" "three" | uniq | toJson }
          zones: ${ .ClusterValues.zones | toJson }
      """
    When I deploy repository "shop" to cluster "prod"
    Then on cluster "prod", release "default/shop" has the values:
      """
      words: [one, two, three]
      zones: [a, b, c]
      """

  Scenario: A loop inside a block of text repeats the text
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: |-
            Zones:
            ${ range .ClusterValues.zones }[${ . }]${ end }
      """
    When I deploy repository "shop" to cluster "prod"
    Then on cluster "prod", ConfigMap "page" has:
      """
      data: {title: "Zones:\n[a][b][c]"}
      """

  Scenario: templateValues builds structure with a loop, and replaces the whole key
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          pools: {spare: {size: 9}}
        templateValues:
          pools: |-
            ${- range .ClusterValues.zones }
            zone-${ . }: {size: 2}
            ${- end }
      """
    When I deploy repository "shop" to cluster "prod"
    Then on cluster "prod", release "default/shop" has the values:
      """
      pools: {zone-a: {size: 2}, zone-b: {size: 2}, zone-c: {size: 2}, spare: null}
      """

  Scenario: What comes through valuesFrom is not templated
    Given on cluster "dev", I apply:
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: local, namespace: default}
      data:
        values.yaml: |
          motto: ${ .ClusterName }
      """
    And repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: ${ .ClusterName }
        valuesFrom: [{configMapKeyRef: {name: local}}]
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", release "default/shop" has the values:
      """
      {title: dev, motto: "${ .ClusterName }"}
      """

  Scenario: Editing a Cluster redeploys that cluster and no other
    Given repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: shop-${ .ClusterLabels.region }
      """
    And I deploy repository "shop" to every cluster
    When I label Cluster "dev" with "region=ap"
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: shop-ap}
      """
    And on cluster "dev", release "default/shop" is at revision 2
    And on cluster "prod", release "default/shop" is at revision 1

  @fails-with:no-templating-without-labels
  Scenario: A cluster without any label is templated like the others
    Given the clusters:
      | name |
      | bare |
    And repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: shop-${ .ClusterName }
      """
    When I deploy repository "shop" to cluster "bare"
    Then on cluster "bare", ConfigMap "page" has:
      """
      data: {title: shop-bare}
      """

  Scenario: A HelmOp's values are templated too
    Given the chart "scenarios/web" is published to "http://charts.test" as version "1.0.0"
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: HelmOp
      metadata: {name: web, namespace: fleet-default}
      spec:
        helm:
          repo: http://charts.test
          chart: web
          values: {title: "shop-${ .ClusterName }"}
        targets: [{clusterSelector: {}}]
      """
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title |
      | dev     | shop-dev   |
      | prod    | shop-prod  |
