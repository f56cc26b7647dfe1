//! Why an expression has no value.
//!
//! Follows `common/types/err.go` and `common/types/unknown.go` of cel-go.

use std::sync::Arc;

/// What ends an evaluation. Either kind gives way to an operand that settles `&&` or `||`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    /// The server fails here too.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// The server has an answer, and we cannot know it.
    #[error(transparent)]
    Unknown(#[from] Unknown),
}

/// An error of the server's. A denial quotes it, so each text is cel-go's own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Failure {
    #[error("no such overload")]
    NoSuchOverload,
    #[error("no such key: {0}")]
    NoSuchKey(String),
    #[error("index out of bounds: {0}")]
    IndexOutOfBounds(String),
    #[error("no such attribute(s): {0}")]
    NoSuchAttribute(String),
    #[error("operation cancelled: actual cost limit exceeded")]
    CostLimit,
    #[error("composited variable \"{name}\" fails to evaluate: {cause}")]
    InVariable { name: String, cause: Box<Failure> },
    /// A function or macro refused its arguments, in its library's words.
    #[error("{0}")]
    BadArgument(String),
}

/// What stands between us and the server's answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unknown {
    /// The answer hangs on a part of an object that was not given. The text says which.
    #[error("{0}")]
    Unseen(Arc<str>),
    #[error(
        "the expression builds or compares more data than the limit of this tool, about 400 MB"
    )]
    TooMuchData,
    /// The server does something that this tool does not.
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    pub(super) fn bad_argument(message: impl Into<String>) -> Self {
        Failure::BadArgument(message.into()).into()
    }

    pub(super) fn no_such_overload() -> Self {
        Failure::NoSuchOverload.into()
    }

    /// A conversion to the type `to` was given text that spells no such value.
    pub(super) fn unreadable(to: &str) -> Self {
        Self::bad_argument(format!("type conversion error from 'string' to '{to}'"))
    }

    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        Unknown::Unsupported(what.into()).into()
    }
}
