//! From a bundle's content and a deployment's options to the objects of a Helm release.

mod base_edits;
mod chart;
mod content;
mod downloads;
mod errors;
mod finish;
mod kustomize;
mod layout;
pub(crate) mod raw;
mod values_from;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fleetlab_render::helm::{Chart, Hook, KubeVersion, Lookup};
use fleetlab_render::template::Entropy;
use serde_json::Value;
use sha1::{Digest, Sha1};

pub use content::Content;
pub use downloads::{Downloads, is_kustomization, named_urls};
pub(crate) use errors::chart_error;
pub(crate) use layout::Layout;
pub use values_from::{ValuesSource, values_sources};

use crate::spec::{BundleDeploymentOptions, Labels, Values};
use crate::{Diagnostic, Profile, Quirk, names};

/// The annotation that names the bundle that an object belongs to.
pub const SET_ID: &str = "objectset.rio.cattle.io/id";

/// The label by which a bundle's objects are found.
pub const SET_HASH: &str = "objectset.rio.cattle.io/hash";

/// The rule for a kustomization's URL that could not be fetched.
pub const FILE_UNAVAILABLE: &str = "file-unavailable";

/// What to render.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The bundle's name.
    pub bundle: &'a str,
    /// The commit, which becomes the version of a chart that is made up.
    pub commit: &'a str,
    /// The deployment's options.
    pub options: &'a BundleDeploymentOptions,
    /// The revision that the release will have.
    pub revision: u32,
    /// Whether an earlier one exists.
    pub is_upgrade: bool,
    /// The values of the earlier one.
    pub previous_values: Option<&'a Values>,
    /// The time and randomness for the chart's templates.
    pub entropy: Entropy,
    /// Whether the objects get [`SET_ID`] and [`SET_HASH`].
    pub owned: bool,
}

/// What is known of the cluster so far.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Its version.
    pub kube_version: KubeVersion,
    /// Its API versions, alone and with each kind.
    pub api_versions: Option<Arc<BTreeSet<String>>>,
    /// Objects and lists: null for one that does not exist, or why it could not be read.
    pub objects: BTreeMap<Lookup, Result<Value, String>>,
    /// By API version and kind, whether a custom kind is namespaced, or nothing if it is unknown.
    pub scopes: BTreeMap<(String, String), Option<bool>>,
    /// The files that kustomizations name by URL.
    pub downloads: Arc<Downloads>,
}

/// A fact to add before rendering again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// For [`Facts::objects`].
    Object(Lookup),
    /// For [`Facts::api_versions`].
    ApiVersions,
    /// A URL, for [`Facts::downloads`].
    Download(String),
    /// For [`Facts::scopes`].
    Scope {
        /// The kind's API version.
        api_version: String,
        /// The kind.
        kind: String,
    },
}

/// How a render ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// With a release.
    Rendered(Arc<Release>),
    /// For want of a fact.
    Needs(Need),
}

/// What a cluster should hold for one bundle.
#[derive(Clone, Debug)]
pub struct Release {
    /// The release's name.
    pub name: String,
    /// The release's namespace.
    pub namespace: String,
    /// The values supplied to Helm, with `valuesFrom` and without the chart's defaults.
    pub values: Values,
    /// The chart's `crds/`, which only a first install applies.
    pub crds: Vec<Object>,
    /// In install order. One that names no namespace goes into the release's.
    pub objects: Vec<Object>,
    /// Helm's hooks.
    pub hooks: Vec<Hook>,
    /// The chart's `NOTES.txt`.
    pub notes: String,
    /// The chart, which is made up for a bundle that has none.
    pub chart: Chart,
    /// What is deployed otherwise than its author probably meant. Paths start at the bundle's folder.
    pub warnings: Vec<Diagnostic>,
}

/// An object to deploy.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// The file of the bundle that it comes from.
    pub source: Arc<str>,
    /// Its first line there, unless a template or kustomization made it.
    pub line: Option<usize>,
    /// The object.
    pub value: Arc<Value>,
}

/// Why a stage could not go on.
#[derive(Clone, Debug)]
enum Stop {
    Needs(Need),
    Failed(Diagnostic),
}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}

impl Facts {
    /// Nothing but the version.
    pub fn new(kube_version: KubeVersion) -> Self {
        Self {
            kube_version,
            api_versions: None,
            objects: BTreeMap::new(),
            scopes: BTreeMap::new(),
            downloads: Arc::default(),
        }
    }
}

/// The name of a bundle's release.
pub fn name(bundle: &str, options: &BundleDeploymentOptions) -> String {
    match options.helm().release_name.as_str() {
        "" => names::release_name(bundle),
        name => name.to_owned(),
    }
}

/// The value of [`SET_ID`] on a bundle's objects.
pub fn set_id(bundle: &str) -> String {
    names::concatenate(&["default", bundle])
}

/// The value of [`SET_HASH`] that goes with a [`set_id`].
pub fn set_hash(set_id: &str) -> String {
    hex::encode(Sha1::digest(set_id))
}

/// Whether a label is one of those that `pod-security-labels-dropped` is about.
pub fn is_pod_security_label(key: &str) -> bool {
    key.starts_with("pod-security.kubernetes.io/")
}

/// The labels that the agent sets on the release namespace.
pub fn namespace_labels(options: &BundleDeploymentOptions, profile: &Profile) -> Labels {
    let mut labels = options.namespace_labels.clone();
    labels.retain(|key, _| {
        !(is_pod_security_label(key) && profile.has(Quirk::PodSecurityLabelsDropped))
    });
    labels
}
