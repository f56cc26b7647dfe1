//! The ways through a rendered policy, each the name of one of its variables.

use serde::Serialize;

use crate::admission::{Outcome, Policy, Role, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Route {
    Reconciler,
    Tenant,
    Operator,
    BreakGlass,
    Masters,
    Cleanup,
    Unchanged,
    MutableFields,
    Exempt,
    MetadataOnly,
}

impl Route {
    fn of_variable(name: &str) -> Option<Self> {
        Some(match name {
            "isReconciler" => Self::Reconciler,
            "isTenant" => Self::Tenant,
            "isOperator" => Self::Operator,
            "isBreakGlass" => Self::BreakGlass,
            "isMasters" => Self::Masters,
            "isGarbageCollection" | "isNamespaceCleanup" => Self::Cleanup,
            "isUnchanged" => Self::Unchanged,
            "changesOnlyMutable" => Self::MutableFields,
            "isExempt" => Self::Exempt,
            "skipsContentRules" => Self::MetadataOnly,
            _ => return None,
        })
    }

    /// The first of our variables that came out true, in a traced outcome.
    pub(crate) fn taken(outcome: &Outcome<'_>, through: &Policy) -> Option<Self> {
        let mut is_inside = false;
        outcome.steps.iter().find_map(|step| match step {
            Step::Started { policy, .. } => {
                is_inside = policy.name == through.name;
                None
            }
            Step::Evaluated { expression, result, .. } if is_inside && expression.role == Role::Variable => {
                Self::of_variable(&expression.name).filter(|_| result.as_deref() == Ok("true"))
            }
            _ => None,
        })
    }

    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::Reconciler => "the requester is the reconciler",
            Self::Tenant => "the requester is a tenant that manages this namespace",
            Self::Operator => "the requester is an operator",
            Self::BreakGlass => "the requester is in the break-glass group",
            Self::Masters => "the requester is in system:masters",
            Self::Cleanup => "Kubernetes is cleaning up",
            Self::Unchanged => "the update changes nothing",
            Self::MutableFields => "only mutable fields change",
            Self::Exempt => "the requester is exempt",
            Self::MetadataOnly => "only metadata changes",
        }
    }
}
