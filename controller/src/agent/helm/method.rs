//! Which way of writing objects a revision takes.

use fleetlab_plan::quirk::{Profile, Quirk};

use super::record::ApplyMethod;

const AS_HELM_4: Quirk = Quirk::UpgradeConflictsWithDrift;

/// Why objects are written.
#[derive(Clone, Copy)]
pub enum Purpose {
    Install,
    /// An install with `takeOwnership`.
    Adopt,
    /// An upgrade, or the rollback of one, after a revision written in the given way.
    Follow(ApplyMethod),
    Correct,
}

/// How objects are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A forced server-side apply, as the bundle's own manager.
    Apply,
    /// A server-side apply as the manager of all bundles, which fails on a conflict.
    SharedApply,
    /// A patch from the old manifest to the new. Only for a built-in kind does it heed the live object.
    Patch,
    /// A patch that heeds the live object for any kind.
    ThreeWayPatch,
    Replace,
}

impl Method {
    pub fn choose(purpose: Purpose, force: bool, profile: &Profile) -> Self {
        // A shared apply has no effect of its own until it meets a conflict.
        let shares = profile.includes(AS_HELM_4);
        match purpose {
            _ if force => Self::Replace,
            Purpose::Install | Purpose::Follow(ApplyMethod::ServerSide) if shares => {
                Self::SharedApply
            }
            Purpose::Install => Self::Apply,
            _ if !profile.has(AS_HELM_4) => Self::Apply,
            Purpose::Adopt => Self::ThreeWayPatch,
            Purpose::Follow(_) | Purpose::Correct => Self::Patch,
        }
    }

    /// Whether a conflict fails the revision. Otherwise it was a race, and the write starts over.
    pub fn yields_to_conflict(self, profile: &Profile) -> bool {
        self == Self::SharedApply && profile.has(AS_HELM_4)
    }

    pub fn recorded(self) -> ApplyMethod {
        match self {
            Self::Apply | Self::SharedApply => ApplyMethod::ServerSide,
            Self::Patch | Self::ThreeWayPatch | Self::Replace => ApplyMethod::ClientSide,
        }
    }
}
