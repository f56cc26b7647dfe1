//! The objects that are taken as the whole cluster.

use std::collections::{BTreeMap, HashMap};

use super::group_version::GroupVersionKind;
use super::kinds::Kinds;
use super::mutator::Mutator;
use super::profile::Profile;
use super::rbac::Rbac;
use super::request::Body;
use crate::document::{Json, JsonExt};

#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) kinds: Kinds,
    pub(crate) rbac: Rbac,
    /// By group and kind, then by namespace and name.
    objects: HashMap<(String, String), BTreeMap<(String, String), Body>>,
    pub(super) mutators: Vec<Mutator>,
}

impl Cluster {
    pub(crate) fn empty(profile: &'static Profile) -> Self {
        Self {
            kinds: Kinds::new(profile),
            rbac: Rbac::new(profile),
            ..Self::default()
        }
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

    pub(crate) fn namespace(&self, name: &str) -> Option<&Body> {
        self.of_kind("", "Namespace")?
            .get(&(String::new(), name.to_owned()))
    }

    /// Whether a kind is namespaced; `None` if the cluster has no such kind. An object proves its kind.
    pub(crate) fn scope_of(&self, kind: &GroupVersionKind) -> Option<bool> {
        if !self.kinds.of_kind(kind).is_empty() {
            return self.kinds.find(kind).map(|served| served.is_namespaced);
        }
        self.of_kind(&kind.group, &kind.kind)
            .map(|objects| objects.keys().any(|(namespace, _)| !namespace.is_empty()))
    }
}
