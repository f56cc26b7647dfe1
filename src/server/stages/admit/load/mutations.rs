//! The server's rules for what only a MutatingAdmissionPolicy has.
//!
//! Follows `ValidateMutatingAdmissionPolicy` in
//! `k8s.io/kubernetes/pkg/apis/admissionregistration/validation/validation.go`.

use super::reader::Reader;
use crate::document::{Json, JsonExt, KeyPath};
use crate::server::admit::environment::{Role, Scope};
use crate::server::admit::policy::{Expression, Policy};

/// By `patchType`: the key that holds the expression, and its role.
const PATCH_TYPES: [(&str, (&str, Role)); 2] = [
    (
        "ApplyConfiguration",
        ("applyConfiguration", Role::ApplyConfiguration),
    ),
    ("JSONPatch", ("jsonPatch", Role::JsonPatch)),
];

impl Reader<'_> {
    pub(super) fn mutating(&mut self, policy: &mut Policy, scope: &Scope) {
        let spec = self.document.value.at(&["spec"]);
        let (path, again) = (
            KeyPath::from(["spec", "reinvocationPolicy"]),
            spec.at(&["reinvocationPolicy"]).as_str(),
        );
        self.require(&path, again.is_some());
        policy.may_run_twice = self.choose(&path, again, [("Never", false), ("IfNeeded", true)]);

        let (list, given) = (
            KeyPath::from(["spec", "mutations"]),
            spec.items_at(&["mutations"]),
        );
        self.require(&list, !given.is_empty());
        for (index, mutation) in given.iter().enumerate() {
            policy
                .mutations
                .extend(self.mutation(index, &list.index(index), mutation, scope));
        }

        let rules = KeyPath::from(["spec", "matchConstraints", "resourceRules"]);
        for (index, rule) in policy.criteria.rules.iter().enumerate() {
            if rule
                .operations
                .iter()
                .any(|operation| operation == "DELETE")
            {
                self.invalid(
                    &rules.index(index).key("operations"),
                    "a delete has no object to change",
                );
            }
        }
    }

    fn mutation(
        &mut self,
        index: usize,
        path: &KeyPath,
        given: &Json,
        scope: &Scope,
    ) -> Option<Expression> {
        let patch_type = given.at(&["patchType"]).as_str();
        if !self.require(&path.key("patchType"), patch_type.is_some()) {
            return None;
        }
        let (key, role) = self.choose(&path.key("patchType"), patch_type, PATCH_TYPES);
        for (_, (other, _)) in PATCH_TYPES {
            if other != key && !given.at(&[other]).is_null() {
                self.invalid(&path.key(other), format!("this `patchType` takes `{key}`"));
            }
        }
        let source = given.text_at(&[key, "expression"]);
        self.expression(
            role,
            &index.to_string(),
            path.key(key).key("expression"),
            source,
            scope,
        )
    }
}
