Feature: Accepting a difference for good

  Some differences are meant: an operator tunes a field, or a finished Job clears itself away. They
  would leave the bundle Modified for ever, and hold back the bundles that depend on it.
  `diff.comparePatches` takes them out of the comparison. It has three forms, each with its own
  rules for which objects it covers.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"

  Rule: A changed field is hidden by jsonPointers or by operations

    Background:
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I patch Deployment "till" with:
        """
        spec: {replicas: 7}
        """

    Scenario Outline: An entry with <what> leaves the bundle <state>
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        diff:
          comparePatches:
            - {apiVersion: apps/v1, kind: Deployment, <entry>}
        """
      Then Bundle "kiosk" is <state> on cluster "oslo"
      And on cluster "oslo", release "default/kiosk" is at revision 1

      Examples: Pointers cover every object of the kind, unless a name or namespace narrows them
        | what                       | entry                                       | state    |
        | a pointer                  | jsonPointers: [/spec/replicas]              | Ready    |
        | a pointer and another name | name: other, jsonPointers: [/spec/replicas] | Modified |

      Examples: Operations need both the name and the namespace
        | what                          | entry                                                                            | state    |
        | an operation                  | namespace: default, name: till, operations: [{op: remove, path: /spec/replicas}] | Ready    |
        | an operation and no namespace | name: till, operations: [{op: remove, path: /spec/replicas}]                     | Modified |

  Rule: A missing object is hidden by the operation ignore

    # rancher/fleet#748
    Scenario: A Job that is deleted some time after it finishes
      Given repository "kiosk" has the file "stocktake.yaml":
        """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: stocktake-2027}
        spec:
          ttlSecondsAfterFinished: 10
          template:
            spec:
              restartPolicy: Never
              containers: [{name: count, image: "registry.test/till:1"}]
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When 20 seconds pass
      Then Bundle "kiosk" reports "job.batch default/stocktake-2027 missing"
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        diff:
          comparePatches:
            - apiVersion: batch/v1
              kind: Job
              namespace: default
              name: "^stocktake-"
              operations: [{op: ignore}]
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", Job "stocktake-2027" was never recreated
