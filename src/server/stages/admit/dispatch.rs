//! Takes a request through each policy, binding and param.

use super::context::Context;
use super::conversion::converted;
use super::matching::Match;
use super::outcome::{Outcome, Step};
use super::phase::Inputs;
use super::policy::{Binding, Policies, Policy};
use super::{params, validator};
use crate::cel::Unknown;
use crate::document::{Code, JsonExt, Problem};
use crate::server::cluster::Cluster;
use crate::server::group_version::GroupVersionResource;
use crate::server::request::Request;
use crate::server::variable::RequestVariable;

impl Policies {
    pub(crate) fn admit<'p>(&'p self, cluster: &Cluster, request: &Request) -> Outcome<'p> {
        admit(self.iter(), cluster, request, false)
    }

    /// With the steps taken.
    pub(crate) fn trace<'p>(&'p self, cluster: &Cluster, request: &Request) -> Outcome<'p> {
        admit(self.iter(), cluster, request, true)
    }
}

impl Policy {
    /// As if it were the only policy.
    pub(crate) fn admit(&self, cluster: &Cluster, request: &Request) -> Outcome<'_> {
        admit([self], cluster, request, false)
    }

    pub(crate) fn trace(&self, cluster: &Cluster, request: &Request) -> Outcome<'_> {
        admit([self], cluster, request, true)
    }
}

fn admit<'p>(
    policies: impl IntoIterator<Item = &'p Policy>,
    cluster: &Cluster,
    request: &Request,
    is_traced: bool,
) -> Outcome<'p> {
    let context = Context::new(cluster, request, is_traced);
    for policy in policies {
        if let Err(cause) = context.apply_policy(policy) {
            context.outcome.borrow_mut().undecided.push((policy, cause));
        }
    }
    context.outcome.into_inner()
}

/// No policy is asked about these, so that a bad one can always be removed.
fn is_exempt(resource: &GroupVersionResource) -> bool {
    match resource.group.as_str() {
        "admissionregistration.k8s.io" => resource.resource.contains("admissionpolic"),
        "authentication.k8s.io" | "authorization.k8s.io" => resource.resource.ends_with("reviews"),
        _ => false,
    }
}

impl<'c, 'p> Context<'c, 'p> {
    fn apply_policy(&self, policy: &'p Policy) -> Result<(), Unknown> {
        let found = match () {
            () if is_exempt(&self.request.resource) => {
                Match::No("the server asks no policy about this resource")
            }
            () if policy.bindings.is_empty() => Match::No("it has no binding"),
            () => policy.criteria.apply(self)?,
        };
        let other_version = match found {
            Match::Yes(other_version) => other_version,
            Match::No(why) => {
                self.skip(policy, None, why);
                return Ok(());
            }
        };
        if let Some(kind) = policy
            .param_kind
            .as_ref()
            .filter(|kind| self.cluster.scope_of(kind).is_none())
        {
            let named = format!("{}/{}, Kind={}", kind.group, kind.version, kind.kind);
            let message = format!(
                "the state has no `{named}`, so the param kind of `{}` is taken not to exist",
                policy.name
            );
            self.assume(
                Problem::warning(Code::MissingParam, message)
                    .help("if it does exist, add its CRD and the param with `--state`"),
            );
            let message = format!(
                "failed to configure policy: failed to find resource referenced by paramKind: '{named}'"
            );
            self.deny_with_error(policy, None, message);
            return Ok(());
        }
        let request = self.request;
        if request.is_from_manifest && policy.reads_client {
            let message = format!(
                "`{}` reads who manages fields, and a plain manifest names no manager",
                policy.name
            );
            self.assume(
                Problem::warning(Code::AssumedClient, message)
                    .help("give an AdmissionReview, or ask a real server"),
            );
        }
        let Some(other) = other_version else {
            return self.apply_bindings(
                policy,
                Inputs::new(
                    [&request.object, &request.old_object],
                    [&request.variable(); 2],
                ),
            );
        };
        let objects = [&request.object, &request.old_object].map(|body| converted(body, other));
        // Conditions see the converted kind and the original resource.
        let variables = [&request.resource, &other.resource].map(|resource| RequestVariable {
            request,
            kind: &other.kind,
            resource,
        });
        self.apply_bindings(
            policy,
            Inputs::new(objects.each_ref().map(|body| &**body), variables.each_ref()),
        )
    }

    fn apply_bindings(&self, policy: &'p Policy, inputs: Inputs<'_>) -> Result<(), Unknown> {
        let mut decided = Ok(());
        for binding in &policy.bindings {
            decided = decided.and(self.apply_binding(policy, binding, inputs));
        }
        decided
    }

    fn apply_binding(
        &self,
        policy: &'p Policy,
        binding: &'p Binding,
        inputs: Inputs<'_>,
    ) -> Result<(), Unknown> {
        if let Match::No(why) = binding.criteria.apply(self)? {
            self.skip(policy, Some(binding), why);
            return Ok(());
        }
        match params::collect(self, policy, binding) {
            Err(cause) => self.deny_with_error(
                policy,
                Some(binding),
                format!("failed to configure binding: {cause}"),
            ),
            Ok(found) if found.is_empty() => self.skip(policy, Some(binding), "it finds no param"),
            Ok(found) => {
                for params in found {
                    self.step(|| Step::Started {
                        policy,
                        binding,
                        param: params
                            .json
                            .at(&["metadata", "name"])
                            .as_str()
                            .map(Into::into),
                    });
                    validator::validate(
                        self,
                        policy,
                        binding,
                        Inputs {
                            params: &params,
                            ..inputs
                        },
                    )?;
                }
            }
        }
        Ok(())
    }
}
