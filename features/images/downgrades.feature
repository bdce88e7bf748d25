Feature: A tag goes missing from one scan

  A registry's list of tags is sometimes partial or stale. The best tag left is then an older one,
  so Flux commits it, production is rolled back, and a minute later it is rolled forward again.
  Nothing says that anything went wrong.

  Here the downgrade is flagged, and a policy with refuseDowngrades does not make it.

  Background:
    Given repository "shop" has the files of "scenarios/images/shop"
    And image "registry.test/web" has the tags "1.0.0", "1.2.0"
    And I apply the file "scenarios/images/source.yaml"
    And I apply the file "scenarios/images/policy.yaml"
    And I apply the file "scenarios/images/automation.yaml"

  # fluxcd/image-automation-controller#231
  @fails-with:image-downgrade-unflagged
  Scenario: The downgrade is made, and flagged until the tag is back
    When I delete the tag "1.2.0" of image "registry.test/web"
    Then the file "web.yaml" of repository "shop" contains "web:1.0.0"
    And ImagePolicy "apps/web" has a Warning event "downgrade from 1.2.0 to 1.0.0"
    And ImagePolicy "apps/web" reports "the registry no longer lists 1.2.0"
    When I push the tag "1.2.0" of image "registry.test/web"
    Then the file "web.yaml" of repository "shop" contains "web:1.2.0"
    And ImagePolicy "apps/web" does not report "downgrade"

  @fails-with:image-downgrade-unflagged
  Scenario: With refuseDowngrades, git never hears of it
    Given I patch ImagePolicy "apps/web" with:
      """
      spec: {refuseDowngrades: true}
      """
    When I delete the tag "1.2.0" of image "registry.test/web"
    Then ImagePolicy "apps/web" is not Ready
    And ImagePolicy "apps/web" reports "refused a downgrade from 1.2.0 to 1.0.0"
    When I push the tag "1.2.0" of image "registry.test/web"
    Then ImagePolicy "apps/web" is Ready
    And repository "shop" has 1 automated commit

  Scenario Outline: Going back on purpose, by <means>, is not refused
    Given I patch ImagePolicy "apps/web" with:
      """
      spec: {refuseDowngrades: true}
      """
    When I patch <kind> "apps/web" with:
      """
      spec: <spec>
      """
    Then the file "web.yaml" of repository "shop" contains "web:1.0.0"
    And ImagePolicy "apps/web" does not report "downgrade"

    Examples:
      | means             | kind            | spec                               |
      | a narrower range  | ImagePolicy     | {policy: {semver: {range: 1.0.x}}} |
      | excluding the tag | ImageRepository | {exclusionList: [1.2.0]}           |
