//! An admission webhook that the state declares. It cannot be called offline, so all that is known is
//! whether it would be.
//!
//! Follows `ShouldCallHook` in `k8s.io/apiserver/pkg/admission/plugin/webhook/generic/webhook.go`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::cluster::Cluster;
use super::namespace;
use super::plugin::Plugin;
use super::request::Request;
use super::selector::Selector;
use crate::document::{Document, Json, JsonExt, KeyPath, Problems};

#[derive(Clone, Debug)]
pub(super) struct Webhook {
    pub(super) description: String,
    /// Which of the two calls it.
    plugin: Plugin,
    rules: Vec<Json>,
    namespaces: Selector,
    objects: Selector,
}

impl Webhook {
    /// None for a document of another kind.
    pub(super) fn read(document: &Document) -> Vec<Self> {
        let plugin = match document.kind() {
            "MutatingWebhookConfiguration" => Plugin::MutatingAdmissionWebhook,
            "ValidatingWebhookConfiguration" => Plugin::ValidatingAdmissionWebhook,
            _ => return Vec::new(),
        };
        let hooks = document.value.items_at(&["webhooks"]).iter();
        hooks
            .map(|hook| Self {
                description: format!("{} `{}`", document.kind(), document.name()),
                plugin,
                rules: hook.items_at(&["rules"]).to_vec(),
                namespaces: selector(hook.at(&["namespaceSelector"]), document),
                objects: selector(hook.at(&["objectSelector"]), document),
            })
            .collect()
    }

    fn may_be_called(&self, request: &Request, cluster: &Cluster) -> bool {
        let mut bodies = [&request.object, &request.old_object].into_iter();
        self.rules.iter().any(|rule| covers(rule, request))
            && bodies.any(|body| !body.json.is_null() && self.objects.matches(&body.json))
            && (!request.is_namespaced() || self.selects_namespace(&request.namespace, cluster))
    }

    fn selects_namespace(&self, name: &str, cluster: &Cluster) -> bool {
        match cluster.namespace(name) {
            Some(declared) => self.namespaces.matches(&declared.json),
            None => self.namespaces.matches(&namespace::bare(name)),
        }
    }
}

impl Cluster {
    /// The first that `plugin` may call.
    pub(super) fn webhook_for(&self, plugin: Plugin, request: &Request) -> Option<&Webhook> {
        let mut hooks = self
            .webhooks
            .iter()
            .filter(|hook| hook.plugin == plugin && self.runs(plugin));
        hooks.find(|hook| hook.may_be_called(request, self))
    }
}

/// One that cannot be read selects everything, which errs towards saying that it may be called.
fn selector(written: &Json, document: &Document) -> Selector {
    let typed = LabelSelector::deserialize(written).unwrap_or_default();
    Selector::read(&typed, document, &KeyPath::ROOT, &mut Problems::default())
}

fn covers(rule: &Json, request: &Request) -> bool {
    let names_resource = rule.texts_at(&["resources"]).any(|entry| {
        let (resource, subresource) = entry.split_once('/').unwrap_or((entry, ""));
        is_or_any(resource, &request.resource.resource)
            && is_or_any(subresource, &request.subresource)
    });
    names_resource
        && rule
            .texts_at(&["apiGroups"])
            .any(|group| is_or_any(group, &request.resource.group))
        && rule
            .texts_at(&["operations"])
            .any(|name| is_or_any(name, request.operation.name()))
}

fn is_or_any(entry: &str, wanted: &str) -> bool {
    entry == "*" || entry == wanted
}
