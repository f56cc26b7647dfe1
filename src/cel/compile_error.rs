//! Why an expression does not compile. The server refuses the same ones; the words are ours.
//!
//! Stands for `parser/errors.go` and `checker/errors.go` of cel-go.

use std::ops::Range;

/// Why the server would not store an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CompileError {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
    /// In bytes of the expression.
    pub(crate) span: Range<usize>,
}

impl CompileError {
    pub(super) fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
            span,
        }
    }

    /// `what` needs the Kubernetes minor `since`.
    pub(super) fn too_new(span: Range<usize>, what: &str, since: u32) -> Self {
        Self::new(
            span,
            format!("{what} is accepted from Kubernetes 1.{since}"),
        )
        .help("do without it, or give the cluster's version with `--kube-version`")
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}
