Feature: Staged rollouts

  By default a change goes to every cluster at once, and nothing holds it back. `rolloutStrategy`
  limits how many clusters may be unavailable, and cuts the fleet into partitions that go one after
  another. A cluster is unavailable while it is not ready on the version that it was given.

  Background:
    Given the clusters:
      | name   | labels      |
      | canary | wave=first  |
      | east   | wave=second |
      | west   | wave=second |
    And repository "shop" has the files of "scenarios/web"
    And on every cluster, pods of image "registry.test/web:2.0.0" crash

  Scenario: With no strategy, a bad release reaches every cluster
    Given I deploy repository "shop" to every cluster
    When I replace "web:1.0.0" with "web:2.0.0" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is NotReady on every cluster

  Scenario: maxUnavailable stops a bad release at the first cluster, and lets the fix through
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy: {maxUnavailable: 1}
      """
    And I deploy repository "shop" to every cluster
    When I replace "web:1.0.0" with "web:2.0.0" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is NotReady on cluster "canary"
    And Bundle "shop" is OutOfSync on clusters "east", "west"
    When I replace "web:2.0.0" with "web:2.0.1" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is Ready on every cluster
    And on clusters "east", "west", release "default/shop" is at revision 2

  Scenario: A percentage rounds down
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy: {maxUnavailable: 99%}
      """
    And I deploy repository "shop" to every cluster
    When I replace "web:1.0.0" with "web:2.0.0" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is NotReady on clusters "canary", "east"
    And Bundle "shop" is OutOfSync on cluster "west"

  # rancher/fleet#2891
  Scenario: Partitions alone gate nothing, since each may be wholly unavailable
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy:
        partitions:
          - {name: first, clusterSelector: {matchLabels: {wave: first}}}
          - {name: second, clusterSelector: {matchLabels: {wave: second}}}
      """
    And I deploy repository "shop" to every cluster
    When I replace "web:1.0.0" with "web:2.0.0" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is NotReady on every cluster

  Scenario: A partition with more unavailable clusters than its limit holds back the next
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy:
        partitions:
          - {name: first, clusterSelector: {matchLabels: {wave: second}}, maxUnavailable: 1}
          - {name: last, clusterName: canary}
      """
    And I deploy repository "shop" to every cluster
    When I replace "web:1.0.0" with "web:2.0.0" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is NotReady on cluster "east"
    And Bundle "shop" is OutOfSync on cluster "west"
    And on cluster "canary", release "default/shop" is at revision 1
    And Bundle "shop" has:
      """
      status:
        unavailablePartitions: 1
        partitions: [{name: first, count: 2, unavailable: 1}]
      """

  Scenario: A cluster that is in no partition gets nothing
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy:
        partitions: [{name: only, clusterName: canary}]
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" is Ready on cluster "canary"
    And Bundle "shop" is Pending on clusters "east", "west"

  # rancher/fleet#3827
  Scenario Outline: Automatic partitions start at the threshold, which is <threshold> here
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy: {autoPartitionSize: 1, autoPartitionThreshold: <threshold>}
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" has:
      """
      status: {partitions: [<first partition>]}
      """

    Examples:
      | threshold | first partition                   |
      | 200       | {name: All, count: 3}             |
      | 3         | {name: Partition 0 - 1, count: 1} |

  Scenario: maxNew paces a first install, which still reaches every cluster
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy: {maxNew: 1}
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" is Ready on every cluster

  Scenario: A limit that is neither a number nor a percentage is reported
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy: {maxUnavailable: half}
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" reports "invalid maxUnavailable"
    And Bundle "shop" targets no cluster

  Scenario: maxUnavailablePartitions lets a rollout pass a partition that is stuck
    Given repository "shop" has the file "fleet.yaml":
      """
      rolloutStrategy:
        maxUnavailablePartitions: 1
        partitions:
          - {name: first, clusterSelector: {matchLabels: {wave: second}}, maxUnavailable: 1}
          - {name: last, clusterName: canary}
      """
    And I deploy repository "shop" to every cluster
    When I replace "web:1.0.0" with "web:2.0.0" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is NotReady on clusters "east", "canary"
    And Bundle "shop" is OutOfSync on cluster "west"
