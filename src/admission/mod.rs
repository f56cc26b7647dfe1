//! The API server's ValidatingAdmissionPolicy plugin as a pure function: request in, response out.
//!
//! The reference is `k8s.io/apiserver/pkg/admission/plugin/policy`.

mod dispatch;
mod environment;
mod load;
mod matching;
mod outcome;
mod params;
mod phase;
mod response;
mod validator;

pub(crate) use environment::{Scope, compile};
pub(crate) use outcome::{Failure, Outcome, Step, Verdict};
pub(crate) use response::Response;

use crate::cel::Program;
use crate::document::{KeyPath, Origin, Place};
use crate::kubernetes::{GroupVersionKind, NamedInRules, Selector};
use matching::Criteria;

/// Policies with their bindings, both in name order. The server's order is arbitrary.
#[derive(Debug, Default)]
pub(crate) struct Policies(Vec<Policy>);

#[derive(Debug)]
pub(crate) struct Policy {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) bindings: Vec<Binding>,
    criteria: Criteria,
    ignores_errors: bool,
    /// It selects `managedFields` or `fieldManager`, which hang on the client.
    reads_client: bool,
    param_kind: Option<GroupVersionKind>,
    conditions: Vec<Expression>,
    variables: Vec<Expression>,
    validations: Vec<Validation>,
    annotations: Vec<Expression>,
}

#[derive(Debug)]
pub(crate) struct Binding {
    pub(crate) name: String,
    pub(crate) actions: Vec<Action>,
    criteria: Criteria,
    param_ref: Option<ParamRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Action {
    Deny,
    Warn,
    Audit,
}

#[derive(Debug)]
struct ParamRef {
    /// Else the selector decides.
    name: Option<String>,
    selector: Selector,
    namespace: Option<String>,
    denies_when_missing: bool,
}

#[derive(Debug)]
struct Validation {
    test: Expression,
    message: Option<String>,
    message_expression: Option<Expression>,
    reason: Reason,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) enum Reason {
    #[default]
    Invalid,
    Forbidden,
    RequestEntityTooLarge,
}

#[derive(Debug)]
pub(crate) struct Expression {
    pub(crate) role: Role,
    /// The name of a condition or variable, the key of an annotation, or the index of a validation.
    pub(crate) name: String,
    pub(crate) program: Program,
    origin: Origin,
    path: KeyPath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Condition,
    Variable,
    Validation,
    Message,
    Annotation,
}

impl Expression {
    /// Where these bytes of the expression were written.
    pub(crate) fn place(&self, span: std::ops::Range<usize>) -> Place {
        self.origin.within(&self.path, self.program.source(), span)
    }
}

impl Policy {
    pub(crate) fn validation_count(&self) -> usize {
        self.validations.len()
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let validations =
            self.validations.iter().flat_map(|one| [&one.test].into_iter().chain(&one.message_expression));
        self.conditions.iter().chain(&self.variables).chain(validations).chain(&self.annotations)
    }
}

impl Policies {
    pub(crate) fn iter(&self) -> std::slice::Iter<'_, Policy> {
        self.0.iter()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn retain(&mut self, wanted: impl FnMut(&Policy) -> bool) {
        self.0.retain(wanted);
    }
}

impl NamedInRules for Policies {
    fn resources_in(&self, group: &str) -> Vec<&str> {
        let mut named: Vec<_> = self.iter().flat_map(|policy| policy.criteria.resources_in(group)).collect();
        named.sort_unstable();
        named.dedup();
        named
    }
}
