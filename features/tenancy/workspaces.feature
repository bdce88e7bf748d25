Feature: Workspaces

  A bundle sees only the clusters of its own namespace on the management cluster, unless a
  BundleNamespaceMapping opens others to it.

  Background:
    Given the clusters:
      | name   | labels   | namespace     |
      | ours   | env=prod | fleet-default |
      | theirs | env=prod | partner       |
    And I label Namespace "partner" with "shared=yes"
    And repository "shop" has the files of "scenarios/web"

  Scenario: Another workspace's clusters are out of reach
    When I deploy repository "shop" to clusters matching "env=prod"
    Then Bundle "shop" targets exactly cluster "ours"

  Scenario Outline: A mapping <outcome>
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: BundleNamespaceMapping
      metadata: {name: partners, namespace: fleet-default}
      bundleSelector: <bundles>
      namespaceSelector: {matchLabels: {shared: "yes"}}
      """
    When I deploy repository "shop" to clusters matching "env=prod"
    Then Bundle "shop" targets exactly <clusters>

    Examples:
      | outcome                               | bundles                         | clusters                  |
      | opens them to the bundles it selects  | {}                              | clusters "ours", "theirs" |
      | leaves other bundles as they were     | {matchLabels: {export: always}} | cluster "ours"            |
      | without a bundleSelector does nothing | null                            | cluster "ours"            |
