Feature: Kustomize

  A bundle with a kustomization.yaml is built with Kustomize. If it has a chart too, the chart is
  rendered first, and its objects join the kustomization that `kustomize.dir` names.

  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And repository "shop" has the file "base/banner.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: banner}
      data: {text: Welcome}
      """

  Scenario: Each cluster is built from its own folder
    Given repository "shop" has the file "base/kustomization.yaml":
      """
      resources: [banner.yaml]
      """
    And repository "shop" has the file "live/kustomization.yaml":
      """
      resources: [../base]
      namePrefix: live-
      """
    And repository "shop" has the file "fleet.yaml":
      """
      kustomize: {dir: base}
      targetCustomizations:
        - clusterName: prod
          kustomize: {dir: live}
      """
    When I deploy repository "shop" to every cluster
    Then on cluster "dev", ConfigMap "banner" exists
    And on cluster "prod", ConfigMap "live-banner" exists
    And on cluster "prod", ConfigMap "banner" does not exist

  @fails-with:root-kustomization-no-subfolders
  Scenario: A kustomization at the bundle's root can read a file in a folder
    Given repository "shop" has the file "kustomization.yaml":
      """
      resources: [base/banner.yaml]
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "banner" exists

  # rancher/fleet#237
  Scenario: A chart's objects are edited by the folder that is named, and not by its base
    Given repository "shop" has the files of "scenarios/web" in "chart"
    And repository "shop" has the file "base/kustomization.yaml":
      """
      resources: [banner.yaml]
      images: [{name: registry.test/web, newTag: 2.0.0}]
      """
    And repository "shop" has the file "live/kustomization.yaml":
      """
      resources: [../base]
      commonAnnotations: {stage: live}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      helm: {chart: chart}
      kustomize: {dir: live}
      """
    When I deploy repository "shop" to cluster "prod"
    Then Deployment "web" has, by cluster:
      | cluster | annotation stage | spec.template.spec.containers[0].image |
      | prod    | live             | registry.test/web:1.0.0                |
    And on cluster "prod", BundleDeployment "shop" has a Warning event "base/kustomization.yaml"
