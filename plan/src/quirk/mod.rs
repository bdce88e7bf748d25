//! Each observable difference between a stock release and this controller, and sets of them.

mod profile;
mod release;

use std::fmt;
use std::str::FromStr;

pub use profile::Profile;
pub use release::{Release, Releases};

use crate::diagnostic::closest;
use Releases::{All, Before, Flux, FluxBefore, From};

/// A name that is neither a quirk nor a profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownName(String);

macro_rules! quirks {
    ($($variant:ident $name:literal $releases:expr, $description:literal;)*) => {
        /// One thing that stock Fleet or Flux does, and this controller does only on request.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Quirk {
            $(#[doc = $description] $variant,)*
        }

        impl Quirk {
            /// Every quirk, grouped by subject.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name used in tags and on the command line.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What the stock release does.
            pub const fn description(self) -> &'static str {
                match self { $(Self::$variant => $description,)* }
            }

            /// The releases that do it.
            pub const fn releases(self) -> Releases {
                match self { $(Self::$variant => const { $releases },)* }
            }
        }
    };
}

quirks! {
    ValuesFromSourceNamespace "values-from-source-namespace" Before(Release(14, 1)),
        "`valuesFrom` looks in the stated namespace though the object was copied";
    ValuesFromEditIgnored "values-from-edit-ignored" All,
        "an edit of a `valuesFrom` object on the cluster is not released, and the bundle stays Ready";
    DelistedCopyStays "delisted-copy-stays" All,
        "a copy outlives its entry in `downstreamResources`";
    SharedCopyDeleted "shared-copy-deleted" All,
        "a copy that two bundles use goes with its last writer";
    CopyDropsForeignMetadata "copy-drops-foreign-metadata" All,
        "a copy loses other parties' labels and annotations at the next pass";
    CopyOverwritesForeign "copy-overwrites-foreign" All,
        "a copy replaces somebody else's object of its name, and goes with the bundle";
    CopiesCrossWorkspaces "copies-cross-workspaces" All,
        "bundles of two workspaces that list one name in `downstreamResources` get each other's object";
    NamespaceMetadataRootOnly "namespace-metadata-root-only" Before(Release(10, 1)),
        "a customization's namespace labels and annotations are ignored";
    NamespaceMetadataLeaks "namespace-metadata-leaks" From(&[Release(10, 1)]),
        "every customization's namespace keys reach every cluster, outside any rollout";
    NamespaceMetadataNotTemplated "namespace-metadata-not-templated" All,
        "`${ }` stays literal in namespace labels and annotations";
    NamespaceMetadataExclusive "namespace-metadata-exclusive" From(&[Release(8, 0)]),
        "declaring a namespace label or annotation deletes other parties' keys of that sort";
    PodSecurityLabelsDropped "pod-security-labels-dropped"
        From(&[Release(12, 15), Release(13, 11), Release(14, 6), Release(15, 2)]),
        "`pod-security.kubernetes.io/*` is never set on a namespace";
    ForceDropsForeignMetadata "force-drops-foreign-metadata" All,
        "`helm.force` and `correctDrift.force` wipe foreign metadata and finalizers";
    NoExtensions "no-extensions" All,
        "`ignore.labels`, `ignore.annotations` and `namespaceProject` are ignored";
    ValuesNotTemplated "values-not-templated" Before(Release(6, 0)),
        "`${ }` stays literal in Helm values";
    NoTemplatingWithoutLabels "no-templating-without-labels" All,
        "a cluster with no labels gets no templating";
    TemplateErrorBlocksBundle "template-error-blocks-bundle" All,
        "one cluster's template error holds back all the others";
    RandomValuesRedeploy "random-values-redeploy" All,
        "a random function in values redeploys at every reconcile";
    SourceRefSameNamespace "source-ref-same-namespace" FluxBefore(Release(20, 0)),
        "an automation's `sourceRef.namespace` is dropped";
    MissingSourceNoHint "missing-source-no-hint" Flux,
        "a missing source is reported without the namespace searched or the one where it is";
    ImageMarkersFailSilently "image-markers-fail-silently" Flux,
        "a marker that resolves to nothing is not reported";
    ImageDowngradeUnflagged "image-downgrade-unflagged" Flux,
        "a policy falls back to an older image without a word when its tag is missing from one scan";

    RootValuesFilesNeedChart "root-values-files-need-chart" All,
        "root `valuesFiles` are ignored unless `helm.chart` or `helm.repo` is set";
    RootKustomizationNoSubfolders "root-kustomization-no-subfolders" All,
        "a kustomization at the bundle's root cannot read a file in a subfolder";
    IgnoreFileReachesSiblings "ignore-file-reaches-siblings" All,
        "the `.fleetignore` of `db/` also covers `db-backup/`";
    MisreadsSavedForms "misreads-saved-forms" All,
        "a BOM, UTF-16 or CR line ends silently lose ignore rules or documents";
    FolderLinksYieldNothing "folder-links-yield-nothing" From(&[Release(16, 0)]),
        "a path that is a symlink to a folder of the repository makes no bundle";
    EmptyDependencyFails "empty-dependency-fails" From(&[Release(15, 0)]),
        "a `dependsOn` entry with no name or selector fails the GitRepo";
    BundleNameTakenOver "bundle-name-taken-over" All,
        "a GitRepo takes over another's bundle of the same name, and both stay Ready";
    RestartPollsOnce "restart-polls-once" All,
        "a restart of the controller deploys the newest commit, though polling is off";
    FailedPollWaitsInterval "failed-poll-waits-interval" All,
        "after an outage of the git host, a GitRepo waits out its whole polling interval";
    FailedSyncNotRetried "failed-sync-not-retried" All,
        "after a chart could not be fetched, the GitRepo waits for a commit or a forced sync";
    RangeResolvedAtRestart "range-resolved-at-restart" All,
        "a HelmOp that does not poll still moves to the newest version of its range when the controller restarts";
    HelmOpTargetNotPolled "helm-op-target-not-polled" All,
        "a HelmOp's target with `helm` options of its own is not upgraded when a poll finds a new version";

    UpgradeConflictsWithDrift "upgrade-conflicts-with-drift" From(&[Release(15, 0)]),
        "a declared field that another party changed blocks upgrades, with no error";
    EmptyValuesReusePrevious "empty-values-reuse-previous" All,
        "removing the last value keeps the old ones in force";
    FailedInstallRetriedAsUpgrade "failed-install-retried-as-upgrade" All,
        "the retry of a failed install skips the hook that failed, and ends Ready";
    FailedUpgradeForgotten "failed-upgrade-forgotten" All,
        "reverting a commit whose upgrade failed redeploys nothing, so what it created stays";
    OwnershipErrorNotRetried "ownership-error-not-retried" All,
        "an ownership clash stays NotReady after the obstacle has gone";
    AtomicDeletesAdopted "atomic-deletes-adopted" All,
        "undoing a failed `atomic` release deletes objects that were there before it";
    ReleaseNameTakenOver "release-name-taken-over" All,
        "a bundle upgrades another's release of the same name, and so deletes its objects";
    AtomicRollbackRetried "atomic-rollback-retried" All,
        "a rolled-back upgrade is tried again for ever";

    NoBundlesUninstallsAll "no-bundles-uninstalls-all" All,
        "a mistyped path uninstalls everything, then reports an error";
    DeletedClusterUninstalls "deleted-cluster-uninstalls" All,
        "deleting a Cluster, if only to register it again, makes its agent uninstall everything";
    UninstallDeletesAdopted "uninstall-deletes-adopted" All,
        "an uninstall deletes objects that another bundle has taken over";
    DeleteNamespaceOnManagement "delete-namespace-on-management" All,
        "`deleteNamespace` acts on the management cluster";
    OldReleaseSweptRegardless "old-release-swept-regardless" All,
        "after a change of release name or namespace, the old release goes though the new one fails";
    KeepResourcesNeedsRelease "keep-resources-needs-release" All,
        "`keepResources` is ignored until a revision has been made with it";
    UnservedVersionBlocksUninstall "unserved-version-blocks-uninstall" All,
        "a release is never uninstalled once the API version of one of its objects is served no more";
    AgentPrefixKept "agent-prefix-kept" All,
        "a bundle whose name starts with `fleet-agent` is never uninstalled";
    KeptReleaseRecordStays "kept-release-record-stays" All,
        "under `keepResources`, a release with its own name keeps its record";
    RestrictionBlocksDeletion "restriction-blocks-deletion" All,
        "a GitRepo that breaks a Policy cannot be deleted";

    LostReleaseReadsReady "lost-release-reads-ready" All,
        "a release that was deleted with its namespace counts as Ready";
    SecretDataInStatus "secret-data-in-status" All,
        "a drifted Secret's declared value appears in the status";
    BundleCountsHeldAsWaitApplied "bundle-counts-held-as-wait-applied" From(&[Release(16, 0)]),
        "paused or held clusters count as WaitApplied, not OutOfSync";
    ClusterStatusMissesDrift "cluster-status-misses-drift" All,
        "drift alone does not refresh a Cluster's status";
}

impl fmt::Display for Quirk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl serde::Serialize for Quirk {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl FromStr for Quirk {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.iter().find(|quirk| quirk.name() == name);
        found.copied().ok_or_else(|| {
            let advice = match closest(name, Self::ALL.iter().map(|quirk| quirk.name())) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "`fleetlab quirks` lists them".to_owned(),
            };
            UnknownName(format!("there is no quirk `{name}`; {advice}"))
        })
    }
}
