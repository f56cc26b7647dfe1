//! The stage in which the storage layer prepares an object: its status, its generation and the
//! server's own metadata.
//!
//! Follows `BeforeCreate` and `BeforeUpdate` in `k8s.io/apiserver/pkg/registry/rest`.

mod gated;
pub(super) mod scale;
mod strategy;

use serde_json::json;

use super::write::{Depth, Passed, Write};
use crate::document::{Code, Json, JsonExt};
use crate::server::field::Field;
use crate::server::kinds::Kinds;
use crate::server::namespace;
use crate::server::request::Operation;
use crate::server::served::{Definition, Served};
use crate::server::stand_ins::{NAME_SUFFIX, NOW, UID};
use crate::server::status::{Reason, Refusal};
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

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    if write.request.operation == Operation::Update && write.asking.depth == Depth::Whole {
        require_preconditions(write)?;
        require_no_deletion(write)?;
    }
    let storage = Storage::new(&write.served, &write.cluster.kinds);
    let request = &mut write.request;
    let (object, stored) = (&mut request.object.json, &mut request.old_object.json);
    if let Some(kind) = write.served.built_in_kind() {
        let version = write.cluster.kinds.profile.version;
        gated::drop_fields(kind, object, stored, version);
        gated::fill_fields(kind, object, version);
    }
    match (request.operation, request.subresource.as_str()) {
        (Operation::Create, "") => {
            storage.before_create(object, &write.draft.manifest.value);
            if write.served.built_in_kind() == Some("CertificateSigningRequest") {
                strategy::name_the_requester(object, &request.user);
            }
            let name = object.text_at(&["metadata", "name"]).to_owned();
            request.set_name(name);
        }
        (Operation::Update, "scale") => {
            (**object, **stored) = scale::update(object, stored, &write.parent)
        }
        (Operation::Update, subresource) => storage.before_update(object, stored, subresource),
        _ => {}
    }
    Ok(())
}

/// An update that names a `uid` or a `resourceVersion` is meant for that one, and no other.
fn require_preconditions(write: &Write<'_, '_>) -> Passed<'static> {
    let (request, manifest) = (&write.request, write.draft.manifest);
    for key in ["uid", "resourceVersion"] {
        let path = ["metadata", key];
        let (sent, stored) = (
            request.object.json.text_at(&path),
            write.draft.target().value.text_at(&path),
        );
        if sent.is_empty() || stored.is_empty() || sent == stored {
            continue;
        }
        let message =
            format!("`metadata.{key}` is `{sent}`, and that of the stored object `{stored}`");
        let error = manifest.error(Code::InvalidObject, path, message);
        return Err(Refusal::of_problem(
            Reason::Conflict,
            error.help("remove it from the manifest"),
        )
        .into());
    }
    Ok(())
}

/// Only a delete starts a deletion.
fn require_no_deletion(write: &Write<'_, '_>) -> Passed<'static> {
    let (request, metadata) = (&write.request, Field::Root.child("metadata"));
    let mut errors = Vec::new();
    for key in ["deletionTimestamp", "deletionGracePeriodSeconds"] {
        let [sent, stored] =
            [&request.object, &request.old_object].map(|body| body.json.at(&["metadata", key]));
        if !sent.is_null() && stored.is_null() {
            errors.push(
                metadata
                    .child(key)
                    .invalid(sent.clone(), "field is immutable"),
            );
        }
    }
    if errors.is_empty() || !request.subresource.is_empty() {
        return Ok(());
    }
    Err(Refusal::invalid(request, &errors, write.draft.manifest).into())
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
    pub(super) fn separates_status(&self) -> bool {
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
        let status = match self.strategy.first_status {
            Some(first_status) => first_status(object),
            None => self.empty_status(),
        };
        object.fill(json!({"status": status}));
    }

    fn empty_status(&self) -> Json {
        let mut empty = json!({});
        // Nothing in an empty object can be unfit.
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
        for field in self.strategy.assigned {
            copy_if_absent(object, stored, field);
        }
        (self.strategy.update)(object, stored);
        let is_counted = self.strategy.counts_generations && subresource != "status";
        if is_counted && self.is_new_generation(object, stored) {
            let last = stored.at(&["metadata", "generation"]).as_i64().unwrap_or(0);
            object["metadata"]["generation"] = last.saturating_add(1).into();
        }
    }

    /// Each endpoint of a resource changes only its own part.
    fn keep_what_is_out_of_reach(&self, object: &mut Json, stored: &Json, subresource: &str) {
        match subresource {
            "" if self.separates_status() => copy(object, stored, &["status"]),
            "" => {}
            "status" if self.served.built_in_kind().is_some() => {
                copy(object, stored, &["spec"]);
                for field in self.strategy.fixed_for_status {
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
        let mut counted_metadata = self.strategy.counted_metadata.iter();
        if counted_metadata.any(|field| object.at(field) != stored.at(field)) {
            return true;
        }
        let mut parts = keys(object).chain(keys(stored));
        parts.any(|part| self.is_counted(part) && object.get(part) != stored.get(part))
    }

    /// A custom resource with no status subresource counts a change of its status too.
    fn is_counted(&self, part: &str) -> bool {
        match part {
            "metadata" => false,
            "status" => !self.separates_status(),
            _ => true,
        }
    }
}

fn keys(object: &Json) -> impl Iterator<Item = &String> {
    object.as_object().into_iter().flat_map(|map| map.keys())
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

/// Where both have a map at `field`, this goes for each key in it.
fn copy_if_absent(to: &mut Json, from: &Json, field: &[&str]) {
    let mut nested = from.at(field).clone();
    if nested.is_null() {
        return;
    }
    for key in field.iter().rev() {
        nested = json!({*key: nested});
    }
    to.fill(nested);
}

fn change_only(object: &mut Json, stored: &Json, field: &[&str]) {
    let sent = std::mem::replace(object, stored.clone());
    copy(object, &sent, &["metadata", "managedFields"]);
    copy(object, &sent, field);
}

#[cfg(test)]
mod tests {
    use crate::server::stages::testing::{created, manifest, pump, updated};

    #[test]
    fn a_create_cannot_set_its_status_or_the_servers_metadata() {
        let object = created(&pump(
            "{metadata: {generation: 9, resourceVersion: '9'}, status: {a: 1}}",
        ));
        assert_eq!(object["metadata"]["generation"], 1);
        assert_eq!(object["metadata"].get("resourceVersion"), None);
        assert_eq!(object.get("status"), None);
    }

    #[test]
    fn each_endpoint_changes_only_its_own_part() {
        let old = pump("{spec: {count: 1}, status: {count: 1}}");
        let new = pump("{spec: {count: 2}, status: {count: 2}}");
        for (subresource, spec, status, generation) in [("", 2, 1, 2), ("status", 1, 2, 1)] {
            let object = updated(&old, &new, subresource);
            assert_eq!(object["spec"]["count"], spec);
            assert_eq!(object["status"]["count"], status);
            assert_eq!(object["metadata"]["generation"], generation);
        }
    }

    #[test]
    fn an_annotation_is_a_new_generation_only_of_a_deployment() {
        for (kind, generation) in [("Deployment", 2), ("StatefulSet", 1)] {
            let old = manifest("apps/v1", kind, "{}");
            let new = manifest("apps/v1", kind, "metadata: {annotations: {a: b}}");
            let object = updated(&old, &new, "");
            assert_eq!(object["metadata"]["generation"], generation, "{kind}");
        }
    }
}
