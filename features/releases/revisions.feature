Feature: Every bundle is a Helm release

  Whether a bundle holds a chart or plain manifests, the agent installs it as a Helm release, and
  `helm list` and `helm history` show it. Each change makes a new revision, stored in a Secret.
  Anything else must make none: a revision runs hooks, and may restart an application.

  Background:
    Given the clusters:
      | name | labels     |
      | oslo | country=no |

  Rule: A revision is made for each change, and for nothing else

    Background:
      Given repository "kiosk" has the files of "scenarios/releases/kiosk"
      And I deploy repository "kiosk" to cluster "oslo"

    Scenario: Plain manifests are installed as a release named after the bundle
      Then on cluster "oslo", Secret "sh.helm.release.v1.kiosk.v1" has:
        """
        type: helm.sh/release.v1
        metadata:
          labels: {owner: helm, name: kiosk, status: deployed, version: "1"}
        """
      And on cluster "oslo", Deployment "till" has:
        """
        metadata:
          labels: {app.kubernetes.io/managed-by: Helm}
          annotations: {meta.helm.sh/release-name: kiosk, meta.helm.sh/release-namespace: default}
        """

    Scenario: An upgrade changes objects in place, and deletes those that git has dropped
      When I replace "till:1" with "till:2" in the file "till.yaml" of repository "kiosk"
      And I remove "prices.yaml" from repository "kiosk"
      Then Deployment "till" has, by cluster:
        | cluster | spec.template.spec.containers[0].image |
        | oslo    | registry.test/till:2                   |
      And on cluster "oslo", Deployment "till" was never recreated
      And on cluster "oslo", ConfigMap "prices" does not exist
      And on cluster "oslo", Secret "sh.helm.release.v1.kiosk.v1" has the label "status=superseded"

    Scenario: Restarts, and a commit outside the bundle's files, make no revision
      When I commit the file ".gitignore" to repository "kiosk":
        """
        *.bak
        """
      And the agent on cluster "oslo" restarts
      And the controller restarts
      Then on cluster "oslo", release "default/kiosk" is at revision 1
      And nothing changes for 1 hour

    Scenario: Two revisions are kept, unless maxHistory asks for more
      When I force a sync of GitRepo "kiosk"
      And I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", release "default/kiosk" is at revision 3
      And on cluster "oslo", Secret "sh.helm.release.v1.kiosk.v1" does not exist
      When I commit the file "fleet.yaml" to repository "kiosk":
        """
        helm: {maxHistory: 5}
        """
      And I force a sync of GitRepo "kiosk"
      Then on cluster "oslo", release "default/kiosk" is at revision 5
      And on cluster "oslo", Secret "sh.helm.release.v1.kiosk.v2" exists

  Rule: Values that are removed go back to the chart's defaults

    @fails-with:empty-values-reuse-previous
    Scenario: The last value is removed
      Given repository "kiosk" has the files of "scenarios/releases/kiosk-chart"
      And repository "kiosk" has the file "fleet.yaml":
        """
        helm: {values: {currency: NOK}}
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When I remove "fleet.yaml" from repository "kiosk"
      Then on cluster "oslo", ConfigMap "screen" has:
        """
        data: {currency: EUR}
        """

  Rule: The release's namespace is created, unless the bundle says otherwise

    Background:
      Given repository "kiosk" has the files of "scenarios/releases/kiosk"

    Scenario: With createNamespace off, the bundle waits for somebody else to make it
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        createNamespace: false
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" reports 'namespaces "store" not found'
      When on cluster "oslo", I apply:
        """
        apiVersion: v1
        kind: Namespace
        metadata: {name: store}
        """
      Then Bundle "kiosk" is Ready on cluster "oslo"

    Scenario: The option namespace fences a bundle in, so a cluster-wide object is refused
      Given repository "kiosk" has the file "fleet.yaml":
        """
        namespace: store
        """
      And repository "kiosk" has the file "role.yaml":
        """
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: cashier}
        """
      When I deploy repository "kiosk" to cluster "oslo"
      Then Bundle "kiosk" is ErrApplied on cluster "oslo"
      And Bundle "kiosk" reports "invalid cluster scoped object"
      And on cluster "oslo", ConfigMap "store/prices" has never existed

    @fails-with:lost-release-reads-ready
    Scenario: A release whose namespace was deleted is Modified, and is installed anew at the next pass
      Given repository "kiosk" has the file "fleet.yaml":
        """
        defaultNamespace: store
        """
      And I deploy repository "kiosk" to cluster "oslo"
      When on cluster "oslo", I delete Namespace "store"
      Then barring faults, Bundle "kiosk" is Modified on cluster "oslo"
      When I label Bundle "kiosk" with "reviewed=today"
      Then Bundle "kiosk" is Ready on cluster "oslo"
      And on cluster "oslo", release "store/kiosk" is at revision 1
