//! What a patch takes away from the parts before it. Follows `kyaml/yaml/merge2` in `kubernetes-sigs/kustomize`.

use crate::document::{Document, Json, JsonMap};

const DIRECTIVE: &str = "$patch";

/// Leaves parts that need only be laid over each other; none if a patch deletes the object.
pub(super) fn settle(parts: Vec<(usize, Document)>) -> Vec<(usize, Document)> {
    let mut settled: Vec<(usize, Document)> = Vec::new();
    for (position, mut patch) in parts {
        if patch.value[DIRECTIVE] == "delete" {
            settled.clear();
            continue;
        }
        if let Some(map) = patch.value.as_object_mut().filter(|_| !settled.is_empty()) {
            let earlier = settled
                .iter_mut()
                .filter_map(|(_, part)| part.value.as_object_mut());
            take_away(map, earlier.collect());
        }
        settled.push((position, patch));
    }
    settled
}

fn take_away(patch: &mut JsonMap, mut earlier: Vec<&mut JsonMap>) {
    if patch
        .remove(DIRECTIVE)
        .is_some_and(|directive| directive == "replace")
    {
        earlier.iter_mut().for_each(|map| map.clear());
    }
    patch.retain(|key, value| {
        if value.is_null() || value[DIRECTIVE] == "delete" {
            earlier.iter_mut().for_each(|map| drop(map.remove(key)));
            return false;
        }
        if let Json::Object(inner) = value {
            let below = earlier
                .iter_mut()
                .filter_map(|map| map.get_mut(key)?.as_object_mut());
            take_away(inner, below.collect());
        }
        true
    });
}
