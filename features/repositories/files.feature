Feature: Files as people really keep them

  Editors on Windows put a byte order mark before a file's first line, and repositories share a
  folder among sites through symbolic links. Stock Fleet misreads both without a word.

  Background:
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |

  @fails-with:misreads-saved-forms
  Scenario: A .fleetignore with a byte order mark keeps its first line
    Given repository "shop" has the files of "scenarios/repositories/saved-on-windows"
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "banner" exists
    And on cluster "dev", ConfigMap "draft" does not exist

  @fails-with:folder-links-yield-nothing
  Scenario: A path may be a link to a folder of the repository
    Given repository "shop" has the files of "scenarios/repositories/linked"
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        paths: [sites/oslo]
        targets: [{clusterName: dev}]
      """
    Then Bundle "shop-sites-oslo" is Ready on cluster "dev"
    And on cluster "dev", ConfigMap "banner" exists
