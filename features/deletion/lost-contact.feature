Feature: Losing contact never uninstalls anything

  The agent uninstalls a release when it no longer finds the bundle on the management cluster. But
  "not found" can also mean that the link is down, or that the cluster is being registered again.
  Users have lost databases that way (rancher/fleet#5406). The agent therefore uninstalls only once
  the management cluster has confirmed both that it still knows the cluster and that the bundle is gone.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"
    And I deploy repository "kiosk" to every cluster

  Scenario: The link is cut for an hour
    When cluster "oslo" goes offline
    And 1 hour passes
    And cluster "oslo" comes back online
    Then on cluster "oslo", nothing was deleted
    And on cluster "oslo", release "default/kiosk" is at revision 1

  Scenario: The agent restarts while the link is cut, and so knows of no bundle at all
    When cluster "oslo" goes offline
    And the agent on cluster "oslo" restarts
    Then on cluster "oslo", nothing was deleted
    When cluster "oslo" comes back online
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", nothing was deleted

  @fails-with:deleted-cluster-uninstalls
  Scenario: The Cluster is deleted and registered again
    When I delete Cluster "oslo"
    Then on cluster "oslo", nothing was deleted
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Cluster
      metadata: {name: oslo, namespace: fleet-default, labels: {country: "no"}}
      """
    # Its old credentials went with the old Cluster.
    And the agent on cluster "oslo" restarts
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", nothing was deleted

  @fails-with:deleted-cluster-uninstalls
  Scenario: The Cluster is registered again, and gets its labels only later
    Given I patch GitRepo "kiosk" with:
      """
      spec: {targets: [{clusterSelector: {matchLabels: {country: "no"}}}]}
      """
    And I delete Cluster "oslo"
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Cluster
      metadata: {name: oslo, namespace: fleet-default}
      """
    And the agent on cluster "oslo" restarts
    And I label Cluster "oslo" with "country=no"
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", nothing was deleted

  Scenario: A bundle that really was removed meanwhile is uninstalled, even by a new agent that never saw it
    Given repository "screen" has the files of "scenarios/releases/kiosk-chart"
    And I deploy repository "screen" to every cluster
    When cluster "oslo" goes offline
    And I delete GitRepo "kiosk"
    Then on cluster "oslo", Deployment "till" exists
    When cluster "oslo" comes back online
    And right away, the agent on cluster "oslo" restarts
    Then on cluster "oslo", Deployment "till" does not exist
    And on cluster "oslo", ConfigMap "screen" exists
