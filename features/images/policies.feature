Feature: Selecting a tag

  A registry holds releases, candidates, nightly builds and signatures side by side, and it does not
  say which is newest. An ImagePolicy does, and a rule that reads well can still select the wrong
  one: "asc" means the greatest, and 9 comes after 10 in the alphabet.

  Background:
    Given I apply the file "scenarios/images/policy.yaml"

  Scenario Outline: <rule>
    Given image "registry.test/web" has the tags <tags>
    When I apply:
      """
      apiVersion: image.toolkit.fluxcd.io/v1
      kind: ImagePolicy
      metadata: {namespace: apps, name: trial}
      spec: {imageRepositoryRef: {name: web}, <spec>}
      """
    Then ImagePolicy "apps/trial" has:
      """
      status:
        latestRef: {name: registry.test/web, tag: "<selected>"}
      """

    Examples: Versions
      | rule                                   | spec                                   | tags                         | selected   |
      | The highest version in the range       | policy: {semver: {range: 1.x}}         | "1.9.0", "1.10.0", "2.0.0"   | 1.10.0     |
      | A leading v is kept                    | policy: {semver: {range: 1.x}}         | "v1.0.0", "v1.1.0"           | v1.1.0     |
      | Tags that are not versions are skipped | policy: {semver: {range: ">=1"}}       | "1.0.0", "1.1", "7", "latest" | 1.0.0     |
      | Prereleases are skipped                | policy: {semver: {range: ">=1.0.0"}}   | "1.0.0", "1.1.0-rc.1"        | 1.0.0      |
      | A range with a prerelease takes them   | policy: {semver: {range: ">=1.0.0-0"}} | "1.0.0", "1.1.0-rc.1"        | 1.1.0-rc.1 |

    Examples: Orders
      | rule                                  | spec                                  | tags              | selected |
      | The alphabet selects the greatest     | policy: {alphabetical: {}}            | "8", "9", "10"    | 9        |
      | The alphabet, descending, the least   | policy: {alphabetical: {order: desc}} | "8", "9", "10"    | 10       |
      | Numbers select the greatest           | policy: {numerical: {order: asc}}     | "8", "9", "10"    | 10       |
      | Numbers, descending, select the least | policy: {numerical: {order: desc}}    | "8", "9", "10"    | 8        |
      | Signatures are never selected         | policy: {alphabetical: {}}            | "a", "sha256-0.sig" | a      |

    Examples: Filters
      | rule                               | spec                                                                              | tags                            | selected  |
      | A pattern matches anywhere         | policy: {alphabetical: {}}, filterTags: {pattern: rc}                             | "a-rc-1", "b"                   | a-rc-1    |
      | A named part is what is ranked     | policy: {numerical: {}}, filterTags: {pattern: "^main-.-(?P<n>[0-9]+)", extract: $n} | "main-f-9", "main-a-10", "dev-c-11" | main-a-10 |
      | A numbered part can be ranked, too | policy: {semver: {range: 1.x}}, filterTags: {pattern: "^(.*)-slim$", extract: $1} | "1.1.0-slim", "1.2.0"           | 1.1.0-slim |

  Rule: When nothing can be selected, the last selection stays and the policy says why

    Background:
      Given image "registry.test/web" has the tags "1.0.0", "latest"

    Scenario Outline: <mistake>
      When I patch ImagePolicy "apps/web" with:
        """
        spec: <spec>
        """
      Then ImagePolicy "apps/web" has:
        """
        status:
          latestRef: {tag: 1.0.0}
          conditions: [{type: Ready, status: "False", reason: <reason>}]
        """
      And ImagePolicy "apps/web" has a Warning event "<message>"

      Examples:
        | mistake                     | spec                                    | reason                | message                |
        | No tag is in the range      | {policy: {semver: {range: 2.x}}}        | Failure               | no tag is in the range |
        | No tag passes the filter    | {filterTags: {pattern: nightly}}        | Failure               | no tag matches         |
        | One tag is not a number     | {policy: {semver: null, numerical: {}}} | Failure               | invalid numeric value  |
        | The range is malformed      | {policy: {semver: {range: newest}}}     | InvalidPolicy         | semver.range           |
        | The pattern is malformed    | {filterTags: {pattern: "("}}            | InvalidPolicy         | filterTags.pattern     |
        | The repository is missing   | {imageRepositoryRef: {name: wbe}}       | DependencyNotReady    | does not exist         |
        | Always is given no interval | {digestReflectionPolicy: Always}        | IntervalNotConfigured | spec.interval          |

    Scenario: Every tag is excluded
      When I patch ImageRepository "apps/web" with:
        """
        spec: {exclusionList: ["^1", "test$"]}
        """
      Then ImagePolicy "apps/web" reports "no tags in ImageRepository 'apps/web'"

    Scenario: The image is written with a tag
      When I patch ImageRepository "apps/web" with:
        """
        spec: {image: "registry.test/web:latest"}
        """
      Then ImageRepository "apps/web" is not Ready
      And ImagePolicy "apps/web" reports 'must not have a tag or digest: remove ":latest"'

    Scenario: The registry is down for a while
      Given host "registry.test" becomes unreachable
      When I push the tag "1.1.0" of image "registry.test/web"
      Then ImageRepository "apps/web" reports "scan failed"
      And barring faults, ImagePolicy "apps/web" reports "resolved to 1.0.0"
      When host "registry.test" becomes reachable
      Then ImagePolicy "apps/web" reports "resolved to 1.1.0 (previously registry.test/web:1.0.0)"

  Rule: A tag can be pushed again, with other content

    Background:
      Given image "registry.test/web" has the tags "1.0.0"

    Scenario: IfNotPresent keeps the digest that it first saw
      Given I patch ImagePolicy "apps/web" with:
        """
        spec: {digestReflectionPolicy: IfNotPresent}
        """
      When I push the tag "1.0.0" of image "registry.test/web"
      Then ImagePolicy "apps/web" reports "with digest sha256:"
      And ImagePolicy "apps/web" does not report "previously registry.test/web:1.0.0@sha256:"

    Scenario: Always follows the digest
      Given I patch ImagePolicy "apps/web" with:
        """
        spec: {digestReflectionPolicy: Always, interval: 15s}
        """
      When I push the tag "1.0.0" of image "registry.test/web"
      Then ImagePolicy "apps/web" reports "previously registry.test/web:1.0.0@sha256:"
