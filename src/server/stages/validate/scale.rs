//! The checks of a Scale, and of the fields of a custom resource that its Scale is made from.
//!
//! Follows `ValidateScaleSpec` and `ValidateScaleStatus` in
//! `k8s.io/apiextensions-apiserver/pkg/registry/customresource/validator.go`.

use crate::document::{Json, JsonExt, KeyPath, Problems};
use crate::server::field::{Field, FieldError, go_type_of, shown};
use crate::server::request::Request;
use crate::server::stages::fetch;
use crate::server::stages::write::Write;

pub(super) const SELECTOR: &str = "labelSelectorPath";

/// The update of a custom resource that a write to its `scale` comes to, and that its schema judges.
pub(super) fn of_parent(write: &Write<'_, '_>) -> Option<Request> {
    let path = write
        .parent
        .scale_path("specReplicasPath")
        .filter(|_| write.request.subresource == "scale")?;
    // The stage that fetched it has reported what is wrong with it.
    let stored = fetch::stored(
        write.draft.old?,
        &write.parent,
        &write.cluster.kinds,
        &mut Problems::default(),
    )
    .ok()?;
    let keys: Vec<_> = path.split('.').skip(1).collect();
    let (key, parents) = keys.split_last()?;
    let count = write
        .request
        .object
        .json
        .at(&["spec", "replicas"])
        .as_i64()
        .unwrap_or(0);
    let mut object = stored.clone();
    object
        .map_at(parents)
        .insert((*key).to_owned(), count.into());
    Some(Request {
        kind: write.parent.kind.clone(),
        subresource: String::new(),
        object: object.into(),
        old_object: stored.into(),
        ..write.request.clone()
    })
}

pub(super) fn check_count(scale: &Json) -> Option<FieldError> {
    let count = scale
        .at(&["spec", "replicas"])
        .as_i64()
        .filter(|count| *count < 0)?;
    Some(
        Field::Root
            .child("spec")
            .child("replicas")
            .invalid(count, "must be greater than or equal to 0"),
    )
}

/// `path`, such as `.spec.size`, is what the CRD gives for `setting`.
pub(super) fn check_path(object: &Json, setting: &str, path: &str) -> Option<FieldError> {
    let (zero, wanted) = if setting == SELECTOR {
        (Json::from(""), "string")
    } else {
        (0.into(), "int64")
    };
    let (mut value, mut keys, mut name) = (object, KeyPath::ROOT, String::new());
    let mut unfit = None;
    for key in path.split('.').skip(1) {
        name += &format!(".{key}");
        match value {
            Json::Null => return None,
            Json::Object(map) => (value, keys) = (map.get(key)?, keys.key(key)),
            _ => {
                unfit = Some("map[string]interface{}");
                break;
            }
        }
    }
    let (bad, detail) = match (
        unfit.or((go_type_of(value) != wanted).then_some(wanted)),
        value.as_i64(),
    ) {
        (Some(wanted), _) => {
            let (found, of) = (printed(value), go_type_of(value));
            (
                zero,
                format!("{name} accessor error: {found} is of the type {of}, expected {wanted}"),
            )
        }
        (None, Some(..0)) => (value.clone(), "should be a non-negative integer".to_owned()),
        (None, Some(count)) if count > i32::MAX.into() => (
            value.clone(),
            format!("should be less than or equal to {}", i32::MAX),
        ),
        (None, _) => return None,
    };
    Some(FieldError {
        path: Some(keys),
        ..Field::Root.child(path).invalid(bad, &detail)
    })
}

/// Go's `%v`.
fn printed(value: &Json) -> String {
    match value {
        Json::Null => "<nil>".to_owned(),
        Json::String(text) => text.clone(),
        Json::Array(items) => format!(
            "[{}]",
            items.iter().map(printed).collect::<Vec<_>>().join(" ")
        ),
        Json::Object(map) => {
            let entries: Vec<_> = map
                .iter()
                .map(|(key, value)| format!("{key}:{}", printed(value)))
                .collect();
            format!("map[{}]", entries.join(" "))
        }
        Json::Bool(_) | Json::Number(_) => shown(value),
    }
}
