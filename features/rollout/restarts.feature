Feature: A rollout outlives the controller

  How far a rollout has come is written in the BundleDeployments, and nowhere else. A controller
  that is killed half-way is followed by one that carries on, and repeats nothing.

  @e2e
  Scenario: The controller is killed between two clusters
    Given the clusters:
      | name   | labels   |
      | canary | env=prod |
      | main   | env=prod |
    And repository "shop" has the files of "scenarios/web"
    And repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy: {maxUnavailable: 1}
      helm: {values: {title: First}}
      """
    And I deploy repository "shop" to every cluster
    And cluster "canary" goes offline
    When I replace "First" with "Second" in the file "fleet.yaml" of repository "shop"
    And the controller restarts
    Then Bundle "shop" is OutOfSync on cluster "main"
    When cluster "canary" comes back online
    Then on every cluster, release "default/shop" has the values:
      """
      title: Second
      """
    And on every cluster, release "default/shop" is at revision 2
    And on every cluster, nothing was deleted
