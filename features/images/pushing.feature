Feature: Where automated commits go

  Many teams protect their main branch, and want a new image to arrive as a pull request. So an
  automation can push to a branch of its own. When the git host refuses a push, the image must not
  be forgotten: the automation says so, and keeps trying.

  Background:
    Given repository "shop" has the files of "scenarios/images/shop"
    And image "registry.test/web" has the tags "1.0.0"
    And I apply the file "scenarios/images/source.yaml"
    And I apply the file "scenarios/images/policy.yaml"
    And I apply the file "scenarios/images/automation.yaml"

  Scenario: A push branch is created, and then continued
    Given I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec:
        git: {push: {branch: updates}}
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    And I commit the file "review.txt" to repository "shop@updates":
      """
      Looks fine.
      """
    And I push the tag "1.2.0" of image "registry.test/web"
    Then the file "web.yaml" of repository "shop@updates" contains "web:1.2.0"
    And the file "review.txt" of repository "shop@updates" contains "Looks fine."
    And repository "shop@updates" has 2 automated commits
    And the file "web.yaml" of repository "shop" contains "web:1.0.0"

  Scenario: The automation's own checkout wins over the GitRepository's
    Given repository "shop@staging" has the files of "scenarios/images/shop"
    And I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec:
        git: {checkout: {ref: {branch: staging}}}
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    Then the file "web.yaml" of repository "shop@staging" contains "web:1.1.0"
    And repository "shop" has 0 automated commits

  Scenario: A refspec is one more push
    Given I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec:
        git: {push: {refspec: "refs/heads/master:refs/heads/mirror"}}
      """
    When I push the tag "1.1.0" of image "registry.test/web"
    Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
    And the file "web.yaml" of repository "shop@mirror" contains "web:1.1.0"

  Scenario: A checkout of a tag needs a push branch
    Given I tag repository "shop" as "v1.0.0"
    When I patch GitRepository "apps/shop" with:
      """
      spec:
        ref: {branch: null, semver: 1.x}
      """
    And I push the tag "1.1.0" of image "registry.test/web"
    Then GitRepository "apps/shop" reports "v1.0.0@sha1:"
    And ImageUpdateAutomation "apps/shop" reports "push spec not provided"
    When I patch ImageUpdateAutomation "apps/shop" with:
      """
      spec:
        git: {push: {branch: updates}}
      """
    Then the file "web.yaml" of repository "shop@updates" contains "web:1.1.0"

  Scenario: A rejected push is reported and tried again
    Given repository "shop" rejects pushes
    When I push the tag "1.1.0" of image "registry.test/web"
    Then ImageUpdateAutomation "apps/shop" is not Ready
    And ImageUpdateAutomation "apps/shop" has a Warning event "push to refs/heads/master was rejected"
    And repository "shop" has 0 automated commits
    When repository "shop" accepts pushes
    Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
    And ImageUpdateAutomation "apps/shop" is Ready

  Scenario: What was committed during an outage is kept
    Given repository "shop" becomes unreachable
    When I push the tag "1.1.0" of image "registry.test/web"
    And I replace "name: web" with "name: storefront" in the file "web.yaml" of repository "shop"
    Then ImageUpdateAutomation "apps/shop" reports "failed to checkout source"
    And GitRepository "apps/shop" is not Ready
    When repository "shop" becomes reachable
    Then the file "web.yaml" of repository "shop" contains "web:1.1.0"
    And the file "web.yaml" of repository "shop" contains "name: storefront"
