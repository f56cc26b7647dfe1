//! What Kubernetes adds to OpenAPI: lists with no repeats, and resources inside a resource.
//!
//! Follows `listtype/validation.go` and `objectmeta/validation.go` in
//! `k8s.io/apiextensions-apiserver/pkg/apiserver/schema`.

use std::collections::HashMap;

use super::metadata;
use crate::cel::names;
use crate::document::{Json, JsonExt, JsonMap};
use crate::server::field::{Field, FieldError, Flaw};
use crate::server::schema::{Schema, Topology};
use crate::server::served::{MetadataRules, NameRule};

type Check = fn(&Json, &Schema, &Field<'_>, &mut Vec<FieldError>);

pub(super) fn repeats(object: &Json, schema: &Schema) -> Vec<FieldError> {
    let mut errors = Vec::new();
    walk(object, schema, &Field::Root, check_list, &mut errors);
    errors
}

pub(super) fn embedded_resources(object: &Json, schema: &Schema) -> Vec<FieldError> {
    let mut errors = Vec::new();
    walk(object, schema, &Field::Root, check_embedded, &mut errors);
    errors
}

fn walk(value: &Json, schema: &Schema, at: &Field<'_>, check: Check, errors: &mut Vec<FieldError>) {
    check(value, schema, at, errors);
    for (name, field) in value.entries_at(&[]) {
        if let Some((schema, at)) = entry(schema, at, name) {
            walk(field, schema, &at, check, errors);
        }
    }
    if let Some(of_items) = &schema.items {
        for (index, item) in value.items_at(&[]).iter().enumerate() {
            walk(item, of_items, &at.index(index), check, errors);
        }
    }
}

/// The schema and the path of a property, or of a key of a map.
pub(super) fn entry<'s, 'f>(
    schema: &'s Schema,
    at: &'f Field<'f>,
    name: &'f str,
) -> Option<(&'s Schema, Field<'f>)> {
    match schema.properties.get(name) {
        Some(property) => Some((property, at.child(name))),
        None => Some((
            schema.additional_properties.as_deref()?,
            Field::Key(at, name),
        )),
    }
}

fn check_list(list: &Json, schema: &Schema, at: &Field<'_>, errors: &mut Vec<FieldError>) {
    let items = list.items_at(&[]);
    let identities = match &schema.topology {
        Topology::Set => items.to_vec(),
        Topology::Keyed(keys) => {
            if let Some(index) = items
                .iter()
                .position(|item| !item.is_object() && !item.is_null())
            {
                let detail = "must be an object for an array of list-type map";
                return errors.push(at.index(index).invalid(items[index].clone(), detail));
            }
            items.iter().map(|item| keys_of(item, keys)).collect()
        }
        Topology::Usual | Topology::Atomic => return,
    };
    // Only the first repeat of each is reported.
    let mut counts = HashMap::<_, usize>::new();
    for (index, identity) in identities.iter().enumerate() {
        let count = counts.entry(identity).or_default();
        *count += 1;
        if *count == 2 {
            errors.push(
                at.index(index)
                    .error(Flaw::Duplicate, identity, "")
                    .help("keep one of them"),
            );
        }
    }
}

fn keys_of(item: &Json, keys: &[String]) -> Json {
    let present = keys
        .iter()
        .filter_map(|key| Some((key.clone(), item.get(key)?.clone())));
    present.collect::<JsonMap>().into()
}

fn check_embedded(value: &Json, schema: &Schema, at: &Field<'_>, errors: &mut Vec<FieldError>) {
    if !schema.is_embedded_resource || !value.is_object() {
        return;
    }
    for key in ["apiVersion", "kind"] {
        errors.extend(match value.get(key) {
            None => Some(at.child(key).required("")),
            Some(given) => {
                type_complaint(key, given).map(|why| at.child(key).invalid(given.clone(), &why))
            }
        });
    }
    let Some(given @ Json::Object(_)) = value.get("metadata") else {
        return;
    };
    // It needs no name, and may have any namespace or none.
    let mut named = given.clone();
    named.fill(serde_json::json!({"name": "any"}));
    let rules = MetadataRules {
        name: NameRule::Segment,
        ..MetadataRules::default()
    };
    let has_namespace = !given.text_at(&["namespace"]).is_empty();
    errors.extend(metadata::check(
        &named,
        rules,
        has_namespace,
        &at.child("metadata"),
    ));
}

fn type_complaint(key: &str, value: &Json) -> Option<String> {
    match value.as_str() {
        None => Some("must be a string".to_owned()),
        Some("") => Some("must not be empty".to_owned()),
        Some(version) if key == "apiVersion" => (version.matches('/').count() > 1)
            .then(|| format!("unexpected GroupVersion string: {version}")),
        Some(kind) => {
            let complaints = names::dns_1035_label(&kind.to_lowercase());
            (!complaints.is_empty()).then(|| {
                format!(
                    "may have mixed case, but should otherwise match: {}",
                    complaints.join(",")
                )
            })
        }
    }
}
