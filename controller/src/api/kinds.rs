//! The kinds of `fleet.cattle.io/v1alpha1`.

use fleetlab_plan::spec;

use super::{
    BundleDeploymentStatus, BundleStatus, ClusterGroupStatus, ClusterRegistrationStatus,
    ClusterRegistrationTokenStatus, ClusterStatus, GitRepoStatus, HelmOpStatus, ScheduleStatus,
};
use crate::runtime::{Flat, Object, Resource, Spec};

/// The group and version of Fleet's kinds.
pub const API_VERSION: &str = "fleet.cattle.io/v1alpha1";

macro_rules! kinds {
    ($($(#[$meta:meta])* $kind:ident = $shape:ident<$spec:ty>, $status:ty, $scope:ident $plural:literal $(, $compact:path)?;)*) => {$(
        $(#[$meta])*
        pub type $kind = $shape<$spec>;

        impl Spec for $spec {
            const RESOURCE: &Resource = &Resource::$scope(API_VERSION, stringify!($kind), $plural);
            type Status = $status;

            $(fn compact(object: &mut $kind) {
                $compact(object);
            })?
        }
    )*};
}

kinds! {
    /// A git repository, and the clusters that its bundles go to.
    GitRepo = Object<spec::GitRepoSpec>, GitRepoStatus, namespaced "gitrepos";
    /// A chart from a repository, and the clusters that it goes to.
    HelmOp = Object<spec::HelmOpSpec>, HelmOpStatus, namespaced "helmops";
    /// Files, the options to deploy them with, and the clusters to deploy them to.
    Bundle = Object<spec::BundleSpec>, BundleStatus, namespaced "bundles";
    /// One bundle on one cluster.
    BundleDeployment = Object<spec::BundleDeploymentSpec>, BundleDeploymentStatus, namespaced "bundledeployments", compact_deployment;
    /// A bundle's files, named by their hash, for agents to fetch.
    Content = Flat<ContentFields>, (), cluster_wide "contents";
    /// A cluster that bundles can be deployed to.
    Cluster = Object<spec::ClusterSpec>, ClusterStatus, namespaced "clusters";
    /// A set of clusters in one namespace.
    ClusterGroup = Object<spec::ClusterGroupSpec>, ClusterGroupStatus, namespaced "clustergroups";
    /// Lets bundles reach clusters in other namespaces.
    BundleNamespaceMapping = Flat<spec::BundleNamespaceMapping>, (), namespaced "bundlenamespacemappings";
    /// Defaults and limits for a namespace.
    Policy = Flat<spec::Policy>, (), namespaced "policies";
    /// The forerunner of Policy.
    GitRepoRestriction = Flat<spec::GitRepoRestriction>, (), namespaced "gitreporestrictions";
    /// Windows of time outside which some clusters deploy nothing.
    Schedule = Object<spec::ScheduleSpec>, ScheduleStatus, namespaced "schedules";
    /// An agent's request to join.
    ClusterRegistration = Object<spec::ClusterRegistrationSpec>, ClusterRegistrationStatus, namespaced "clusterregistrations";
    /// Lets agents register.
    ClusterRegistrationToken = Object<spec::ClusterRegistrationTokenSpec>, ClusterRegistrationTokenStatus, namespaced "clusterregistrationtokens";
}

/// There is one for each bundle on each cluster, and it has its values twice.
fn compact_deployment(deployment: &mut BundleDeployment) {
    let spec = &mut deployment.spec;
    if let (Some(staged), Some(released)) = (&mut spec.staged_options.helm, &spec.options.helm)
        && staged.values == released.values
    {
        staged.values = released.values.clone();
    }
    deployment.status.resources.shrink_to_fit();
}

status_struct! {
    /// A bundle's files.
    pub struct ContentFields {
        /// The JSON `{"resources": […]}`, gzipped, in base64.
        pub content: String,
        /// The SHA-256 of that JSON.
        pub sha256sum: String,
    }
}
