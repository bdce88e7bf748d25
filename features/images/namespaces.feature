Feature: Image automation across namespaces

  Flux keeps its GitRepository in "flux-system". People put their automation objects beside the
  workload instead, and then nothing happens, with little or no sign of why. It goes wrong in three
  ways:

  A. The automation names the GitRepository's namespace, and old releases of Flux dropped that.
  B. It leaves the namespace out. Flux says "not found", but not where it looked.
  C. A marker names a policy in another namespace. Flux says "repository up-to-date".

  Each mistake must be reported, with the namespace where the missing object really is.

  Background:
    Given repository "shop" has the files of "scenarios/images/shop"
    And image "registry.test/web" has the tags "1.0.0", "1.1.0"

  Rule: An automation may use a GitRepository in another namespace

    Background:
      Given I apply the file "scenarios/images/source-in-flux-system.yaml"
      And I apply the file "scenarios/images/policy.yaml"
      And I apply the file "scenarios/images/automation.yaml"

    @fails-with:source-ref-same-namespace
    Scenario: A. The reference names the namespace
      When I patch ImageUpdateAutomation "apps/shop" with:
        """
        spec:
          sourceRef: {namespace: flux-system}
        """
      Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
      And ImageUpdateAutomation "apps/shop" is Ready
      And ImageUpdateAutomation "apps/shop" does not report "not found"

    @fails-with:source-ref-same-namespace
    Scenario: The credentials are the GitRepository's own, from its namespace
      Given I apply:
        """
        apiVersion: v1
        kind: Secret
        metadata: {namespace: apps, name: git-login}
        stringData: {username: bot, password: not-this-one}
        """
      And I patch GitRepository "flux-system/shop" with:
        """
        spec:
          secretRef: {name: git-login}
        """
      When I patch ImageUpdateAutomation "apps/shop" with:
        """
        spec:
          sourceRef: {namespace: flux-system}
        """
      Then ImageUpdateAutomation "apps/shop" reports 'Secret "git-login" not found in namespace "flux-system"'
      When I apply:
        """
        apiVersion: v1
        kind: Secret
        metadata: {namespace: flux-system, name: git-login}
        stringData: {username: bot, password: this-one}
        """
      Then the file "web.yaml" of repository "shop" contains "web:1.1.0"

    @fails-with:missing-source-no-hint
    Scenario: B. The reference leaves the namespace out
      Then ImageUpdateAutomation "apps/shop" is not Ready
      And ImageUpdateAutomation "apps/shop" reports '"shop" not found in namespace "apps"; it is in namespace "flux-system": set sourceRef.namespace'
      And ImageUpdateAutomation "apps/shop" has a Warning event 'it is in namespace "flux-system"'
      And repository "shop" has 0 automated commits

    Scenario: The diagnosis clears once a GitRepository is put beside the automation
      When I apply the file "scenarios/images/source.yaml"
      Then ImageUpdateAutomation "apps/shop" is Ready
      And ImageUpdateAutomation "apps/shop" does not report "not found"
      And the file "web.yaml" of repository "shop" contains "web:1.1.0"

  Rule: An automation uses only the policies of its own namespace

    Background:
      Given I apply the file "scenarios/images/source.yaml"
      And I apply the file "scenarios/images/policy-in-flux-system.yaml"
      And I apply the file "scenarios/images/automation.yaml"

    @e2e @smoke @fails-with:image-markers-fail-silently
    Scenario: C. The marker names a policy in another namespace
      When I replace "apps:web" with "flux-system:web" in the file "web.yaml" of repository "shop"
      Then ImageUpdateAutomation "apps/shop" reports 'web.yaml:14: marker {"$imagepolicy": "flux-system:web"} updates nothing'
      And ImageUpdateAutomation "apps/shop" reports 'ImagePolicy "web" is in namespace "flux-system", and this automation uses only the policies of its own namespace "apps"'
      And ImageUpdateAutomation "apps/shop" has a Warning event "web.yaml:14"
      And ImageUpdateAutomation "apps/shop" does not report "up-to-date"
      And repository "shop" has 0 automated commits

    @fails-with:image-markers-fail-silently
    Scenario: C. The marker names the automation's namespace, but the policy is elsewhere
      Then ImageUpdateAutomation "apps/shop" reports 'there is no ImagePolicy "web" in namespace "apps"; it is in namespace "flux-system"'
      And ImageUpdateAutomation "apps/shop" has a Warning event 'web.yaml:14: marker {"$imagepolicy": "apps:web"}'

    @fails-with:image-markers-fail-silently
    Scenario: C. The marker names no namespace
      When I replace "apps:web" with "web" in the file "web.yaml" of repository "shop"
      Then ImageUpdateAutomation "apps/shop" reports 'write it as "NAMESPACE:POLICY"; ImagePolicy "web" is in namespace "flux-system"'

    Scenario: The diagnosis clears once a policy is put beside the automation
      When I apply the file "scenarios/images/policy.yaml"
      Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
      And ImageUpdateAutomation "apps/shop" reports "repository up-to-date"
      And ImageUpdateAutomation "apps/shop" does not report "updates nothing"

    Scenario: A marker that another team's automation serves is no mistake
      Given I replace "apps:web" with "flux-system:web" in the file "web.yaml" of repository "shop"
      And I apply the file "scenarios/images/source-in-flux-system.yaml"
      When I apply:
        """
        apiVersion: image.toolkit.fluxcd.io/v1
        kind: ImageUpdateAutomation
        metadata: {namespace: flux-system, name: platform}
        spec:
          sourceRef: {kind: GitRepository, name: shop}
          interval: 15s
          git: {commit: {author: {email: platform@example.com}}}
        """
      Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
      And ImageUpdateAutomation "apps/shop" reports "repository up-to-date"

  Rule: A policy may use an ImageRepository in another namespace, if that admits it

    Background:
      Given I apply the file "scenarios/images/policy-in-flux-system.yaml"
      And I apply:
        """
        apiVersion: image.toolkit.fluxcd.io/v1
        kind: ImagePolicy
        metadata: {namespace: apps, name: web}
        spec:
          imageRepositoryRef: {namespace: flux-system, name: web}
          policy: {semver: {range: 1.x}}
        """

    Scenario: By default it is denied
      Then ImagePolicy "apps/web" has:
        """
        status:
          latestRef: null
          conditions: [{type: Ready, status: "False", reason: AccessDenied}]
        """

    Scenario: accessFrom admits the namespaces that match
      When I patch ImageRepository "flux-system/web" with:
        """
        spec:
          accessFrom:
            namespaceSelectors: [{matchLabels: {team: shop}}]
        """
      Then ImagePolicy "apps/web" reports 'does not admit namespace "apps"'
      When I label Namespace "apps" with "team=shop"
      Then ImagePolicy "apps/web" reports "resolved to 1.1.0"

    @fails-with:missing-source-no-hint
    Scenario: A reference that leaves the namespace out is told where the ImageRepository is
      When I patch ImagePolicy "apps/web" with:
        """
        spec:
          imageRepositoryRef: {namespace: null}
        """
      Then ImagePolicy "apps/web" has:
        """
        status:
          conditions: [{type: Ready, status: "False", reason: DependencyNotReady}]
        """
      And ImagePolicy "apps/web" reports 'it is in namespace "flux-system": set imageRepositoryRef.namespace'

  Rule: With --no-cross-namespace-refs, tenants neither reach nor learn of other namespaces

    Background:
      Given the controller runs with "--no-cross-namespace-refs"
      And I apply the file "scenarios/images/source-in-flux-system.yaml"
      And I apply the file "scenarios/images/policy-in-flux-system.yaml"
      And I apply the file "scenarios/images/automation.yaml"

    @fails-with:source-ref-same-namespace
    Scenario: A. A reference to another namespace is refused
      When I patch ImageUpdateAutomation "apps/shop" with:
        """
        spec:
          sourceRef: {namespace: flux-system}
        """
      Then ImageUpdateAutomation "apps/shop" has:
        """
        status:
          conditions: [{type: Stalled, status: "True", reason: AccessDenied}]
        """
      And repository "shop" has 0 automated commits

    @fails-with:missing-source-no-hint
    Scenario: B. A missing source names only the namespace searched
      Then ImageUpdateAutomation "apps/shop" reports 'not found in namespace "apps"'
      And ImageUpdateAutomation "apps/shop" does not report "flux-system"

    @fails-with:image-markers-fail-silently
    Scenario: C. An unresolved marker is reported, but not where its policy is
      When I apply the file "scenarios/images/source.yaml"
      Then ImageUpdateAutomation "apps/shop" reports 'there is no ImagePolicy "web" in namespace "apps"'
      And ImageUpdateAutomation "apps/shop" does not report "flux-system"

    @fails-with:image-markers-fail-silently
    Scenario Outline: C. A marker cannot probe whether the policy "<name>" exists elsewhere
      Given I apply the file "scenarios/images/source.yaml"
      When I replace "apps:web" with "flux-system:<name>" in the file "web.yaml" of repository "shop"
      Then ImageUpdateAutomation "apps/shop" reports 'updates nothing: this automation uses only the policies of its own namespace "apps"'
      And ImageUpdateAutomation "apps/shop" does not report "ImagePolicy"

      Examples:
        | name    |
        | web     |
        | nothing |

    Scenario: A policy is refused even by an ImageRepository that admits everyone
      Given I patch ImageRepository "flux-system/web" with:
        """
        spec:
          accessFrom: {namespaceSelectors: [{matchLabels: {}}]}
        """
      When I apply:
        """
        apiVersion: image.toolkit.fluxcd.io/v1
        kind: ImagePolicy
        metadata: {namespace: apps, name: web}
        spec:
          imageRepositoryRef: {namespace: flux-system, name: web}
          policy: {semver: {range: 1.x}}
        """
      Then ImagePolicy "apps/web" is not Ready
      And ImagePolicy "apps/web" reports "cross-namespace references have been blocked"
