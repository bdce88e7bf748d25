Feature: What a chart learns about its cluster

  Charts ask for the version of Kubernetes, for the APIs that it serves, and, with `lookup`, for
  objects. Early versions of Fleet gave fixed answers, so charts failed or rendered the wrong thing
  (rancher/fleet#399, #513, #1851). The agent answers from its own cluster, when it makes a revision.

  Background:
    Given the clusters:
      | name  | labels     | kubeVersion |
      | oslo  | country=no | 1.34        |
      | paris | country=fr | 1.28        |
    And repository "kiosk" has the files of "scenarios/releases/kiosk-chart"

  Scenario: Each cluster gives its own version and APIs
    Given on cluster "oslo", the kind "ServiceMonitor.monitoring.coreos.com/v1" is installed
    And repository "kiosk" has the file "templates/facts.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: facts
      data:
        minor: {{ .Capabilities.KubeVersion.Minor | quote }}
        monitored: {{ .Capabilities.APIVersions.Has "monitoring.coreos.com/v1/ServiceMonitor" | quote }}
        deployments: {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" | quote }}
      """
    When I deploy repository "kiosk" to every cluster
    Then ConfigMap "facts" has, by cluster:
      | cluster | data.minor | data.monitored | data.deployments |
      | oslo    | 34         | true           | true             |
      | paris   | 28         | false          | true             |

  Scenario: A chart that needs a newer Kubernetes is refused by the old cluster alone
    Given repository "kiosk" has the file "Chart.yaml":
      """
      {apiVersion: v2, name: kiosk, version: 1.0.0, kubeVersion: ">= 1.30.0-0"}
      """
    When I deploy repository "kiosk" to every cluster
    Then Bundle "kiosk" is Ready on cluster "oslo"
    And Bundle "kiosk" is NotReady on cluster "paris"
    And Bundle "kiosk" reports "chart requires kubeVersion"

  Scenario: lookup finds a live object, even from within a helper
    Given on cluster "oslo", I apply:
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: branch, namespace: platform}
      data: {street: Storgata}
      """
    And repository "kiosk" has the file "templates/_helpers.tpl":
      """
      {{- define "street" -}}
      {{- (lookup "v1" "ConfigMap" "platform" "branch" | default (dict "data" dict)).data.street | required "no branch here" -}}
      {{- end -}}
      """
    And repository "kiosk" has the file "templates/receipt.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: receipt
      data:
        street: {{ include "street" . }}
      """
    When I deploy repository "kiosk" to every cluster
    Then on cluster "oslo", ConfigMap "receipt" has:
      """
      data: {street: Storgata}
      """
    And Bundle "kiosk" is ErrApplied on cluster "paris"
    And Bundle "kiosk" reports "no branch here"
