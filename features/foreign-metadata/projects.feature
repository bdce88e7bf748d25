Feature: Putting a namespace into a Rancher project by the project's name

  Rancher puts a namespace into a project through a label and an annotation that hold the project's
  ID. The ID is generated, and differs on each cluster, so it cannot well be written in git. People
  therefore move namespaces by hand, and stock Fleet undoes that (see namespaces.feature).

  `namespaceProject` names the project instead, and each cluster gets the ID of its own.
  Stock Fleet lacks the option, and passes over it without a word.

  Background:
    Given the clusters:
      | name  | labels                                    |
      | oslo  | management.cattle.io/cluster-name=c-oslo  |
      | paris | management.cattle.io/cluster-name=c-paris |
    And the kind "Project.management.cattle.io/v3" is installed
    And I apply:
      """
      apiVersion: management.cattle.io/v3
      kind: Project
      metadata: {name: p-111, namespace: c-oslo, labels: {unit: retail}}
      spec: {displayName: Shops}
      ---
      apiVersion: management.cattle.io/v3
      kind: Project
      metadata: {name: p-222, namespace: c-paris, labels: {unit: retail}}
      spec: {displayName: Shops}
      ---
      apiVersion: management.cattle.io/v3
      kind: Project
      metadata: {name: p-333, namespace: c-paris}
      spec: {displayName: Boutiques}
      """
    And repository "kiosk" has the files of "scenarios/releases/kiosk"
    And repository "kiosk" has the file "fleet.yaml":
      """
      defaultNamespace: store
      namespaceProject: {displayName: Shops}
      """

  @fails-with:no-extensions
  Scenario Outline: Each cluster's namespace gets the ID of its own project, found by <how>
    Given I replace "{displayName: Shops}" with "<option>" in the file "fleet.yaml" of repository "kiosk"
    When I deploy repository "kiosk" to every cluster
    Then Namespace "store" has, by cluster:
      | cluster | label field.cattle.io/projectId | annotation field.cattle.io/projectId |
      | oslo    | p-111                           | c-oslo:p-111                         |
      | paris   | p-222                           | c-paris:p-222                        |

    Examples:
      | how        | option                                    |
      | its name   | { displayName: Shops }                    |
      | its labels | {selector: {matchLabels: {unit: retail}}} |

  @fails-with:no-extensions
  Scenario: A customization chooses another project for its clusters
    Given repository "kiosk" has the file "fleet.yaml":
      """
      defaultNamespace: store
      namespaceProject: {displayName: Shops}
      targetCustomizations:
        - clusterName: paris
          namespaceProject: {displayName: Boutiques}
      """
    When I deploy repository "kiosk" to every cluster
    Then Namespace "store" has, by cluster:
      | cluster | label field.cattle.io/projectId |
      | oslo    | p-111                           |
      | paris   | p-333                           |

  @fails-with:no-extensions
  Scenario: A cluster without the project is an error for that cluster alone, until the project is made
    Given I replace "Shops" with "Boutiques" in the file "fleet.yaml" of repository "kiosk"
    When I deploy repository "kiosk" to every cluster
    Then Bundle "kiosk" is not Ready
    And Bundle "kiosk" reports "oslo"
    And Bundle "kiosk" reports "Boutiques"
    And Bundle "kiosk" is Ready on cluster "paris"
    And on cluster "oslo", Namespace "store" does not exist
    When I apply:
      """
      apiVersion: management.cattle.io/v3
      kind: Project
      metadata: {name: p-444, namespace: c-oslo}
      spec: {displayName: Boutiques}
      """
    Then Bundle "kiosk" is Ready
    And on cluster "oslo", Namespace "store" has the label "field.cattle.io/projectId=p-444"

  @fails-with:no-extensions
  Scenario: Two projects of the same name are an error, and the namespace stays where it was
    Given I deploy repository "kiosk" to every cluster
    When I patch Project "c-paris/p-333" with:
      """
      spec: {displayName: Shops}
      """
    Then Bundle "kiosk" is not Ready
    And Bundle "kiosk" reports "paris"
    And on cluster "paris", Namespace "store" has the label "field.cattle.io/projectId=p-222"
