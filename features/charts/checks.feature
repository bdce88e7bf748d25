Feature: What is checked and fetched before a chart is rendered

  A chart's values.schema.json is enforced, its missing dependencies are downloaded, and the
  Secrets that the GitRepo names must exist. The first two can be switched off.

  Background:
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    And repository "shop" has the files of "scenarios/web"

  Scenario: Values that break the schema are refused, unless skipSchemaValidation is set
    Given repository "shop" has the file "values.schema.json":
      """
      {"properties": {"replicas": {"maximum": 2}}}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      helm: {values: {replicas: 3}, skipSchemaValidation: false}
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" reports "replicas"
    And on cluster "dev", Deployment "web" has never existed
    When I replace "false" with "true" in the file "fleet.yaml" of repository "shop"
    Then GitRepo "shop" is Ready

  Scenario: With disableDependencyUpdate the chart repository is not asked
    Given host "charts.test" becomes unreachable
    And repository "shop" has the file "Chart.yaml":
      """
      apiVersion: v2
      name: web
      version: 0.1.0
      dependencies:
        - {name: cache, version: 1.0.0, repository: "http://charts.test"}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      helm: {disableDependencyUpdate: true}
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" targets exactly cluster "dev"
    And GitRepo "shop" does not report "charts.test"

  Scenario Outline: A Secret that <field> names must exist, and its arrival is noticed
    Given the chart "scenarios/web" is published to "http://charts.test" as version "1.0.0"
    And repository "shop" has the file "fleet.yaml":
      """
      helm: {repo: "http://charts.test", chart: web}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        <field>: login
        helmRepoURLRegex: http://charts\.test
        targets: [{clusterName: dev}]
      """
    Then GitRepo "shop" reports "not found"
    When I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: login, namespace: fleet-default}
      type: kubernetes.io/basic-auth
      stringData: {username: reader, password: open-sesame, secrets-path.yaml: "{.: {username: reader}}"}
      """
    Then GitRepo "shop" is Ready

    Examples:
      | field                  |
      | clientSecretName       |
      | helmSecretName         |
      | helmSecretNameForPaths |

  Scenario: A git Secret without a type is refused
    Given I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: gitcredential, namespace: fleet-default}
      stringData: {username: reader, password: open-sesame}
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is not Ready
    And Bundle "shop" has never existed
