//! Mutating admission that the state declares. It cannot be run offline, so a manifest that it may change is refused.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::json;

use super::namespace::NAME_LABEL;
use super::request::Request;
use super::selector::Selector;
use crate::document::{Document, Json, JsonExt, KeyPath, Problems};

#[derive(Clone, Debug)]
pub(super) struct Mutator {
    pub(super) description: String,
    /// As in a webhook's `rules`.
    rules: Vec<Json>,
    namespaces: Selector,
    objects: Selector,
}

impl Mutator {
    pub(super) const KINDS: [&str; 4] = [
        "MutatingWebhookConfiguration",
        "MutatingAdmissionPolicy",
        "MutatingAdmissionPolicyBinding",
        "LimitRange",
    ];

    pub(super) fn read(document: &Document) -> Vec<Self> {
        let mutator = |criteria: &Json, rules: &str| {
            let selector = |key| {
                let typed = LabelSelector::deserialize(criteria.at(&[key])).unwrap_or_default();
                Selector::read(&typed, document, &KeyPath::ROOT, &mut Problems::default())
            };
            let description = format!("{} `{}`", document.kind(), document.name());
            let rules = criteria.items_at(&[rules]).to_vec();
            Self {
                description,
                rules,
                namespaces: selector("namespaceSelector"),
                objects: selector("objectSelector"),
            }
        };
        match document.kind() {
            "MutatingWebhookConfiguration" => document
                .value
                .items_at(&["webhooks"])
                .iter()
                .map(|hook| mutator(hook, "rules"))
                .collect(),
            "MutatingAdmissionPolicy" => {
                vec![mutator(
                    document.value.at(&["spec", "matchConstraints"]),
                    "resourceRules",
                )]
            }
            "LimitRange" => {
                let rule =
                    json!({"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]});
                let home = json!({NAME_LABEL: document.value.at(&["metadata", "namespace"])});
                vec![mutator(
                    &json!({"rules": [rule], "namespaceSelector": {"matchLabels": home}}),
                    "rules",
                )]
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn may_change(&self, request: &Request, namespace: &Json) -> bool {
        let covers = |rule: &Json| {
            let lists = |key, wanted: &str| {
                rule.items_at(&[key])
                    .iter()
                    .any(|entry| entry == "*" || entry == wanted)
            };
            let names_resource = rule
                .items_at(&["resources"])
                .iter()
                .filter_map(Json::as_str)
                .any(|entry| {
                    let (resource, subresource) = entry.split_once('/').unwrap_or((entry, ""));
                    ["*", &request.resource.resource].contains(&resource)
                        && ["*", &request.subresource].contains(&subresource)
                });
            lists("apiGroups", &request.resource.group)
                && lists("operations", request.operation.name())
                && names_resource
        };
        self.rules.iter().any(covers)
            && (!request.is_namespaced() || self.namespaces.matches(namespace))
            && [&request.object, &request.old_object]
                .iter()
                .any(|body| !body.json.is_null() && self.objects.matches(&body.json))
    }
}
