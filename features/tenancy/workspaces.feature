Feature: Workspaces

  A bundle sees only the clusters of its own namespace on the management cluster, unless a
  BundleNamespaceMapping opens others to it.

  Background:
    Given the clusters:
      | name   | labels   | namespace     |
      | ours   | env=prod | fleet-default |
      | theirs | env=prod | partner       |
    And I label Namespace "partner" with "shared=yes"
    And repository "shop" has the files of "scenarios/web"

  Scenario: Another workspace's clusters are out of reach
    When I deploy repository "shop" to clusters matching "env=prod"
    Then Bundle "shop" targets exactly cluster "ours"

  Scenario Outline: A mapping <outcome>
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: BundleNamespaceMapping
      metadata: {name: partners, namespace: fleet-default}
      bundleSelector: <bundles>
      namespaceSelector: {matchLabels: {shared: "yes"}}
      """
    When I deploy repository "shop" to clusters matching "env=prod"
    Then Bundle "shop" targets exactly <clusters>

    Examples:
      | outcome                               | bundles                         | clusters                  |
      | opens them to the bundles it selects  | {}                              | clusters "ours", "theirs" |
      | leaves other bundles as they were     | {matchLabels: {export: always}} | cluster "ours"            |
      | without a bundleSelector does nothing | null                            | cluster "ours"            |

  Rule: Two workspaces that share a cluster keep their Secrets apart

    Background:
      Given repository "shop" has the file "fleet.yaml":
        """
        downstreamResources: [{kind: Secret, name: database}]
        """
      And I apply:
        """
        apiVersion: fleet.cattle.io/v1alpha1
        kind: BundleNamespaceMapping
        metadata: {name: guests, namespace: partner}
        bundleSelector: {}
        namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: fleet-default}}
        ---
        apiVersion: v1
        kind: Secret
        metadata: {name: database, namespace: fleet-default}
        stringData: {password: for-our-eyes-only}
        """
      And I deploy repository "shop" to cluster "ours"

    @fails-with:copies-cross-workspaces
    Scenario: A guest cannot draw the host's Secret by asking for a copy of that name
      When I apply:
        """
        apiVersion: fleet.cattle.io/v1alpha1
        kind: GitRepo
        metadata: {name: guest, namespace: partner}
        spec: {repo: "http://git.test/shop", targetNamespace: guest, targets: [{clusterName: ours}]}
        """
      Then on cluster "ours", Secret "guest/database" has never existed
      And Bundle "partner/guest" reports "from another workspace"
