Feature: Pauses and schedules

  A paused cluster, bundle or GitRepo keeps what it has. Changes are staged, and released when the
  pause ends. A Schedule does the same by the clock: its clusters deploy only inside its windows.

  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And repository "shop" has the files of "scenarios/web"
    And I deploy repository "shop" to every cluster

  Scenario: A paused cluster waits while the others go on
    Given I patch Cluster "prod" with:
      """
      spec: {paused: true}
      """
    When I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title |
      | dev     | Sale       |
      | prod    | Shop       |
    When I patch Cluster "prod" with:
      """
      spec: {paused: false}
      """
    Then on cluster "prod", release "default/shop" is at revision 2

  @fails-with:bundle-counts-held-as-wait-applied
  Scenario: The Bundle counts a paused cluster as out of sync, not as waiting for its agent
    Given I patch Cluster "prod" with:
      """
      spec: {paused: true}
      """
    When I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" has:
      """
      status:
        summary: {ready: 1, outOfSync: 1, waitApplied: null}
      """

  Scenario: A paused GitRepo holds back every cluster
    Given I patch GitRepo "shop" with:
      """
      spec: {paused: true}
      """
    When I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
    Then Bundle "shop" is OutOfSync on every cluster
    And on every cluster, release "default/shop" is at revision 1

  Scenario: A pause does not stop a deletion
    Given I patch Cluster "prod" with:
      """
      spec: {paused: true}
      """
    When I delete GitRepo "shop"
    Then on every cluster, ConfigMap "page" does not exist

  Rule: Schedules

    Background:
      Given I apply:
        """
        apiVersion: fleet.cattle.io/v1alpha1
        kind: Schedule
        metadata: {name: nightly, namespace: fleet-default}
        spec:
          schedule: "0 30 3 * * ?"
          duration: 1h
          targets:
            clusters: [{clusterSelector: {matchLabels: {env: prod}}}]
        """

    Scenario: A change waits for the window
      When I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
      Then Schedule "nightly" has:
        """
        status: {matchingClusters: [prod]}
        """
      And ConfigMap "page" has, by cluster:
        | cluster | data.title |
        | dev     | Sale       |
        | prod    | Shop       |
      When 4 hours pass
      Then on cluster "prod", release "default/shop" is at revision 2

    Scenario: A cluster that is no longer targeted keeps its release until the window
      When I patch GitRepo "shop" with:
        """
        spec: {targets: [{clusterName: dev}]}
        """
      Then on cluster "prod", ConfigMap "page" exists
      When 4 hours pass
      Then on cluster "prod", ConfigMap "page" does not exist

    Scenario: Deleting the Schedule releases what was waiting
      Given I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
      When I delete Schedule "nightly"
      Then on cluster "prod", release "default/shop" is at revision 2

    Scenario: Windows that would overlap are refused
      When I patch Schedule "nightly" with:
        """
        spec: {duration: 24h}
        """
      Then Schedule "nightly" is not Ready
      And Schedule "nightly" reports "duration is too long"

    Scenario: A time zone that does not exist is refused
      When I patch Schedule "nightly" with:
        """
        spec: {location: Europe/Atlantis}
        """
      Then Schedule "nightly" reports "unknown time zone"

    Scenario: A mistaken edit does not release what was waiting
      Given I replace "Shop" with "Sale" in the file "values.yaml" of repository "shop"
      When I patch Schedule "nightly" with:
        """
        spec: {location: Europe/Olso}
        """
      Then on cluster "prod", release "default/shop" is at revision 1

    Scenario: A day can be counted back from the end of the month
      When I patch Schedule "nightly" with:
        """
        spec: {schedule: "0 30 3 L-2 2 ? 2040-2041"}
        """
      Then Schedule "nightly" has:
        """
        status: {nextStartTime: "2040-02-27T03:30:00Z"}
        """
