Feature: How a repository is cut into bundles

  Each folder with a fleet.yaml is a bundle, named after the GitRepo and the folder. Manifests that
  lie outside all of those form one more. Each bundle is a Helm release of its own.

  Background:
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    And repository "shop" has the files of "scenarios/web" in "apps/web"
    And repository "shop" has the file "apps/web/fleet.yaml":
      """
      defaultNamespace: web
      """
    And repository "shop" has the file "apps/db/fleet.yaml":
      """
      defaultNamespace: db
      """
    And repository "shop" has the file "apps/db/schema.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: schema}
      """

  # rancher/fleet#536
  Scenario: A folder that holds only bundles is not one itself
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop-apps-web" is Ready on cluster "dev"
    And Bundle "shop-apps-db" is Ready on cluster "dev"
    And Bundle "shop" has never existed
    And Bundle "shop-apps" has never existed

  Scenario: Manifests outside every bundle form one of their own
    Given repository "shop" has the file "apps/notice.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: notice}
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "notice" has the annotation "meta.helm.sh/release-name=shop"
    And on cluster "dev", ConfigMap "default/schema" does not exist

  Scenario Outline: `paths: <paths>` looks only there
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        paths: <paths>
        targets: [{clusterName: dev}]
      """
    Then Bundle "shop-apps-db" is Ready on cluster "dev"
    And Bundle "shop-apps-web" does not exist

    Examples:
      | paths       |
      | [apps/db]   |
      | [/apps/db/] |
      | ["*/d*"]    |

  Scenario: `bundles` deploys one folder twice, with different options
    Given repository "shop" has the file "apps/db/reports.yaml":
      """
      defaultNamespace: reports
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        bundles:
          - {base: apps/db}
          - {base: apps/db, options: reports.yaml}
        targets: [{clusterName: dev}]
      """
    Then on cluster "dev", ConfigMap "db/schema" exists
    And on cluster "dev", ConfigMap "reports/schema" exists
    And Bundle "shop-apps-db-reports" exists

  Scenario: fleet.yaml can name and label its bundle
    Given repository "shop" has the file "apps/db/fleet.yaml":
      """
      name: database
      labels: {tier: data}
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "database" has the label "tier=data"
    And Bundle "database" has the label "fleet.cattle.io/repo-name=shop"

  Scenario: A folder whose name is not a valid name gets a hash
    Given I move "apps/db" to "My_DB" in repository "shop"
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop-my-db-b706b1b7" is Ready on cluster "dev"

  Scenario: Removing a folder removes its bundle and no other
    Given I deploy repository "shop" to cluster "dev"
    When I remove "apps/db" from repository "shop"
    Then on cluster "dev", ConfigMap "db/schema" does not exist
    And on cluster "dev", release "web/shop-apps-web" is at revision 1

  Scenario: .fleetignore leaves files out by their name
    Given repository "shop" has the file "apps/db/.fleetignore":
      """
      # Only for local runs
      *.local.yaml
      """
    And repository "shop" has the file "apps/db/seed.local.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: seed}
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "db/schema" exists
    And on cluster "dev", ConfigMap "db/seed" does not exist

  @fails-with:ignore-file-reaches-siblings
  Scenario: A .fleetignore does not reach into a folder whose name starts like its own
    Given repository "shop" has the file "apps/db/jobs/.fleetignore":
      """
      nightly.yaml
      """
    And repository "shop" has the file "apps/db/jobs-backup/nightly.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: nightly}
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "db/nightly" exists

  @fails-with:empty-dependency-fails
  Scenario: An empty dependsOn entry is skipped with a warning
    Given repository "shop" has the file "apps/db/fleet.yaml":
      """
      dependsOn: [{}]
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is Ready
    And GitRepo "shop" has a Warning event "dependsOn"

  Scenario: A selector without matchLabels matches every cluster, and a warning says so
    Given repository "shop" has the file "apps/web/fleet.yaml":
      """
      defaultNamespace: web
      targetCustomizations:
        - clusterSelector: {env: prod}
          helm: {values: {title: Live}}
      """
    When I deploy repository "shop" to cluster "dev"
    Then on cluster "dev", ConfigMap "web/page" has:
      """
      data: {title: Live}
      """
    And GitRepo "shop" has a Warning event "apps/web/fleet.yaml:3"

  @fails-with:bundle-name-taken-over
  Scenario: A second GitRepo cannot take a bundle's name from the first
    Given repository "blog" has the files of "scenarios/web"
    And repository "blog" has the file "fleet.yaml":
      """
      name: shop-apps-db
      """
    And I deploy repository "shop" to cluster "dev"
    When I deploy repository "blog" to cluster "dev"
    Then on cluster "dev", ConfigMap "db/schema" exists
    And Bundle "shop-apps-db" has the label "fleet.cattle.io/repo-name=shop"
    And GitRepo "blog" reports "GitRepo shop already has a bundle called shop-apps-db"
