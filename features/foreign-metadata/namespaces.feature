Feature: Other parties' labels and annotations on a namespace

  A bundle is not alone in its namespace. When an administrator moves the namespace into a Rancher
  project, Rancher adds a label and an annotation, on which access rights and quotas depend.

  The problem: as soon as a bundle declares `namespaceLabels` or `namespaceAnnotations`, stock
  Fleet takes them for the complete set. At its next pass it deletes every other key, so the
  namespace drops out of its project, and no status says so.

  The remedy shown here needs no option: a bundle owns the keys that it declares, and no others.

  To see it happen: fleetlab test features/foreign-metadata --as fleet-0.11.4

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"
    And repository "kiosk" has the file "fleet.yaml":
      """
      defaultNamespace: store
      namespaceLabels: {team: retail, tier: gold}
      namespaceAnnotations: {example.com/contact: ines}
      """

  Rule: Keys that the bundle never declared are left alone

    @fails-with:namespace-metadata-exclusive
    Scenario Outline: The namespace stays in its project after <event>
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I patch Namespace "store" with:
        """
        metadata:
          labels: {field.cattle.io/projectId: p-shops}
          annotations: {field.cattle.io/projectId: "c-oslo:p-shops"}
        """
      When <step>
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {field.cattle.io/projectId: p-shops, team: retail}
          annotations: {field.cattle.io/projectId: "c-oslo:p-shops", example.com/contact: ines}
        """
      And Bundle "kiosk" is Ready on cluster "oslo"

      Examples:
        | event                         | step                                                                         |
        | a commit                      | I replace "3.00" with "3.20" in the file "prices.yaml" of repository "kiosk" |
        | a forced sync                 | I force a sync of GitRepo "kiosk"                                            |
        | a restart of the agent        | the agent on cluster "oslo" restarts                                         |
        | a resync that changes nothing | I label Bundle "kiosk" with "reviewed=today"                                 |

    @e2e @smoke @fails-with:namespace-metadata-exclusive
    Scenario: A namespace that existed before the bundle keeps all that it had
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: Namespace
        metadata:
          name: store
          labels: {istio-injection: enabled}
          annotations: {example.com/budget: "4711"}
          finalizers: [example.com/archive]
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {istio-injection: enabled, team: retail}
          annotations: {example.com/budget: "4711", example.com/contact: ines}
          finalizers: [example.com/archive]
        """

    @fails-with:namespace-metadata-exclusive
    Scenario: A Namespace among the bundle's own manifests keeps the labels written there
      Given repository "kiosk" has the file "namespace.yaml":
        """
        apiVersion: v1
        kind: Namespace
        metadata:
          name: store
          labels: {istio-injection: enabled}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {istio-injection: enabled, team: retail}
        """
      And Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: A bundle that declares only labels leaves annotations alone, even on stock Fleet
      Given I replace "namespaceAnnotations: {example.com/contact: ines}" with "" in the file "fleet.yaml" of repository "kiosk"
      And I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I annotate Namespace "store" with "example.com/budget=4711"
      When I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", Namespace "store" has the annotation "example.com/budget=4711"

  Rule: Keys that the bundle declares follow git

    Background:
      Given I deploy repository "kiosk" to cluster "oslo"

    @fails-with:namespace-metadata-exclusive
    Scenario: A key that is dropped from git is removed, and only that key
      Given on cluster "oslo", I label Namespace "store" with "backup=nightly"
      When I replace ", tier: gold" with "" in the file "fleet.yaml" of repository "kiosk"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {team: retail, tier: null, backup: nightly}
        """

    @fails-with:namespace-metadata-exclusive
    Scenario: The last keys are removed as well, even by an agent that has restarted since
      Given the agent on cluster "oslo" restarts
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        defaultNamespace: store
        """
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {team: null, tier: null}
          annotations: {example.com/contact: null}
        """

    Scenario: A declared key that somebody changed or removed is put back at the next pass
      Given on cluster "oslo", I label Namespace "store" with "team=marketing, tier-"
      When I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {team: retail, tier: gold}
        """

    Scenario: Declaring a key that somebody else had set takes it over
      Given on cluster "oslo", I label Namespace "store" with "zone=north"
      When I replace "tier: gold" with "tier: gold, zone: south" in the file "fleet.yaml" of repository "kiosk"
      Then on cluster "oslo", Namespace "store" has the label "zone=south"
      And Bundle "kiosk" is Ready on cluster "oslo"

    @fails-with:pod-security-labels-dropped
    Scenario: Pod security labels are declared like any other
      When I replace "tier: gold" with "pod-security.kubernetes.io/warn: baseline" in the file "fleet.yaml" of repository "kiosk"
      Then on cluster "oslo", Namespace "store" has the label "pod-security.kubernetes.io/warn=baseline"

  Rule: Two bundles may share a namespace

    Background:
      Given I deploy repository "kiosk" to cluster "oslo"
      And repository "signage" has the file "slides.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: slides}
        """
      And repository "signage" has the file "fleet.yaml":
        """
        defaultNamespace: store
        namespaceLabels: {team: retail, screens: three}
        """

    @fails-with:namespace-metadata-exclusive
    Scenario: Each adds its own keys, and takes along only those that the other does not declare
      When I deploy repository "signage" to cluster "oslo"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {team: retail, tier: gold, screens: three}
        """
      When I delete GitRepo "signage"
      Then on cluster "oslo", Namespace "store" has:
        """
        metadata:
          labels: {team: retail, tier: gold, screens: null}
        """

    @fails-with:namespace-metadata-exclusive
    Scenario: Two values for one key are an error that names both bundles, until they agree
      Given I replace "team: retail" with "team: marketing" in the file "fleet.yaml" of repository "signage"
      When I deploy repository "signage" to cluster "oslo"
      Then Bundle "signage" is ErrApplied on cluster "oslo"
      And Bundle "signage" reports 'bundles signage and kiosk give the label "team" of namespace store different values'
      And on cluster "oslo", Namespace "store" has the label "team=retail"
      When I replace "team: retail" with "team: marketing" in the file "fleet.yaml" of repository "kiosk"
      Then Bundle "signage" is Ready on cluster "oslo"
      And Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", Namespace "store" has the label "team=marketing"
