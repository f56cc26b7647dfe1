//! The one reader of the ways' variables: which way a write took through a policy that we rendered.

use super::ways::{self, Way};
use crate::server::admit::{Evaluation, Outcome, Policy, Role, Step};

/// The first way whose variable came out true, in a traced outcome. It needs no values, only the policy.
pub(crate) fn way_taken(outcome: &Outcome<'_>, through: &Policy) -> Option<&'static Way> {
    let mut is_inside = false;
    for step in &outcome.steps {
        match step {
            Step::Started { policy, .. } => is_inside = policy.name == through.name,
            Step::Evaluated {
                expression,
                result: Evaluation::Bool(true),
                ..
            } if is_inside && expression.role == Role::Variable => {
                if let Some(way) = ways::all().find(|way| way.variable == expression.name) {
                    return Some(way);
                }
            }
            _ => {}
        }
    }
    None
}
