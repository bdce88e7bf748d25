Feature: A bundle that is too large to store

  A Bundle holds its chart whole, and once more for each version that a customization names. The
  API server refuses an object above etcd's limit of 1.5 MiB (rancher/fleet#1650).

  Scenario: A second version of a large chart is refused, and what runs is left alone
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And repository "charts" has the files of "scenarios/web" in "web"
    And repository "charts" has the file "web/logo.png" with 620 KiB of noise
    And the chart "web" of repository "charts" is published to "http://charts.test" as version "1.0.0"
    And the chart "web" of repository "charts" is published to "http://charts.test" as version "1.1.0"
    And repository "shop" has the file "fleet.yaml":
      """
      helm: {repo: "http://charts.test", chart: web, version: 1.0.0}
      """
    And I deploy repository "shop" to every cluster
    When I commit the file "fleet.yaml" to repository "shop":
      """
      helm: {repo: "http://charts.test", chart: web, version: 1.0.0}
      targetCustomizations:
        - clusterSelector: {matchLabels: {env: dev}}
          helm: {version: 1.1.0}
      """
    Then GitRepo "shop" reports "too large"
    And ConfigMap "page" has, by cluster:
      | cluster | data.chart |
      | dev     | 1.0.0      |
      | prod    | 1.0.0      |
    And GitRepo "shop" has a Warning event "the largest parts are the chart"
