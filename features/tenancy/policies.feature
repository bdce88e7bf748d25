Feature: What a tenant may deploy

  A Policy, or the older GitRepoRestriction, limits the GitRepos, HelmOps and Bundles of its
  namespace, and can fill in their defaults. What breaks it is not Accepted, and deploys nothing.

  Background:
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    And repository "shop" has the files of "scenarios/web"

  Scenario Outline: A <kind> refuses a GitRepo for <reason>
    Given I apply:
      """
      {apiVersion: fleet.cattle.io/v1alpha1, kind: <kind>, metadata: {name: tenant, namespace: fleet-default}, <rule>}
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" is not Ready
    And GitRepo "shop" reports "<message>"
    And Bundle "shop" has never existed

    Examples:
      | kind               | reason             | rule                                                     | message                      |
      | Policy             | its URL            | gitRepo: {allowedRepoPatterns: ["https://git.corp/.*"]}  | disallowed repo              |
      | Policy             | having no account  | requireServiceAccount: true                              | serviceAccount is required   |
      | GitRepoRestriction | its URL            | allowedRepoPatterns: [git.corp]                          | disallowed repo              |
      | GitRepoRestriction | its open namespace | allowedTargetNamespaces: [shop]                          | empty targetNamespace denied |

  Scenario: A GitRepo is accepted once the Policy allows it
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant, namespace: fleet-default}
      gitRepo: {allowedRepoPatterns: ["https://git.corp/.*"]}
      """
    And I deploy repository "shop" to cluster "dev"
    When I patch Policy "tenant" with:
      """
      gitRepo: {allowedRepoPatterns: ["http://git.test/.*"]}
      """
    Then GitRepo "shop" is Ready

  Scenario: A default is written into a GitRepo that has none
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepoRestriction
      metadata: {name: tenant, namespace: fleet-default}
      defaultServiceAccount: tenant
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" has:
      """
      spec: {serviceAccount: tenant}
      """

  Scenario: A customization cannot slip in an account that is not allowed
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant, namespace: fleet-default}
      allowedServiceAccounts: [tenant]
      gitRepo: {defaultServiceAccount: tenant}
      """
    And repository "shop" has the file "fleet.yaml":
      """
      targetCustomizations:
        - clusterName: dev
          serviceAccount: admin
      """
    When I deploy repository "shop" to cluster "dev"
    Then Bundle "shop" reports "disallowed serviceAccount admin"
    And Bundle "shop" targets no cluster

  Scenario: A Policy limits the charts of HelmOps
    Given the chart "scenarios/web" is published to "http://charts.test" as version "1.0.0"
    And I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant, namespace: fleet-default}
      helmOp: {allowedChartPatterns: [approved-.*]}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: HelmOp
      metadata: {name: web, namespace: fleet-default}
      spec:
        helm: {repo: "http://charts.test", chart: web}
        targets: [{clusterName: dev}]
      """
    Then HelmOp "web" reports "disallowed"
    And Bundle "web" has never existed

  @fails-with:restriction-blocks-deletion
  Scenario: A GitRepo that breaks a newer Policy can still be deleted
    Given I deploy repository "shop" to cluster "dev"
    And I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant, namespace: fleet-default}
      requireServiceAccount: true
      """
    When I delete GitRepo "shop"
    Then GitRepo "shop" does not exist
    And on cluster "dev", ConfigMap "page" does not exist

  Scenario Outline: A <kind> limits the git credentials, and supplies a default
    Given I apply:
      """
      {apiVersion: fleet.cattle.io/v1alpha1, kind: <kind>, metadata: {name: tenant, namespace: fleet-default}, <rules>}
      """
    When I deploy repository "shop" to cluster "dev"
    Then GitRepo "shop" has:
      """
      spec: {clientSecretName: tenant}
      """
    When I patch GitRepo "shop" with:
      """
      spec: {clientSecretName: admin}
      """
    Then GitRepo "shop" reports "disallowed clientSecretName admin"

    Examples:
      | kind               | rules                                                                          |
      | Policy             | gitRepo: {defaultClientSecretName: tenant, allowedClientSecretNames: [tenant]} |
      | GitRepoRestriction | defaultClientSecretName: tenant, allowedClientSecretNames: [tenant]            |

  Scenario Outline: A Policy refuses a HelmOp for <reason>
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant, namespace: fleet-default}
      helmOp: <rules>
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: HelmOp
      metadata: {name: web, namespace: fleet-default}
      spec:
        helm: {repo: "http://charts.test", chart: web}
      """
    Then HelmOp "web" reports "<message>"

    Examples:
      | reason          | rules                                                            | message                         |
      | its repository  | {allowedHelmRepoPatterns: ["https://charts.corp/.*"]}            | http://charts.test              |
      | its credentials | {defaultHelmSecretName: admin, allowedHelmSecretNames: [tenant]} | disallowed helmSecretName admin |

  Scenario: A target namespace must already have the labels that a restriction asks for
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepoRestriction
      metadata: {name: tenant, namespace: fleet-default}
      allowedTargetNamespaceSelector: {matchLabels: {tenant: shop}}
      """
    And on cluster "dev", I apply:
      """
      apiVersion: v1
      kind: Namespace
      metadata: {name: front}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop, namespace: fleet-default}
      spec:
        repo: http://git.test/shop
        targetNamespace: front
        targets: [{clusterName: dev}]
      """
    Then GitRepo "shop" is not Ready
    And on cluster "dev", ConfigMap "front/page" has never existed
    When on cluster "dev", I label Namespace "front" with "tenant=shop"
    And I force a sync of GitRepo "shop"
    Then on cluster "dev", ConfigMap "front/page" exists

  Scenario Outline: Where an account is required, allowNamespaceCreation <outcome>
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant, namespace: fleet-default}
      requireServiceAccount: true
      allowNamespaceCreation: <allowed>
      gitRepo: {defaultServiceAccount: tenant}
      """
    When I deploy repository "shop" to cluster "dev"
    Then BundleDeployment "cluster-fleet-default-dev-26900ebaea93/shop" has:
      """
      spec: {options: {createNamespace: <creates>}}
      """

    Examples:
      | outcome                       | allowed | creates |
      | leaves namespaces to be made  | true    | null    |
      | is needed to make a namespace | false   | false   |
