//! Flux's kinds, with the fields that image automation reads.

use std::collections::BTreeMap;

use fleetlab_plan::spec::{LabelSelector, LocalObjectReference};
use serde_json::Value;

use crate::api::Crd;
use crate::runtime::{Key, Object, Resource, Spec};

const IMAGE_API: &str = "image.toolkit.fluxcd.io/v1";

pub(super) type GitRepository = Object<GitRepositorySpec>;
pub(super) type ImageRepository = Object<ImageRepositorySpec>;
pub(super) type ImagePolicy = Object<ImagePolicySpec>;
pub(super) type Automation = Object<AutomationSpec>;

impl Spec for GitRepositorySpec {
    const RESOURCE: &Resource = &Resource::namespaced(
        "source.toolkit.fluxcd.io/v1",
        "GitRepository",
        "gitrepositories",
    );
    type Status = Status<GitRepositoryStatus>;
}

impl Spec for ImageRepositorySpec {
    const RESOURCE: &Resource =
        &Resource::namespaced(IMAGE_API, "ImageRepository", "imagerepositories");
    type Status = Status<ImageRepositoryStatus>;
}

impl Spec for ImagePolicySpec {
    const RESOURCE: &Resource = &Resource::namespaced(IMAGE_API, "ImagePolicy", "imagepolicies");
    type Status = Status<ImagePolicyStatus>;
}

impl Spec for AutomationSpec {
    const RESOURCE: &Resource =
        &Resource::namespaced(IMAGE_API, "ImageUpdateAutomation", "imageupdateautomations");
    type Status = Status<AutomationStatus>;
}

