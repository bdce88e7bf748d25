Feature: Templated namespace labels and annotations

  With a hundred clusters, one customization for each is too many. The value should come from the
  cluster itself, as it does in Helm values: `${ .ClusterLabels.env }`. Stock Fleet leaves the
  template as it is, so the API server refuses the label, and an annotation holds the template.

  Background:
    Given the clusters:
      | name | labels                    | templateValues   |
      | dev  | env=dev, centre=007       | {project: p-lab} |
      | prod | env=prod, centre=4200, az=a | {project: p-live} |
    And repository "shop" has the files of "scenarios/web"

  @fails-with:namespace-metadata-not-templated
  Scenario: Each cluster fills in its own values
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels:
        stage: ${ .ClusterLabels.env }
      namespaceAnnotations:
        field.cattle.io/projectId: ${ .ClusterName }:${ .ClusterValues.project }
      """
    When I deploy repository "shop" to every cluster
    Then Namespace "shop" has, by cluster:
      | cluster | label stage | annotation field.cattle.io/projectId |
      | dev     | dev         | dev:p-lab                            |
      | prod    | prod        | prod:p-live                          |

  @fails-with:namespace-metadata-not-templated
  Scenario: A result stays text, so leading zeros are kept
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels:
        cost-centre: ${ .ClusterLabels.centre }
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", Namespace "shop" has the label "cost-centre=007"

  @fails-with:namespace-metadata-not-templated @fails-with:template-error-blocks-bundle
  Scenario: A cluster that lacks the label gets nothing, and the bundle says why
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels:
        zone: ${ .ClusterLabels.az }
      """
    When I deploy repository "shop" to every cluster
    Then Bundle "shop" reports "cluster dev"
    And Bundle "shop" reports 'no entry for key "az"'
    And on cluster "dev", Namespace "shop" does not exist
    And on cluster "prod", Namespace "shop" has the label "zone=a"

  @fails-with:namespace-metadata-not-templated
  Scenario: A result that is not a valid label is reported, and never set
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels:
        owner: ${ .ClusterName } team
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is not Ready
    And Bundle "shop" reports "dev team"

  Scenario: disablePreProcess leaves an annotation as it is written
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      helm: {disablePreProcess: true}
      namespaceAnnotations:
        example.com/log-path: /logs/${POD_NAME}
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is Ready
    And on cluster "dev", Namespace "shop" has the annotation "example.com/log-path=/logs/${POD_NAME}"

  @fails-with:pod-security-labels-dropped
  Scenario: Pod security labels can be set like any other
    Given repository "shop" has the file "fleet.yaml":
      """
      defaultNamespace: shop
      namespaceLabels: {pod-security.kubernetes.io/warn: restricted}
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", Namespace "shop" has the label "pod-security.kubernetes.io/warn=restricted"
