Feature: Undoing drift automatically

  With `correctDrift`, the agent does not wait for the next commit. When an object drifts, it rolls
  the release back to its own latest revision, which writes every declared field again.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"
    And repository "kiosk" has the file "fleet.yaml":
      """
      correctDrift: {enabled: true}
      """

  # rancher/fleet#4878
  Scenario: A field is restored although another party now owns it, and as often as it is changed
    Given I deploy repository "kiosk" to cluster "oslo"
    When on cluster "oslo", I patch Deployment "till" with:
      """
      spec: {replicas: 7}
      """
    And on cluster "oslo", I patch Deployment "till" with:
      """
      spec: {replicas: 7}
      """
    Then on cluster "oslo", Deployment "till" has:
      """
      spec: {replicas: 2}
      """
    And on cluster "oslo", release "default/kiosk" is at revision 3
    And Bundle "kiosk" is Ready on cluster "oslo"

  Scenario: A deleted object is made again
    Given I deploy repository "kiosk" to cluster "oslo"
    When on cluster "oslo", I delete ConfigMap "prices"
    Then on cluster "oslo", ConfigMap "prices" was recreated
    And nothing changes for 10 minutes

  Scenario: A deleted namespace is made again, with the whole release
    Given I replace "correctDrift: {enabled: true}" with "{correctDrift: {enabled: true}, defaultNamespace: store}" in the file "fleet.yaml" of repository "kiosk"
    And I deploy repository "kiosk" to cluster "oslo"
    When on cluster "oslo", I delete Namespace "store"
    Then on cluster "oslo", Deployment "store/till" is Ready
    And Bundle "kiosk" is Ready on cluster "oslo"

  Scenario: Switching it on corrects the drift that is already there
    Given I replace "true" with "false" in the file "fleet.yaml" of repository "kiosk"
    And I deploy repository "kiosk" to cluster "oslo"
    And on cluster "oslo", I delete ConfigMap "prices"
    When I replace "false" with "true" in the file "fleet.yaml" of repository "kiosk"
    Then on cluster "oslo", ConfigMap "prices" exists

  Scenario: Nothing is corrected while the cluster is paused
    Given I deploy repository "kiosk" to cluster "oslo"
    And I patch Cluster "oslo" with:
      """
      spec: {paused: true}
      """
    When on cluster "oslo", I delete ConfigMap "prices"
    Then on cluster "oslo", ConfigMap "prices" does not exist
    When I patch Cluster "oslo" with:
      """
      spec: {paused: false}
      """
    Then on cluster "oslo", ConfigMap "prices" exists

  @fails-with:upgrade-conflicts-with-drift
  Scenario: A custom object is corrected like any other
    Given on cluster "oslo", the kind "Database.shop.example/v1" is installed
    And repository "kiosk" has the file "orders.yaml":
      """
      apiVersion: shop.example/v1
      kind: Database
      metadata: {name: orders}
      spec: {size: small}
      """
    And I deploy repository "kiosk" to cluster "oslo"
    When on cluster "oslo", I patch Database "orders" with:
      """
      spec: {size: huge}
      """
    Then on cluster "oslo", Database "orders" has:
      """
      spec: {size: small}
      """

  Scenario Outline: A changed port cannot be merged away, so with force <force> it ends as <port>
    Given I replace "enabled: true" with "enabled: true, force: <force>" in the file "fleet.yaml" of repository "kiosk"
    And repository "kiosk" has the file "service.yaml":
      """
      apiVersion: v1
      kind: Service
      metadata: {name: till}
      spec:
        ports: [{name: web, port: 8080}]
      """
    And I deploy repository "kiosk" to cluster "oslo"
    When on cluster "oslo", I patch Service "till" with:
      """
      spec: {ports: [{name: web, port: 9090}]}
      """
    Then Service "till" has, by cluster:
      | cluster | spec.ports[0].port |
      | oslo    | <port>             |
    And on cluster "oslo", Service "till" was never recreated

    Examples:
      | force | port |
      | false | 9090 |
      | true  | 8080 |
