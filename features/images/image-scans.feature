Feature: Fleet's own ImageScan

  Fleet has image automation of its own, which is off unless the controller is told otherwise. An
  entry under imageScans in fleet.yaml watches an image, and the GitRepo commits the selected tag
  wherever a marker # {"$imagescan": "TAGNAME"} asks for it. It looks like Flux's, but its order
  "asc" selects the least tag, and its suffix ":digest" writes the whole image.

  Background:
    Given the controller runs with "--image-scans"
    And the clusters:
      | name |
      | dev  |
    And image "registry.test/web" has the tags "1.0.0", "1.1.0"
    And repository "shop" has the file "fleet.yaml":
      """
      imageScans:
        - {tagName: web, image: registry.test/web, interval: 15s, policy: {semver: {range: 1.x}}}
      """
    And repository "shop" has the file "images.yaml":
      """
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: images}
      data:
        image: old # {"$imagescan": "web"}
        name: old # {"$imagescan": "web:name"}
        tag: old # {"$imagescan": "web:tag"}
        pinned: old # {"$imagescan": "web:digest"}
      """
    And I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: git-login}
      type: kubernetes.io/basic-auth
      stringData: {username: bot, password: token}
      ---
      apiVersion: fleet.cattle.io/v1alpha1
      kind: GitRepo
      metadata: {name: shop}
      spec:
        repo: http://git.test/shop
        branch: master
        clientSecretName: git-login
        imageScanInterval: 15s
        imageScanCommit: {authorName: Fleet, authorEmail: fleet@example.com, messageTemplate: New images}
        targets: [{clusterSelector: {}}]
      """

  Scenario: A new tag is committed and deployed
    When I push the tag "1.2.0" of image "registry.test/web"
    Then ConfigMap "images" has, by cluster:
      | cluster | data.image              | data.name         | data.tag |
      | dev     | registry.test/web:1.2.0 | registry.test/web | 1.2.0    |
    And the file "images.yaml" of repository "shop" contains "pinned: registry.test/web:1.2.0@sha256:"
    And the last commit of repository "shop" has the message "New images"
    And repository "shop" has 2 automated commits

  Scenario Outline: The alphabetical order "<order>" selects <selected>
    Given I push the tag "nightly" of image "registry.test/web"
    When I replace "semver: {range: 1.x}" with "alphabetical: {order: <order>}" in the file "fleet.yaml" of repository "shop"
    Then the file "images.yaml" of repository "shop" contains "tag: <selected> #"

    Examples:
      | order | selected |
      | asc   | 1.0.0    |
      | desc  | nightly  |

  Scenario: A suspended scan keeps its tag
    Given I replace "tagName: web" with "tagName: web, suspend: true" in the file "fleet.yaml" of repository "shop"
    When I push the tag "1.2.0" of image "registry.test/web"
    Then barring faults, the file "images.yaml" of repository "shop" contains "tag: 1.1.0"

  Scenario: A scan that finds nothing holds the commits back, and the GitRepo says so
    When I replace "1.x" with "2.x" in the file "fleet.yaml" of repository "shop"
    Then GitRepo "shop" reports "imageScan web is not ready: no available version matching 2.x"
    When I push the tag "2.0.0" of image "registry.test/web"
    Then the file "images.yaml" of repository "shop" contains "tag: 2.0.0"
    And GitRepo "shop" does not report "imageScan"

  Scenario: Committing needs a git Secret, even where reading does not
    Given I patch GitRepo "shop" with:
      """
      spec: {clientSecretName: null}
      """
    When I push the tag "1.2.0" of image "registry.test/web"
    Then GitRepo "shop" reports "requires git secret for write access"
    And the file "images.yaml" of repository "shop" contains "tag: 1.1.0"

  Scenario: A Policy's default Secret is used for committing
    Given I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant}
      gitRepo: {defaultClientSecretName: git-login}
      """
    And I patch GitRepo "shop" with:
      """
      spec: {clientSecretName: null}
      """
    When I push the tag "1.2.0" of image "registry.test/web"
    Then the file "images.yaml" of repository "shop" contains "tag: 1.2.0"

  Scenario: A Secret that a Policy forbids is not used for committing
    Given I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: admin}
      type: kubernetes.io/basic-auth
      stringData: {username: admin, password: token}
      ---
      apiVersion: fleet.cattle.io/v1alpha1
      kind: Policy
      metadata: {name: tenant}
      gitRepo: {allowedClientSecretNames: [git-login]}
      """
    And I patch GitRepo "shop" with:
      """
      spec: {imageScanInterval: 24h}
      """
    And I push the tag "1.2.0" of image "registry.test/web"
    When I patch GitRepo "shop" with:
      """
      spec: {clientSecretName: admin, imageScanInterval: 15s}
      """
    Then GitRepo "shop" reports "disallowed clientSecretName admin"
    And the file "images.yaml" of repository "shop" contains "tag: 1.1.0"

  @fails-with:image-markers-fail-silently
  Scenario: A marker that names no scan is reported
    When I replace "web:tag" with "wbe:tag" in the file "images.yaml" of repository "shop"
    Then GitRepo "shop" reports 'images.yaml:7: marker {"$imagescan": "wbe:tag"} updates nothing'
    And GitRepo "shop" has a Warning event "images.yaml:7"

  Scenario: A faulty git Secret is named
    When I apply:
      """
      apiVersion: v1
      kind: Secret
      metadata: {name: git-login}
      type: kubernetes.io/basic-auth
      stringData: {username: bot, password: token, tls.crt: x}
      """
    Then GitRepo "shop" reports 'Secret "git-login" needs both tls.crt and tls.key'
    And GitRepo "shop" does not report 'Secret ""'

  Scenario: A scan that names no GitRepo is reported
    When I apply:
      """
      apiVersion: fleet.cattle.io/v1alpha1
      kind: ImageScan
      metadata: {name: stray}
      spec: {gitrepoName: shpo, tagName: stray, image: registry.test/web, interval: 30s}
      """
    Then ImageScan "stray" has a Warning event '"shpo" names no GitRepo'
