//! What a policy may read, told from its text without running it. Each answer errs towards "it may".
//!
//! No upstream file matches it: a real server has everything at hand.

use super::criteria::Criteria;
use super::policy::{Policies, Policy};
use crate::document::{Document, KeyPath, Step};
use crate::server::request::Request;

impl Policies {
    /// Those that could apply to some request on the same resource.
    pub(in crate::server) fn that_may_match(
        &self,
        request: &Request,
    ) -> impl Iterator<Item = &Policy> {
        self.all().filter(|policy| {
            !policy.bindings.is_empty()
                && policy.may_refuse()
                && policy
                    .criteria
                    .may_match(&request.resource, &request.subresource)
        })
    }

    pub(crate) fn may_read_request_name(&self) -> bool {
        self.iter().any(Policy::may_read_request_name)
    }

    pub(crate) fn param_kinds(&self) -> impl Iterator<Item = &str> {
        self.all()
            .filter_map(|policy| Some(policy.param_kind.as_ref()?.kind.as_str()))
    }

    pub(crate) fn may_take_as_param(&self, object: &Document) -> bool {
        self.all().any(|policy| policy.may_take_as_param(object))
    }
}

impl Policy {
    fn may_take_as_param(&self, object: &Document) -> bool {
        if self
            .param_kind
            .as_ref()
            .is_none_or(|kind| kind.kind != object.kind())
        {
            return false;
        }
        let mut references = self.bindings.iter().flat_map(|binding| &binding.param_ref);
        references.any(|reference| {
            reference
                .name
                .as_ref()
                .is_none_or(|name| name == object.name())
                && reference.selector.matches(&object.value)
        })
    }

    /// Whether its answer may hang on which namespace an object is in.
    pub(in crate::server) fn may_read_namespace(&self) -> bool {
        let mut references = self.bindings.iter().flat_map(|binding| &binding.param_ref);
        self.all_criteria()
            .any(|criteria| !criteria.namespaces.is_empty())
            || references.any(|reference| reference.namespace.is_none())
            || self.selects("namespace")
            || self
                .expressions()
                .any(|one| one.program.reads("namespaceObject"))
    }

    /// Whether its answer may hang on the name in the request, as against that in the object.
    fn may_read_request_name(&self) -> bool {
        self.all_criteria().any(Criteria::lists_names)
            || self.expressions().any(|one| {
                one.program.may_read_field("request", "name")
                    || one.program.reads("authorizer.requestResource")
            })
    }

    /// Whether its answer may hang on the value at `path` in an object.
    pub(in crate::server) fn may_read(&self, path: &KeyPath) -> bool {
        let keys: Vec<_> = path.steps().iter().filter_map(key_of).collect();
        match keys[..] {
            ["metadata", "namespace"] => self.may_read_namespace(),
            ["metadata", "labels", ..]
                if self.all_criteria().any(|one| !one.objects.is_empty()) =>
            {
                true
            }
            ["metadata", "name"] if self.all_criteria().any(Criteria::lists_names) => true,
            // A map of the user's own keys, such as `labels`, is often read whole.
            _ => {
                keys.last().is_some_and(|key| self.selects(key))
                    || free_map_around(path).is_some_and(|key| self.selects(key))
            }
        }
    }

    fn all_criteria(&self) -> impl Iterator<Item = &Criteria> {
        let of_bindings = self.bindings.iter().map(|binding| &binding.criteria);
        of_bindings.chain([&self.criteria])
    }

    fn selects(&self, field: &str) -> bool {
        self.expressions()
            .any(|expression| expression.program.selects(field))
    }
}

impl Criteria {
    fn lists_names(&self) -> bool {
        self.rules
            .iter()
            .chain(&self.exclusions)
            .any(|rule| !rule.names.is_empty())
    }
}

fn key_of(step: &Step) -> Option<&str> {
    match step {
        Step::Key(key) => Some(key),
        Step::Index(_) => None,
    }
}

fn free_map_around(path: &KeyPath) -> Option<&str> {
    let [.., parent, Step::Key(_)] = path.steps() else {
        return None;
    };
    key_of(parent).filter(|key| !matches!(*key, "metadata" | "spec"))
}
