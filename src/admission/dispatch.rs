//! Takes a request through each policy, binding and param.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};

use super::matching::Match;
use super::outcome::Undecided;
use super::phase::Inputs;
use super::{Action, Binding, Failure, Outcome, Policies, Policy, Reason, Step, params, validator};
use crate::cel::Unseen;
use crate::document::{JsonExt, Problem};
use crate::kubernetes::{Body, Cluster, Conversion, GroupVersionResource, Request, RequestVariable, Served};

/// One request on its way through admission.
pub(super) struct Context<'c, 'p> {
    pub(super) cluster: &'c Cluster,
    pub(super) request: &'c Request,
    pub(super) is_traced: bool,
    pub(super) outcome: RefCell<Outcome<'p>>,
    bare_namespace: OnceCell<Body>,
}

impl Policies {
    pub(crate) fn admit<'p>(&'p self, cluster: &Cluster, request: &Request) -> Outcome<'p> {
        admit(self.iter(), cluster, request, false)
    }

    /// With the steps taken.
    pub(crate) fn trace<'p>(&'p self, cluster: &Cluster, request: &Request) -> Outcome<'p> {
        admit(self.iter(), cluster, request, true)
    }

    /// False only when no request on `resource` can match any policy.
    pub(crate) fn may_match(&self, resource: &GroupVersionResource, subresource: &str) -> bool {
        self.iter().any(|policy| policy.criteria.may_match(resource, subresource))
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
    let context = Context { cluster, request, is_traced, outcome: RefCell::default(), bare_namespace: OnceCell::new() };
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
    pub(super) fn assume(&self, warning: Problem) {
        self.outcome.borrow_mut().assumptions.push_once(warning);
    }

    /// The request's namespace. `relies_on_it` says that more than its name is about to be read.
    pub(super) fn namespace(&self, relies_on_it: bool) -> &Body {
        let name = &self.request.namespace;
        self.request.namespace_object.as_ref().or_else(|| self.cluster.namespace(name)).unwrap_or_else(|| {
            if relies_on_it {
                let message =
                    format!("a policy reads the namespace `{name}`, which is taken to have no label but its name");
                self.assume(Problem::warning(message).help("declare the Namespace with `--state`"));
            }
            self.bare_namespace.get_or_init(|| Cluster::bare_namespace(name))
        })
    }

    pub(super) fn step(&self, step: impl FnOnce() -> Step<'p>) {
        if self.is_traced {
            self.outcome.borrow_mut().steps.push(step());
        }
    }

    pub(super) fn skip(&self, policy: &'p Policy, binding: Option<&'p Binding>, why: &str) {
        self.step(|| Step::Skipped { policy, binding, why: why.to_owned() });
    }

    pub(super) fn mark_matched(&self, policy: &'p Policy) {
        let matched = &mut self.outcome.borrow_mut().matched;
        if matched.last().is_none_or(|last| !std::ptr::eq(*last, policy)) {
            matched.push(policy);
        }
    }

    /// Something could not be evaluated: `failurePolicy` says whether that is a failure.
    pub(super) fn fail_with_error(&self, failure: Failure<'p>) {
        if failure.policy.ignores_errors {
            self.outcome.borrow_mut().ignored_errors.push(failure);
        } else {
            self.mark_matched(failure.policy);
            self.outcome.borrow_mut().failures.push(failure);
        }
    }

    /// An error that denies whatever the binding's actions are.
    pub(super) fn deny_with_error(&self, policy: &'p Policy, binding: Option<&'p Binding>, message: String) {
        let (actions, reason) = (&[Action::Deny], Reason::Invalid);
        self.fail_with_error(Failure {
            policy,
            binding,
            actions,
            message,
            reason,
            expression_index: 0,
            is_error: true,
        });
    }

    fn apply_policy(&self, policy: &'p Policy) -> Result<(), Undecided> {
        let found = match () {
            () if is_exempt(&self.request.resource) => Match::No("the server asks no policy about this resource"),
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
        if let Some(kind) = policy.param_kind.as_ref().filter(|kind| self.cluster.scope_of(kind).is_none()) {
            let named = format!("{}/{}, Kind={}", kind.group, kind.version, kind.kind);
            let message =
                format!("the state has no `{named}`, so the param kind of `{}` is taken not to exist", policy.name);
            self.assume(Problem::warning(message).help("if it does exist, add its CRD and the param with `--state`"));
            let message =
                format!("failed to configure policy: failed to find resource referenced by paramKind: '{named}'");
            self.deny_with_error(policy, None, message);
            return Ok(());
        }
        let request = self.request;
        if request.is_from_manifest && policy.reads_client {
            let message = format!("`{}` reads who manages fields, and a plain manifest names no manager", policy.name);
            self.assume(Problem::warning(message).help("give an AdmissionReview, or ask a real server"));
        }
        let Some(other) = other_version else {
            return self
                .apply_bindings(policy, Inputs::new([&request.object, &request.old_object], [&request.variable(); 2]));
        };
        let objects = [&request.object, &request.old_object].map(|body| converted(body, other));
        // Conditions see the converted kind and the original resource.
        let variables = [&request.resource, &other.resource].map(|resource| RequestVariable {
            request,
            kind: &other.kind,
            resource,
        });
        self.apply_bindings(policy, Inputs::new(objects.each_ref().map(|body| &**body), variables.each_ref()))
    }

    fn apply_bindings(&self, policy: &'p Policy, inputs: Inputs<'_>) -> Result<(), Undecided> {
        let mut decided = Ok(());
        for binding in &policy.bindings {
            decided = decided.and(self.apply_binding(policy, binding, inputs));
        }
        decided
    }

    fn apply_binding(&self, policy: &'p Policy, binding: &'p Binding, inputs: Inputs<'_>) -> Result<(), Undecided> {
        if let Match::No(why) = binding.criteria.apply(self)? {
            self.skip(policy, Some(binding), why);
            return Ok(());
        }
        match params::collect(self, policy, binding) {
            Err(cause) => self.deny_with_error(policy, Some(binding), format!("failed to configure binding: {cause}")),
            Ok(found) if found.is_empty() => self.skip(policy, Some(binding), "it finds no param"),
            Ok(found) => {
                for params in found {
                    self.step(|| Step::Started {
                        policy,
                        binding,
                        param: params.json.at(&["metadata", "name"]).as_str().map(Into::into),
                    });
                    validator::validate(self, policy, binding, Inputs { params: &params, ..inputs })?;
                }
            }
        }
        Ok(())
    }
}

/// `body` as the version that the policy asks for. What only the server can convert becomes unseen.
pub(super) fn converted<'b>(body: &'b Body, to: &Served) -> Cow<'b, Body> {
    let (kind, version) = (&to.kind.kind, to.kind.api_version());
    if body.json.is_null() || body.json.text_at(&["apiVersion"]) == version {
        return Cow::Borrowed(body);
    }
    let mut body = body.clone();
    body.json.map_at(&[]).insert("apiVersion".to_owned(), version.as_str().into());
    let by = match to.conversion() {
        Conversion::ApiVersionOnly => return Cow::Owned(body),
        Conversion::Webhook => "a conversion webhook",
        Conversion::BuiltIn => "the server's own conversion",
    };
    let cause = format!("it reads the {kind} as `{version}`, which takes {by}; give the object in that version");
    body.json.map_at(&[]).retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    Cow::Owned(Body { unseen: Some(Unseen { cause, differs: false }), ..body })
}
