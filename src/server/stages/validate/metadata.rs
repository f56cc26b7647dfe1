//! The rules for `metadata`, which every kind shares.
//!
//! Follows `k8s.io/apimachinery/pkg/api/validation/objectmeta.go`.

use std::collections::BTreeSet;

use crate::cel::{go_quote, names};
use crate::document::{Json, JsonExt};
use crate::server::field::{Field, FieldError, Flaw, escaped_for_html};
use crate::server::served::{MetadataRules, NameRule};

const MOST_ANNOTATION_BYTES: usize = 256 << 10;
const ORPHAN: &str = "orphan";
const FOREGROUND: &str = "foregroundDeletion";

pub(super) fn check(
    metadata: &Json,
    rules: MetadataRules,
    is_namespaced: bool,
    at: &Field<'_>,
) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let prefix = metadata.text_at(&["generateName"]);
    if !prefix.is_empty() {
        errors.extend(each(
            &at.child("generateName"),
            prefix,
            rules.name.of_prefix(prefix),
        ));
    }
    match metadata.text_at(&["name"]) {
        "" => errors.push(
            at.child("name")
                .required("name or generateName is required"),
        ),
        name => errors.extend(each(&at.child("name"), name, rules.name.of_name(name))),
    }
    if is_namespaced {
        let namespace = metadata.text_at(&["namespace"]);
        errors.extend(each(
            &at.child("namespace"),
            namespace,
            names::dns_label(namespace),
        ));
    }
    if let Some(generation @ ..0) = metadata.at(&["generation"]).as_i64() {
        errors.push(
            at.child("generation")
                .invalid(generation, "must be greater than or equal to 0"),
        );
    }
    errors.extend(changeable(metadata, at));
    errors.extend(finalizers(metadata, rules, &at.child("finalizers")));
    errors
}

pub(super) fn check_update(metadata: &Json, old: &Json, at: &Field<'_>) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let added = added_finalizers(metadata, Some(old));
    if !old.at(&["deletionTimestamp"]).is_null() && !added.is_empty() {
        let quoted: Vec<_> = added.into_iter().map(go_quote).collect();
        let detail = format!(
            "no new finalizers can be added if the object is being deleted, found new finalizers []string{{{}}}",
            quoted.join(", ")
        );
        errors.push(
            at.child("finalizers")
                .error(Flaw::Forbidden, &Json::Null, &detail),
        );
    }
    errors.extend(changeable(metadata, at));
    errors
}

impl NameRule {
    fn of_name(self, name: &str) -> Vec<String> {
        match self {
            Self::Subdomain => names::dns_subdomain(name),
            Self::Label => names::dns_label(name),
            Self::LetterLabel => names::dns_1035_label(name),
            Self::Segment => names::path_segment(name),
        }
    }

    /// A prefix may end in a dash. The server hides the character before it too.
    fn of_prefix(self, prefix: &str) -> Vec<String> {
        match prefix.strip_suffix('-') {
            _ if self == Self::Segment => self.of_name(&format!("{prefix}a")),
            Some(rest) if !rest.is_empty() => self.of_name(&format!(
                "{}a",
                &rest[..rest.floor_char_boundary(rest.len() - 1)]
            )),
            _ => self.of_name(prefix),
        }
    }
}

fn each(at: &Field<'_>, value: &str, complaints: Vec<String>) -> Vec<FieldError> {
    complaints
        .iter()
        .map(|why| at.invalid(value, why))
        .collect()
}

/// What both a create and an update check.
fn changeable(metadata: &Json, at: &Field<'_>) -> Vec<FieldError> {
    let (mut errors, labels, annotations) =
        (Vec::new(), at.child("labels"), at.child("annotations"));
    for (key, value) in metadata.entries_at(&["labels"]) {
        let value = value.text_at(&[]);
        let found = [
            each(&labels, key, names::qualified_name(key)),
            each(&labels, value, names::label_value(value)),
        ];
        errors.extend(found.into_iter().flatten().map(|error| error.at_key(key)));
    }
    let mut bytes = 0;
    for (key, value) in metadata.entries_at(&["annotations"]) {
        let found = each(
            &annotations,
            key,
            names::qualified_name(&key.to_lowercase()),
        );
        errors.extend(found.into_iter().map(|error| error.at_key(key)));
        bytes += key.len() + value.text_at(&[]).len();
    }
    if bytes > MOST_ANNOTATION_BYTES {
        errors.push(annotations.too_long(MOST_ANNOTATION_BYTES));
    }
    errors.extend(owners(
        metadata.items_at(&["ownerReferences"]),
        &at.child("ownerReferences"),
    ));
    errors
}

