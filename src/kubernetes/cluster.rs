//! The objects that are taken as the whole cluster.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;

use super::prepare::{self, Mutator};
use super::rbac::Rbac;
use super::{Body, Crd, GroupVersionKind, Kinds};
use crate::document::{Document, JsonExt, KeyPath, Problems, Result};

#[derive(Clone, Debug, Default)]
pub(crate) struct Cluster {
    pub(crate) kinds: Kinds,
    pub(crate) rbac: Rbac,
    /// By group and kind, then by namespace and name.
    objects: HashMap<(String, String), BTreeMap<(String, String), Body>>,
    pub(super) mutators: Vec<Mutator>,
}

impl Cluster {
    pub(crate) fn new(crds: Vec<Crd>, state: Vec<Document>, warnings: &mut Problems) -> Result<Self> {
        let mut cluster = Self::default();
        let declared = Crd::find_all(state.iter().filter(|document| Crd::is_one(document)).cloned())?;
        crds.into_iter().chain(declared).for_each(|crd| cluster.kinds.add(crd));
        let mut errors = Problems::default();
        for document in state {
            errors.keep(cluster.add(document, warnings));
        }
        errors.or(cluster)
    }

    fn add(&mut self, mut document: Document, warnings: &mut Problems) -> Result<()> {
        if document.kind().is_empty() || document.value.text_at(&["apiVersion"]).is_empty() {
            let error = document.error(KeyPath::ROOT, "this is not a Kubernetes object");
            return Err(error.help("the state holds objects with `apiVersion` and `kind`").into());
        }
        let kind = GroupVersionKind::new(document.value.text_at(&["apiVersion"]), document.kind());
        if let Some(served) = self.kinds.find(&kind).filter(|_| !Crd::is_one(&document)) {
            document.value = prepare::stored(&document, served, warnings)?;
        }
        let namespace = document.value.text_at(&["metadata", "namespace"]).to_owned();
        if kind.group == "rbac.authorization.k8s.io" {
            self.rbac.add(&document, &namespace)?;
        }
        self.mutators.extend(Mutator::read(&document));
        let key = (namespace, document.name().to_owned());
        self.objects.entry((kind.group, kind.kind)).or_default().insert(key, document.value.into());
        Ok(())
    }

    fn of_kind(&self, group: &str, kind: &str) -> Option<&BTreeMap<(String, String), Body>> {
        self.objects.get(&(group.to_owned(), kind.to_owned()))
    }

    /// In order of namespace and name.
    pub(crate) fn objects(&self, group: &str, kind: &str) -> impl Iterator<Item = &Body> + use<'_> {
        self.of_kind(group, kind).into_iter().flat_map(BTreeMap::values)
    }

    pub(crate) fn namespace(&self, name: &str) -> Option<&Body> {
        self.of_kind("", "Namespace")?.get(&(String::new(), name.to_owned()))
    }

    /// What a namespace that was not declared is taken to be.
    pub(crate) fn bare_namespace(name: &str) -> Body {
        let mut namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        prepare::complete_namespace(&mut namespace);
        namespace.into()
    }

    /// Whether a kind is namespaced; `None` if the cluster has no such kind. An object proves its kind.
    pub(crate) fn scope_of(&self, kind: &GroupVersionKind) -> Option<bool> {
        if !self.kinds.of_kind(kind).is_empty() {
            return self.kinds.find(kind).map(|served| served.is_namespaced);
        }
        self.of_kind(&kind.group, &kind.kind).map(|objects| objects.keys().any(|(namespace, _)| !namespace.is_empty()))
    }
}
