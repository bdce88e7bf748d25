Feature: What removing a bundle deletes, and what it leaves

  When a bundle is no longer meant for a cluster, the agent uninstalls its release. Data that must
  outlive that is protected by `keepResources`, for a whole bundle, or by Helm's
  `helm.sh/resource-policy: keep`, for one object. The namespace stays, unless `deleteNamespace` is set.

  On stock Fleet, `deleteNamespace` acts on the management cluster instead of the downstream one.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |
    And repository "kiosk" has the files of "scenarios/releases/kiosk"
    And repository "kiosk" has the file "fleet.yaml":
      """
      defaultNamespace: store
      """

  Rule: The release's objects go, unless they are to be kept

    Scenario: The objects and Helm's records go, and the namespace stays
      Given I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Deployment "store/till" does not exist
      And on cluster "oslo", Secret "store/sh.helm.release.v1.kiosk.v1" does not exist
      And on cluster "oslo", Namespace "store" exists

    Scenario: An object marked to be kept is reported as extra when git drops it, and outlives the bundle
      Given repository "kiosk" has the file "takings.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: takings
          annotations: {helm.sh/resource-policy: keep}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When I remove "takings.yaml" from repository "kiosk"
      Then Bundle "kiosk" reports "configmap.v1 store/takings extra"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/takings" exists
      And on cluster "oslo", ConfigMap "store/prices" does not exist

    @fails-with:kept-release-record-stays
    Scenario: keepResources leaves the objects running, and Helm forgets the release
      Given repository "kiosk" has the file "fleet.yaml":
        """
        keepResources: true
        helm: {releaseName: checkout}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", nothing was deleted
      And on cluster "oslo", Secret "sh.helm.release.v1.checkout.v1" does not exist

    @fails-with:keep-resources-needs-release
    Scenario: keepResources counts at once, even while the GitRepo is paused
      Given I deploy repository "kiosk" to cluster "oslo"
      And I patch GitRepo "kiosk" with:
        """
        spec: {paused: true, keepResources: true}
        """
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" exists

    @fails-with:keep-resources-needs-release
    Scenario: An agent that dies as the paused GitRepo goes still knows of keepResources
      Given I deploy repository "kiosk" to cluster "oslo"
      And I patch GitRepo "kiosk" with:
        """
        spec: {paused: true, keepResources: true}
        """
      And the agent on cluster "oslo" dies after the next write to Cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" exists

    @fails-with:agent-prefix-kept
    Scenario: A bundle is uninstalled though its name starts like that of Fleet's agent
      Given repository "fleet-agents-config" has the files of "scenarios/releases/kiosk"
      And I deploy repository "fleet-agents-config" to cluster "oslo"
      When I delete GitRepo "fleet-agents-config"
      Then on cluster "oslo", ConfigMap "prices" does not exist

    Scenario: A GitRepo that is deleted before the controller has taken it up leaves nothing behind
      Given the watches of the controller lag for 1 second
      When right away, I deploy repository "kiosk" to cluster "oslo"
      And right away, I delete GitRepo "kiosk"
      Then Bundle "kiosk" does not exist
      And on cluster "oslo", Deployment "store/till" does not exist

    # rancher/fleet#4143, #2586
    Scenario: A GitRepo that is deleted and made again at once ends up installed
      Given I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      And 1 second passes
      And right away, I deploy repository "kiosk" to cluster "oslo"
      Then GitRepo "kiosk" is Ready
      And on cluster "oslo", Deployment "store/till" is Ready

  Rule: deleteNamespace removes a namespace that the agent created and no other release uses

    Background:
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        deleteNamespace: true
        """

    @fails-with:delete-namespace-on-management
    Scenario: The namespace goes with the bundle
      Given I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Namespace "store" does not exist

    Scenario: A namespace that was there before stays
      Given on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: Namespace
        metadata: {name: store}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", Deployment "store/till" does not exist
      And on cluster "oslo", Namespace "store" exists

    Scenario: A namespace stays while another bundle has an object in it
      Given I deploy repository "kiosk" to cluster "oslo"
      And repository "signage" has the file "slides.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: slides, namespace: store}
        """
      And I deploy repository "signage" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/slides" exists

    @fails-with:delete-namespace-on-management
    Scenario: A namespace that two such bundles share goes with the last of them
      Given I deploy repository "kiosk" to cluster "oslo"
      And repository "screen" has the files of "scenarios/releases/kiosk-chart"
      And repository "screen" has the file "fleet.yaml":
        """
        defaultNamespace: store
        deleteNamespace: true
        """
      And I deploy repository "screen" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/screen" exists
      When I delete GitRepo "screen"
      Then on cluster "oslo", Namespace "store" does not exist

    Scenario: A namespace stays while it holds an object that was to be kept
      Given repository "kiosk" has the file "takings.yaml":
        """
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: takings
          annotations: {helm.sh/resource-policy: keep}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When I delete GitRepo "kiosk"
      Then on cluster "oslo", ConfigMap "store/prices" does not exist
      And on cluster "oslo", ConfigMap "store/takings" exists

    Scenario: A namespace stays when its bundle's folder is only moved, though the new bundle comes late
      Given I deploy repository "kiosk" to cluster "oslo"
      And on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: takings, namespace: store}
        """
      And the next write to Bundle "kiosk-app" fails with 500
      And cluster "oslo" is offline for 20 seconds after the next write to Deployment "store/till" on cluster "oslo"
      When I move "." to "app" in repository "kiosk"
      Then on cluster "oslo", ConfigMap "store/takings" exists

    @fails-with:delete-namespace-on-management
    Scenario: It also stays when the folder is moved back before the first bundle has gone
      Given I deploy repository "kiosk" to cluster "oslo"
      And I patch Bundle "kiosk" with:
        """
        metadata: {finalizers: [example.test/hold, fleet.cattle.io/bundle-finalizer]}
        """
      And I move "." to "app" in repository "kiosk"
      And Bundle "kiosk-app" is Ready on cluster "oslo"
      When I move "app" to "." in repository "kiosk"
      Then GitRepo "kiosk" reports "being deleted"
      And on cluster "oslo", Deployment "store/till" exists
