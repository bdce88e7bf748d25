Feature: A kill at the worst moment

  Each of these was found by chaos, and takes one fault at one write.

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
    Then on cluster "oslo", Secret "sh.helm.release.v1.kiosk.v3" has the label "status=deployed"
    And Bundle "kiosk" is Ready on cluster "oslo"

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
