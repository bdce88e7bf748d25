Feature: Noticing changes made behind git's back

  When somebody edits or deletes a deployed object by hand, the bundle becomes Modified, and its
  status says what differs. Only what git declares is compared: defaults, and fields that others
  add, are not drift. The change itself stays until the next release, which must overwrite it.

  Stock Fleet has two faults here. Since 0.15 such a change blocks every later upgrade, with no
  error shown. And the status of a drifted Secret gives its declared value away.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"

  Rule: A declared field that differs is drift

    Background:
      Given I deploy repository "kiosk" to cluster "oslo"

    Scenario: An edit is reported with the patch that would undo it, until it is undone
      When on cluster "oslo", I patch ConfigMap "prices" with:
        """
        data: {coffee: "0.01"}
        """
      Then Bundle "kiosk" is Modified on cluster "oslo"
      And Bundle "kiosk" reports 'configmap.v1 default/prices modified {"data":{"coffee":"3.00"}}'
      When on cluster "oslo", I patch ConfigMap "prices" with:
        """
        data: {coffee: "3.00"}
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: A deleted object is reported as missing, and the next release brings it back
      When on cluster "oslo", I delete ConfigMap "prices"
      Then Bundle "kiosk" reports "configmap.v1 default/prices missing"
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      Then on cluster "oslo", ConfigMap "prices" exists

    Scenario: Drift is still seen after the agent restarts, and is reported when an offline cluster returns
      Given the agent on cluster "oslo" restarts
      And cluster "oslo" goes offline
      When on cluster "oslo", I delete ConfigMap "prices"
      Then Bundle "kiosk" is Ready on cluster "oslo"
      When cluster "oslo" comes back online
      Then Bundle "kiosk" is Modified on cluster "oslo"

    @fails-with:upgrade-conflicts-with-drift
    Scenario: The next commit is released over the change
      Given on cluster "oslo", I patch Deployment "till" with:
        """
        spec: {replicas: 7}
        """
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And Deployment "till" has, by cluster:
        | cluster | spec.replicas | spec.template.spec.containers[0].image |
        | oslo    | 2             | registry.test/till:2                   |

    @fails-with:secret-data-in-status
    Scenario: The status names a Secret's changed key, but not its value
      Given I commit the file "reader.yaml" to repository "kiosk":
        """
        apiVersion: v1
        kind: Secret
        metadata: {name: card-reader}
        stringData: {pin: "1234"}
        """
      When on cluster "oslo", I patch Secret "card-reader" with:
        """
        stringData: {pin: "0000"}
        """
      Then Bundle "kiosk" reports 'secret.v1 default/card-reader modified {"data":{"pin":'
      # "MTIzNA==" is 1234 in base64.
      And Bundle "kiosk" does not report "MTIzNA=="

  Rule: What git does not declare is not drift

    Scenario: Others add a key, a container and a variable
      Given I deploy repository "kiosk" to cluster "oslo"
      When on cluster "oslo", I patch ConfigMap "prices" with:
        """
        data: {cake: "4.00"}
        """
      And on cluster "oslo", I patch Deployment "till" with:
        """
        spec:
          template:
            spec:
              containers:
                - {name: mesh, image: "registry.test/mesh:1"}
                - {name: till, image: "registry.test/till:1", env: [{name: TRACING, value: "on"}]}
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: The server writes an amount in its own way, and drops what is empty
      Given repository "kiosk" has the file "limits.yaml":
        """
        apiVersion: v1
        kind: LimitRange
        metadata: {name: modest, annotations: {}}
        spec:
          limits:
            - {type: Container, default: {cpu: 0.25, memory: 2048Mi}, min: {}}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", LimitRange "modest" has:
        """
        spec: {limits: [{default: {cpu: 250m, memory: 2Gi}}]}
        """
      And Bundle "kiosk" is Ready on cluster "oslo"

    # rancher/fleet#4029
    Scenario Outline: With an autoscaler for 1 to 5 in the bundle, <replicas> replicas are <state>
      Given repository "kiosk" has the file "autoscaler.yaml":
        """
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: till}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: till}
          maxReplicas: 5
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When on cluster "oslo", I patch Deployment "till" with:
        """
        spec: {replicas: <replicas>}
        """
      Then Bundle "kiosk" is <state> on cluster "oslo"

      Examples:
        | replicas | state    |
        | 3        | Ready    |
        | 7        | Modified |
