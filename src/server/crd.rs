//! CustomResourceDefinitions, as far as admission depends on them.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::group_version::GroupResource;
use super::schema::Schema;
use crate::cel::names;
use crate::document::{Code, Document, Json, JsonExt, KeyPath, Problems, Result};

#[derive(Clone, Debug)]
pub(crate) struct Crd {
    pub(crate) document: Document,
    pub(crate) resource: GroupResource,
    pub(crate) kind: String,
    pub(crate) is_namespaced: bool,
    /// By version. Only a run that decodes an object needs them.
    schemas: OnceLock<HashMap<String, Schema>>,
}

impl Crd {
    /// The CRDs among `documents`. Other kinds are skipped.
    pub(crate) fn find_all(documents: impl IntoIterator<Item = Document>) -> Result<Vec<Self>> {
        let mut errors = Problems::default();
        let found = documents
            .into_iter()
            .filter(Self::is_one)
            .filter_map(|found| errors.keep(Self::read(found)))
            .collect();
        errors.or(found)
    }

    pub(crate) fn is_one(document: &Document) -> bool {
        document.kind() == "CustomResourceDefinition"
    }

    fn read(document: Document) -> Result<Self> {
        let mut errors = Problems::default();
        let mut required = |keys: &[&str], complaints: fn(&str) -> Vec<String>| {
            let (text, path) = (
                document.value.text_at(keys),
                keys.iter().fold(KeyPath::ROOT, |path, key| path.key(key)),
            );
            let error = |what: &str| {
                document.error(
                    Code::InvalidObject,
                    &path,
                    format!("`{path}` of CRD `{}` is {what}", document.name()),
                )
            };
            match complaints(text).pop() {
                Some(_) if text.is_empty() => {
                    errors.push(error("missing").help("give the whole CRD, not a patch"))
                }
                Some(why) => errors.push(error("invalid").help(why)),
                None => {}
            }
            text.to_owned()
        };
        let group = required(&["spec", "group"], names::dns_subdomain);
        let resource = required(&["spec", "names", "plural"], names::dns_1035_label);
        let kind = required(&["spec", "names", "kind"], |kind| {
            names::dns_1035_label(&kind.to_lowercase())
        });
        let is_namespaced = document.value.text_at(&["spec", "scope"]) != "Cluster";
        errors.or(Self {
            resource: GroupResource { group, resource },
            kind,
            is_namespaced,
            document,
            schemas: OnceLock::new(),
        })
    }

    pub(crate) fn served_versions(&self) -> impl Iterator<Item = &str> {
        let versions = self.document.value.items_at(&["spec", "versions"]).iter();
        versions
            .filter(|version| version.at(&["served"]) != false)
            .map(|version| version.text_at(&["name"]))
    }

    /// The entry of `spec.versions`.
    pub(super) fn version(&self, name: &str) -> &Json {
        let mut versions = self.document.value.items_at(&["spec", "versions"]).iter();
        versions
            .find(|version| version.text_at(&["name"]) == name)
            .unwrap_or(&Json::Null)
    }

    /// `None` for a version that has none.
    pub(super) fn schema(&self, version: &str) -> Option<&Schema> {
        self.schemas
            .get_or_init(|| self.read_schemas())
            .get(version)
    }

    fn read_schemas(&self) -> HashMap<String, Schema> {
        let mut schemas = HashMap::new();
        for version in self.document.value.items_at(&["spec", "versions"]) {
            let written = version.at(&["schema", "openAPIV3Schema"]);
            if written.is_object() {
                schemas.insert(
                    version.text_at(&["name"]).to_owned(),
                    Schema::from_open_api(written),
                );
            }
        }
        schemas
    }

    pub(super) fn converts_by_webhook(&self) -> bool {
        self.document
            .value
            .text_at(&["spec", "conversion", "strategy"])
            == "Webhook"
    }
}
