Feature: Which customization a cluster gets

  By default a cluster gets the first customization that matches it, and no other. With
  `targetCustomizationMode: AllMatches` it gets all that match, merged in order. A broad entry that
  stands first therefore hides every entry below it, `doNotDeploy` included.

  Background:
    Given the clusters:
      | name | labels              |
      | dev  | env=dev             |
      | prod | env=prod, region=eu |
    And repository "shop" has the files of "scenarios/web"

  Scenario Outline: Two customizations match, under <mode>
    Given repository "shop" has the file "fleet.yaml":
      """
      targetCustomizationMode: <mode>
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: prod}}
          helm: {values: {title: Live, replicas: 3}}
        - clusterSelector: {matchLabels: {region: eu}}
          helm: {values: {title: Europe}}
      """
    When I deploy repository "shop" to cluster "prod"
    Then on cluster "prod", release "default/shop" has the values:
      """
      {title: <title>, replicas: 3}
      """

    Examples:
      | mode       | title  |
      | FirstMatch | Live   |
      | AllMatches | Europe |

  # rancher/fleet#234
  Scenario: A customization may name another group than the one that chose the cluster
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterGroup
      metadata: {name: everything, namespace: fleet-default}
      spec: {selector: {}}
      ---
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterGroup
      metadata: {name: europe, namespace: fleet-default}
      spec:
        selector: {matchLabels: {region: eu}}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      targetCustomizations:
        - clusterGroup: europe
          helm: {values: {title: Europe}}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        targets: [{clusterGroup: everything}]
      """
    Then ConfigMap "page" has, by cluster:
      | cluster | data.title |
      | dev     | Shop       |
      | prod    | Europe     |

  Rule: doNotDeploy counts only if its entry is one that the cluster gets

    Background:
      Given repository "shop" has the file "fleet.yaml":
        """
        targetCustomizationMode: FirstMatch
        targetCustomizations:
          - name: everyone
            clusterSelector: {}
            helm: {values: {title: Open}}
          - name: opted-out
            clusterSelector: {matchLabels: {shop: closed}}
            doNotDeploy: true
        """

    # rancher/fleet#3580
    Scenario: Below an entry for every cluster it never counts, and a warning says so
      Given I deploy repository "shop" to every cluster
      When I label Cluster "dev" with "shop=closed"
      Then on cluster "dev", ConfigMap "page" exists
      And GitRepo "shop" has a Warning event "opted-out"

    Scenario: With AllMatches it counts wherever it stands
      Given I replace "FirstMatch" with "AllMatches" in the file "fleet.yaml" of repository "shop"
      And I deploy repository "shop" to every cluster
      When I label Cluster "dev" with "shop=closed"
      Then Bundle "shop" targets exactly cluster "prod"
      And on cluster "dev", ConfigMap "page" does not exist
