//! Which keys of a hybrid object may change, parent by parent.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::paths;
use crate::enforcement::values::{FieldPath, Mutable};
use crate::server::GroupResource;

/// The server changes these itself.
const IGNORED_METADATA: [&str; 2] = ["generation", "managedFields"];

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct MutableFields {
    /// By `plural.group` and parent: the keys that are mutable, or are parents themselves.
    open_keys: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
    /// By path: CEL for the parent before and after.
    parents: BTreeMap<String, [String; 2]>,
    #[serde(skip)]
    pub(crate) paths: BTreeMap<GroupResource, Vec<FieldPath>>,
}

impl MutableFields {
    /// `None` when nothing is mutable.
    pub(super) fn new(mutable: &Mutable, resources: &[GroupResource]) -> Option<Self> {
        let paths: BTreeMap<_, _> = resources
            .iter()
            .map(|resource| (resource.clone(), paths_of(mutable, resource)))
            .collect();
        if paths.values().all(Vec::is_empty) {
            return None;
        }
        let mut fields = Self::default();
        for (resource, own) in &paths {
            let ignored = IGNORED_METADATA.map(|key| FieldPath::of_keys(&["metadata", key]));
            for path in outermost(own.iter().cloned().chain(ignored)) {
                fields.open(resource, &path);
            }
        }
        Some(Self { paths, ..fields })
    }

    /// Opens each key of `path` in its parent.
    fn open(&mut self, resource: &GroupResource, path: &FieldPath) {
        // As the CEL joins them, with the dot even for the core group.
        let name = format!("{}.{}", resource.resource, resource.group);
        let open_keys = self.open_keys.entry(name).or_default();
        let keys = path.runs().concat();
        for (depth, key) in keys.iter().enumerate() {
            let parent_keys = &keys[..depth];
            let parent = FieldPath::of_keys(parent_keys).to_string();
            let reads = ["oldObject", "object"].map(|side| paths::read_object(side, parent_keys));
            self.parents.insert(parent.clone(), reads);
            open_keys
                .entry(parent)
                .or_default()
                .insert((*key).to_owned());
        }
    }
}

fn paths_of(mutable: &Mutable, resource: &GroupResource) -> Vec<FieldPath> {
    let annotations = mutable
        .annotations
        .iter()
        .map(|key| FieldPath::of_keys(&["metadata", "annotations", key]));
    let labels = mutable
        .labels
        .iter()
        .map(|key| FieldPath::of_keys(&["metadata", "labels", key]));
    let fields = mutable
        .fields
        .get(&resource.to_string())
        .into_iter()
        .flatten()
        .filter_map(|text| text.parse().ok());
    outermost(annotations.chain(labels).chain(fields))
}

/// A path inside another adds nothing, and would lock its siblings.
fn outermost(paths: impl Iterator<Item = FieldPath>) -> Vec<FieldPath> {
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.dedup_by(|inner, outer| inner.0.starts_with(&outer.0));
    paths
}
