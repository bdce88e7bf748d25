Feature: An agent that dies in the middle of its work

  Helm marks a revision as pending before it touches any object, and refuses to go on from one that
  is still pending. An agent that was killed at the wrong moment thus used to be stuck until
  somebody stepped in (rancher/fleet#637). It must pick up by itself, and delete nothing to do so.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"

  Scenario Outline: An install is cut short after <moment>
    Given the agent on cluster "oslo" dies after its next write to <object>
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", Deployment "till" is Ready
    And on cluster "oslo", nothing was deleted

    Examples:
      | moment             | object                               |
      | the pending record | Secret "sh.helm.release.v1.kiosk.v1" |
      | the first object   | ConfigMap "prices"                   |

  Scenario Outline: An upgrade is cut short after <moment>
    Given I deploy repository "kiosk" to cluster "oslo"
    And the agent on cluster "oslo" dies after its next write to <object>
    When I replace "3.00" with "3.20" in the file "prices.yaml" of repository "kiosk"
    And I replace "replicas: 2" with "replicas: 3" in the file "till.yaml" of repository "kiosk"
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", Deployment "till" has:
      """
      spec: {replicas: 3}
      """
    And on cluster "oslo", nothing was deleted

    Examples:
      | moment                     | object                               |
      | the pending record         | Secret "sh.helm.release.v1.kiosk.v2" |
      | the first object           | ConfigMap "prices"                   |
      | superseding the old record | Secret "sh.helm.release.v1.kiosk.v1" |

  Scenario: An uninstall is cut short
    Given I deploy repository "kiosk" to cluster "oslo"
    And the agent on cluster "oslo" dies after its next write to Deployment "till"
    When I delete GitRepo "kiosk"
    Then on cluster "oslo", ConfigMap "prices" does not exist
    And on cluster "oslo", Secret "sh.helm.release.v1.kiosk.v1" does not exist

  # rancher/fleet#4962
  Scenario: A write conflict on the BundleDeployment does not lose a change
    Given I deploy repository "kiosk" to cluster "oslo"
    And the next write to BundleDeployment "cluster-fleet-default-oslo-843f6258bd18/kiosk" fails with 409
    When I replace "3.00" with "3.20" in the file "prices.yaml" of repository "kiosk"
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", release "default/kiosk" is at revision 2
