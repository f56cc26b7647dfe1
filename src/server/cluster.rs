//! The objects that are taken as the whole cluster.

use std::collections::{BTreeMap, HashMap};

use super::group_version::GroupVersionKind;
use super::kinds::Kinds;
use super::plugin::Plugin;
use super::profile::Profile;
use super::rbac::Rbac;
use super::request::Body;
use super::webhook::Webhook;
use crate::document::{Json, JsonExt};

#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) kinds: Kinds,
    pub(crate) rbac: Rbac,
    /// By group and kind, then by namespace and name.
    objects: HashMap<(String, String), BTreeMap<(String, String), Body>>,
    pub(super) webhooks: Vec<Webhook>,
    pub(crate) disabled_plugins: Vec<Plugin>,
}

impl Cluster {
    pub(crate) fn empty(profile: &'static Profile) -> Self {
        Self {
            kinds: Kinds::new(profile),
            rbac: Rbac::new(profile),
            ..Self::default()
        }
    }

    pub(super) fn runs(&self, plugin: Plugin) -> bool {
        !self.disabled_plugins.contains(&plugin)
    }

    /// A later object of the same name replaces an earlier one.
    pub(super) fn store(&mut self, kind: GroupVersionKind, object: Json) {
        let key = ["namespace", "name"].map(|key| object.text_at(&["metadata", key]).to_owned());
        self.objects
            .entry((kind.group, kind.kind))
            .or_default()
            .insert(key.into(), object.into());
    }

    fn of_kind(&self, group: &str, kind: &str) -> Option<&BTreeMap<(String, String), Body>> {
        self.objects.get(&(group.to_owned(), kind.to_owned()))
    }

    /// In order of namespace and name.
    pub(crate) fn objects(&self, group: &str, kind: &str) -> impl Iterator<Item = &Body> + use<'_> {
        self.of_kind(group, kind)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    /// In order of name. The namespace is empty for a cluster-scoped kind.
    pub(super) fn objects_in(&self, kind: &GroupVersionKind, namespace: &str) -> Vec<&Body> {
        let Some(objects) = self.of_kind(&kind.group, &kind.kind) else {
            return Vec::new();
        };
        let from_there = objects.range((namespace.to_owned(), String::new())..);
        from_there
            .take_while(|((own, _), _)| own == namespace)
            .map(|(_, object)| object)
            .collect()
    }

    pub(super) fn object(
        &self,
        kind: &GroupVersionKind,
        namespace: &str,
        name: &str,
    ) -> Option<&Body> {
        self.of_kind(&kind.group, &kind.kind)?
            .get(&(namespace.to_owned(), name.to_owned()))
    }

    pub(crate) fn namespace(&self, name: &str) -> Option<&Body> {
        self.of_kind("", "Namespace")?
            .get(&(String::new(), name.to_owned()))
    }

    /// Whether a kind is namespaced; `None` if the cluster has no such kind. An object proves its kind.
    pub(crate) fn scope_of(&self, kind: &GroupVersionKind) -> Option<bool> {
        if !self.kinds.of_kind(kind).is_empty() {
            return self.kinds.find(kind).map(|served| served.is_namespaced);
        }
        let ((last_namespace, _), _) = self.of_kind(&kind.group, &kind.kind)?.last_key_value()?;
        Some(!last_namespace.is_empty())
    }
}
