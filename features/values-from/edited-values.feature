Feature: Editing a valuesFrom object that lives on the cluster

  Somebody rotates a password in the Secret that `valuesFrom` reads. The release should follow.
  On stock Fleet nothing happens until the next revision, and the bundle stays Ready all the while
  (rancher/fleet#2085).

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And on cluster "oslo", I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: locale}
      stringData: {values.yaml: "currency: NOK"}
      """
    And repository "kiosk" has the files of "scenarios/releases/kiosk-chart"
    And repository "kiosk" has the file "fleet.yaml":
      """
      helm:
        valuesFrom: [{secretKeyRef: {name: locale}}]
      """
    And I deploy repository "kiosk" to cluster "oslo"

  @fails-with:values-from-edit-ignored
  Scenario: The edit is released, with no commit
    When on cluster "oslo", I patch Secret "locale" with:
      """
      stringData: {values.yaml: "currency: ISK"}
      """
    Then on cluster "oslo", ConfigMap "screen" has:
      """
      data: {currency: ISK}
      """

  Scenario: A forced sync reads it again, even on stock Fleet
    When on cluster "oslo", I patch Secret "locale" with:
      """
      stringData: {values.yaml: "currency: ISK"}
      """
    And I force a sync of GitRepo "kiosk"
    Then on cluster "oslo", ConfigMap "screen" has:
      """
      data: {currency: ISK}
      """

  Scenario: Another key, a label or a restart makes no revision
    When on cluster "oslo", I patch Secret "locale" with:
      """
      metadata: {labels: {backup: daily}}
      stringData: {pin: "1234"}
      """
    And the agent on cluster "oslo" restarts
    Then on cluster "oslo", release "default/kiosk" is at revision 1

  @fails-with:values-from-edit-ignored
  Scenario: Deleting it is reported, and removes nothing
    When on cluster "oslo", I delete Secret "locale"
    Then Bundle "kiosk" is ErrApplied on cluster "oslo"
    And Bundle "kiosk" reports "not found"
    And on cluster "oslo", nothing was deleted

  Scenario: A value that breaks the chart's YAML is not quoted in the status
    Given on cluster "oslo", I patch Secret "locale" with:
      """
      stringData: {values.yaml: "currency: NOK\npin: '@swordfish'"}
      """
    When I commit the file "templates/reader.yaml" to repository "kiosk":
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: card-reader}
      stringData:
        pin: {{ .Values.pin }}
      """
    Then Bundle "kiosk" is NotReady on cluster "oslo"
    And Bundle "kiosk" does not report "swordfish"

  @fails-with:secret-data-in-status
  Scenario: A value that the chart's own error quotes is hidden
    When I commit the file "templates/guard.yaml" to repository "kiosk":
      """
      {{ fail (printf "no such currency as %s" .Values.currency) }}
      """
    Then Bundle "kiosk" reports "no such currency as"
    And Bundle "kiosk" does not report "NOK"
