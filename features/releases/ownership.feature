Feature: Who owns an object

  Helm marks each object with the name of its release, and a first install refuses an object that
  is not marked as its own. That protects other people's objects, but it also bites when a folder is
  moved or a release is renamed, since the old release is then somebody else.

  On stock Fleet both can end with the objects deleted (rancher/fleet#719, #2169): it never retries
  a refused install, and an uninstall deletes even what another bundle has taken over.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "shop" has the files of "scenarios/releases/kiosk" in "kiosk"
    And repository "shop" has the file "kiosk/fleet.yaml":
      """
      defaultNamespace: store
      """

  Rule: A first install does not take what is already there, unless it is told to

    Background:
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: prices, namespace: store}
        data: {coffee: "9.00", cake: "4.00"}
        """
      And I deploy repository "shop" to cluster "oslo"

    Scenario: Nothing is installed, and the bundle names the object that is in the way
      Then Bundle "shop-kiosk" is NotReady on cluster "oslo"
      And Bundle "shop-kiosk" reports 'ConfigMap "prices" in namespace "store" exists and cannot be imported'
      And on cluster "oslo", Deployment "store/till" has never existed

    @fails-with:ownership-error-not-retried
    Scenario: The install goes ahead once the object has gone
      When on cluster "oslo", I delete ConfigMap "store/prices"
      Then Bundle "shop-kiosk" is Ready on cluster "oslo"

    Scenario: takeOwnership adopts the object, and leaves the fields that git does not declare
      When I commit the file "kiosk/fleet.yaml" to repository "shop":
        """
        defaultNamespace: store
        helm: {takeOwnership: true}
        """
      Then Bundle "shop-kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", ConfigMap "store/prices" has:
        """
        data: {coffee: "3.00", cake: "4.00"}
        """

  Rule: Objects survive a change of owner

    Background:
      Given I deploy repository "shop" to cluster "oslo"

    Scenario: Of two bundles that declare one object, the later is refused
      Given repository "rival" has the files of "scenarios/releases/kiosk"
      And repository "rival" has the file "fleet.yaml":
        """
        defaultNamespace: store
        """
      When I deploy repository "rival" to cluster "oslo"
      Then Bundle "rival" reports 'must equal "rival": current value is "shop-kiosk"'
      When I delete GitRepo "rival"
      Then Bundle "shop-kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", nothing was deleted

    @fails-with:uninstall-deletes-adopted
    Scenario: An object that another bundle took over in an upgrade outlives its first bundle
      Given repository "pricing" has the file "rules.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: rules}
        """
      And I deploy repository "pricing" to cluster "oslo"
      When I commit the file "prices.yaml" to repository "pricing":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: prices, namespace: store}
        data: {coffee: "3.50"}
        """
      Then Bundle "shop-kiosk" reports "store/prices is not owned by us"
      When I delete GitRepo "shop"
      Then on cluster "oslo", ConfigMap "store/prices" has:
        """
        data: {coffee: "3.50", tea: null}
        """
      And Bundle "pricing" is Ready on cluster "oslo"

    Scenario: Moving a folder renames its release, so its objects are deleted and made again
      When I move "kiosk" to "apps/kiosk" in repository "shop"
      Then Bundle "shop-apps-kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", ConfigMap "store/prices" was recreated

    @fails-with:ownership-error-not-retried
    Scenario: The objects come back even if the old release is slower to go than the new one is to come
      Given on cluster "oslo", I add the finalizer "example.com/archive" to ConfigMap "store/prices"
      When I move "kiosk" to "apps/kiosk" in repository "shop"
      And on cluster "oslo", I remove the finalizer "example.com/archive" from ConfigMap "store/prices"
      Then Bundle "shop-apps-kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", ConfigMap "store/prices" exists

    Scenario: Pinning the bundle's name lets a folder move with nothing deleted
      When I move "kiosk" to "apps/kiosk" in repository "shop"
      And I commit the file "apps/kiosk/fleet.yaml" to repository "shop":
        """
        name: shop-kiosk
        defaultNamespace: store
        """
      Then Bundle "shop-kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", nothing was deleted

    @fails-with:ownership-error-not-retried
    Scenario: A new releaseName ends with one release, which has the objects
      When I commit the file "kiosk/fleet.yaml" to repository "shop":
        """
        defaultNamespace: store
        helm: {releaseName: checkout}
        """
      Then on cluster "oslo", ConfigMap "store/prices" has the annotation "meta.helm.sh/release-name=checkout"
      And on cluster "oslo", Secret "store/sh.helm.release.v1.shop-kiosk.v1" does not exist
      And Bundle "shop-kiosk" is Ready on cluster "oslo"

    Scenario: After a change of namespace, the old release is removed once the new one is installed
      When I replace "store" with "mall" in the file "kiosk/fleet.yaml" of repository "shop"
      Then on cluster "oslo", Deployment "mall/till" is Ready
      And on cluster "oslo", Deployment "store/till" does not exist

    @fails-with:old-release-swept-regardless
    Scenario: The old release stays while a stranger's object is in the way of the new one
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: prices, namespace: mall}
        """
      When I replace "store" with "mall" in the file "kiosk/fleet.yaml" of repository "shop"
      And 1 hour passes
      Then Bundle "shop-kiosk" is NotReady on cluster "oslo"
      And on cluster "oslo", Deployment "store/till" exists

    @fails-with:release-name-taken-over
    Scenario: A second bundle cannot take the first one's release name
      Given repository "screen" has the files of "scenarios/releases/kiosk-chart"
      And repository "screen" has the file "fleet.yaml":
        """
        defaultNamespace: store
        helm: {releaseName: shop-kiosk}
        """
      When I deploy repository "screen" to cluster "oslo"
      Then on cluster "oslo", Deployment "store/till" exists
      And Bundle "screen" reports "belongs to bundle shop-kiosk"
