Feature: Teams

  Scenario: A page changes hands, and its namespace does not
    Given 2 clusters named "edge"
    And repository "shop" has the files of "scenarios/web"
    And repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels: {team: web}
      """
    When I deploy repository "shop" to every cluster
    And on cluster "edge-2", I hand ConfigMap "shop/page" to team "content"
    Then on every cluster, Namespace "shop" belongs to team "web"
    And on cluster "edge-2", ConfigMap "shop/page" belongs to team "content"
