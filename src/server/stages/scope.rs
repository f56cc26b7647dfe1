//! A kind whose CRD is not given may be namespaced or not. It is tried both ways, which mostly comes to the same.
//!
//! No upstream file matches it: kubectl asks the server's discovery.

use std::mem::discriminant;

use super::route::Routed;
use crate::document::{Code, Document, JsonExt, Problem, Problems};
use crate::server::decision::{Answer, Decision};
use crate::server::served::{Definition, Served};

impl Routed {
    /// `None` when the scope is known, or no rule can match either way.
    pub(super) fn as_cluster_scoped(&self) -> Option<Self> {
        if !matches!(self.parent.definition, Definition::NamedInRule) {
            return None;
        }
        let mut request = self.request.clone();
        request.namespace.clear();
        Some(Self {
            parent: cluster_scoped(&self.parent),
            served: cluster_scoped(&self.served),
            request,
        })
    }
}

fn cluster_scoped(served: &Served) -> Served {
    Served {
        is_namespaced: false,
        ..served.clone()
    }
}

/// A namespace in the manifest is a strong sign and no proof, since kustomize puts one on any kind that it does not know.
pub(super) fn reconcile<'p>(
    namespaced: Answer<'p>,
    cluster_scoped: &Answer<'_>,
    manifest: &Document,
    warnings: &mut Problems,
) -> Answer<'p> {
    if comes_to_the_same(&namespaced, cluster_scoped) {
        return namespaced;
    }
    let message = format!(
        "the answer hangs on whether `{}` is namespaced, which only its CRD says",
        manifest.kind()
    );
    let problem =
        Problem::error(Code::AssumedScope, message).help("give the CRD with `--crds` or `--state`");
    if manifest
        .value
        .text_at(&["metadata", "namespace"])
        .is_empty()
    {
        return Answer::before_admission(namespaced.request, Decision::undecided(problem));
    }
    warnings.push_once(problem.into_warning());
    namespaced
}

fn comes_to_the_same(one: &Answer<'_>, other: &Answer<'_>) -> bool {
    match (&one.decision, &other.decision) {
        (
            Decision::Admitted(_) | Decision::Unmatched,
            Decision::Admitted(_) | Decision::Unmatched,
        ) => one.outcome.failures.len() == other.outcome.failures.len(),
        (one, other) => discriminant(one) == discriminant(other),
    }
}
