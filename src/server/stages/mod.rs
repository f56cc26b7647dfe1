//! The chain, top to bottom as the real server runs it. A new stage is a file here, and a line in [`STAGES`].
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/handlers/create.go`, `update.go` and `delete.go`.

pub(crate) mod admit;
mod authorize;
mod decode;
pub(super) mod fetch;
mod mutate;
mod pods;
mod prepare;
pub(super) mod route;
mod scope;
mod services;
mod write;

pub(crate) use write::{Asking, Draft};

use super::cluster::Cluster;
use super::decision::Answer;
use super::request::Request;
use crate::document::{Problem, Problems};
use admit::Policies;
use route::Routed;
use write::{Passed, Write};

/// What a manifest goes through before validating admission, which is always last.
const STAGES: &[fn(&mut Write<'_>) -> Passed] = &[
    authorize::run,
    fetch::run,
    decode::run,
    mutate::run,
    prepare::run,
];

/// An API server: what it holds, and the policies that it enforces.
#[derive(Debug, Default)]
pub(crate) struct Server {
    pub(crate) cluster: Cluster,
    pub(crate) policies: Policies,
}

impl Server {
    /// The answer to a manifest. An error is a draft that kubectl could not send.
    pub(crate) fn write(
        &self,
        draft: Draft<'_>,
        asking: Asking,
        warnings: &mut Problems,
    ) -> Result<Answer<'_>, Problem> {
        let routed = route::route(draft, &self.cluster.kinds, &self.policies, warnings)?;
        let other_scope = routed.as_cluster_scoped();
        let answer = self.run_stages(routed, draft, asking, warnings);
        let Some(other_scope) = other_scope else {
            return Ok(answer);
        };
        let other = self.run_stages(other_scope, draft, asking, &mut Problems::default());
        Ok(scope::reconcile(answer, &other, draft.target(), warnings))
    }

    fn run_stages(
        &self,
        routed: Routed,
        draft: Draft<'_>,
        asking: Asking,
        warnings: &mut Problems,
    ) -> Answer<'_> {
        let Routed {
            parent,
            served,
            request,
        } = routed;
        let mut write = Write {
            draft,
            asking,
            cluster: &self.cluster,
            policies: &self.policies,
            parent,
            served,
            request,
            warnings,
        };
        for stage in STAGES {
            if let Err(decision) = stage(&mut write) {
                return Answer::before_admission(write.request, decision);
            }
        }
        self.admit(write.request, asking)
    }

    /// The answer to a request that a server has prepared already, as in an AdmissionReview.
    pub(crate) fn review(&self, request: Request, asking: Asking) -> Answer<'_> {
        if asking.with_rbac
            && let Err(decision) = authorize::check(&request, &self.cluster.rbac)
        {
            return Answer::before_admission(request, decision);
        }
        self.admit(request, asking)
    }

    fn admit(&self, request: Request, asking: Asking) -> Answer<'_> {
        let outcome = if asking.with_trace {
            self.policies.trace(&self.cluster, &request)
        } else {
            self.policies.admit(&self.cluster, &request)
        };
        Answer {
            request,
            decision: outcome.decision(),
            outcome,
        }
    }
}

#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
