Feature: The life of a copied ConfigMap or Secret

  A copy made by `downstreamResources` often holds a password. It should follow its source for as
  long as some bundle lists it, and go when none does.

  Stock Fleet gets two cases wrong. A copy stays on the cluster after its entry is removed. And a
  copy that two bundles share is deleted with one of them, although the other still needs it.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: locale, namespace: fleet-default}
      stringData:
        values.yaml: "currency: NOK"
        pin: "1234"
      """
    And repository "kiosk" has the files of "scenarios/releases/kiosk-chart"
    And repository "kiosk" has the file "fleet.yaml":
      """
      defaultNamespace: store
      downstreamResources: [{kind: Secret, name: locale}]
      helm:
        valuesFrom: [{secretKeyRef: {name: locale}}]
      """
    And I deploy repository "kiosk" to cluster "oslo"

  Rule: A copy follows its source

    Scenario: An edit of the source is released, with no commit
      When I patch Secret "locale" with:
        """
        stringData: {values.yaml: "currency: ISK"}
        """
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: ISK}
        """
      And on cluster "oslo", release "store/kiosk" is at revision 2

    Scenario: An edit waits for the bundle's dependencies, as a commit does
      Given repository "till" has the files of "scenarios/releases/kiosk"
      And I deploy repository "till" to cluster "oslo"
      And I commit the file "fleet.yaml" to repository "kiosk":
        """
        defaultNamespace: store
        dependsOn: [{name: till}]
        downstreamResources: [{kind: Secret, name: locale}]
        helm:
          valuesFrom: [{secretKeyRef: {name: locale}}]
        """
      And on cluster "oslo", I delete ConfigMap "prices"
      When I patch Secret "locale" with:
        """
        stringData: {values.yaml: "currency: ISK"}
        """
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: NOK}
        """
      When the agent on cluster "oslo" restarts
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: NOK}
        """

    Scenario: A key removed from the source is removed from the copy
      When I patch Secret "locale" with:
        """
        data: {pin: null}
        """
      Then on cluster "oslo", Secret "store/locale" has:
        """
        data: {pin: null}
        stringData: {values.yaml: "currency: NOK"}
        """

    Scenario: An edit made while the cluster is offline is released on its return
      Given cluster "oslo" goes offline
      And I patch Secret "locale" with:
        """
        stringData: {values.yaml: "currency: ISK"}
        """
      When cluster "oslo" comes back online
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: ISK}
        """

    Scenario: An edit is released even if the agent dies right after copying it
      Given the agent on cluster "oslo" dies after its next write to Secret "store/locale"
      When I patch Secret "locale" with:
        """
        stringData: {values.yaml: "currency: ISK"}
        """
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: ISK}
        """

    Scenario: Only the source's data is copied, not its labels
      When I label Secret "locale" with "rotated=never"
      And I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", Secret "store/locale" has no label "rotated"

  Rule: A copy goes when no bundle lists it

    Scenario: Removing the bundle removes the copy and leaves the source
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Secret "store/locale" does not exist
      And Secret "locale" exists

    @fails-with:delisted-copy-stays
    Scenario: Removing the entry removes the copy
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        defaultNamespace: store
        helm: {values: {currency: GBP}}
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", Secret "store/locale" does not exist

    Scenario: keepResources keeps the copy too
      When I patch GitRepo "kiosk" with:
        """
        spec: {keepResources: true}
        """
      And I delete GitRepo "kiosk"
      Then Bundle "kiosk" does not exist
      And on cluster "oslo", Secret "store/locale" exists

    Scenario: It does so even if the reply to the last deletion of a record is lost
      Given I patch GitRepo "kiosk" with:
        """
        spec: {keepResources: true}
        """
      And on cluster "oslo", the next write to Secret "store/sh.helm.release.v1.kiosk.v2" loses its reply
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Secret "store/locale" exists

  Rule: A copy replaces nothing but a copy

    @fails-with:copy-overwrites-foreign
    Scenario: Somebody else's Secret of that name is left alone
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: Secret
        metadata: {name: locale, namespace: mall}
        stringData: {pin: "9999"}
        """
      When I replace "store" with "mall" in the file "fleet.yaml" of repository "kiosk"
      Then on cluster "oslo", Secret "mall/locale" has:
        """
        stringData: {pin: "9999"}
        """
      And Bundle "kiosk" reports "is not a copy"

  Rule: Two bundles may share a copy

    Background:
      Given repository "signage" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources: [{kind: Secret, name: locale}]
        """
      And repository "signage" has the file "slides.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: slides}
        """
      And I deploy repository "signage" to cluster "oslo"

    @fails-with:shared-copy-deleted
    Scenario: The copy stays until the last of them has gone
      When I delete GitRepo "signage"
      Then on cluster "oslo", Secret "store/locale" exists
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Secret "store/locale" does not exist

    Scenario: An edit of the source is released by both
      When I patch Secret "locale" with:
        """
        stringData: {values.yaml: "currency: ISK"}
        """
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: ISK}
        """
      And Bundle "signage" is Ready on cluster "oslo"
