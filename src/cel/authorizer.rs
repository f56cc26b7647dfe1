//! The questions that an expression can put to the server's authorizer, and its answers.
//!
//! Follows `k8s.io/apiserver/pkg/authorization/authorizer/interfaces.go`.

use std::fmt::Debug;

use super::error::Error;
use super::type_names;
use super::types::Type;

pub(crate) trait Authorizer: Debug + Sync {
    fn authorize(&self, subject: &Subject, verb: &str, access: &Access) -> Result<Decision, Error>;
}

#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) name: String,
    pub(crate) groups: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Access {
    Path(String),
    Resource(ResourceAccess),
}

/// An empty part was not given, as in Go.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResourceAccess {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) subresource: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub(crate) allowed: bool,
    pub(crate) reason: String,
}

/// A question for the authorizer, as far as the expression has built it.
#[derive(Clone, Debug)]
pub(crate) struct Check<'a> {
    pub(super) authorizer: &'a dyn Authorizer,
    subject: Subject,
    pub(super) stage: Stage,
}

#[derive(Clone, Debug)]
pub(super) enum Stage {
    Start,
    Path(String),
    Group(String),
    Resource(ResourceAccess),
}

impl<'a> Check<'a> {
    pub(crate) const AUTHORIZER_TYPE: Type = Type::Named(type_names::AUTHORIZER);
    pub(crate) const RESOURCE_TYPE: Type = Type::Named(type_names::RESOURCE_CHECK);

    /// What `authorizer` is.
    pub(crate) fn new(authorizer: &'a dyn Authorizer, subject: Subject) -> Self {
        Self {
            authorizer,
            subject,
            stage: Stage::Start,
        }
    }

    /// What `authorizer.requestResource` is.
    pub(crate) fn on_resource(self, resource: ResourceAccess) -> Self {
        Self {
            stage: Stage::Resource(resource),
            ..self
        }
    }

    pub(super) fn at(&self, stage: Stage) -> Self {
        Self {
            authorizer: self.authorizer,
            subject: self.subject.clone(),
            stage,
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self.stage {
            Stage::Start => type_names::AUTHORIZER,
            Stage::Path(_) => type_names::PATH_CHECK,
            Stage::Group(_) => type_names::GROUP_CHECK,
            Stage::Resource(_) => type_names::RESOURCE_CHECK,
        }
    }

    pub(super) fn decide(&self, verb: &str) -> Result<Decision, Error> {
        let access = match &self.stage {
            Stage::Path(path) => Access::Path(path.clone()),
            Stage::Resource(resource) => Access::Resource(resource.clone()),
            Stage::Start | Stage::Group(_) => return Err(Error::no_such_overload()),
        };
        self.authorizer.authorize(&self.subject, verb, &access)
    }
}
