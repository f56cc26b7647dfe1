//! Holds each expression of a policy against the schemas of what the policy matches.
//!
//! It stands for `typechecking.go` in `k8s.io/apiserver/pkg/admission/plugin/policy/validating`.

use super::environment::{Role, Scope, compile};
use super::policy::Policy;
use crate::cel::{CompileError, Possible, Survey};
use crate::document::{Code, Place, Problem};
use crate::server::group_version::GroupResource;
use crate::server::kinds::Kinds;
use crate::server::schema::View;

impl Policy {
    /// Warnings of fields that no matched kind has, and of types that cannot fit.
    pub(crate) fn slips(&self, kinds: &Kinds) -> Vec<Problem> {
        let params = self.param_kind.as_ref().and_then(|kind| kinds.find(kind));
        let params = params.map(|served| Possible::from_iter([kinds.view(served)]));
        let mut survey = Survey::new(self.objects(kinds), params.unwrap_or_default());
        let mut problems = Vec::from_iter(self.stale_param(kinds));
        for expression in self.expressions() {
            let variable = (expression.role == Role::Variable).then_some(expression.name.as_str());
            for (code, slip) in survey.check(&expression.program, variable) {
                let place = expression.place(slip.span.clone());
                problems.push(warning(code, slip, place));
            }
        }
        problems
    }

    /// A resource that is not known could have any field, outside its metadata.
    fn objects<'k>(&self, kinds: &'k Kinds) -> Possible<View<'k>> {
        let mut views = Vec::new();
        for rule in &self.criteria.rules {
            for (resource, subresource) in &rule.resources {
                let served = rule.served(resource, subresource, kinds);
                if served.is_empty() {
                    views.push(View::of_resource(None, kinds.profile.built_in));
                }
                views.extend(served.into_iter().map(|one| kinds.view(one)));
            }
        }
        views.into_iter().collect()
    }

    /// kubernetes/kubernetes#130887.
    fn stale_param(&self, kinds: &Kinds) -> Option<Problem> {
        let kind = kinds.find(self.param_kind.as_ref()?)?.built_in_kind()?;
        let message = format!(
            "once every policy with a {kind} as its param has been unbound and bound again, \
             the server sees no more changes to them until it restarts"
        );
        let note = Problem::note(Code::StaleParam, message)
            .at(self.origin.value(&["spec", "paramKind"].into()));
        Some(
            note.help(
                "a custom resource as the param avoids this; see kubernetes/kubernetes#130887",
            ),
        )
    }
}

/// For an expression on its own, about these resources. `place` finds a span of it.
pub(crate) fn slips_in(
    source: &str,
    role: Role,
    resources: &[GroupResource],
    kinds: &Kinds,
    place: impl Fn(std::ops::Range<usize>) -> Option<Place>,
) -> Vec<Problem> {
    // One that does not compile is an error elsewhere.
    let Ok(program) = compile(source, role, &Scope::new(kinds.profile)) else {
        return Vec::new();
    };
    let mut views = Vec::new();
    for resource in resources {
        let served = kinds
            .of_resource(resource)
            .iter()
            .filter(|one| one.subresource.is_empty());
        let known: Vec<_> = served.map(|one| kinds.view(one)).collect();
        if known.is_empty() {
            views.push(View::of_resource(None, kinds.profile.built_in));
        }
        views.extend(known);
    }
    let found = Survey::new(views.into_iter().collect(), Possible::default()).check(&program, None);
    found
        .into_iter()
        .map(|(code, slip)| warning(code, slip.clone(), place(slip.span)))
        .collect()
}

fn warning(code: Code, slip: CompileError, place: impl Into<Option<Place>>) -> Problem {
    Problem {
        help: slip.help,
        ..Problem::warning(code, slip.message).at(place)
    }
}
