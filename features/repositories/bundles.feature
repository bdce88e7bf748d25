Feature: Bundles that no GitRepo made

  `fleet apply` and Rancher itself write Bundles directly. Every entry of `targets` then chooses
  clusters, and the first that matches supplies the options, unless `targetRestrictions` says which
  clusters may be chosen.

  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Bundle
      metadata: {name: banner, namespace: fleet-default}
      spec:
        resources:
          - name: Chart.yaml
            content: "{apiVersion: v2, name: banner, version: 0.1.0}"
          - name: templates/banner.yaml
            content: |
              apiVersion: v1
              kind: ConfigMap
              metadata: {name: banner}
              data: {text: {{ .Values.text | default "Welcome" }}}
        targets:
          - {name: live, clusterName: prod, defaultNamespace: live}
          - {name: rest, clusterSelector: {}}
      """

  Scenario: Each cluster gets the first target that matches it
    Then on cluster "prod", ConfigMap "live/banner" exists
    And on cluster "dev", ConfigMap "default/banner" exists

  Scenario: Restrictions narrow the clusters
    When I patch Bundle "banner" with:
      """
      spec:
        targets: [{name: everyone, clusterSelector: {}}, {name: only, clusterName: dev}]
        targetRestrictions: [{name: only, clusterName: dev}]
      """
    Then Bundle "banner" targets exactly cluster "dev"

  Scenario: Values can be kept in a Secret of the bundle's name
    Given I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: banner, namespace: fleet-default}
      stringData: {values.yaml: '{"text": "Hello"}', live: '{"text": "Sale"}'}
      """
    When I patch Bundle "banner" with:
      """
      spec: {valuesHash: 163a6d2c153b4e19ab17302ce3638711cbbbb3c6de4b462d67363eb40b20bbd8}
      """
    Then on cluster "dev", ConfigMap "default/banner" has:
      """
      data: {text: Hello}
      """
    And on cluster "prod", ConfigMap "live/banner" has:
      """
      data: {text: Sale}
      """
    And on cluster "prod", BundleDeployment "banner" has:
      """
      spec:
        options: {helm: {values: null}}
        stagedOptions: {helm: {values: null}}
      """

  Scenario: A new forceSyncGeneration deploys it again
    When I patch Bundle "banner" with:
      """
      spec: {forceSyncGeneration: 1}
      """
    Then on cluster "dev", release "default/banner" is at revision 2

  Scenario: Content stored in an OCI registry is refused, and not ignored
    When I patch Bundle "banner" with:
      """
      spec: {contentsId: s-4be1}
      """
    Then Bundle "banner" reports "not supported"
    And on every cluster, nothing was deleted
