//! Why a request to Kubernetes failed.

use kube::core::Status;

/// A refusal by the API server, or a failure to talk to it.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    /// The server answered with an error.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// No answer came. The request may or may not have taken effect.
    #[error("the API server could not be reached: {0}")]
    Unreachable(String),
    /// The answer is not what the request asks for.
    #[error("the API server's reply could not be read: {0}")]
    Unreadable(#[from] serde_json::Error),
}

impl ApiError {
    /// The HTTP status code of a refusal.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            _ => None,
        }
    }

    /// Whether the object, its namespace or its kind does not exist.
    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Whether somebody else wrote first: a stale version, a name in use or a field they own.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// Whether the server was away, busy or in trouble, which says nothing of the request.
    pub fn is_outage(&self) -> bool {
        self.code().is_none_or(|code| code == 429 || code >= 500) && !self.is_too_large()
    }

    /// Whether etcd has refused the object for its size, which comes as a 500.
    pub(crate) fn is_too_large(&self) -> bool {
        self.to_string().contains("request is too large")
    }

    /// The innermost cause is the one that says what to do, such as an untrusted certificate.
    pub(super) fn unreachable(error: impl std::error::Error) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        Self::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
    }

    pub(super) fn refused(code: u16, body: &[u8]) -> Self {
        // A proxy, or a path that the server does not know, answers in plain text.
        let mut status: Status = serde_json::from_slice(body).unwrap_or_else(|_| Status {
            message: String::from_utf8_lossy(body).trim().to_owned(),
            ..Status::default()
        });
        status.code = code;
        Self::Refused(Box::new(status))
    }
}

/// Whether the API server answered 409.
pub(crate) fn is_conflict(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(ApiError::is_conflict)
}

pub(crate) fn is_outage(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(ApiError::is_outage)
}

/// Whether the same request may succeed in a moment.
pub(crate) fn may_pass(error: &anyhow::Error) -> bool {
    is_outage(error) || is_conflict(error)
}
