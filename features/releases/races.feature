Feature: A fault at the worst moment

  Each of these was found by a hunt, and takes a fault at one particular write.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"

  Scenario: A correction of drift that is cut short leaves no pending revision
    Given repository "kiosk" has the file "fleet.yaml":
      """
      correctDrift: {enabled: true}
      """
    And I deploy repository "kiosk" to cluster "oslo"
    And the agent on cluster "oslo" dies after its next write to Deployment "till"
    When on cluster "oslo", I patch Deployment "till" with:
      """
      spec: {replicas: 7}
      """
    Then on cluster "oslo", release "default/kiosk" is at revision 1
    And Bundle "kiosk" is Ready on cluster "oslo"

  Scenario: A correction of drift that is cut off at its last write is reported all the same
    Given repository "kiosk" has the file "fleet.yaml":
      """
      correctDrift: {enabled: true}
      """
    And I deploy repository "kiosk" to cluster "oslo"
    And cluster "oslo" is down for 20 seconds after the next write to Secret "default/sh.helm.release.v1.kiosk.v1" on cluster "oslo"
    When on cluster "oslo", I patch Deployment "till" with:
      """
      spec: {replicas: 7}
      """
    Then barring faults, on cluster "oslo", BundleDeployment "kiosk" has:
      """
      status: {release: "default/kiosk:2"}
      """

  Scenario: A correction that is cut off while an object is missing leaves no pending revision
    Given repository "kiosk" has the file "fleet.yaml":
      """
      correctDrift: {enabled: true}
      helm: {maxHistory: 3}
      """
    And I deploy repository "kiosk" to cluster "oslo"
    And cluster "oslo" is down for 8 seconds after the next write to Secret "default/sh.helm.release.v1.kiosk.v2" on cluster "oslo"
    When on cluster "oslo", I delete ConfigMap "prices"
    Then on cluster "oslo", ConfigMap "prices" exists

  @fails-with:failed-upgrade-forgotten
  Scenario: A kept object is reported as extra even if the upgrade that dropped it took two attempts
    Given repository "kiosk" has the file "takings.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: takings
        annotations: {helm.sh/resource-policy: keep}
      """
    And I deploy repository "kiosk" to cluster "oslo"
    And the agent on cluster "oslo" dies after its next write to Secret "sh.helm.release.v1.kiosk.v2"
    When I remove "takings.yaml" from repository "kiosk"
    Then Bundle "kiosk" reports "configmap.v1 default/takings extra"

  @fails-with:failed-upgrade-forgotten
  Scenario Outline: A revert that <trouble> still undoes the bad commit
    Given repository "kiosk" has the file "fleet.yaml":
      """
      helm: {timeoutSeconds: 5}
      """
    And on cluster "oslo", pods of image "registry.test/till:2" crash
    And I deploy repository "kiosk" to cluster "oslo"
    And I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
    And I commit the file "loyalty.yaml" to repository "kiosk":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: loyalty}
      """
    And on cluster "oslo", ConfigMap "loyalty" exists
    When I replace "till:2" with "till:1" in the file "till.yaml" of repository "kiosk"
    And I remove "loyalty.yaml" from repository "kiosk"
    And right away, <fault>
    Then on cluster "oslo", ConfigMap "loyalty" does not exist
    And Bundle "kiosk" is Ready on cluster "oslo"

    Examples:
      | trouble      | fault                                                                      |
      | is cut short | the agent on cluster "oslo" dies after its next write to Deployment "till" |
      | fails once   | on cluster "oslo", the next write to Deployment "till" fails with 500      |

  Scenario: A status whose reply was lost is not overlooked while the watches lag
    Given I deploy repository "kiosk" to cluster "oslo"
    And the 2nd write to GitRepo "kiosk" loses its reply
    And the watches of the controller lag for 2 seconds after the next write to Cluster "oslo"
    When I remove "prices.yaml" from repository "kiosk"
    Then GitRepo "kiosk" is Ready

  Scenario: An uninstall that is tried again spares what an upgrade had dropped and kept
    Given I deploy repository "kiosk" to cluster "oslo"
    And on cluster "oslo", I patch ConfigMap "prices" with:
      """
      metadata: {annotations: {helm.sh/resource-policy: keep}}
      """
    And I remove "prices.yaml" from repository "kiosk"
    And on cluster "oslo", the next write to Deployment "till" fails with 500
    When I delete GitRepo "kiosk"
    Then on cluster "oslo", Deployment "till" does not exist
    And on cluster "oslo", ConfigMap "prices" exists

  Scenario: An object that is refused after an outage is still known to be new
    Given I deploy repository "kiosk" to cluster "oslo"
    And on cluster "oslo", the next write to Service "loyalty" fails with 500
    When I commit the file "loyalty.yaml" to repository "kiosk":
      """
      apiVersion: v1
      kind: Service
      metadata: {name: loyalty}
      spec: {ports: [{port: 99999}]}
      """
    Then barring faults, Bundle "kiosk" reports "failed to create resource"

  Rule: A failed atomic release deletes what it made and nothing else, in however many attempts

    Background:
      Given repository "kiosk" has the file "fleet.yaml":
        """
        helm: {atomic: true, takeOwnership: true, timeoutSeconds: 5}
        """
      And on cluster "oslo", pods of image "registry.test/till:2" crash

    @fails-with:failed-install-retried-as-upgrade
    Scenario: What an interrupted install has made is not taken for adopted
      Given I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And the agent on cluster "oslo" dies after its next write to Deployment "till"
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", Deployment "till" does not exist

    Scenario: A failure that could not be recorded leaves no pending revision
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", the 2nd write to Secret "sh.helm.release.v1.kiosk.v2" fails with 500
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" reports "has been rolled back"

    Scenario: The rollback of one commit does not keep a restarted agent from the next
      Given I deploy repository "kiosk" to cluster "oslo"
      And I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And on cluster "oslo", the next write to Deployment "till" fails with 500
      And the agent on cluster "oslo" dies after the 2nd write to Secret "default/sh.helm.release.v1.kiosk.v4" on cluster "oslo"
      When I replace "till:2" with "till:3" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"

    @fails-with:atomic-deletes-adopted
    Scenario: What an interrupted upgrade had adopted is not deleted by the rollback
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: takings}
        """
      And the agent on cluster "oslo" dies after its next write to ConfigMap "takings"
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And I commit the file "takings.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: takings}
        """
      Then on cluster "oslo", ConfigMap "takings" exists
