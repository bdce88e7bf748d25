//! What a revision was made from. It is kept among the chart's annotations, as Fleet keeps it.

use serde_json::{Map, Value};

use crate::agent::pass::Pass;
use crate::agent::values_from;

const BUNDLE: &str = "fleet.cattle.io/bundle-id";
const AGENT_NAMESPACE: &str = "fleet.cattle.io/agent-namespace";
const COMMIT: &str = "fleet.cattle.io/commit";
const SERVICE_ACCOUNT: &str = "fleet.cattle.io/service-account";
const KEEP_RESOURCES: &str = "fleet.cattle.io/keep-resources";
const BUNDLE_NAMESPACE: &str = "fleet.cattle.io/bundle-namespace";
const DEPLOYMENT_ID: &str = "fleet.cattle.io/deployment-id";
const COPIES: &str = "fleet.cattle.io/copies-digest";
const VALUES_FROM: &str = "fleet.cattle.io/values-from-digest";
const DELETE_NAMESPACE: &str = "fleet.cattle.io/delete-namespace";
const NAMESPACE_KEYS: &str = "fleet.cattle.io/namespace-keys";

/// What must change for a bundle to be released again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// Empty in a revision that stock Fleet made.
    pub deployment_id: String,
    /// A digest of the data of `downstreamResources`, or nothing if there are none.
    pub copies: String,
    /// The same for what `valuesFrom` reads of other objects.
    pub values_from: String,
}

impl Stamp {
    /// Whether a revision with this stamp will do where `wanted` is asked for.
    pub fn meets(&self, wanted: &Self, pass: &Pass<'_>) -> bool {
        self.deployment_id == wanted.deployment_id
            && self.copies == wanted.copies
            && !values_from::must_release(pass, &self.values_from, &wanted.values_from)
    }
}

/// All that the agent needs to know of a release whose BundleDeployment has gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Empty in a release that no agent made.
    pub bundle: String,
    pub bundle_namespace: Option<String>,
    pub agent_namespace: String,
    pub commit: String,
    pub service_account: String,
    pub stamp: Stamp,
    pub keep_resources: bool,
    pub delete_namespace: bool,
    /// Whether the bundle declared labels or annotations for its namespace.
    pub namespace_keys: bool,
}

impl Origin {
    pub(super) fn read(annotations: &Value) -> Self {
        let text = |key| annotations[key].as_str().unwrap_or_default().to_owned();
        Self {
            bundle: text(BUNDLE),
            bundle_namespace: annotations[BUNDLE_NAMESPACE].as_str().map(str::to_owned),
            agent_namespace: text(AGENT_NAMESPACE),
            commit: text(COMMIT),
            service_account: text(SERVICE_ACCOUNT),
            stamp: Stamp {
                deployment_id: text(DEPLOYMENT_ID),
                copies: text(COPIES),
                values_from: text(VALUES_FROM),
            },
            keep_resources: annotations[KEEP_RESOURCES] == "true",
            delete_namespace: annotations[DELETE_NAMESPACE] == "true",
            namespace_keys: annotations[NAMESPACE_KEYS] == "true",
        }
    }

    /// Writes every key, so that a chart's own annotations cannot pass for them.
    pub(super) fn write(&self, annotations: &mut Map<String, Value>) {
        let flag = |set| if set { "true" } else { "false" };
        let entries = [
            (BUNDLE, &*self.bundle),
            (
                BUNDLE_NAMESPACE,
                self.bundle_namespace.as_deref().unwrap_or_default(),
            ),
            (AGENT_NAMESPACE, &self.agent_namespace),
            (COMMIT, &self.commit),
            (SERVICE_ACCOUNT, &self.service_account),
            (DEPLOYMENT_ID, &self.stamp.deployment_id),
            (COPIES, &self.stamp.copies),
            (VALUES_FROM, &self.stamp.values_from),
            (KEEP_RESOURCES, flag(self.keep_resources)),
            (DELETE_NAMESPACE, flag(self.delete_namespace)),
            (NAMESPACE_KEYS, flag(self.namespace_keys)),
        ];
        annotations.extend(entries.map(|(key, value)| (key.to_owned(), value.into())));
    }
}
