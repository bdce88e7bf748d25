Feature: What type a templated value has

  The values are turned into YAML text, templated, and read again. By then the author's quotes are
  gone, so the result is read as if somebody had typed it bare: "true" turns into a boolean and
  "007" into the number 7. The function `quote` keeps it a string.

  Background:
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    And repository "shop" has the files of "scenarios/web"

  @fails-with:values-not-templated
  Scenario Outline: The text <text> becomes <bare>, or stays as it is with quote
    Given I patch Cluster "dev" with:
      """
      spec: {templateValues: {word: <text>}}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          bare: "${ .ClusterValues.word }"
          quoted: ${ .ClusterValues.word | quote }
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", release "default/shop" has the values:
      """
      {bare: <bare>, quoted: <text>}
      """

    Examples:
      | text   | bare |
      | "true" | true |
      | "007"  | 7    |
      | "1.10" | 1.1  |
      | ""     | null |

  @fails-with:values-not-templated
  Scenario: A result with a colon and a blank breaks the values, unless it is quoted
    Given I annotate Cluster "dev" with "motto=a: b"
    And repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          title: ${ .ClusterAnnotations.motto }
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" reports "targeting error: cluster dev"
    And Bundle "shop" targets no cluster
    When I replace "motto }" with "motto | quote }" in the file "fleet.yaml" of repository "shop"
    Then on cluster "dev", ConfigMap "page" has:
      """
      data: {title: "a: b"}
      """

  Scenario: The old label syntax swaps a whole value for a label, always as a string
    Given I label Cluster "dev" with "rack=007"
    And repository "shop" has the file "fleet.yaml":
      """
      helm:
        values:
          rack: global.fleet.clusterLabels.rack
          absent: global.fleet.clusterLabels.row
          embedded: in-global.fleet.clusterLabels.rack
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", release "default/shop" has the values:
      """
      {rack: "007", absent: "", embedded: in-global.fleet.clusterLabels.rack}
      """
