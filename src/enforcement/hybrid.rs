//! Which keys of a hybrid object may change, parent by parent.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::paths;
use crate::enforcement::values::{FieldPath, Mutable};
use crate::server::GroupResource;

/// The server changes these itself.
const IGNORED_METADATA: [&str; 2] = ["generation", "managedFields"];

#[derive(Clone, Debug, Serialize)]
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
        let (mut open_keys, mut parents) = (BTreeMap::new(), BTreeMap::new());
        for (resource, own) in &paths {
            let ignored = IGNORED_METADATA.map(|key| FieldPath::of_keys(&["metadata", key]));
            let open: &mut BTreeMap<_, BTreeSet<_>> = open_keys
                .entry(format!("{}.{}", resource.resource, resource.group))
                .or_default();
            for path in outermost(own.iter().cloned().chain(ignored)) {
                let keys = path.runs().concat();
                for (depth, key) in keys.iter().enumerate() {
                    let parent = FieldPath::of_keys(&keys[..depth]).to_string();
                    parents.entry(parent.clone()).or_insert_with(|| {
                        ["oldObject", "object"].map(|side| paths::read_object(side, &keys[..depth]))
                    });
                    open.entry(parent).or_default().insert((*key).to_owned());
                }
            }
        }
        Some(Self {
            open_keys,
            parents,
            paths,
        })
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
