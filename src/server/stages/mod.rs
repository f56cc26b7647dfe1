//! The chain, top to bottom as the real server runs it. A new stage is a file here, and a line in [`STAGES`].
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/handlers/create.go`, `update.go` and `delete.go`.

pub(crate) mod admit;
mod authorize;
mod connect;
mod decode;
mod escalation;
pub(super) mod fetch;
mod merge;
mod mutate;
mod ownership;
mod pods;
mod prepare;
pub(super) mod route;
mod scope;
mod services;
mod unchecked;
mod validate;
mod write;

pub(crate) use write::{Asking, Client, Depth, Draft, FieldValidation, PatchType, Sending};

use super::cluster::Cluster;
use super::decision::{Answer, Decision, Doubt};
use super::plugin::Plugin;
use super::request::{Operation, Request};
use crate::document::{Json, Problem, Problems};
use admit::{Outcome, Policies};
use route::Routed;
use write::{Passed, Write};

/// What a manifest goes through before validating admission, which is always last.
const STAGES: &[Stage] = &[
    authorize::run,
    fetch::run,
    connect::run,
    decode::run,
    merge::run,
    ownership::run,
    mutate::run,
    escalation::run,
    prepare::run,
    validate::run,
    unchecked::run,
];

/// A decision may name one of the server's policies.
type Stage = for<'s> fn(&mut Write<'s, '_>) -> Passed<'s>;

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
            outcome: Outcome::default(),
            warnings,
        };
        for stage in STAGES {
            if let Err(decision) = stage(&mut write) {
                return Answer {
                    request: write.request,
                    decision,
                    outcome: write.outcome,
                };
            }
        }
        self.admit(write.request, write.outcome, asking)
    }

    /// The answer to a request that a server has prepared already, as in an AdmissionReview.
    pub(crate) fn review(&self, request: Request, asking: Asking) -> Answer<'_> {
        if asking.with_rbac
            && let Err(decision) = authorize::check(&request, Sending::Object, &self.cluster.rbac)
        {
            return Answer::before_admission(request, decision);
        }
        self.admit(request, Outcome::default(), asking)
    }

    /// What would be stored, if `answer` admits a manifest.
    pub(crate) fn stored(&self, answer: &Answer<'_>) -> Option<Json> {
        answer
            .decision
            .admits()
            .then(|| self.stored_if_admitted(answer))?
    }

    /// The same, whatever the validating policies say.
    pub(crate) fn stored_if_admitted(&self, answer: &Answer<'_>) -> Option<Json> {
        let is_prepared = answer.decision.admits()
            || matches!(
                answer.decision,
                Decision::Denied(_) | Decision::Undecided(Doubt::Policy(..))
            );
        let request = &answer.request;
        let is_written = matches!(request.operation, Operation::Create | Operation::Update);
        if !request.is_from_manifest || !is_written || !is_prepared {
            return None;
        }
        let (kinds, mut object) = (&self.cluster.kinds, Json::clone(&request.object.json));
        // Storage prunes and defaults it once more, which an apply or a mutation may have called for.
        if let Some(served) = kinds.find(&request.kind) {
            if let Some(in_storage) = kinds.storage_version(served) {
                kinds.decode(in_storage, &mut object);
            }
            kinds.decode(served, &mut object);
        }
        Some(object)
    }

    /// `outcome` is what the stages before have found.
    fn admit<'s>(
        &'s self,
        request: Request,
        mut outcome: Outcome<'s>,
        asking: Asking,
    ) -> Answer<'s> {
        if self.cluster.runs(Plugin::ValidatingAdmissionPolicy) {
            outcome = self
                .policies
                .validate(&self.cluster, &request, outcome, asking.with_trace);
        }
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
