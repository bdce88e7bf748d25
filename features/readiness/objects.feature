Feature: When a deployment counts as ready

  Rollouts and dependencies go by whether a bundle is Ready on a cluster. It is when every one of
  its objects is: workloads by their pods, and other kinds by the conditions in their status.
  The agent keeps watching, so the answer can change long after the release.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |

  Rule: A workload is ready when its pods are

    Scenario: A Deployment whose new pods crash is NotReady, and Ready once they run
      Given repository "kiosk" has the files of "scenarios/releases/kiosk"
      And I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", pods of image "registry.test/till:2" crash
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is NotReady on cluster "oslo"
      And Bundle "kiosk" reports "deployment.apps default/till [progressing]"
      When on cluster "oslo", pods of image "registry.test/till:2" run
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario Outline: A <kind> is judged in the same way
      Given repository "kiosk" has the file "till.yaml":
        """
        apiVersion: apps/v1
        kind: <kind>
        metadata: {name: till}
        spec:
          selector: {matchLabels: {app: till}}
          template:
            metadata: {labels: {app: till}}
            spec:
              containers: [{name: till, image: "registry.test/till:1"}]
        """
      And on cluster "oslo", pods of image "registry.test/till:1" crash
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is NotReady on cluster "oslo"
      And Bundle "kiosk" reports "<message>"
      When on cluster "oslo", pods of image "registry.test/till:1" run
      Then Bundle "kiosk" is Ready on cluster "oslo"

      Examples:
        | kind        | message       |
        | StatefulSet | Ready: 0/1    |
        | DaemonSet   | Available: 0/ |

    Scenario: An object that is being deleted is not ready
      Given repository "kiosk" has the files of "scenarios/releases/kiosk"
      And I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I add the finalizer "example.com/archive" to ConfigMap "prices"
      When on cluster "oslo", I delete ConfigMap "prices"
      Then Bundle "kiosk" is NotReady on cluster "oslo"
      And Bundle "kiosk" reports "Resource scheduled for deletion"

  Rule: A custom object is ready unless its operator says otherwise

    Background:
      Given on cluster "oslo", the kind "Database.shop.example/v1" is installed
      And repository "kiosk" has the file "orders.yaml":
        """
        apiVersion: shop.example/v1
        kind: Database
        metadata: {name: orders}
        spec: {size: small}
        """
      And I deploy repository "kiosk" to cluster "oslo"

    Scenario Outline: The condition <type>=<status> makes the bundle <state>
      When on cluster "oslo", the status of Database "orders" becomes:
        """
        conditions: [{type: <type>, status: "<status>"}]
        """
      Then Bundle "kiosk" is <state> on cluster "oslo"

      Examples:
        | type        | status | state    |
        | Ready       | True   | Ready    |
        | Ready       | False  | NotReady |
        | Stalled     | True   | NotReady |
        | Provisioned | False  | NotReady |
        | BackedUp    | False  | Ready    |

    Scenario: A condition that does not matter can be ignored
      Given on cluster "oslo", the status of Database "orders" becomes:
        """
        conditions: [{type: Ready, status: "False", reason: Hibernating, message: closed for the night}]
        """
      Then Bundle "kiosk" reports "closed for the night"
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        ignore:
          conditions: [{type: Ready, reason: Hibernating}]
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: A condition in Rancher's status annotation counts too
      When on cluster "oslo", I patch Database "orders" with:
        """
        metadata:
          annotations:
            cattle.io/status: '{"conditions": [{"type": "Provisioned", "status": "False"}]}'
        """
      Then Bundle "kiosk" is NotReady on cluster "oslo"
