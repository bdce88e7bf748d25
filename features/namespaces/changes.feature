Feature: Changing a namespace's labels and annotations

  A namespace label can decide which network policies, quotas and admission rules apply. Changing
  one is a change like any other, so it should follow git exactly, wait for a pause, and take its
  turn in a staged rollout. In stock Fleet a customization's keys go everywhere at once, and a key
  that git no longer has can linger.

  Background:
    Given the clusters:
      | name   | labels   |
      | canary | env=prod |
      | main   | env=prod |
    And repository "shop" has the files of "scenarios/web"

  Rule: The namespace follows git

    Background:
      Given repository "shop" has the file "fleet.yaml":
        """
        defaultNamespace: shop
        namespaceLabels: {tier: silver, team: payments}
        namespaceAnnotations: {example.com/ticket: PAY-7}
        """
      And I deploy repository "shop" to cluster "main"

    Scenario: A changed value is changed
      When I replace "silver" with "gold" in the file "fleet.yaml" of repository "shop"
      Then on cluster "main", Namespace "shop" has the label "tier=gold"

    Scenario: A removed key is removed, and the others stay
      When I replace "tier: silver, " with "" in the file "fleet.yaml" of repository "shop"
      Then on cluster "main", Namespace "shop" has no label "tier"
      And on cluster "main", Namespace "shop" has the label "team=payments"

    @fails-with:namespace-metadata-exclusive
    Scenario: The last key is removed too
      When I commit the file "fleet.yaml" to repository "shop":
        """
        defaultNamespace: shop
        """
      Then Namespace "shop" has, by cluster:
        | cluster | label tier | label team | annotation example.com/ticket |
        | main    |            |            |                               |

  Rule: A customization's keys are rolled out with the rest

    Background:
      Given repository "shop" has the file "fleet.yaml":
        """
        defaultNamespace: shop
        rolloutStrategy: {maxUnavailable: 1}
        targetCustomizations:
          - clusterSelector: {matchLabels: {env: prod}}
            namespaceLabels: {tier: silver, team: payments}
        """
      And I deploy repository "shop" to every cluster

    @fails-with:namespace-metadata-root-only @fails-with:namespace-metadata-leaks
    Scenario: A key removed from a customization is removed
      When I replace "tier: silver, " with "" in the file "fleet.yaml" of repository "shop"
      Then Namespace "shop" has, by cluster:
        | cluster | label team | label tier |
        | canary  | payments   |            |
        | main    | payments   |            |

    @fails-with:namespace-metadata-root-only @fails-with:namespace-metadata-leaks
    Scenario: A paused cluster keeps the old value until it is resumed
      Given I patch Cluster "main" with:
        """
        spec: {paused: true}
        """
      When I replace "silver" with "gold" in the file "fleet.yaml" of repository "shop"
      Then Bundle "shop" is OutOfSync on cluster "main"
      And Namespace "shop" has, by cluster:
        | cluster | label tier |
        | canary  | gold       |
        | main    | silver     |
      When I patch Cluster "main" with:
        """
        spec: {paused: false}
        """
      Then on cluster "main", Namespace "shop" has the label "tier=gold"

    @fails-with:namespace-metadata-root-only @fails-with:namespace-metadata-leaks
    Scenario: A staged rollout that is stuck on the canary holds the new value back
      Given cluster "canary" goes offline
      When I replace "silver" with "gold" in the file "fleet.yaml" of repository "shop"
      Then on cluster "main", Namespace "shop" has the label "tier=silver"
      When cluster "canary" comes back online
      Then on every cluster, Namespace "shop" has the label "tier=gold"
