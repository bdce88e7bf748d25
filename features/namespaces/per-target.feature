Feature: Namespace labels and annotations per target

  One bundle often needs different namespace metadata on each cluster: a Rancher project ID, a cost
  centre, a tier. fleet.yaml takes `namespaceLabels` and `namespaceAnnotations` at its root and in
  each customization.

  Fleet up to 0.10.0 accepted them in a customization and ignored them. Every later release does the
  opposite: it gives the keys of all customizations to all clusters, so production's project ID
  lands on dev. They should be merged like any other option.

  Background:
    Given the clusters:
      | name | labels              |
      | dev  | env=dev             |
      | prod | env=prod, region=eu |
    And repository "shop" has the files of "scenarios/web"

  Scenario: Keys at the root reach every cluster
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels: {tier: standard}
      namespaceAnnotations: {example.com/owner: payments}
      """
    When I deploy repository "shop" to every cluster
    Then Namespace "shop" has, by cluster:
      | cluster | label tier | annotation example.com/owner |
      | dev     | standard   | payments                     |
      | prod    | standard   | payments                     |

  @fails-with:namespace-metadata-root-only
  Scenario: Keys that only a customization has reach its clusters
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: prod}}
          namespaceLabels: {tier: gold}
          namespaceAnnotations: {field.cattle.io/projectId: "c-prod:p-live"}
      """
    When I deploy repository "shop" to every cluster
    Then on cluster "prod", Namespace "shop" has the label "tier=gold"
    And on cluster "prod", Namespace "shop" has the annotation "field.cattle.io/projectId=c-prod:p-live"

  @fails-with:namespace-metadata-leaks
  Scenario: A cluster that matches no customization gets none of its keys
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: prod}}
          namespaceLabels: {tier: gold}
          namespaceAnnotations: {field.cattle.io/projectId: "c-prod:p-live"}
      """
    When I deploy repository "shop" to every cluster
    Then on cluster "dev", Namespace "shop" has no label "tier"
    And on cluster "dev", Namespace "shop" has no annotation "field.cattle.io/projectId"

  @e2e @smoke @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: A customization's value wins, on its own clusters only
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels: {tier: standard}
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: prod}}
          namespaceLabels: {tier: gold}
      """
    When I deploy repository "shop" to every cluster
    Then GitRepo "shop" is Ready
    And Namespace "shop" has, by cluster:
      | cluster | label tier |
      | dev     | standard   |
      | prod    | gold       |

  @fails-with:namespace-metadata-root-only
  Scenario: A customization adds to the root's keys, and does not replace them
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels: {team: payments}
      targetCustomizations:
        - clusterName: prod
          namespaceLabels: {tier: gold}
      """
    When I deploy repository "shop" to cluster "prod"
    Then Namespace "shop" has, by cluster:
      | cluster | label team | label tier |
      | prod    | payments   | gold       |

  @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: Two clusters give the same key different values
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizations:
        - clusterName: dev
          namespaceAnnotations: {field.cattle.io/projectId: "c-dev:p-sandbox"}
        - clusterName: prod
          namespaceAnnotations: {field.cattle.io/projectId: "c-prod:p-live"}
      """
    When I deploy repository "shop" to every cluster
    Then Namespace "shop" has, by cluster:
      | cluster | annotation field.cattle.io/projectId |
      | dev     | c-dev:p-sandbox                      |
      | prod    | c-prod:p-live                        |

  @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: Two clusters have different keys
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizations:
        - clusterName: dev
          namespaceLabels: {debug: allowed}
        - clusterName: prod
          namespaceLabels: {audited: always}
      """
    When I deploy repository "shop" to every cluster
    Then Namespace "shop" has, by cluster:
      | cluster | label debug | label audited |
      | dev     | allowed     |               |
      | prod    |             | always        |

  @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: Of two customizations that match, only the first counts
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: prod}}
          namespaceLabels: {tier: gold}
        - clusterSelector: {matchLabels: {region: eu}}
          namespaceLabels: {tier: silver, gdpr: applies}
      """
    When I deploy repository "shop" to cluster "prod"
    Then Namespace "shop" has, by cluster:
      | cluster | label tier | label gdpr |
      | prod    | gold       |            |

  @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: With AllMatches, every customization that matches counts, and the last one wins
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizationMode: AllMatches
      targetCustomizations:
        - clusterSelector: {}
          namespaceLabels: {tier: standard, team: payments}
        - clusterSelector: {matchLabels: {region: eu}}
          namespaceLabels: {tier: silver, gdpr: applies}
      """
    When I deploy repository "shop" to every cluster
    Then Namespace "shop" has, by cluster:
      | cluster | label team | label tier | label gdpr |
      | dev     | payments   | standard   |            |
      | prod    | payments   | silver     | applies    |

  @fails-with:namespace-metadata-leaks
  Scenario: The keys of a doNotDeploy entry reach nobody
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      targetCustomizations:
        - clusterName: dev
          doNotDeploy: true
          namespaceLabels: {frozen: "yes"}
      """
    When I deploy repository "shop" to every cluster
    Then on cluster "dev", Namespace "shop" does not exist
    And on cluster "prod", Namespace "shop" has no label "frozen"

  @fails-with:namespace-metadata-leaks @fails-with:namespace-metadata-root-only
  Scenario: A HelmOp's targets keep their keys apart too
    Given the chart "scenarios/web" is published to "http://charts.test" as version "1.0.0"
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: HelmOp
      metadata: {name: web, namespace: fleet-default}
      spec:
        defaultNamespace: shop
        namespaceLabels: {team: payments}
        helm: {repo: "http://charts.test", chart: web, version: 1.0.0}
        targets:
          - clusterName: dev
            namespaceLabels: {tier: bronze}
          - clusterName: prod
            namespaceLabels: {tier: gold}
      """
    Then HelmOp "web" is Ready
    And Namespace "shop" has, by cluster:
      | cluster | label team | label tier |
      | dev     | payments   | bronze     |
      | prod    | payments   | gold       |
