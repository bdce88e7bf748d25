Feature: Helm values from a ConfigMap or Secret that is copied to each cluster

  A team keeps some Helm values out of git, in a ConfigMap or Secret on the management cluster.
  `downstreamResources` copies that object to each cluster, into the namespace of the release,
  and `helm.valuesFrom` reads values from it.

  The problem: people write the namespace where they created the object, such as `fleet-default`.
  Up to Fleet 0.14.0 the agent then looked in that namespace on the downstream cluster, found
  nothing, and the deployment failed. It should read the copy, wherever the entry says to look.

  To see it happen: fleetlab test features/values-from --as fleet-0.14.0

  Background:
    Given the clusters:
      | name  | labels     |
      | oslo  | country=no |
      | paris | country=fr |
    And I apply:
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: locale, namespace: fleet-default}
      data:
        values.yaml: "currency: NOK"
        swiss.yaml: "currency: CHF"
      ---
      apiVersion: v1
      kind: Secret
      metadata: {name: locale, namespace: fleet-default}
      stringData:
        values.yaml: "currency: SEK"
      """
    And repository "kiosk" has the files of "scenarios/releases/kiosk-chart"

  Rule: An entry that names a copied object reads the copy

    @fails-with:values-from-source-namespace
    Scenario Outline: A <kind> is found although the entry names its namespace on the management cluster
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources:
          - {kind: <kind>, name: locale}
        helm:
          valuesFrom:
            - <reference>: {name: locale, namespace: fleet-default}
        """
      When I deploy repository "kiosk" to every cluster
      Then GitRepo "kiosk" is Ready
      And on every cluster, ConfigMap "store/screen" has:
        """
        data: {currency: <currency>}
        """

      Examples: Both kinds
        | kind      | reference       | currency |
        | ConfigMap | configMapKeyRef | NOK      |
        | Secret    | secretKeyRef    | SEK      |

      Examples: The kind may be written in any case
        | kind      | reference       | currency |
        | configmap | configMapKeyRef | NOK      |
        | SECRET    | secretKeyRef    | SEK      |

    Scenario Outline: The entry may also name <which>
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources:
          - {kind: ConfigMap, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: "<namespace>"}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: NOK}
        """

      Examples:
        | which                   | namespace |
        | no namespace            |           |
        | the release's namespace | store     |

    @fails-with:values-from-source-namespace
    Scenario Outline: The copy goes to the release's namespace, given <how>
      Given repository "kiosk" has the file "fleet.yaml":
        """
        <option>
        downstreamResources:
          - {kind: ConfigMap, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: fleet-default}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "<namespace>/locale" exists
      And on cluster "oslo", release "<namespace>/kiosk" has the values:
        """
        currency: NOK
        """

      Examples:
        | how                 | option                  | namespace |
        | by namespace        | namespace: fenced       | fenced    |
        | by defaultNamespace | defaultNamespace: store | store     |
        | by neither          | # no namespace option   | default   |

    @e2e @smoke @fails-with:values-from-source-namespace
    Scenario: Each cluster reads the copy in its own release namespace
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources:
          - {kind: ConfigMap, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: fleet-default}
        targetCustomizations:
          - clusterName: paris
            defaultNamespace: magasin
        """
      When I deploy repository "kiosk" to every cluster
      Then on cluster "oslo", release "store/kiosk" has the values:
        """
        currency: NOK
        """
      And on cluster "paris", release "magasin/kiosk" has the values:
        """
        currency: NOK
        """
      And on cluster "paris", ConfigMap "store/locale" does not exist

    @fails-with:values-from-source-namespace
    Scenario: Both lists may stand in a customization, and then concern its clusters alone
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        targetCustomizations:
          - clusterSelector: {matchLabels: {country: "no"}}
            downstreamResources:
              - {kind: ConfigMap, name: locale}
            helm:
              valuesFrom:
                - configMapKeyRef: {name: locale, namespace: fleet-default}
        """
      When I deploy repository "kiosk" to every cluster
      Then ConfigMap "store/screen" has, by cluster:
        | cluster | data.currency |
        | oslo    | NOK           |
        | paris   | EUR           |
      And on cluster "paris", ConfigMap "store/locale" does not exist

    @e2e @fails-with:values-from-source-namespace
    Scenario: A HelmOp reads the copy as a GitRepo does
      Given the chart "scenarios/releases/kiosk-chart" is published to "http://charts.test" as version "1.0.0"
      When I apply:
        """
        apiVersion: fleet.cattle.io/v1alpha1
        kind: HelmOp
        metadata: {name: kiosk, namespace: fleet-default}
        spec:
          defaultNamespace: store
          downstreamResources:
            - {kind: Secret, name: locale}
          helm:
            repo: http://charts.test
            chart: kiosk
            version: 1.0.0
            valuesFrom:
              - secretKeyRef: {name: locale, namespace: fleet-default}
          targets:
            - clusterName: oslo
        """
      Then HelmOp "kiosk" is Ready
      And on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: SEK}
        """

    @fails-with:values-from-source-namespace
    Scenario: The copy wins over an object of the same name in the stated namespace
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: locale, namespace: platform}
        data:
          values.yaml: "currency: USD"
        """
      And repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources:
          - {kind: ConfigMap, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: platform}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: NOK}
        """

    Scenario: An entry may read another key than values.yaml
      Given repository "kiosk" has the file "fleet.yaml":
        """
        downstreamResources:
          - {kind: ConfigMap, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, key: swiss.yaml}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "screen" has:
        """
        data: {currency: CHF}
        """

  Rule: Any other entry is read where it says

    Background:
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: locale, namespace: platform}
        data:
          values.yaml: "{currency: USD, language: nb}"
        """

    Scenario: An object that is not copied is read in its own namespace, and outranks the values in git
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        helm:
          values: {currency: GBP}
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: platform}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: USD}
        """

    Scenario: Copying a Secret does not redirect a ConfigMap of the same name
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources:
          - {kind: Secret, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: platform}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", Secret "store/locale" exists
      And on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: USD}
        """

    Scenario: Entries are merged in order, so a later one wins key by key
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        downstreamResources:
          - {kind: Secret, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, namespace: platform}
            - secretKeyRef: {name: locale}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "store/screen" has:
        """
        data: {currency: SEK, language: nb}
        """

  Rule: What is missing holds the deployment back until it is there

    Scenario: The object to copy does not exist yet
      Given repository "kiosk" has the file "fleet.yaml":
        """
        downstreamResources:
          - {kind: ConfigMap, name: holidays}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: holidays}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is not Ready
      And on cluster "oslo", ConfigMap "screen" does not exist
      When I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: holidays, namespace: fleet-default}
        data:
          values.yaml: "language: nn"
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", ConfigMap "screen" has:
        """
        data: {language: nn}
        """

    Scenario: The object lacks the key
      Given repository "kiosk" has the file "fleet.yaml":
        """
        downstreamResources:
          - {kind: ConfigMap, name: locale}
        helm:
          valuesFrom:
            - configMapKeyRef: {name: locale, key: danish.yaml}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And Bundle "kiosk" reports "key danish.yaml is missing from configmap default/locale"
      When I patch ConfigMap "locale" with:
        """
        data: {danish.yaml: "currency: DKK"}
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: An object that is not copied exists on one cluster only
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: branch}
        data:
          values.yaml: "language: nb"
        """
      And repository "kiosk" has the file "fleet.yaml":
        """
        helm:
          valuesFrom:
            - configMapKeyRef: {name: branch}
        """
      When I deploy repository "kiosk" to every cluster
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And Bundle "kiosk" is ErrApplied on cluster "paris"
      And Bundle "kiosk" reports 'configmaps "branch" not found'
