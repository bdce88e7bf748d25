//! Where bundles come from: git repositories, their `fleet.yaml` files, and HelmOps.

use super::{BundleSpec, BundleTarget, CorrectDrift, GitTarget, Labels};

wire_struct! {
    /// A git repository, and the clusters that its bundles go to.
    pub struct GitRepoSpec {
        /// The repository's URL.
        pub repo: String,
        /// The branch to follow, by default `master`.
        pub branch: String,
        /// A commit or tag to stay at.
        pub revision: String,
        /// Overwrites every bundle's `namespace`.
        pub target_namespace: String,
        /// The Secret with the git credentials.
        pub client_secret_name: String,
        /// The Secret with the credentials for charts.
        pub helm_secret_name: String,
        /// The Secret with credentials for charts, by bundle path.
        pub helm_secret_name_for_paths: String,
        /// The chart URLs that credentials are sent to. If empty, none.
        #[serde(rename = "helmRepoURLRegex")]
        pub helm_repo_url_regex: String,
        /// Certificates to trust, as base64 of PEM.
        pub ca_bundle: String,
        /// Accepts any certificate.
        #[serde(rename = "insecureSkipTLSVerify")]
        pub insecure_skip_tls_verify: bool,
        /// Globs of the folders to look for bundles in, by default the whole repository.
        pub paths: Vec<String>,
        /// Stages changes without releasing them.
        pub paused: bool,
        /// Overwrites the root `serviceAccount` of every bundle.
        pub service_account: String,
        /// The clusters to deploy to, by default the group `default`.
        pub targets: Vec<GitTarget>,
        /// How often to look for commits, as a Go duration. By default 15s.
        pub polling_interval: String,
        /// A new value reads and deploys the repository again.
        pub force_sync_generation: i64,
        /// How often image updates are committed, as a Go duration.
        pub image_scan_interval: String,
        /// How image updates are committed.
        pub image_scan_commit: Option<CommitSpec>,
        /// Leaves the objects in place when a bundle is removed.
        pub keep_resources: bool,
        /// Deletes the release namespace when a bundle is removed.
        pub delete_namespace: bool,
        /// Undoes changes made on the clusters.
        pub correct_drift: Option<CorrectDrift>,
        /// Looks for commits only when a webhook arrives.
        pub disable_polling: bool,
        /// The Secret that names an OCI registry to store content in.
        pub oci_registry_secret: String,
        /// The Secret that webhooks are checked with.
        pub webhook_secret: String,
        /// The bundles, listed instead of found through `paths`.
        pub bundles: Vec<BundlePath>,
    }

    /// A bundle's folder and options file.
    pub struct BundlePath {
        /// The folder.
        pub base: String,
        /// The file that stands in for `fleet.yaml`, relative to the folder.
        pub options: String,
    }

    /// How image updates are committed.
    pub struct CommitSpec {
        /// The author's name.
        pub author_name: String,
        /// The author's address.
        pub author_email: String,
        /// A Go template for the message.
        pub message_template: String,
    }

    /// A chart that agents download themselves, with no git repository.
    pub struct HelmOpSpec {
        /// The chart, its options and its targets.
        #[serde(flatten)]
        pub bundle: BundleSpec,
        /// Labels for the bundle.
        pub labels: Labels,
        /// How often a range of versions is resolved again, as a Go duration.
        pub polling_interval: String,
        /// The Secret with the credentials for the chart.
        pub helm_secret_name: String,
        /// Accepts any certificate.
        #[serde(rename = "insecureSkipTLSVerify")]
        pub insecure_skip_tls_verify: bool,
    }

    /// The content of a `fleet.yaml`.
    pub struct FleetYaml {
        /// The bundle's name, by default made from the GitRepo's name and the folder.
        pub name: String,
        /// Labels for the bundle.
        pub labels: Labels,
        /// Annotations for the bundle.
        pub annotations: Labels,
        /// The bundle's options.
        #[serde(flatten)]
        pub bundle: BundleSpec,
        /// Options that differ for some clusters.
        pub target_customizations: Vec<BundleTarget>,
        /// Images whose new tags are written back to the repository.
        pub image_scans: Vec<ImageScanSpec>,
        /// Stands in for the GitRepo's targets.
        pub override_targets: Option<Vec<GitTarget>>,
    }

    /// An image whose newest tag is written back to a GitRepo.
    pub struct ImageScanSpec {
        /// The name that markers refer to.
        pub tag_name: String,
        /// The GitRepo to write to.
        pub gitrepo_name: String,
        /// The image, without a tag.
        pub image: String,
        /// How often to list the tags, as a Go duration.
        pub interval: String,
        /// The Secret with the registry's credentials.
        pub secret_ref: Option<LocalObjectReference>,
        /// Stops scanning.
        pub suspend: bool,
        /// How the newest tag is chosen.
        pub policy: ImagePolicyChoice,
    }

    /// An object in the same namespace.
    pub struct LocalObjectReference {
        /// Its name.
        pub name: String,
    }

    /// How the newest tag is chosen.
    pub struct ImagePolicyChoice {
        /// By version.
        pub semver: Option<SemVerPolicy>,
        /// By the alphabet.
        pub alphabetical: Option<AlphabeticalPolicy>,
    }

    /// The highest version in a range.
    pub struct SemVerPolicy {
        /// The range.
        pub range: String,
    }

    /// The last or first tag in the alphabet.
    pub struct AlphabeticalPolicy {
        /// `asc` or `desc`.
        pub order: String,
    }
}

impl GitRepoSpec {
    /// The branch that it names, or else Fleet's default.
    pub fn branch_or_default(&self) -> &str {
        match self.branch.as_str() {
            "" => "master",
            branch => branch,
        }
    }
}
