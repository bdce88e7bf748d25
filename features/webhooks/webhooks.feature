Feature: Webhooks from the git host

  Polling hundreds of repositories every 15 seconds runs into a git host's rate limit. With a
  webhook, the host announces each push instead. Anybody who can reach the endpoint can send one,
  so a Secret says what a delivery must be signed with.

  Background:
    Given the clusters:
      | name |
      | dev  |
    And repository "shop" has the file "settings.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: settings}
      data: {colour: red}
      """
    And I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop}
      spec:
        repo: http://git.test/shop.git
        branch: master
        disablePolling: true
        targets: [{clusterSelector: {}}]
      """
    And I replace "red" with "blue" in the file "settings.yaml" of repository "shop"

  Scenario: With polling off, a commit is deployed when it is announced
    Then ConfigMap "settings" has, by cluster:
      | cluster | data.colour |
      | dev     | red         |
    When git.test sends a webhook for repository "shop"
    Then ConfigMap "settings" has, by cluster:
      | cluster | data.colour |
      | dev     | blue        |

  Scenario: A webhook slows polling to once an hour
    Given I patch GitRepo "shop" with:
      """
      spec: {disablePolling: false}
      """
    When git.test sends a webhook for repository "shop"
    Then GitRepo "shop" has:
      """
      spec: {pollingInterval: 1h0m0s}
      """

  Scenario: A push to another branch is ignored
    Given repository "shop@draft" has the file "notes.txt":
      """
      Not ready yet.
      """
    When git.test sends a webhook for repository "shop@draft"
    Then GitRepo "shop" has:
      """
      status: {webhookCommit: null}
      """

  # rancher/fleet#4837
  Scenario: A webhook that arrives before the commit can be read is not lost
    Given repository "shop" becomes unreachable
    When git.test sends a webhook for repository "shop"
    And right away, 5 seconds pass
    And right away, repository "shop" becomes reachable
    Then ConfigMap "settings" has, by cluster:
      | cluster | data.colour |
      | dev     | blue        |

  Rule: With a Secret, only deliveries signed with it count

    Background:
      Given I apply:
        """
        apiVersion: v1
        kind: Secret
        metadata: {namespace: cattle-fleet-system, name: gitjob-webhook}
        stringData: {github: shared}
        """

    Scenario: The Secret gitjob-webhook covers every GitRepo
      Then a webhook for repository "shop" signed with "guess" is refused
      And ConfigMap "settings" has, by cluster:
        | cluster | data.colour |
        | dev     | red         |
      When git.test sends a webhook for repository "shop" signed with "shared"
      Then ConfigMap "settings" has, by cluster:
        | cluster | data.colour |
        | dev     | blue        |

    Scenario: A GitRepo's own webhookSecret takes its place, and must exist
      When I patch GitRepo "shop" with:
        """
        spec: {webhookSecret: shop-webhook}
        """
      Then a webhook for repository "shop" signed with "shared" is refused
      When I apply:
        """
        apiVersion: v1
        kind: Secret
        metadata: {name: shop-webhook}
        stringData: {github: own}
        """
      And I replace "blue" with "green" in the file "settings.yaml" of repository "shop"
      And git.test sends a webhook for repository "shop" signed with "own"
      Then ConfigMap "settings" has, by cluster:
        | cluster | data.colour |
        | dev     | green       |
