//! Finds the params that a binding refers to.
//!
//! Follows `CollectParams` in `k8s.io/apiserver/pkg/admission/plugin/policy/generic/policy_dispatcher.go`.

use std::borrow::Cow;

use super::context::Context;
use super::conversion::converted;
use super::policy::{Binding, Policy};
use crate::document::{Code, Problem};
use crate::server::request::Body;

/// One entry an evaluation; the error is the server's own message.
pub(super) fn collect<'c>(
    context: &Context<'c, '_>,
    policy: &Policy,
    binding: &Binding,
) -> Result<Vec<Cow<'c, Body>>, &'static str> {
    let (Some(kind), Some(reference)) = (&policy.param_kind, &binding.param_ref) else {
        return Ok(vec![Cow::default()]);
    };
    let namespace = match (
        context.cluster.scope_of(kind) == Some(true),
        &reference.namespace,
    ) {
        (true, Some(namespace)) => namespace,
        (true, None) if context.request.namespace.is_empty() => {
            return Err(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
            );
        }
        (true, None) => &context.request.namespace,
        (false, Some(_)) => {
            return Err("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
        }
        (false, None) => "",
    };
    let mut found = match &reference.name {
        Some(name) => Vec::from_iter(context.cluster.object(kind, namespace, name)),
        None => context.cluster.objects_in(kind, namespace),
    };
    found.retain(|param| reference.selector.matches(&param.json));
    if found.is_empty() {
        let message = format!(
            "binding `{}` finds no {} in the state, so its param is taken not to exist",
            binding.name, kind.kind
        );
        context.assume(
            Problem::warning(Code::MissingParam, message)
                .help("if it does exist, add it with `--state`"),
        );
        if reference.denies_when_missing {
            return Err("no params found for policy binding with `Deny` parameterNotFoundAction");
        }
    }
    let served = context.cluster.kinds.find(kind);
    Ok(found
        .into_iter()
        .map(|param| served.map_or(Cow::Borrowed(param), |served| converted(param, served)))
        .collect())
}
