Feature: Markers

  A marker is a comment after a value: # {"$imagepolicy": "NAMESPACE:POLICY"}. Two things go wrong
  with Flux's. A marker with a slip in it is skipped without a word, so the image stays old while
  everything looks healthy. And a file that is updated is written out anew, which buries the one
  changed line under changes of layout.

  Here only the marked value changes, and each marker that cannot work is reported with its file
  and line.

  Background:
    Given repository "shop" has the files of "scenarios/images/shop"
    And image "registry.test/web" has the tags "1.0.0", "1.1.0"
    And I apply the file "scenarios/images/source.yaml"
    And I apply the file "scenarios/images/policy.yaml"
    And I apply the file "scenarios/images/automation.yaml"

  Rule: Only the marked values change

    Scenario: A suffix selects the name or the tag alone
      When I commit the file "values.yml" to repository "shop":
        """
        image: old # {"$imagepolicy": "apps:web"}
        repository: old # {"$imagepolicy": "apps:web:name"}
        tag: old # {"$imagepolicy": "apps:web:tag"}
        unmarked: old
        """
      Then the file "values.yml" of repository "shop" is:
        """
        image: registry.test/web:1.1.0 # {"$imagepolicy": "apps:web"}
        repository: registry.test/web # {"$imagepolicy": "apps:web:name"}
        tag: 1.1.0 # {"$imagepolicy": "apps:web:tag"}
        unmarked: old
        """

    Scenario: A policy that knows the digest pins the image to it
      Given I patch ImagePolicy "apps/web" with:
        """
        spec: {digestReflectionPolicy: IfNotPresent}
        """
      When I commit the file "values.yaml" to repository "shop":
        """
        digest: old # {"$imagepolicy": "apps:web:digest"}
        """
      Then the file "values.yaml" of repository "shop" contains "digest: sha256:"
      And the file "web.yaml" of repository "shop" contains "image: registry.test/web:1.1.0@sha256:"

    # fluxcd/image-automation-controller#616
    Scenario: Layout, quotes, comments, block scalars and the leading --- all survive
      When I commit the file "job.yaml" to repository "shop":
        """
        ---
        # Runs before each release.
        steps:
        -   image:    'registry.test/web:0.1.0'     # {"$imagepolicy": "apps:web"}

            script: >
              migrate
                --all

            flags: [a,   b]
        ---
        tag: "0.1.0" #{"$imagepolicy":"apps:web:tag"}
        """
      Then the file "job.yaml" of repository "shop" is:
        """
        ---
        # Runs before each release.
        steps:
        -   image:    'registry.test/web:1.1.0'     # {"$imagepolicy": "apps:web"}

            script: >
              migrate
                --all

            flags: [a,   b]
        ---
        tag: "1.1.0" #{"$imagepolicy":"apps:web:tag"}
        """

    Scenario: A tag that looks like a number is quoted, so that 1.20 does not become 1.2
      Given I commit the file "Kustomization" to repository "shop":
        """
        newTag: old # {"$imagepolicy": "apps:web:tag"}
        """
      And I push the tag "1.20" of image "registry.test/web"
      When I patch ImagePolicy "apps/web" with:
        """
        spec:
          policy: {semver: null, alphabetical: {}}
        """
      Then the file "Kustomization" of repository "shop" contains 'newTag: "1.20" #'

  Rule: No marker fails silently

    @fails-with:image-markers-fail-silently
    Scenario Outline: <slip>
      When I commit the file "values.yaml" to repository "shop":
        """
        replicas: 2
        <line>
        """
      Then ImageUpdateAutomation "apps/shop" reports "values.yaml:2: marker"
      And ImageUpdateAutomation "apps/shop" reports '<message>'
      And ImageUpdateAutomation "apps/shop" has a Warning event '<message>'

      Examples:
        | slip                         | line                                                | message                        |
        | A mistyped policy            | tag: old # {"$imagepolicy": "apps:wbe:tag"}         | did you mean "apps:web"?       |
        | A mistyped namespace         | tag: old # {"$imagepolicy": "app:web:tag"}          | so write "apps:web"            |
        | An unknown suffix            | tag: old # {"$imagepolicy": "apps:web:version"}     | the suffix "version" is unknown |
        | A missing brace              | tag: old # {"$imagepolicy": "apps:web:tag"          | is malformed                   |
        | Missing quotes               | tag: old # {$imagepolicy: apps:web:tag}             | is malformed                   |
        | Words after the marker       | tag: old # {"$imagepolicy": "apps:web:tag"} see #12 | is malformed                   |
        | A marker on a map            | image: {tag: old} # {"$imagepolicy": "apps:web"}    | does not follow a scalar value |
        | A marker on no value         | image: # {"$imagepolicy": "apps:web"}               | does not follow a scalar value |
        | A digest that is not tracked | sha: old # {"$imagepolicy": "apps:web:digest"}      | set digestReflectionPolicy     |

    @fails-with:image-markers-fail-silently
    Scenario: A marker inside a block scalar is only text
      When I commit the file "kustomization.yaml" to repository "shop":
        """
        patches:
          - patch: |
              image: old # {"$imagepolicy": "apps:web"}
        """
      Then ImageUpdateAutomation "apps/shop" reports 'kustomization.yaml:3: marker {"$imagepolicy": "apps:web"} does not follow a scalar value'

    @fails-with:image-markers-fail-silently
    Scenario: A file that is not valid YAML
      When I commit the file "values.yaml" to repository "shop":
        """
        tag: old # {"$imagepolicy": "apps:web:tag"}
        replicas: 2
          port: 80
        """
      Then ImageUpdateAutomation "apps/shop" reports 'values.yaml:3: marker {"$imagepolicy": "apps:web:tag"} updates nothing: the file is not valid YAML'

    @fails-with:image-markers-fail-silently
    Scenario: A policy that the automation's selector leaves out
      Given I patch ImageUpdateAutomation "apps/shop" with:
        """
        spec:
          policySelector: {matchLabels: {team: shop}}
        """
      When I push the tag "1.2.0" of image "registry.test/web"
      Then ImageUpdateAutomation "apps/shop" reports 'ImagePolicy "web" is left out by the policySelector, which wants team=shop'
      And the file "web.yaml" of repository "shop" contains "web:1.1.0"
      When I label ImagePolicy "apps/web" with "team=shop"
      Then the file "web.yaml" of repository "shop" contains "web:1.2.0"

    @fails-with:image-markers-fail-silently
    Scenario: A policy that has selected nothing
      Given I apply:
        """
        apiVersion: image.toolkit.fluxcd.io/v1
        kind: ImagePolicy
        metadata: {namespace: apps, name: next}
        spec:
          imageRepositoryRef: {name: web}
          policy: {semver: {range: 2.x}}
        """
      When I replace "apps:web" with "apps:next" in the file "web.yaml" of repository "shop"
      Then ImageUpdateAutomation "apps/shop" reports 'ImagePolicy "next" has selected no image'
      And ImageUpdateAutomation "apps/shop" reports 'no tag is in the range "2.x"'

    @fails-with:image-markers-fail-silently
    Scenario: No marker at all
      When I replace ' # {"$imagepolicy": "apps:web"}' with "" in the file "web.yaml" of repository "shop"
      Then ImageUpdateAutomation "apps/shop" reports 'no file under "." has an $imagepolicy marker'

    @fails-with:image-markers-fail-silently
    Scenario: Good markers still update beside a bad one, whose report clears once it is fixed
      When I commit the file "values.yaml" to repository "shop":
        """
        bad: old # {"$imagepolicy": "apps:wbe:tag"}
        good: old # {"$imagepolicy": "apps:web:tag"}
        """
      Then the file "values.yaml" of repository "shop" contains "good: 1.1.0"
      And ImageUpdateAutomation "apps/shop" reports "values.yaml:1"
      When I replace "wbe" with "web" in the file "values.yaml" of repository "shop"
      Then the file "values.yaml" of repository "shop" contains "bad: 1.1.0"
      And ImageUpdateAutomation "apps/shop" does not report "values.yaml"
      And ImageUpdateAutomation "apps/shop" reports "repository up-to-date"
