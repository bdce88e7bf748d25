Feature: Releases that fail

  A cluster may refuse an object, or the new pods may never come up. The bundle then says why, and
  the agent tries again by itself. `helm.timeoutSeconds` makes a release wait for its objects, and
  `helm.atomic` undoes one that fails.

  Stock Fleet has two traps here. It repeats a rolled-back upgrade for ever, restarting the
  application each time. And reverting a commit whose upgrade failed leaves that upgrade in place.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"

  Rule: A refused object is reported, and does not stop the others

    Scenario: A misspelt field is an error until a commit mends it
      Given I replace "replicas:" with "repilcas:" in the file "till.yaml" of repository "kiosk"
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And Bundle "kiosk" reports "repilcas"
      And on cluster "oslo", ConfigMap "prices" exists
      When I replace "repilcas:" with "replicas:" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"

    @fails-with:secret-data-in-status
    Scenario: The error about a Secret names the key, but not its value
      Given repository "kiosk" has the file "reader.yaml":
        """
        apiVersion: v1
        kind: Secret
        metadata: {name: card-reader}
        stringData: {pin: 86421}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" reports ".stringData.pin: expected string"
      And Bundle "kiosk" does not report "86421"

    Scenario: A field that cannot change is an error, and the object is not recreated to get round it
      Given I deploy repository "kiosk" to cluster "oslo"
      When I replace "{app: till}" with "{app: checkout}" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" reports "field is immutable"
      And on cluster "oslo", nothing was deleted

    @fails-with:uninstall-deletes-adopted
    Scenario: Somebody else's object is not deleted for being named in an upgrade that never reached it
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: Service
        metadata: {name: orders}
        spec: {ports: [{port: 5432}]}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      And I commit the file "orders.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: Service
        metadata: {name: orders}
        spec: {ports: [{port: 99999}]}
        """
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Deployment "till" does not exist
      And on cluster "oslo", Service "orders" exists

    Scenario Outline: One answer of <code> from the API server is got over
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", the next write to ConfigMap "prices" fails with <code>
      When I replace "3.00" with "3.20" in the file "prices.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", ConfigMap "prices" has:
        """
        data: {coffee: "3.20"}
        """

      Examples:
        | code |
        | 409  |
        | 500  |

  Rule: With timeoutSeconds, a release fails unless its objects become ready

    Background:
      Given repository "kiosk" has the file "fleet.yaml":
        """
        helm: {timeoutSeconds: 5}
        """
      And on cluster "oslo", pods of image "registry.test/till:2" crash

    @fails-with:failed-upgrade-forgotten
    Scenario: Reverting the commit brings the last good release back, and removes what the bad one added
      Given I deploy repository "kiosk" to cluster "oslo"
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And I commit the file "loyalty.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: loyalty}
        """
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And Bundle "kiosk" reports "resource Deployment/default/till not ready"
      When I replace "till:2" with "till:1" in the file "till.yaml" of repository "kiosk"
      And I remove "loyalty.yaml" from repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", ConfigMap "loyalty" does not exist

    @fails-with:failed-upgrade-forgotten
    Scenario: What a bad commit added goes even if the next commit fails before it is ready
      Given I deploy repository "kiosk" to cluster "oslo"
      And I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And I commit the file "loyalty.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: loyalty}
        """
      And on cluster "oslo", ConfigMap "loyalty" exists
      When I commit the file "loyalty.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: Service
        metadata: {name: loyalty}
        spec: {ports: [{port: 99999}]}
        """
      Then on cluster "oslo", ConfigMap "loyalty" does not exist

    Scenario: A Job counts only with waitForJobs
      Given I replace "timeoutSeconds: 5" with "timeoutSeconds: 5, waitForJobs: true" in the file "fleet.yaml" of repository "kiosk"
      And repository "kiosk" has the file "stocktake.yaml":
        """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: stocktake}
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers: [{name: count, image: "registry.test/till:2"}]
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And Bundle "kiosk" reports "resource Job/default/stocktake not ready"

  Rule: With atomic, a release that fails is undone

    Background:
      Given repository "kiosk" has the file "fleet.yaml":
        """
        helm: {atomic: true, timeoutSeconds: 15}
        """
      And on cluster "oslo", pods of image "registry.test/till:2" crash

    @fails-with:atomic-rollback-retried
    Scenario: An upgrade is rolled back once, and then waits for another commit
      Given I deploy repository "kiosk" to cluster "oslo"
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" reports "has been rolled back"
      When the agent on cluster "oslo" restarts
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And on cluster "oslo", Deployment "till" is Ready
      And on cluster "oslo", release "default/kiosk" is at revision 3
      When I replace "till:2" with "till:3" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario Outline: An upgrade that was rolled back because of one <code> is tried again
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", the next write to Deployment "till" fails with <code>
      When I replace "till:1" with "till:3" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"

      Examples:
        | code |
        | 500  |
        | 503  |

    Scenario: It is also tried again by an agent that restarts right after the rollback
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", the next write to Deployment "till" fails with 503
      And the agent on cluster "oslo" dies after its next write to BundleDeployment "kiosk"
      When I replace "till:1" with "till:3" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: A first install is uninstalled
      Given I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" reports "has been uninstalled"
      And on cluster "oslo", ConfigMap "prices" does not exist

    @fails-with:atomic-deletes-adopted
    Scenario: What a first install only adopted is not deleted with it
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: prices}
        """
      And I replace "atomic: true" with "atomic: true, takeOwnership: true" in the file "fleet.yaml" of repository "kiosk"
      And I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "prices" was never recreated
      And on cluster "oslo", ConfigMap "prices" exists

    @fails-with:atomic-deletes-adopted
    Scenario: What an upgrade only adopted is not deleted by its rollback
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: takings}
        """
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And I commit the file "takings.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: takings}
        """
      Then on cluster "oslo", ConfigMap "takings" was never recreated
      And on cluster "oslo", ConfigMap "takings" exists
