//! The stage in which the storage layer prepares an object: its status, its generation and the
//! server's own metadata.
//!
//! Follows `BeforeCreate` and `BeforeUpdate` in `k8s.io/apiserver/pkg/registry/rest`.

mod scale;
mod strategy;

use serde_json::json;

use super::write::{Passed, Write};
use crate::document::{Json, JsonExt};
use crate::server::kinds::Kinds;
use crate::server::namespace;
use crate::server::request::Operation;
use crate::server::served::{Definition, Served};
use crate::server::stand_ins::{NAME_SUFFIX, NOW, UID};
use strategy::Strategy;

/// The metadata that a client cannot set.
const SERVER_OWNED: &[&str] = &[
    "uid",
    "creationTimestamp",
    "resourceVersion",
    "generation",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];
/// With its suffix, a generated name fits a DNS label.
const LONGEST_PREFIX: usize = 58;

pub(super) fn run(write: &mut Write<'_>) -> Passed {
    let storage = Storage::new(&write.served, &write.cluster.kinds);
    let request = &mut write.request;
    let (object, stored) = (&mut request.object.json, &mut request.old_object.json);
    match (request.operation, request.subresource.as_str()) {
        (Operation::Create, "") => {
            storage.before_create(object, &write.draft.manifest.value);
            let name = object.text_at(&["metadata", "name"]).to_owned();
            request.set_name(name);
        }
        (Operation::Update, "scale") => {
            (*object, *stored) = scale::update(object, stored, &write.parent)
        }
        (Operation::Update, subresource) => storage.before_update(object, stored, subresource),
        _ => {}
    }
    Ok(())
}

/// Where the objects of one resource are kept.
pub(super) struct Storage<'s> {
    served: &'s Served,
    kinds: &'s Kinds,
    strategy: Strategy,
}

impl<'s> Storage<'s> {
    pub(super) fn new(served: &'s Served, kinds: &'s Kinds) -> Self {
        Self {
            served,
            kinds,
            strategy: strategy::of(served),
        }
    }

    /// Whether status is written apart from the rest.
    fn separates_status(&self) -> bool {
        match &self.served.definition {
            Definition::BuiltIn(name) => {
                let go_type = self.kinds.profile.built_in.go_type(name);
                go_type.is_some_and(|found| found.schema.properties.contains_key("status"))
                    && !self.strategy.takes_status
            }
            Definition::Custom(crd) => crd
                .version(&self.served.resource.version)
                .at(&["subresources", "status"])
                .is_object(),
            Definition::NamedInRule | Definition::Unnamed => false,
        }
    }

    fn before_create(&self, object: &mut Json, written: &Json) {
        object
            .map_at(&["metadata"])
            .retain(|key, _| !SERVER_OWNED.contains(&key.as_str()));
        generate_name(object);
        self.reset_status(object);
        self.complete(object);
        // A Job that takes its labels from its template shares the very map, and so gets the
        // generated ones too.
        if self.served.built_in_kind() == Some("Job") && !has_labels(written) && has_labels(object)
        {
            object["metadata"]["labels"] = object
                .at(&["spec", "template", "metadata", "labels"])
                .clone();
        }
    }

    /// Adds to an object that was typed by hand what it would have got when it was created. A
    /// status that it has stays.
    pub(super) fn as_created(&self, object: &mut Json, has_status: bool) {
        match self.served.built_in_kind().filter(|_| !has_status) {
            Some("CustomResourceDefinition") => {
                object["status"] =
                    strategy::definition_status(object, object.at(&["spec", "names"]));
            }
            Some(_) => self.reset_status(object),
            None => {}
        }
        self.complete(object);
    }

    /// Adds what every stored object has.
    pub(super) fn as_stored(&self, object: &mut Json) {
        object.fill(json!({"metadata": {"resourceVersion": "1"}}));
        if self.served.built_in_kind() == Some("Namespace") {
            namespace::complete(object);
        }
    }

    fn reset_status(&self, object: &mut Json) {
        if !self.separates_status() {
            return;
        }
        object.map_at(&[]).remove("status");
        if self.served.built_in_kind().is_none() {
            return;
        }
        let status = self
            .strategy
            .first_status
            .map_or_else(|| self.empty_status(), |of| of(object));
        object.fill(json!({"status": status}));
    }

