//! What differs in CEL from one Kubernetes release to the next.
//!
//! Follows `k8s.io/apiserver/pkg/cel/environment/base.go`.

/// CEL as one release has it. The server's profile holds one for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    /// The Kubernetes minor whose functions and macros it accepts. Each says `since` when.
    pub(crate) libraries: u32,
    /// Otherwise a call into a Kubernetes library costs 1.
    pub(crate) charges_libraries: bool,
    /// Otherwise a bad `format` literal is found only when it runs.
    pub(crate) checks_formats: bool,
    /// Whether an expression can name `optional_type`.
    pub(crate) names_optional_type: bool,
}
