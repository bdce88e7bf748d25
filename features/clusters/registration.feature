Feature: Clusters join and leave

  An agent joins with a token that many may share. It asks for a registration, and the manager
  makes it a Cluster, a namespace of its own, and credentials that reach only that namespace.

  Scenario: A token's values are put in a Secret, which goes when the token expires
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterRegistrationToken
      metadata: {name: joining, namespace: fleet-default}
      spec: {ttl: 2h}
      """
    Then ClusterRegistrationToken "joining" has:
      """
      status: {secretName: joining}
      """
    And Secret "joining" exists
    When 2 hours pass
    Then ClusterRegistrationToken "joining" does not exist
    And Secret "joining" does not exist

  Scenario: A registration makes a Cluster, without the labels that an agent may not claim
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterRegistration
      metadata: {name: request, namespace: fleet-default}
      spec:
        clientID: store-17
        clientRandom: not-so-random
        clusterLabels:
          env: edge
          management.cattle.io/cluster-display-name: prod
      """
    Then ClusterRegistration "request" has:
      """
      status: {granted: true, clusterName: cluster-9d70d59c3eb2}
      """
    And Cluster "cluster-9d70d59c3eb2" has the label "env=edge"
    And Cluster "cluster-9d70d59c3eb2" has no label "management.cattle.io/cluster-display-name"

  Scenario: A registration with a known client ID joins the Cluster that was made for it
    Given the clusters:
      | name  | labels   |
      | store | env=edge |
    And I patch Cluster "store" with:
      """
      spec: {clientID: store-17}
      """
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ClusterRegistration
      metadata: {name: request, namespace: fleet-default}
      spec: {clientID: store-17, clientRandom: not-so-random}
      """
    Then ClusterRegistration "request" has:
      """
      status: {granted: true, clusterName: store}
      """

  Scenario: Deleting a Cluster removes all that the management cluster kept for it
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    And repository "shop" has the files of "scenarios/web"
    And I deploy repository "shop" to every cluster
    When I delete Cluster "dev"
    Then Namespace "cluster-fleet-default-dev-26900ebaea93" does not exist
    And ClusterRoleBinding "cluster-fleet-default-dev-26900ebaea93" does not exist
    And GitRepo "shop" has:
      """
      status: {desiredReadyClusters: 0}
      """

  Scenario: The manager installs no agent, and says so when it is asked to
    Given the clusters:
      | name | labels  |
      | dev  | env=dev |
    When I patch Cluster "dev" with:
      """
      spec: {kubeConfigSecret: dev-kubeconfig, hostNetwork: true}
      """
    Then Cluster "dev" reports "not supported: hostNetwork, kubeConfigSecret"
