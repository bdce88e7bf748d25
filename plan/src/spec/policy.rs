//! What a namespace allows its GitRepos, HelmOps and Bundles.

use super::LabelSelector;

wire_struct! {
    /// Defaults and limits for a namespace. These fields have no `spec` above them.
    pub struct Policy {
        /// Refuses whatever names no service account.
        pub require_service_account: bool,
        /// The service accounts that may be named.
        pub allowed_service_accounts: Vec<String>,
        /// Lets agents create namespaces although a service account is required.
        pub allow_namespace_creation: bool,
        /// Defaults and limits for GitRepos.
        pub git_repo: Option<GitRepoPolicy>,
        /// Defaults and limits for HelmOps.
        pub helm_op: Option<HelmOpPolicy>,
    }

    /// Defaults and limits for GitRepos.
    pub struct GitRepoPolicy {
        /// The service account of a GitRepo that names none.
        pub default_service_account: String,
        /// The git Secret of a GitRepo that names none.
        pub default_client_secret_name: String,
        /// The git Secrets that may be named.
        pub allowed_client_secret_names: Vec<String>,
        /// Regular expressions, one of which the whole URL must match.
        pub allowed_repo_patterns: Vec<String>,
    }

    /// Defaults and limits for HelmOps.
    pub struct HelmOpPolicy {
        /// The service account of a HelmOp that names none.
        pub default_service_account: String,
        /// The Secret of a HelmOp that names none.
        pub default_helm_secret_name: String,
        /// The Secrets that may be named.
        pub allowed_helm_secret_names: Vec<String>,
        /// Regular expressions, one of which the whole `helm.repo` must match.
        pub allowed_helm_repo_patterns: Vec<String>,
        /// Regular expressions, one of which the whole `helm.chart` must match.
        pub allowed_chart_patterns: Vec<String>,
    }

    /// The forerunner of Policy, for GitRepos only. These fields have no `spec` above them.
    pub struct GitRepoRestriction {
        /// The service account of a GitRepo that names none.
        pub default_service_account: String,
        /// The service accounts that may be named.
        pub allowed_service_accounts: Vec<String>,
        /// Regular expressions, one of which a part of the URL must match.
        pub allowed_repo_patterns: Vec<String>,
        /// The git Secret of a GitRepo that names none.
        pub default_client_secret_name: String,
        /// The git Secrets that may be named.
        pub allowed_client_secret_names: Vec<String>,
        /// The values that `targetNamespace` may have.
        pub allowed_target_namespaces: Vec<String>,
        /// Labels that the target namespace must already have.
        pub allowed_target_namespace_selector: Option<LabelSelector>,
    }
}
