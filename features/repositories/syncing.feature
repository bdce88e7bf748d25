Feature: Following a git repository

  A GitRepo polls its branch every 15 seconds. A commit is deployed whole or not at all: if it
  cannot be read, the clusters keep the last good one and the GitRepo says why.

  Background:
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    And repository "shop" has the files of "scenarios/web" in "web"
    And repository "shop" has the file "web/fleet.yaml":
      """
      helm: {values: {title: First}}
      """
    And I deploy repository "shop" to cluster "dev"

  Scenario: A commit is deployed
    When I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: Second}
      """

  Scenario: A commit that changes no bundle redeploys nothing
    When I commit the file "README.md" to repository "shop":
      """
      How to run the shop.
      """
    Then on cluster "dev", release "default/shop-web" is at revision 1

  Scenario: Another branch can be followed
    Given I replace "First" with "Next" in the file "web/fleet.yaml" of repository "shop@next"
    When I patch GitRepo "shop" with:
      """
      spec: {branch: next}
      """
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: Next}
      """

  Scenario: A revision pins the GitRepo
    Given I tag repository "shop" as "v1"
    And I patch GitRepo "shop" with:
      """
      spec: {revision: v1}
      """
    When I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    Then GitRepo "shop" is Ready
    And on cluster "dev", ConfigMap "page" has:
      """
      data: {title: First}
      """

  Scenario: A long polling interval delays a commit
    Given I patch GitRepo "shop" with:
      """
      spec: {pollingInterval: 1h}
      """
    When I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    Then on cluster "dev", release "default/shop-web" is at revision 1
    When 2 hours pass
    Then on cluster "dev", release "default/shop-web" is at revision 2

  Scenario: With polling off, a commit waits for a forced sync
    Given I patch GitRepo "shop" with:
      """
      spec: {disablePolling: true}
      """
    When I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    Then on cluster "dev", release "default/shop-web" is at revision 1
    When I force a sync of GitRepo "shop"
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: Second}
      """

  @fails-with:restart-polls-once
  Scenario: With polling off, a restart deploys nothing that was not asked for
    Given I patch GitRepo "shop" with:
      """
      spec: {disablePolling: true}
      """
    And I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    When the controller restarts
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: First}
      """

  @fails-with:failed-poll-waits-interval
  Scenario: A poll that fails does not wait out a long interval
    Given repository "shop" becomes unreachable
    And I patch GitRepo "shop" with:
      """
      spec: {pollingInterval: 1h}
      """
    When repository "shop" becomes reachable
    Then GitRepo "shop" is Ready

  Scenario: A broken fleet.yaml is named with its line, and changes nothing until it is mended
    When I commit the file "web/fleet.yaml" to repository "shop":
      """
      helm:
        values: {title: Second
      """
    Then GitRepo "shop" is not Ready
    And on cluster "dev", release "default/shop-web" is at revision 1
    When I replace "Second" with "Second}" in the file "web/fleet.yaml" of repository "shop"
    Then GitRepo "shop" is Ready
    And on cluster "dev", release "default/shop-web" is at revision 2

  @fails-with:no-bundles-uninstalls-all
  Scenario: A mistyped path is reported, and uninstalls nothing
    When I patch GitRepo "shop" with:
      """
      spec: {paths: [wbe]}
      """
    Then GitRepo "shop" reports "no resource found at the following paths to deploy: [wbe]"
    And on cluster "dev", nothing was deleted

  Scenario: An outage of the git host is reported, and passes by itself
    Given repository "shop" becomes unreachable
    When I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    Then GitRepo "shop" is not Ready
    And on cluster "dev", nothing was deleted
    When repository "shop" becomes reachable
    Then GitRepo "shop" is Ready
    And on cluster "dev", release "default/shop-web" is at revision 2

  Scenario: A branch that does not exist is reported
    When I patch GitRepo "shop" with:
      """
      spec: {branch: mian}
      """
    Then GitRepo "shop" reports "mian"
    And on cluster "dev", nothing was deleted

  @e2e
  Scenario: A restart of the controller changes nothing
    When the controller restarts
    Then GitRepo "shop" is Ready
    And on cluster "dev", release "default/shop-web" is at revision 1
    And Bundle "shop-web" was never recreated

  Scenario: A failed write of a deployment is made up for
    Given the next write to BundleDeployment "cluster-fleet-default-dev-26900ebaea93/shop-web" fails with 409
    When I replace "First" with "Second" in the file "web/fleet.yaml" of repository "shop"
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: Second}
      """

  Scenario: Deleting the GitRepo leaves nothing behind, and it can be made again
    When I delete GitRepo "shop"
    Then GitRepo "shop" does not exist
    And Bundle "shop-web" does not exist
    And on cluster "dev", ConfigMap "page" does not exist
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is Ready
    And on cluster "dev", release "default/shop-web" is at revision 1

  Scenario: Content stored in an OCI registry is refused, and not ignored
    When I patch GitRepo "shop" with:
      """
      spec: {ociRegistrySecret: storage}
      """
    Then GitRepo "shop" reports "ociRegistrySecret"