    fn empty_status(&self) -> Json {
        let mut empty = json!({});
        self.kinds.decode(self.served, &mut empty);
        empty["status"].take()
    }

    fn complete(&self, object: &mut Json) {
        let generation = self.strategy.counts_generations.then_some(1);
        object.fill(
            json!({"metadata": {"uid": UID, "creationTimestamp": NOW, "generation": generation}}),
        );
        (self.strategy.complete)(object);
    }

    fn before_update(&self, object: &mut Json, stored: &Json, subresource: &str) {
        self.keep_what_is_out_of_reach(object, stored, subresource);
        for key in SERVER_OWNED {
            copy(object, stored, &["metadata", key]);
        }
        for field in [&["metadata", "managedFields"][..]]
            .iter()
            .chain(self.strategy.assigned)
        {
            copy_if_absent(object, stored, field);
        }
        (self.strategy.update)(object, stored);
        if self.strategy.counts_generations
            && subresource != "status"
            && self.is_new_generation(object, stored)
        {
            let next = stored
                .at(&["metadata", "generation"])
                .as_i64()
                .unwrap_or(0)
                .saturating_add(1);
            object
                .map_at(&["metadata"])
                .insert("generation".to_owned(), next.into());
        }
    }

    /// Each endpoint of a resource changes only its own part.
    fn keep_what_is_out_of_reach(&self, object: &mut Json, stored: &Json, subresource: &str) {
        match subresource {
            "" if self.separates_status() => copy(object, stored, &["status"]),
            "" => {}
            "status" if self.served.built_in_kind().is_some() => {
                for field in [&["spec"][..]].iter().chain(self.strategy.fixed_for_status) {
                    copy(object, stored, field);
                }
            }
            "ephemeralcontainers" => change_only(object, stored, &["spec", "ephemeralContainers"]),
            "resize" => change_only(object, stored, &["spec", "containers"]),
            "finalize" => copy(object, stored, &["status"]),
            _ => change_only(object, stored, &["status"]),
        }
    }

    fn is_new_generation(&self, object: &Json, stored: &Json) -> bool {
        let uncounted: &[&str] = if self.separates_status() {
            &["metadata", "status"]
        } else {
            &["metadata"]
        };
        let mut keys = [object, stored]
            .into_iter()
            .filter_map(Json::as_object)
            .flat_map(|map| map.keys());
        keys.any(|key| !uncounted.contains(&key.as_str()) && object.get(key) != stored.get(key))
            || self
                .strategy
                .counted_metadata
                .iter()
                .any(|field| object.at(field) != stored.at(field))
    }
}

fn generate_name(object: &mut Json) {
    let prefix = object.text_at(&["metadata", "generateName"]);
    if !prefix.is_empty() {
        let name = format!(
            "{}{NAME_SUFFIX}",
            &prefix[..prefix.floor_char_boundary(LONGEST_PREFIX)]
        );
        object.fill(json!({"metadata": {"name": name}}));
    }
}

fn has_labels(object: &Json) -> bool {
    object
        .at(&["metadata", "labels"])
        .as_object()
        .is_some_and(|labels| !labels.is_empty())
}

/// Sets `field` to what `from` has there, or removes it.
fn copy(to: &mut Json, from: &Json, field: &[&str]) {
    let Some((key, parents)) = field.split_last() else {
        return;
    };
    match from.at(parents).get(key) {
        Some(value) => to.map_at(parents).insert((*key).to_owned(), value.clone()),
        None => to.map_at(parents).remove(*key),
    };
}

fn copy_if_absent(to: &mut Json, from: &Json, field: &[&str]) {
    let nested = field
        .iter()
        .rev()
        .fold(from.at(field).clone(), |inner, key| json!({*key: inner}));
    if !from.at(field).is_null() {
        to.fill(nested);
    }
}

fn change_only(object: &mut Json, stored: &Json, field: &[&str]) {
    let sent = std::mem::replace(object, stored.clone());
    copy(object, &sent, field);
}
