//! The server's rules for a ValidatingAdmissionPolicyBinding.
//!
//! Follows `ValidateValidatingAdmissionPolicyBinding` in
//! `k8s.io/kubernetes/pkg/apis/admissionregistration/validation/validation.go`.

use k8s_openapi::api::admissionregistration::v1 as api;

use super::reader::Reader;
use crate::cel::names;
use crate::document::KeyPath;
use crate::server::admit::policy::{Action, Binding, ParamRef};

impl Reader<'_> {
    /// With the name of its policy.
    pub(super) fn binding(&mut self) -> Option<(String, Binding)> {
        let typed: api::ValidatingAdmissionPolicyBinding = self.typed()?;
        let (name, spec) = (self.name(&typed.metadata), typed.spec.unwrap_or_default());
        let policy_name = spec.policy_name.unwrap_or_default();
        self.require_valid(
            &["spec", "policyName"].into(),
            &policy_name,
            names::dns_subdomain,
        );
        let binding = Binding {
            name,
            actions: self.actions(&spec.validation_actions.unwrap_or_default()),
            criteria: self.criteria(
                &["spec", "matchResources"].into(),
                spec.match_resources.as_ref(),
            ),
            param_ref: spec.param_ref.map(|reference| self.param_ref(reference)),
        };
        Some((policy_name, binding))
    }

    fn actions(&mut self, given: &[String]) -> Vec<Action> {
        if self.kind.is_mutating {
            return vec![Action::Deny];
        }
        let path = KeyPath::from(["spec", "validationActions"]);
        self.require(&path, !given.is_empty());
        self.refuse_duplicates(&path, None, given.iter());
        let allowed = [
            ("Audit", Action::Audit),
            ("Deny", Action::Deny),
            ("Warn", Action::Warn),
        ];
        let mut actions = Vec::new();
        for (index, action) in given.iter().enumerate() {
            actions.push(self.choose(&path.index(index), Some(action), allowed));
        }
        if actions.contains(&Action::Deny) && actions.contains(&Action::Warn) {
            self.invalid(
                &path,
                "keep either `Deny` or `Warn`: the server refuses both together",
            );
        }
        actions
    }

    fn param_ref(&mut self, mut given: api::ParamRef) -> ParamRef {
        // Go cannot tell an empty string from an absent one.
        given.name.take_if(|name| name.is_empty());
        given.namespace.take_if(|namespace| namespace.is_empty());
        let path = KeyPath::from(["spec", "paramRef"]);
        if given.name.is_some() == given.selector.is_some() {
            self.invalid(&path, "give either `name` or `selector`");
        }
        if let Some(name) = &given.name {
            self.complain(&path.key("name"), names::path_segment(name));
        }
        let action = given.parameter_not_found_action.as_deref();
        let action_path = path.key("parameterNotFoundAction");
        self.require(&action_path, action.is_some());
        ParamRef {
            denies_when_missing: self.choose(
                &action_path,
                action,
                [("Deny", true), ("Allow", false)],
            ),
            selector: self.selector(&path.key("selector"), given.selector.as_ref()),
            name: given.name,
            namespace: given.namespace,
        }
    }
}