fn owners(owners: &[Json], at: &Field<'_>) -> Vec<FieldError> {
    let (mut errors, mut controller) = (Vec::new(), None);
    for owner in owners {
        let api_version = owner.text_at(&["apiVersion"]);
        if api_version.is_empty()
            || api_version.ends_with('/')
            || api_version.matches('/').count() > 1
        {
            errors.push(
                at.child("apiVersion")
                    .invalid(api_version, "version must not be empty"),
            );
        }
        for key in ["kind", "name", "uid"]
            .into_iter()
            .filter(|key| owner.text_at(&[key]).is_empty())
        {
            errors.push(at.child(key).invalid("", "must not be empty"));
        }
        if api_version == "v1" && owner.text_at(&["kind"]) == "Event" {
            errors.push(with_owners(
                at,
                &owner_text(owner),
                "/v1, Kind=Event is disallowed from being an owner",
            ));
        }
        if owner.at(&["controller"]) != true {
            continue;
        }
        let name = format!("{}/{}", owner.text_at(&["kind"]), owner.text_at(&["name"]));
        let Some(first) = &controller else {
            controller = Some(name);
            continue;
        };
        let all: Vec<_> = owners.iter().map(owner_text).collect();
        let detail = format!(
            "Only one reference can have Controller set to true. Found \"true\" in references for {first} and {name}"
        );
        errors.push(with_owners(at, &format!("[{}]", all.join(",")), &detail));
    }
    errors
}

/// Go writes a struct's fields in the order in which they are declared.
fn owner_text(owner: &Json) -> String {
    let keys = [
        "apiVersion",
        "kind",
        "name",
        "uid",
        "controller",
        "blockOwnerDeletion",
    ];
    let fields = keys
        .iter()
        .filter_map(|key| Some(format!("\"{key}\":{}", owner.get(key)?)));
    escaped_for_html(format!("{{{}}}", fields.collect::<Vec<_>>().join(",")))
}

fn with_owners(at: &Field<'_>, shown: &str, detail: &str) -> FieldError {
    FieldError {
        body: format!("Invalid value: {shown}: {detail}"),
        ..at.invalid("", "")
    }
}

fn finalizers(metadata: &Json, rules: MetadataRules, at: &Field<'_>) -> Vec<FieldError> {
    let (all, mut errors): (Vec<_>, _) = (metadata.texts_at(&["finalizers"]).collect(), Vec::new());
    for name in &all {
        errors.extend(each(at, name, names::qualified_name(name)));
    }
    if all.contains(&ORPHAN) && all.contains(&FOREGROUND) {
        errors.push(at.invalid(
            all.clone(),
            &format!("finalizer {ORPHAN} and {FOREGROUND} cannot be both set"),
        ));
    }
    for (index, name) in all.iter().enumerate() {
        if rules.wants_qualified_finalizers && lacks_domain(name) {
            let detail = "name is neither a standard finalizer name nor is it fully qualified";
            errors.push(at.index(index).invalid(*name, detail));
        }
    }
    errors
}

fn lacks_domain(finalizer: &str) -> bool {
    !finalizer.contains('/') && ![ORPHAN, FOREGROUND, "kubernetes"].contains(&finalizer)
}

fn added_finalizers<'m>(metadata: &'m Json, old: Option<&'m Json>) -> BTreeSet<&'m str> {
    let before = old
        .iter()
        .flat_map(|old| old.texts_at(&["finalizers"]))
        .collect();
    &metadata.texts_at(&["finalizers"]).collect::<BTreeSet<_>>() - &before
}

/// What the client is told of a custom resource's new finalizers.
pub(super) fn finalizer_warnings(metadata: &Json, old: Option<&Json>) -> Vec<String> {
    let mut warnings = Vec::new();
    for name in added_finalizers(metadata, old)
        .into_iter()
        .filter(|name| lacks_domain(name))
    {
        let with_path = if name.contains('.') {
            " including a path (/)"
        } else {
            ""
        };
        warnings.push(format!(
            "metadata.finalizers: {}: prefer a domain-qualified finalizer name{with_path} \
             to avoid accidental conflicts with other finalizer writers",
            go_quote(name)
        ));
    }
    warnings
}
