Feature: Bundles that wait for other bundles

  An application may need its database first. `dependsOn` names other bundles, or selects them by
  label, and the agent holds the bundle back until those are Ready on the same cluster.

  A bundle that waits shows as ErrApplied, with a message that names what it waits for. That is
  Fleet's word for it, although nothing has gone wrong (rancher/fleet#2199).

  Background:
    Given the clusters:
      | name  | labels     |
      | oslo  | country=no |
      | paris | country=fr |
    And repository "shop" has the files of "scenarios/releases/kiosk" in "backend"
    And repository "shop" has the file "backend/fleet.yaml":
      """
      labels: {layer: base}
      """
    And repository "shop" has the files of "scenarios/releases/kiosk-chart" in "front"
    And repository "shop" has the file "front/fleet.yaml":
      """
      dependsOn:
        - name: shop-backend
      """

  Scenario Outline: A bundle waits on each cluster for a dependency given by <how>
    Given I replace "name: shop-backend" with "<entry>" in the file "front/fleet.yaml" of repository "shop"
    And on cluster "paris", pods of image "registry.test/till:1" crash
    When I deploy repository "shop" to every cluster
    Then Bundle "shop-front" is Ready on cluster "oslo"
    And Bundle "shop-front" is ErrApplied on cluster "paris"
    And Bundle "shop-front" reports "dependent bundle(s) are not ready: [shop-backend]"
    And on cluster "paris", ConfigMap "screen" has never existed
    When on cluster "paris", pods of image "registry.test/till:1" run
    Then Bundle "shop-front" is Ready on cluster "paris"

    Examples:
      | how   | entry                                  |
      | name  | {name: shop-backend}                   |
      | label | selector: {matchLabels: {layer: base}} |

  Scenario: A commit that changes both upgrades the dependant only after its dependency
    Given I deploy repository "shop" to cluster "oslo"
    And on cluster "oslo", pods of image "registry.test/till:2" crash
    When I replace "till:1" with "till:2" in the file "backend/till.yaml" of repository "shop"
    And I replace "EUR" with "NOK" in the file "front/values.yaml" of repository "shop"
    Then Bundle "shop-backend" is NotReady on cluster "oslo"
    And on cluster "oslo", ConfigMap "screen" has:
      """
      data: {currency: EUR}
      """

  Scenario: It waits for the dependency's change even if that is slow to be written
    Given I deploy repository "shop" to cluster "oslo"
    And on cluster "oslo", pods of image "registry.test/till:2" crash
    And the next write to BundleDeployment "cluster-fleet-default-oslo-843f6258bd18/shop-backend" fails with 500
    When I replace "till:1" with "till:2" in the file "backend/till.yaml" of repository "shop"
    And I replace "EUR" with "NOK" in the file "front/values.yaml" of repository "shop"
    Then on cluster "oslo", release "default/shop-front" is at revision 1

  Scenario: It waits for a dependency whose folder is read after its own
    Given I move "front" to "app" in repository "shop"
    And I deploy repository "shop" to cluster "oslo"
    And on cluster "oslo", pods of image "registry.test/till:2" crash
    And the next write to Bundle "shop-backend" fails with 500
    When I replace "till:1" with "till:2" in the file "backend/till.yaml" of repository "shop"
    And I replace "EUR" with "NOK" in the file "app/values.yaml" of repository "shop"
    Then on cluster "oslo", release "default/shop-app" is at revision 1

  # rancher/fleet#2552
  Scenario: A dependency that has drifted blocks too, unless acceptedStates allows it
    Given I deploy repository "shop" to cluster "oslo"
    And on cluster "oslo", I delete ConfigMap "prices"
    When I replace "EUR" with "NOK" in the file "front/values.yaml" of repository "shop"
    Then Bundle "shop-front" is ErrApplied on cluster "oslo"
    When I replace "name: shop-backend" with "{name: shop-backend, acceptedStates: [Ready, Modified]}" in the file "front/fleet.yaml" of repository "shop"
    Then Bundle "shop-front" is Ready on cluster "oslo"

  Scenario: A dependency that is not meant for the cluster is never met there
    Given repository "shop" has the file "backend/fleet.yaml":
      """
      targetCustomizations:
        - {clusterName: paris, doNotDeploy: true}
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop-front" is Ready on cluster "oslo"
    And Bundle "shop-front" reports "no bundles matching labels fleet.cattle.io/bundle-name=shop-backend"

  Scenario: Removing a dependency leaves its dependant running
    Given I deploy repository "shop" to cluster "oslo"
    When I remove "backend" from repository "shop"
    Then on cluster "oslo", Deployment "till" does not exist
    And on cluster "oslo", ConfigMap "screen" exists
