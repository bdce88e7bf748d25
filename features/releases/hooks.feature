Feature: Helm hooks

  An object annotated with `helm.sh/hook` is not part of the release. It is created at a set moment,
  such as before an upgrade, and if it is a Job the release waits for it. Teams use this to migrate
  a database, so a hook that fails must hold the release back.

  Stock Fleet lets one slip: it retries a failed install as an upgrade, which skips install hooks.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk-chart"
    And repository "kiosk" has the file "templates/migrate.yaml":
      """
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: migrate
        annotations:
          helm.sh/hook: pre-install,pre-upgrade
      spec:
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers:
              - {name: migrate, image: "registry.test/migrate:1"}
      """

  Rule: A hook runs at its moment

    @e2e
    Scenario: A hook runs before the release's objects, and anew for each revision
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", Job "migrate" was created before ConfigMap "screen"
      And on cluster "oslo", Job "migrate" was never recreated
      When I replace "EUR" with "NOK" in the file "values.yaml" of repository "kiosk"
      Then on cluster "oslo", Job "migrate" was recreated
      And Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: Hooks of one moment run by weight, lowest first, and then by name
      Given repository "kiosk" has the file "templates/notices.yaml":
        """
        {{- range $name, $weight := dict "announce" "5" "backup" "0" "warn" "-5" }}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: {{ $name }}
          annotations:
            helm.sh/hook: pre-install
            helm.sh/hook-weight: {{ $weight | quote }}
        {{- end }}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", ConfigMap "warn" was created before ConfigMap "backup"
      And on cluster "oslo", ConfigMap "backup" was created before Job "migrate"
      And on cluster "oslo", Job "migrate" was created before ConfigMap "announce"

    Scenario: A delete policy clears a hook away once it has succeeded
      Given I replace "helm.sh/hook: pre-install,pre-upgrade" with "{helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}" in the file "templates/migrate.yaml" of repository "kiosk"
      When I deploy repository "kiosk" to cluster "oslo"
      Then on cluster "oslo", Job "migrate" was created before ConfigMap "screen"
      And on cluster "oslo", Job "migrate" does not exist

    Scenario: A hook is not watched, so deleting it is not drift
      Given I deploy repository "kiosk" to cluster "oslo"
      When on cluster "oslo", I delete Job "migrate"
      Then Bundle "kiosk" is Ready on cluster "oslo"

  Rule: A hook that fails holds the release back

    @fails-with:failed-install-retried-as-upgrade
    Scenario: An install waits until its install hook succeeds
      Given I replace "pre-install,pre-upgrade" with "pre-install" in the file "templates/migrate.yaml" of repository "kiosk"
      And on cluster "oslo", pods of image "registry.test/migrate:1" crash
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And Bundle "kiosk" reports "failed pre-install"
      And on cluster "oslo", ConfigMap "screen" has never existed
      When on cluster "oslo", pods of image "registry.test/migrate:1" run
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: An upgrade changes nothing until its upgrade hook succeeds
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", pods of image "registry.test/migrate:1" crash
      When I replace "EUR" with "NOK" in the file "values.yaml" of repository "kiosk"
      Then Bundle "kiosk" reports "Job Failed"
      And on cluster "oslo", ConfigMap "screen" has:
        """
        data: {currency: EUR}
        """
      When on cluster "oslo", pods of image "registry.test/migrate:1" run
      Then on cluster "oslo", ConfigMap "screen" has:
        """
        data: {currency: NOK}
        """

    Scenario: An uninstall deletes nothing until its delete hook succeeds
      Given I replace "pre-install,pre-upgrade" with "pre-delete" in the file "templates/migrate.yaml" of repository "kiosk"
      And on cluster "oslo", pods of image "registry.test/migrate:1" crash
      And I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "screen" exists
      When on cluster "oslo", pods of image "registry.test/migrate:1" run
      Then on cluster "oslo", ConfigMap "screen" does not exist
