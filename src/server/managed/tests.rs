//! Applies between two managers, on a schema with one of each kind of list.

use serde_json::json;

use super::*;
use crate::document::{Json, JsonExt};
use crate::server::Profile;
use crate::server::schema::{Schema, View};

fn apply(stored: &Json, name: &str, spec: Json, is_forced: bool) -> Result<Json, Vec<String>> {
    let step = json!({"type": "object", "properties": {"id": {"type": "string"}, "n": {"type": "integer"}}});
    let schema = Schema::from_open_api(
        &json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {
            "size": {"type": "integer"},
            "tags": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
            "steps": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"], "items": step},
        }}}}),
    );
    let updater = Updater {
        view: View::of_resource(Some(&schema), <&Profile>::default().built_in),
        api_version: "example.com/v1".to_owned(),
        out_of_reach: &[],
    };
    let writer = Manager {
        name: name.to_owned(),
        updated: None,
        subresource: String::new(),
    };
    let (managers, applied) = (
        Managers::of(stored).unwrap(),
        json!({"kind": "Pump", "spec": spec}),
    );
    let merged = updater.apply(stored, &applied, managers, &writer, is_forced);
    merged.map_err(|conflicts| {
        conflicts
            .iter()
            .map(|one| format!("{} {} {}", one.owner, one.field, one.path))
            .collect()
    })
}

fn first(spec: Json) -> Json {
    apply(&json!({}), "flux", spec, false).unwrap()
}

#[test]
fn a_field_that_its_only_owner_leaves_out_is_removed() {
    let stored = first(json!({"size": 1, "tags": ["a", "b"]}));
    let shared = apply(&stored, "mara", json!({"tags": ["b", "c"]}), false).unwrap();
    assert_eq!(shared["spec"], json!({"size": 1, "tags": ["a", "b", "c"]}));
    let emptied = apply(&shared, "flux", json!({}), false).unwrap();
    assert_eq!(emptied["spec"], json!({"tags": ["b", "c"]}));
}

#[test]
fn changing_what_another_owns_conflicts_unless_it_is_forced() {
    let stored = first(json!({"steps": [{"id": "fill", "n": 1}]}));
    let change = json!({"steps": [{"id": "heat"}, {"id": "fill", "n": 2}]});
    let conflicts = apply(&stored, "mara", change.clone(), false).unwrap_err();
    assert_eq!(
        conflicts,
        [r#""flux" .spec.steps[id="fill"].n spec.steps[1].n"#]
    );

    let forced = apply(&stored, "mara", change.clone(), true).unwrap();
    assert_eq!(forced["spec"], change);
    let of_flux = &forced.items_at(&["metadata", "managedFields"])[0]["fieldsV1"];
    assert_eq!(
        *of_flux,
        json!({"f:spec": {"f:steps": {r#"k:{"id":"fill"}"#: {".": {}, "f:id": {}}}}})
    );
}

#[test]
fn applied_items_take_their_order_and_the_others_keep_their_neighbours() {
    let stored = first(json!({"tags": ["a", "x", "b", "y"]}));
    let merged = apply(&stored, "mara", json!({"tags": ["b", "a", "z"]}), false).unwrap();
    assert_eq!(merged["spec"]["tags"], json!(["x", "b", "y", "a", "z"]));
}
