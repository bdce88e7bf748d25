Feature: Charts from a chart repository

  fleet.yaml can name a chart in an HTTP or OCI repository. It is downloaded when the commit is
  read, so a version range moves only with a commit. A HelmOp needs no git repository, and can
  follow a range by itself.

  Background:
    Given the clusters:
      | name | labels   |
      | dev  | env=dev  |
      | prod | env=prod |
    And the chart "scenarios/web" is published to "http://charts.test" as version "1.0.0"
    And the chart "scenarios/web" is published to "http://charts.test" as version "1.1.0"

  Rule: In fleet.yaml

    Background:
      Given repository "shop" has the file "fleet.yaml":
        """
        helm: {repo: "http://charts.test", chart: web, version: 1.0.0}
        """

    # rancher/fleet#274
    Scenario: One cluster can be ahead of the others
      Given repository "shop" has the file "fleet.yaml":
        """
        helm: {repo: "http://charts.test", chart: web, version: 1.0.0}
        targetCustomizations:
          - clusterSelector: {matchLabels: {env: dev}}
            helm: {version: 1.1.0}
        """
      When I deploy repository "shop" to every cluster
      Then ConfigMap "page" has, by cluster:
        | cluster | data.chart |
        | dev     | 1.1.0      |
        | prod    | 1.0.0      |

    Scenario Outline: The range <range> gives <version>
      Given the chart "scenarios/web" is published to "http://charts.test" as version "2.0.0-rc.1"
      And I replace "1.0.0" with '"<range>"' in the file "fleet.yaml" of repository "shop"
      When I deploy repository "shop" to cluster "dev"
      Then ConfigMap "page" has, by cluster:
        | cluster | data.chart |
        | dev     | <version>  |

      Examples:
        | range     | version    |
        | ~1.0      | 1.0.0      |
        | *         | 1.1.0      |
        | >=1.0.0-0 | 2.0.0-rc.1 |

    Scenario: A version that does not exist is reported, and the old one stays
      Given I deploy repository "shop" to cluster "dev"
      When I replace "1.0.0" with "9.0.0" in the file "fleet.yaml" of repository "shop"
      Then GitRepo "shop" reports "9.0.0"
      And on cluster "dev", release "default/shop" is at revision 1

    # rancher/fleet#1387
    @fails-with:failed-sync-not-retried
    Scenario: An outage of the chart repository passes by itself
      Given I deploy repository "shop" to cluster "dev"
      And host "charts.test" becomes unreachable
      When I replace "1.0.0" with "1.1.0" in the file "fleet.yaml" of repository "shop"
      Then GitRepo "shop" reports "charts.test"
      When host "charts.test" becomes reachable
      Then GitRepo "shop" is Ready
      And on cluster "dev", ConfigMap "page" has:
        """
        data: {chart: 1.1.0}
        """

    @fails-with:failed-sync-not-retried
    Scenario: The end of the outage is reported even if the first report fails
      Given host "charts.test" becomes unreachable
      And I deploy repository "shop" to cluster "dev"
      And the next write to GitRepo "shop" fails with 500
      When host "charts.test" becomes reachable
      Then GitRepo "shop" has:
        """
        status: {gitJobStatus: Current}
        """

    @e2e
    Scenario: A chart can come from an OCI registry
      Given the chart "scenarios/web" is published to "oci://registry.test/charts" as version "3.0.0"
      And repository "shop" has the file "fleet.yaml":
        """
        helm: {repo: "oci://registry.test/charts/web", version: 3.x}
        """
      When I deploy repository "shop" to cluster "dev"
      Then on cluster "dev", ConfigMap "page" has:
        """
        data: {chart: 3.0.0}
        """

    Scenario: A chart's dependencies are downloaded
      Given repository "suite" has the file "Chart.yaml":
        """
        apiVersion: v2
        name: suite
        version: 0.1.0
        dependencies:
          - {name: web, version: 1.0.x, repository: "http://charts.test"}
        """
      When I deploy repository "suite" to cluster "dev"
      Then on cluster "dev", ConfigMap "page" has:
        """
        data: {chart: 1.0.0}
        """

  Rule: In a HelmOp

    Background:
      Given I apply:
        """
        apiVersion: fleet.cattle.io/v1alpha1
        kind: HelmOp
        metadata: {name: web, namespace: fleet-default}
        spec:
          helm: {repo: "http://charts.test", chart: web, version: ^1.0.0}
          targets: [{clusterName: dev}]
        """

    Scenario: The range is resolved once
      When the chart "scenarios/web" is published to "http://charts.test" as version "1.2.0"
      Then HelmOp "web" is Ready
      And HelmOp "web" has:
        """
        status: {version: 1.1.0}
        """

    Scenario: With a polling interval it follows the range, and no further
      Given I patch HelmOp "web" with:
        """
        spec: {pollingInterval: 10s}
        """
      When the chart "scenarios/web" is published to "http://charts.test" as version "1.2.0"
      And the chart "scenarios/web" is published to "http://charts.test" as version "2.0.0"
      Then on cluster "dev", ConfigMap "page" has:
        """
        data: {chart: 1.2.0}
        """

    @fails-with:helm-op-target-not-polled
    Scenario: A target with values of its own follows the range too
      Given I patch HelmOp "web" with:
        """
        spec:
          pollingInterval: 10s
          targets: [{clusterName: dev, helm: {values: {title: Test}}}]
        """
      When the chart "scenarios/web" is published to "http://charts.test" as version "1.2.0"
      Then on cluster "dev", ConfigMap "page" has:
        """
        data: {chart: 1.2.0}
        """

    @fails-with:range-resolved-at-restart
    Scenario: A restart of the controller does not resolve it again
      Given the chart "scenarios/web" is published to "http://charts.test" as version "1.2.0"
      When the controller restarts
      Then HelmOp "web" has:
        """
        status: {version: 1.1.0}
        """

    Scenario: A range that nothing meets is reported, and the old version stays
      When I patch HelmOp "web" with:
        """
        spec: {helm: {version: ^5.0.0}}
        """
      Then HelmOp "web" is not Ready
      And HelmOp "web" reports "could not get a chart version"
      And on cluster "dev", release "default/web" is at revision 1

    Scenario: Options that contradict each other are refused
      When I patch HelmOp "web" with:
        """
        spec: {helm: {repo: "oci://registry.test/charts/web"}}
        """
      Then HelmOp "web" reports "OCI repository with a non-empty chart field"

    Scenario: Deleting it uninstalls the chart
      When I delete HelmOp "web"
      Then Bundle "web" does not exist
      And on cluster "dev", ConfigMap "page" does not exist

    Scenario: A GitRepo cannot take its bundle's name
      Given repository "web" has the files of "scenarios/web"
      When I deploy repository "web" to cluster "prod"
      Then GitRepo "web" reports "already exists"
      And Bundle "web" targets exactly cluster "dev"