/// The CRDs of GitRepository, ImageRepository, ImagePolicy and ImageUpdateAutomation.
pub fn crds() -> Vec<Value> {
    let crds = [
        Crd::of::<GitRepositorySpec>().column("URL", ".spec.url"),
        Crd::of::<ImageRepositorySpec>().column("Image", ".spec.image"),
        Crd::of::<ImagePolicySpec>()
            .column("Image", ".status.latestRef.name")
            .column("Tag", ".status.latestRef.tag"),
        Crd::of::<AutomationSpec>().column("Last run", ".status.lastAutomationRunTime"),
    ];
    let ready = |field| format!(r#".status.conditions[?(@.type=="Ready")].{field}"#);
    crds.into_iter()
        .map(|crd| {
            crd.column("Ready", &ready("status"))
                .column("Status", &ready("message"))
                .build()
        })
        .collect()
}

/// What every kind reports, and what is particular to one.
#[derive(
    Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct Status<T> {
    #[serde(flatten)]
    pub common: CommonStatus,
    #[serde(flatten)]
    pub own: T,
}

status_struct! {
    /// The outcome of the last reconcile.
    pub struct CommonStatus {
        /// `Ready`, and `Stalled` while only an edit can help.
        pub conditions: Vec<Condition>,
        /// The generation that was last reconciled.
        pub observed_generation: i64,
        /// The last value of the annotation `reconcile.fluxcd.io/requestedAt` that was acted on.
        pub last_handled_reconcile_at: String,
    }

    /// One aspect of an object's state.
    pub struct Condition {
        pub r#type: String,
        pub status: String,
        pub reason: String,
        pub message: String,
        pub observed_generation: i64,
        pub last_transition_time: String,
    }

    /// Another object, by default in the same namespace.
    pub struct ObjectReference {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub namespace: String,
    }

    /// A git repository and the way into it.
    pub struct GitRepositorySpec {
        /// An HTTP, HTTPS or SSH URL.
        pub url: String,
        /// The commit to follow. By default, the head of `master`.
        pub r#ref: Option<GitRef>,
        /// How often to poll.
        pub interval: String,
        /// How long a poll or an update may take. By default, 60s.
        pub timeout: String,
        /// The Secret with the credentials.
        pub secret_ref: Option<LocalObjectReference>,
        /// The Secret with a proxy's address.
        pub proxy_secret_ref: Option<LocalObjectReference>,
        /// Only `generic` is supported.
        pub provider: String,
        /// Not supported: setting it is an error.
        pub verify: Option<Verification>,
        /// Stops polling.
        pub suspend: bool,
        /// Shapes Flux's artifact, which is not made here.
        pub ignore: String,
        /// Shapes Flux's artifact, which is not made here.
        pub recurse_submodules: bool,
        /// Shapes Flux's artifact, which is not made here.
        pub sparse_checkout: Vec<String>,
    }

    /// A commit. The first field that is set counts, in this order.
    pub struct GitRef {
        pub commit: String,
        /// A reference's full name.
        pub name: String,
        /// A range of versions, of which the highest tag is taken.
        pub semver: String,
        pub tag: String,
        pub branch: String,
    }

    /// Which signatures to check.
    pub struct Verification {
        pub mode: String,
        pub secret_ref: Option<LocalObjectReference>,
    }

    /// What the last poll found.
    pub struct GitRepositoryStatus {
        /// Such as `main@sha1:…`.
        pub observed_revision: String,
    }

    /// An image whose tags are listed.
    pub struct ImageRepositorySpec {
        /// Its name, with no scheme or tag.
        pub image: String,
        /// How often to scan.
        pub interval: String,
        /// How long a scan may take. By default, the interval.
        pub timeout: String,
        /// Regular expressions for tags to leave out. By default, those that end in `.sig`.
        pub exclusion_list: Vec<String>,
        /// The namespaces, besides this one, whose policies may use it.
        pub access_from: Option<AccessFrom>,
        /// The Secret with the registry's credentials.
        pub secret_ref: Option<LocalObjectReference>,
        /// The Secret with `ca.crt`, or `tls.crt` and `tls.key`.
        pub cert_secret_ref: Option<LocalObjectReference>,
        /// The Secret with a proxy's address.
        pub proxy_secret_ref: Option<LocalObjectReference>,
        /// A service account whose image pull secrets are used.
        pub service_account_name: String,
        /// Only `generic` is supported.
        pub provider: String,
        /// Talks to the registry over HTTP.
        pub insecure: bool,
        /// Stops scanning.
        pub suspend: bool,
    }

    /// The namespaces that match any of the selectors.
    pub struct AccessFrom {
        pub namespace_selectors: Vec<LabelSelector>,
    }

    /// What the last scan found.
    pub struct ImageRepositoryStatus {
        /// The image's name with its registry.
        pub canonical_image_name: String,
        pub last_scan_result: Option<ScanResult>,
        pub observed_exclusion_list: Vec<String>,
    }

    /// A summary of the tags.
    pub struct ScanResult {
        /// Changes whenever the tags do.
        pub revision: String,
        pub tag_count: usize,
        pub scan_time: String,
        /// The last ten in alphabetical order, from the last.
        pub latest_tags: Vec<String>,
    }

    /// A rule that selects one tag.
    pub struct ImagePolicySpec {
        pub image_repository_ref: ObjectReference,
        pub policy: Choice,
        pub filter_tags: Option<TagFilter>,
        /// `Never` (the default), `IfNotPresent` or `Always`.
        pub digest_reflection_policy: String,
        /// How often to read the digest again, under `Always`.
        pub interval: String,
        /// Keeps the selected tag when a scan lacks it and the best one left is older.
        pub refuse_downgrades: bool,
        /// Keeps the selection as it is.
        pub suspend: bool,
    }

    /// How tags are ranked.
    pub struct Choice {
        pub semver: Option<VersionRange>,
        pub alphabetical: Option<Order>,
        pub numerical: Option<Order>,
    }

    /// The highest version in a range.
    pub struct VersionRange {
        pub range: String,
    }

    /// The last tag in an order.
    pub struct Order {
        /// `asc` (the default) selects the greatest, and `desc` the least.
        pub order: String,
    }

    /// Which tags are ranked, and by which part.
    pub struct TagFilter {
        /// A regular expression that a tag must contain.
        pub pattern: String,
        /// What to rank by, such as `$build` or `$1`. By default, the whole tag.
        pub extract: String,
    }

    /// What a policy selected.
    pub struct ImagePolicyStatus {
        pub latest_ref: Option<ImageRef>,
        pub observed_previous_ref: Option<ImageRef>,
    }

    /// One build of an image.
    pub struct ImageRef {
        pub name: String,
        pub tag: String,
        pub digest: String,
    }

    /// Writes what the policies of its namespace selected into a repository.
    pub struct AutomationSpec {
        /// The GitRepository.
        pub source_ref: ObjectReference,
        pub git: Option<GitSpec>,
        /// How often to look for new markers.
        pub interval: String,
        /// Narrows the policies.
        pub policy_selector: Option<LabelSelector>,
        pub update: UpdateSpec,
        /// Stops committing.
        pub suspend: bool,
    }

    /// Where to start, how to commit and where to push.
    pub struct GitSpec {
        pub checkout: Option<Checkout>,
        pub commit: CommitSpec,
        pub push: PushSpec,
    }

    /// The commit to start from, in place of the GitRepository's.
    pub struct Checkout {
        pub r#ref: GitRef,
    }

    /// The commits that are made.
    pub struct CommitSpec {
        pub author: CommitAuthor,
        /// A Go template over `.AutomationObject`, `.Changed` and `.Values`.
        pub message_template: String,
        /// The template's `.Values`.
        pub message_template_values: BTreeMap<String, String>,
        /// Not supported: setting it is an error.
        pub signing_key: Option<SigningKey>,
    }

    /// Who the commits are by.
    pub struct CommitAuthor {
        pub name: String,
        pub email: String,
    }

    /// A key to sign commits with.
    pub struct SigningKey {
        pub secret_ref: Option<LocalObjectReference>,
        pub r#type: String,
    }

    /// Where commits go.
    pub struct PushSpec {
        /// By default, the branch that is checked out.
        pub branch: String,
        /// One more reference to push to, as `SOURCE:DESTINATION`.
        pub refspec: String,
        /// Push options for the host.
        pub options: BTreeMap<String, String>,
    }

    /// Which files are updated.
    pub struct UpdateSpec {
        /// A folder or a file. By default, the whole repository.
        pub path: String,
        /// Only `Setters` exists.
        pub strategy: String,
    }

    /// What the automation last saw and did.
    pub struct AutomationStatus {
        pub last_automation_run_time: String,
        pub last_push_commit: String,
        pub last_push_time: String,
        /// What each policy in use had selected, by its name.
        pub observed_policies: BTreeMap<String, ImageRef>,
        pub observed_source_revision: String,
    }
}

impl ObjectReference {
    /// What it refers to when `holder` has it.
    pub(super) fn key(&self, holder: &Key) -> Key {
        Key::new(
            if self.namespace.is_empty() {
                &holder.namespace
            } else {
                &self.namespace
            },
            &self.name,
        )
    }
}

impl CommonStatus {
    pub(super) fn ready(&self) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.r#type == "Ready")
    }
}

impl std::fmt::Display for ImageRef {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.name, self.tag)?;
        match &*self.digest {
            "" => Ok(()),
            digest => write!(formatter, "@{digest}"),
        }
    }
}
