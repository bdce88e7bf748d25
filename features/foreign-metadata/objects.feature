Feature: Other parties' labels, annotations and finalizers on deployed objects

  Backup tools, service meshes and cost reports mark the objects that a bundle deploys. A finalizer
  may be all that stands between a deletion and lost data.

  The problem: with `helm.force` or `correctDrift.force`, stock Fleet replaces whole objects, and
  those marks vanish. It also resets the labels of the copies that `downstreamResources` makes.
  A bundle should change what it declared, and nothing else.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"

  Rule: Foreign metadata survives, and is never drift

    Background:
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I patch ConfigMap "prices" with:
        """
        metadata:
          labels: {backup: nightly}
          annotations: {example.com/audited: march}
          finalizers: [example.com/archive]
        """

    Scenario Outline: It survives <event>
      When <step>
      Then on cluster "oslo", ConfigMap "prices" has:
        """
        metadata:
          labels: {backup: nightly}
          annotations: {example.com/audited: march}
          finalizers: [example.com/archive]
        """
      And Bundle "kiosk" is Ready on cluster "oslo"

      Examples:
        | event                         | step                                                                         |
        | a commit                      | I replace "3.00" with "3.20" in the file "prices.yaml" of repository "kiosk" |
        | a forced sync                 | I force a sync of GitRepo "kiosk"                                            |
        | a restart of the agent        | the agent on cluster "oslo" restarts                                         |
        | a resync that changes nothing | I label Bundle "kiosk" with "reviewed=today"                                 |

    Scenario: It survives the correction of drift
      Given I commit the file "fleet.yaml" to repository "kiosk":
        """
        correctDrift: {enabled: true}
        """
      When on cluster "oslo", I patch ConfigMap "prices" with:
        """
        data: {coffee: "0.01"}
        """
      Then on cluster "oslo", ConfigMap "prices" has:
        """
        metadata:
          labels: {backup: nightly}
          annotations: {example.com/audited: march}
          finalizers: [example.com/archive]
        data: {coffee: "3.00"}
        """

    @fails-with:force-drops-foreign-metadata
    Scenario: It survives a forced correction, which does remove foreign data
      Given I commit the file "fleet.yaml" to repository "kiosk":
        """
        correctDrift: {enabled: true, force: true}
        """
      When on cluster "oslo", I patch ConfigMap "prices" with:
        """
        data: {coffee: "0.01", cake: "0.01"}
        """
      Then on cluster "oslo", ConfigMap "prices" has:
        """
        metadata:
          labels: {backup: nightly}
          annotations: {example.com/audited: march}
          finalizers: [example.com/archive]
        data: {coffee: "3.00", cake: null}
        """

    @e2e @fails-with:force-drops-foreign-metadata
    Scenario: It survives an upgrade with helm.force, while a label dropped from git goes
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        helm: {force: true}
        """
      And I replace "team: retail" with "owner: retail" in the file "prices.yaml" of repository "kiosk"
      Then on cluster "oslo", ConfigMap "prices" has:
        """
        metadata:
          labels: {backup: nightly, owner: retail, team: null}
          annotations: {example.com/audited: march}
          finalizers: [example.com/archive]
        """
      And Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: Deletion waits for a foreign finalizer
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Deployment "till" does not exist
      And on cluster "oslo", ConfigMap "prices" has the finalizer "example.com/archive"
      When on cluster "oslo", I remove the finalizer "example.com/archive" from ConfigMap "prices"
      Then on cluster "oslo", ConfigMap "prices" does not exist

  Rule: Declared metadata follows git

    Scenario: A label that is dropped from git is removed
      Given I deploy repository "kiosk" to cluster "oslo"
      When I replace "team: retail" with "owner: retail" in the file "prices.yaml" of repository "kiosk"
      Then on cluster "oslo", ConfigMap "prices" has no label "team"

    Scenario: A label that was set under helm.force is removed after force is switched off
      Given repository "kiosk" has the file "fleet.yaml":
        """
        helm: {force: true}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      And I replace "team: retail" with "owner: retail" in the file "prices.yaml" of repository "kiosk"
      When I remove "fleet.yaml" from repository "kiosk"
      And I replace "owner: retail" with "unit: retail" in the file "prices.yaml" of repository "kiosk"
      Then on cluster "oslo", ConfigMap "prices" has:
        """
        metadata:
          labels: {unit: retail, owner: null, team: null}
        """

    @fails-with:upgrade-conflicts-with-drift
    Scenario: A foreign value on a declared label is drift, and the next release takes the label back
      Given I deploy repository "kiosk" to cluster "oslo"
      When on cluster "oslo", I label ConfigMap "prices" with "team=marketing"
      Then Bundle "kiosk" is Modified on cluster "oslo"
      When I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "prices" has the label "team=retail"
      And Bundle "kiosk" is Ready on cluster "oslo"

  Rule: Copies are treated like any deployed object

    @fails-with:copy-drops-foreign-metadata
    Scenario: A copied Secret keeps its foreign metadata when its source changes
      Given I apply:
        """
        apiVersion: v1
        kind: Secret
        metadata: {name: card-reader, namespace: fleet-default}
        stringData: {pin: "1234"}
        """
      And repository "kiosk" has the file "fleet.yaml":
        """
        downstreamResources: [{kind: Secret, name: card-reader}]
        """
      And I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I patch Secret "card-reader" with:
        """
        metadata:
          labels: {backup: never}
          annotations: {example.com/audited: march}
        """
      When I patch Secret "card-reader" with:
        """
        stringData: {pin: "9876"}
        """
      Then on cluster "oslo", Secret "card-reader" has:
        """
        metadata:
          labels: {backup: never}
          annotations: {example.com/audited: march}
        stringData: {pin: "9876"}
        """
