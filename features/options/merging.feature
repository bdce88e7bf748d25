Feature: How a customization's options combine with the root's

  Each option has its own rule. Names and versions are replaced, values are merged key by key,
  lists such as overlays are added to, and a switch that the root turns on cannot be turned off.

  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |

  Rule: Charts

    Background:
      Given repository "shop" has the files of "scenarios/web"

    Scenario: The namespace and the release name are replaced
      Given repository "shop" has the file "fleet.yaml":
        """
        defaultNamespace: staging
        helm: {releaseName: trial}
        targetCustomizations:
          - clusterName: prod
            defaultNamespace: live
            helm: {releaseName: storefront}
        """
      When I deploy repository "shop" to every cluster
      Then on cluster "dev", release "staging/trial" is at revision 1
      And on cluster "prod", release "live/storefront" is at revision 1

    Scenario: Maps of values are merged, and lists are replaced
      Given repository "shop" has the file "fleet.yaml":
        """
        helm:
          values:
            cache: {size: 1, ttl: 60}
            hosts: [a, b]
        targetCustomizations:
          - clusterName: prod
            helm:
              values:
                cache: {size: 8}
                hosts: [c]
        """
      When I deploy repository "shop" to cluster "prod"
      Then on cluster "prod", release "default/shop" has the values:
        """
        cache: {size: 8, ttl: 60}
        hosts: [c]
        """

    Scenario: A values file wins over inline values, and a later file over an earlier one
      Given repository "shop" has the file "fleet.yaml":
        """
        helm:
          chart: .
          values: {title: Inline, replicas: 2, colour: red}
          valuesFiles: [first.yaml, second.yaml]
        """
      And repository "shop" has the file "first.yaml":
        """
        {title: First, replicas: 3}
        """
      And repository "shop" has the file "second.yaml":
        """
        title: Second
        """
      When I deploy repository "shop" to cluster "dev"
      Then on cluster "dev", release "default/shop" has the values:
        """
        {title: Second, replicas: 3, colour: red}
        """

    @fails-with:root-values-files-need-chart
    Scenario: A values file counts though fleet.yaml does not name the chart
      Given repository "shop" has the file "fleet.yaml":
        """
        helm: {valuesFiles: [live.yaml]}
        """
      And repository "shop" has the file "live.yaml":
        """
        title: Live
        """
      When I deploy repository "shop" to cluster "prod"
      Then on cluster "prod", ConfigMap "page" has:
        """
        data: {title: Live}
        """

    Scenario: A customization cannot switch keepResources off
      Given repository "shop" has the file "fleet.yaml":
        """
        keepResources: true
        targetCustomizations:
          - clusterName: dev
            keepResources: false
        """
      And I deploy repository "shop" to cluster "dev"
      When I delete GitRepo "shop"
      Then on cluster "dev", ConfigMap "page" exists

    Scenario: The GitRepo's targetNamespace wins over everything in fleet.yaml
      Given repository "shop" has the file "fleet.yaml":
        """
        targetCustomizations:
          - clusterName: prod
            namespace: live
        """
      When I apply:
        """
        apiVersion: fleet.cattle.io/v1alpha1
        kind: GitRepo
        metadata: {name: shop, namespace: fleet-default}
        spec:
          repo: http://git.test/shop
          targetNamespace: tenant
          targets: [{clusterSelector: {}}]
        """
      Then on every cluster, ConfigMap "tenant/page" exists

    # rancher/fleet#598
    Scenario: Values written straight under `helm` are ignored, with a warning that says where they belong
      Given repository "shop" has the file "fleet.yaml":
        """
        targetCustomizations:
          - clusterName: prod
            helm:
              replicas: 3
        """
      When I deploy repository "shop" to cluster "prod"
      Then on cluster "prod", Deployment "web" has:
        """
        spec: {replicas: 1}
        """
      And GitRepo "shop" has a Warning event "fleet.yaml:4"
      And GitRepo "shop" has a Warning event "values"

  Rule: Raw manifests and overlays

    Background:
      Given repository "shop" has the file "banner.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: banner}
        data: {text: Welcome, colour: grey}
        """

    Scenario: A customization's overlays come after the root's
      Given repository "shop" has the file "overlays/brand/banner_patch.yaml":
        """
        data: {colour: teal, text: Hello}
        """
      And repository "shop" has the file "overlays/sale/banner_patch.yaml":
        """
        - {op: replace, path: /data/text, value: Sale}
        """
      And repository "shop" has the file "fleet.yaml":
        """
        yaml: {overlays: [brand]}
        targetCustomizations:
          - clusterName: prod
            yaml: {overlays: [sale]}
        """
      When I deploy repository "shop" to every cluster
      Then ConfigMap "banner" has, by cluster:
        | cluster | data.colour | data.text |
        | dev     | teal        | Hello     |
        | prod    | teal        | Sale      |

    Scenario: An overlay's file replaces the one of its name, or adds to the bundle
      Given repository "shop" has the file "overlays/live/banner.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: banner}
        data: {text: Live}
        """
      And repository "shop" has the file "overlays/live/alerts.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: alerts}
        """
      And repository "shop" has the file "fleet.yaml":
        """
        targetCustomizations:
          - clusterName: prod
            yaml: {overlays: [live]}
        """
      When I deploy repository "shop" to every cluster
      Then ConfigMap "banner" has, by cluster:
        | cluster | data.colour | data.text |
        | dev     | grey        | Welcome   |
        | prod    |             | Live      |
      And on cluster "prod", ConfigMap "alerts" exists
      And on cluster "dev", ConfigMap "alerts" does not exist

    Scenario Outline: An object that names its own namespace, under `<option>`
      Given I replace "{name: banner}" with "{name: banner, namespace: default}" in the file "banner.yaml" of repository "shop"
      And repository "shop" has the file "fleet.yaml":
        """
        <option>: shop
        """
      When I deploy repository "shop" to cluster "dev"
      Then on cluster "dev", ConfigMap "<lands in>/banner" exists

      Examples:
        | option           | lands in |
        | defaultNamespace | default  |
        | namespace        | shop     |

    Scenario: `namespace` forbids objects that belong to the whole cluster
      Given repository "shop" has the file "role.yaml":
        """
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: shopkeeper}
        """
      And repository "shop" has the file "fleet.yaml":
        """
        namespace: shop
        """
      When I deploy repository "shop" to cluster "dev"
      Then Bundle "shop" reports "invalid cluster scoped object"
      And on cluster "dev", ClusterRole "shopkeeper" has never existed
