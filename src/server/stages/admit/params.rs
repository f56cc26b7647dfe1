//! Finds the params that a binding refers to.

use std::borrow::Cow;

use super::context::Context;
use super::conversion::converted;
use super::policy::{Binding, Policy};
use crate::document::{Code, JsonExt, Problem};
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
    let wanted = |Body { json: param, .. }: &&Body| {
        param.text_at(&["metadata", "namespace"]) == namespace
            && reference
                .name
                .as_ref()
                .is_none_or(|name| param.text_at(&["metadata", "name"]) == name)
            && reference.selector.matches(param)
    };
    let found: Vec<_> = context
        .cluster
        .objects(&kind.group, &kind.kind)
        .filter(wanted)
        .collect();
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
