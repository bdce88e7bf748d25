Feature: Deploying with a tenant's rights

  The agent may do anything on its cluster, so without more, so may anyone who can push to git.
  `serviceAccount` names an account in the agent's namespace, and the agent then acts with that
  account's rights alone: to write objects, to read values, and to label the namespace.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And on cluster "oslo", I apply:
      """
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: retail, namespace: cattle-fleet-system}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: deploy, namespace: store}
      rules:
        - {apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}
      ---
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: deploy, namespace: store}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deploy}
      subjects:
        - {kind: ServiceAccount, name: retail, namespace: cattle-fleet-system}
      """
    And repository "kiosk" has the files of "scenarios/releases/kiosk-chart"
    And repository "kiosk" has the file "fleet.yaml":
      """
      serviceAccount: retail
      defaultNamespace: store
      createNamespace: false
      """

  Scenario: A bundle that stays within the account's rights is installed and uninstalled
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" is Ready on cluster "oslo"
    When I delete GitRepo "kiosk"
    Then on cluster "oslo", ConfigMap "store/screen" does not exist

  Scenario: An object in another namespace is refused
    Given repository "kiosk" has the file "templates/elsewhere.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: elsewhere, namespace: default}
      """
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" reports 'User "system:serviceaccount:cattle-fleet-system:retail" cannot'
    And on cluster "oslo", ConfigMap "default/elsewhere" has never existed
    When cluster "oslo" is down for 5 seconds
    Then barring faults, Bundle "kiosk" reports "server-side apply failed"

  Scenario: Values cannot be read from another tenant's Secret
    Given on cluster "oslo", I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: vault, namespace: bank}
      stringData: {values.yaml: "currency: XAU"}
      """
    And I replace "createNamespace: false" with "helm: {valuesFrom: [{secretKeyRef: {name: vault, namespace: bank}}]}" in the file "fleet.yaml" of repository "kiosk"
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" reports 'cannot get resource "secrets"'
    And on cluster "oslo", ConfigMap "store/screen" has never existed

  Scenario: The namespace is labelled only once the account has the right to
    Given repository "kiosk" has the file "fleet.yaml":
      """
      serviceAccount: retail
      defaultNamespace: store
      createNamespace: false
      namespaceLabels: {team: retail}
      """
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" is NotReady on cluster "oslo"
    And Bundle "kiosk" reports 'service account is not allowed to get namespace "store"'
    When on cluster "oslo", I patch Role "store/deploy" with:
      """
      rules:
        - {apiGroups: [""], resources: [configmaps, secrets, namespaces], verbs: ["*"]}
      """
    Then on cluster "oslo", Namespace "store" has the label "team=retail"
    And Bundle "kiosk" is Ready on cluster "oslo"
    And on cluster "oslo", release "store/kiosk" is at revision 1

  Scenario: An account that does not exist is an error, and the agent does not step in
    Given I replace "retail" with "retial" in the file "fleet.yaml" of repository "kiosk"
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" reports "looking up service account cattle-fleet-system/retial"
    And on cluster "oslo", ConfigMap "store/screen" has never existed

  Scenario: An account called fleet-default deploys the bundles that name none
    Given on cluster "oslo", I apply:
      """
      apiVersion: v1
      kind: ServiceAccount
      metadata: {name: fleet-default, namespace: cattle-fleet-system}
      """
    And I replace "serviceAccount: retail" with "" in the file "fleet.yaml" of repository "kiosk"
    When I deploy repository "kiosk" to cluster "oslo"
    Then Bundle "kiosk" reports 'User "system:serviceaccount:cattle-fleet-system:fleet-default" cannot'

  Scenario: A restriction may also demand that the namespace is labelled for the tenant
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepoRestriction
      metadata: {name: retail, namespace: fleet-default}
      allowedTargetNamespaceSelector: {matchLabels: {tenant: retail}}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: kiosk, namespace: fleet-default}
      spec:
        repo: http://git.test/kiosk
        targetNamespace: store
        targets: [{clusterName: oslo}]
      """
    Then Bundle "kiosk" reports "target namespace store does not match AllowedTargetNamespaceSelector"
    And on cluster "oslo", ConfigMap "store/screen" has never existed
    When on cluster "oslo", I label Namespace "store" with "tenant=retail"
    Then Bundle "kiosk" is Ready on cluster "oslo"
