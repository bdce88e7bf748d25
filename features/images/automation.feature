Feature: A new image is committed to git

  A build pushes a new tag to the registry, and somebody has to write that tag into the manifests.
  Flux's image automation does it with four objects:

  - an ImageRepository lists the tags of an image;
  - an ImagePolicy selects one of them;
  - a GitRepository says where the manifests are;
  - an ImageUpdateAutomation writes the selected tag wherever a comment, the marker, names the
    policy, and pushes a commit.

  Here all four are in the namespace "apps", and web.yaml has the line

      image: registry.test/web:1.0.0 # {"$imagepolicy": "apps:web"}

  Background:
    Given repository "shop" has the files of "scenarios/images/shop"
    And image "registry.test/web" has the tags "1.0.0"
    And I apply the file "scenarios/images/source.yaml"
    And I apply the file "scenarios/images/policy.yaml"
    And I apply the file "scenarios/images/automation.yaml"

  @e2e
  Scenario: A new tag goes from the registry, through git, to the cluster
    Given the clusters:
      | name |
      | dev  |
    And I deploy repository "shop" to every cluster
    When I push the tag "1.1.0" of image "registry.test/web"
    Then the file "web.yaml" of repository "shop" contains "image: registry.test/web:1.1.0"
    And repository "shop" has 1 automated commit
    And the last commit of repository "shop" has the message "Update from image update automation"
    And ImageUpdateAutomation "apps/shop" has a Normal event "to branch 'master'"
    And Deployment "web" has, by cluster:
      | cluster | spec.template.spec.containers[0].image |
      | dev     | registry.test/web:1.1.0                |

  Scenario: Nothing is committed while the files are up to date
    When I push the tag "2.0.0" of image "registry.test/web"
    Then repository "shop" has 0 automated commits
    And GitRepository "apps/shop" is Ready
    And ImageUpdateAutomation "apps/shop" is Ready
    And ImageUpdateAutomation "apps/shop" reports "repository up-to-date"
    And ImageUpdateAutomation "apps/shop" has:
      """
      status:
        observedPolicies:
          web: {name: registry.test/web, tag: 1.0.0}
      """

  Scenario: A rerun makes no second commit, even after a restart
    Given I push the tag "1.1.0" of image "registry.test/web"
    When I annotate ImageUpdateAutomation "apps/shop" with "reconcile.fluxcd.io/requestedAt=now"
    And the controller restarts
    Then ImageUpdateAutomation "apps/shop" has:
      """
      status: {lastHandledReconcileAt: now}
      """
    And repository "shop" has 1 automated commit
    And nothing changes for 5 minutes

  Scenario: A tag that somebody sets back by hand is set forward again
    Given I push the tag "1.1.0" of image "registry.test/web"
    When I replace "1.1.0" with "1.0.0" in the file "web.yaml" of repository "shop"
    Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
    And repository "shop" has 2 automated commits

  Scenario Outline: A suspended <kind> holds the update back until it is resumed
    Given I patch <kind> "apps/<name>" with:
      """
      spec: {suspend: true}
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    Then repository "shop" has 0 automated commits
    When I patch <kind> "apps/<name>" with:
      """
      spec: {suspend: false}
      """
    Then the file "web.yaml" of repository "shop" contains "web:1.1.0"

    Examples:
      | kind                  | name |
      | ImageRepository       | web  |
      | ImagePolicy           | web  |
      | ImageUpdateAutomation | shop |

  Scenario: Only files under update.path are updated
    Given repository "shop" has the files of "scenarios/images/shop" in "staging"
    And I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec:
        update: {path: ./staging}
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    Then the file "staging/web.yaml" of repository "shop" contains "web:1.1.0"
    And the file "web.yaml" of repository "shop" contains "web:1.0.0"

  Scenario: The commit message can list what changed
    Given I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec:
        git:
          commit:
            messageTemplateValues: {ticket: OPS-7}
            messageTemplate: >-
              {{ .Values.ticket | lower }} by {{ .AutomationObject }}:
              {{- range $file, $objects := .Changed.FileChanges }} {{ $file }}{{ end }},
              {{- range $object, $changes := .Changed.Objects }} {{ $object.Kind }} {{ $object.Name }}{{ end }},
              {{- range .Changed.Changes }} {{ .OldValue }} to {{ .NewValue }} ({{ .Setter }}){{ end }}
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    Then the last commit of repository "shop" has the message "ops-7 by apps/shop: web.yaml, Deployment web, registry.test/web:1.0.0 to registry.test/web:1.1.0 (apps:web)"

  Scenario Outline: A setting that cannot work is reported, and nothing is committed: <mistake>
    Given I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec: <spec>
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    Then ImageUpdateAutomation "apps/shop" is not Ready
    And ImageUpdateAutomation "apps/shop" reports "<message>"
    And ImageUpdateAutomation "apps/shop" has a Warning event "<message>"
    And repository "shop" has 0 automated commits

    Examples:
      | mistake                   | spec                                                      | message                                |
      | a field that Flux removed | {git: {commit: {messageTemplate: "{{ .Updated }}"}}}      | template uses removed '.Updated' field |
      | a broken template         | {git: {commit: {messageTemplate: "{{ if }}"}}}            | git.commit.messageTemplate             |
      | a mistyped path           | {update: {path: ./stagnig}}                               | is not a file or folder                |
      | a path outside the files  | {update: {path: ../..}}                                   | is not a file or folder                |
      | an interval with no unit  | {interval: "15"}                                          | spec.interval: invalid duration        |
      | signed commits            | {git: {commit: {signingKey: {secretRef: {name: gpg}}}}}   | signingKey is not supported            |
      | an unknown operator       | {policySelector: {matchExpressions: [{key: a, operator: Is}]}} | failed to parse policy selector   |
