//! What a failed deployment means for its status, and whether it is tried again.
//!
//! Fleet sorts failures by their text. So does this, which also lets a restarted agent sort the
//! failure that it finds in a status.

use fleetlab_plan::quirk::{Profile, Quirk};

use super::helm;
use crate::api::BundleDeploymentStatus;
use crate::runtime::{Key, is_conflict};

/// Part of the error of an upgrade that `atomic` undid.
pub const ROLLED_BACK: &str = "has been rolled back";
/// Part of that error too, if the commit was not at fault.
pub const TRIED_AGAIN: &str = ", and will be tried again";
/// The start of the error of a service account that may not set the namespace's keys.
pub const NAMESPACE_FORBIDDEN: &str = "the deployment's service account is not allowed to";

const NOT_INSTALLED: &str = "not installed: ";
const HOPELESS: [&str; 5] = [
    "YAML parse error",
    "chart requires kubeVersion",
    "unknown field",
    "spec for fields other than",
    "Forbidden: spec is immutable after creation",
];

/// A failed deployment.
#[derive(Clone, Debug)]
pub struct Setback {
    cause: Cause,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// Another writer was in the way. As in Fleet, no status shows it.
    Contention,
    /// An object exists and belongs to somebody else.
    Clash,
    /// The same release would be refused again.
    Hopeless,
    /// The release is installed, but its namespace lacks the declared keys.
    NamespaceForbidden,
    RolledBack,
    Other,
}

impl Setback {
    pub fn of(error: &anyhow::Error) -> Self {
        let mut setback = Self::from_message(format!("{error:#}"));
        if setback.cause == Cause::Other
            && is_conflict(error)
            && !setback.message.contains(ROLLED_BACK)
        {
            setback.cause = Cause::Contention;
        }
        setback
    }

    fn from_message(message: String) -> Self {
        let cause = if is_rolled_back_for_good(&message) {
            Cause::RolledBack
        } else if message.contains("annotation validation error") {
            Cause::Clash
        } else if message.starts_with(NAMESPACE_FORBIDDEN) {
            Cause::NamespaceForbidden
        } else if HOPELESS.iter().any(|text| message.contains(text)) {
            Cause::Hopeless
        } else {
            Cause::Other
        };
        Self { cause, message }
    }

    /// The refusal of `deployment_id` that an earlier run of the agent reported.
    pub fn refusal_in(status: &BundleDeploymentStatus, deployment_id: &str) -> Option<Self> {
        let message = status
            .conditions
            .message("Installed")
            .strip_prefix(NOT_INSTALLED)?;
        (status.applied_deployment_id == deployment_id)
            .then(|| Self::from_message(message.to_owned()))
    }

    /// Whether the release `wanted` failed because an object of `old` is in its way.
    pub fn is_clash_with(&self, wanted: &Key, old: &Key) -> bool {
        self.cause == Cause::Clash && helm::blames(&self.message, wanted, old)
    }

    /// Whether the agent tries again by itself. Otherwise it waits for the deployment to change.
    pub fn is_retried(&self, profile: &Profile) -> bool {
        match self.cause {
            Cause::Contention | Cause::NamespaceForbidden | Cause::Other => true,
            Cause::Hopeless => false,
            Cause::Clash => !profile.has(Quirk::OwnershipErrorNotRetried),
            Cause::RolledBack => profile.has(Quirk::AtomicRollbackRetried),
        }
    }

    /// Puts the failure into a status, so that it reads WaitApplied, NotReady or ErrApplied.
    pub fn report(
        &self,
        status: &mut BundleDeploymentStatus,
        deployment_id: &str,
        now: jiff::Timestamp,
    ) {
        let Self { cause, message } = self;
        let failed = matches!(cause, Cause::RolledBack | Cause::Other);
        status
            .conditions
            .set_outcome("Deployed", failed.then_some(message), now);
        if matches!(
            cause,
            Cause::Clash | Cause::Hopeless | Cause::NamespaceForbidden
        ) {
            deployment_id.clone_into(&mut status.applied_deployment_id);
            status.release.clear();
            (status.ready, status.non_modified) = (false, true);
            status
                .conditions
                .set_outcome("Ready", Some(&format!("not ready: {message}")), now);
            status.conditions.set_outcome(
                "Installed",
                Some(&format!("{NOT_INSTALLED}{message}")),
                now,
            );
        }
    }
}

/// Whether the error is that of an upgrade that was undone, and would fail again.
pub fn is_rolled_back_for_good(message: &str) -> bool {
    message.contains(ROLLED_BACK) && !message.contains(TRIED_AGAIN)
}
