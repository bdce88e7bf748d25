Feature: Custom resource definitions in a bundle

  A custom object can be created only once its definition is there, and deleting a definition
  deletes every object of its kind, whoever made it. So definitions get special care, and where
  they stand in a bundle decides which.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the file "crds/voucher.yaml":
      """
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: vouchers.shop.example
        labels: {release: spring}
      spec:
        group: shop.example
        scope: Namespaced
        names: {kind: Voucher, plural: vouchers}
        versions:
          - name: v1
            served: true
            storage: true
            schema:
              openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      """

  Rule: A chart's crds folder is installed first, and then never touched

    Background:
      Given repository "kiosk" has the files of "scenarios/releases/kiosk-chart"
      And repository "kiosk" has the file "templates/welcome.yaml":
        """
        apiVersion: shop.example/v1
        kind: Voucher
        metadata:
          name: welcome
        """
      And I deploy repository "kiosk" to cluster "oslo"

    Scenario: The templates may hold objects of the new kind
      Then on cluster "oslo", Voucher "welcome" exists
      And on cluster "oslo", release "default/kiosk" is at revision 1

    Scenario: Neither an upgrade nor an uninstall changes the definition
      When I replace "spring" with "autumn" in the file "crds/voucher.yaml" of repository "kiosk"
      And I delete GitRepo "kiosk"
      Then on cluster "oslo", Voucher "welcome" does not exist
      And on cluster "oslo", CustomResourceDefinition "vouchers.shop.example" has the label "release=spring"

  Rule: Among plain manifests a definition is an ordinary object, except that it is kept

    Scenario: It is upgraded with the bundle, and outlives it
      Given I deploy repository "kiosk" to cluster "oslo"
      When I replace "spring" with "autumn" in the file "crds/voucher.yaml" of repository "kiosk"
      And I delete GitRepo "kiosk"
      Then on cluster "oslo", CustomResourceDefinition "vouchers.shop.example" has the label "release=autumn"

    Scenario: With deleteCRDResources it goes with the bundle
      Given repository "kiosk" has the file "fleet.yaml":
        """
        deleteCRDResources: true
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", CustomResourceDefinition "vouchers.shop.example" does not exist

    Scenario: Its objects belong in another bundle, which fails until the definition is there
      Given repository "offers" has the file "welcome.yaml":
        """
        apiVersion: shop.example/v1
        kind: Voucher
        metadata: {name: welcome}
        """
      When I deploy repository "offers" to cluster "oslo"
      Then Bundle "offers" reports 'no matches for kind "Voucher" in version "shop.example/v1"'
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "offers" is Ready on cluster "oslo"

  Rule: A kind may stop serving the version that a release used

    @fails-with:unserved-version-blocks-uninstall
    Scenario: The object is still uninstalled
      Given on cluster "oslo", the kind "Locker.storage.test/v1" is installed
      And repository "lockers" has the file "locker.yaml":
        """
        apiVersion: storage.test/v1
        kind: Locker
        metadata: {name: front}
        """
      And I deploy repository "lockers" to cluster "oslo"
      And on cluster "oslo", I patch CustomResourceDefinition "lockers.storage.test" with:
        """
        spec:
          versions:
            - {name: v1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
            - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
        """
      When I delete GitRepo "lockers"
      Then on cluster "oslo", Locker "front" does not exist
