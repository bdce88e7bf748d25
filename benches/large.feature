Feature: A large fleet

  Scenario: A commit reaches every cluster
    Given 1000 clusters named "edge" with the labels "env=prod"
    And repository "shop" has the file "page.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: page}
      data: {colour: teal}
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" is Ready on every cluster
    When I replace "teal" with "plum" in the file "page.yaml" of repository "shop"
    Then Bundle "shop" targets exactly clusters matching "env=prod"
    And on every cluster, ConfigMap "page" has:
      """
      data: {colour: plum}
      """
    And on every cluster, ConfigMap "page" was never recreated
