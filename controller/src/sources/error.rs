//! Why a source could not be read or written.

/// The result of asking a source for something.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure of a source. Its text is fit for a status message and holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The host did not answer, or answered with an error of its own.
    #[error("{0}")]
    Unavailable(String),
    /// The host refused the credentials, or wants some.
    #[error("{0}")]
    Denied(String),
    /// There is no such repository, branch, chart, version or tag.
    #[error("{0}")]
    NotFound(String),
    /// The request, or what the host sent back, is malformed or too large.
    #[error("{0}")]
    Invalid(String),
    /// The host refused a push.
    #[error("{0}")]
    Rejected(String),
    /// A push was refused because the branch has moved. It may succeed from the new head.
    #[error("{0} has moved since it was read")]
    Stale(String),
}

impl Error {
    /// A failure of the local disk or of the data on it.
    pub(super) fn storage(cause: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("local storage failed: {cause}"))
    }
}
