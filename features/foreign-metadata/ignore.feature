Feature: Handing a label or annotation over to somebody else

  Sometimes git should give a key its first value, and another party should manage it from then on:
  a namespace starts in one Rancher project and is moved later, or an operator turns a switch.

  `ignore.labels` and `ignore.annotations` list such keys, with `*` for any text. They are set when
  the object is created, and after that never changed, removed or counted as drift.
  Stock Fleet lacks the option, and passes over it without a word.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the file "prices.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: prices
        labels: {team: retail, example.com/season: winter}
        annotations: {example.com/on-call: ines}
      data: {coffee: "3.00"}
      """
    And repository "kiosk" has the file "fleet.yaml":
      """
      defaultNamespace: store
      namespaceLabels: {field.cattle.io/projectId: p-new, tier: gold}
      ignore:
        labels: ["example.com/*", "field.cattle.io/*"]
        annotations: [example.com/on-call]
      """
    And I deploy repository "kiosk" to cluster "oslo"

  Rule: On deployed objects

    Scenario: An ignored key gets its first value from git
      Then on cluster "oslo", ConfigMap "store/prices" has:
        """
        metadata:
          labels: {example.com/season: winter}
          annotations: {example.com/on-call: ines}
        """

    @fails-with:no-extensions
    Scenario: Another party's change is not drift, and outlasts the next release
      When on cluster "oslo", I label ConfigMap "store/prices" with "example.com/season=summer"
      And on cluster "oslo", I annotate ConfigMap "store/prices" with "example.com/on-call=omar"
      Then Bundle "kiosk" is Ready on cluster "oslo"
      When I replace "3.00" with "3.20" in the file "prices.yaml" of repository "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" has:
        """
        metadata:
          labels: {example.com/season: summer}
          annotations: {example.com/on-call: omar}
        data: {coffee: "3.20"}
        """

    @fails-with:no-extensions
    Scenario: A key that another party removed is not put back
      When on cluster "oslo", I label ConfigMap "store/prices" with "example.com/season-"
      And I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" has no label "example.com/season"
      And Bundle "kiosk" is Ready on cluster "oslo"

    @fails-with:no-extensions
    Scenario: Git can neither change the key nor remove it
      When I replace "winter" with "spring" in the file "prices.yaml" of repository "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" has the label "example.com/season=winter"
      When I replace ", example.com/season: spring" with "" in the file "prices.yaml" of repository "kiosk"
      And I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" has the label "example.com/season=winter"

    @fails-with:no-extensions
    Scenario: A forced replacement keeps the other party's value
      Given on cluster "oslo", I label ConfigMap "store/prices" with "example.com/season=summer"
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        defaultNamespace: store
        helm: {force: true}
        ignore: {labels: ["example.com/*"]}
        """
      Then on cluster "oslo", ConfigMap "store/prices" has the label "example.com/season=summer"

    Scenario: Other keys are still watched
      When on cluster "oslo", I label ConfigMap "store/prices" with "team=marketing"
      Then Bundle "kiosk" is Modified on cluster "oslo"

  Rule: On the release's namespace

    @fails-with:no-extensions @fails-with:namespace-metadata-exclusive
    Scenario: The namespace starts in the declared project, and stays where it is moved
      Then on cluster "oslo", Namespace "store" has the label "field.cattle.io/projectId=p-new"
      When on cluster "oslo", I label Namespace "store" with "field.cattle.io/projectId=p-shops, tier=tin"
      And I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {field.cattle.io/projectId: p-shops, tier: gold}
        """

    @fails-with:no-extensions @fails-with:namespace-metadata-exclusive
    Scenario: An ignored key stays when it is dropped from git
      When I replace "field.cattle.io/projectId: p-new, " with "" in the file "fleet.yaml" of repository "kiosk"
      Then on cluster "oslo", Namespace "store" has the label "field.cattle.io/projectId=p-new"
