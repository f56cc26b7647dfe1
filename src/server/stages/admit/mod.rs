//! The last stage: the ValidatingAdmissionPolicy plugin, as a pure function from a request to an
//! [`Outcome`].
//!
//! Follows `k8s.io/apiserver/pkg/admission/plugin/policy`.

mod context;
mod conversion;
mod criteria;
mod dispatch;
mod environment;
mod globals;
mod load;
mod matching;
mod outcome;
mod params;
mod phase;
mod policy;
mod reliance;
mod response;
mod validator;
mod warnings;

pub(crate) use environment::{Role, Scope, compile};
pub(crate) use outcome::{Evaluation, Failure, Outcome, Step};
pub(crate) use policy::{Action, Expression, Policies, Policy, Reason};
pub(crate) use response::Response;
