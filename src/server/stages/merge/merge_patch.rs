//! A JSON merge patch. Unlike RFC 7386, the server drops nulls inside the items of a new list too.
//!
//! Follows `merge.go` in `gopkg.in/evanphx/json-patch.v4`.

use crate::document::Json;

pub(super) fn apply(target: &mut Json, patch: &Json) {
    let Json::Object(fields) = target else {
        *target = without_nulls(patch);
        return;
    };
    let Json::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(key);
        } else {
            apply(fields.entry(key).or_insert(Json::Null), change);
        }
    }
}

fn without_nulls(value: &Json) -> Json {
    match value {
        Json::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key, without_nulls(field)))
            .collect(),
        Json::Array(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_null_removes_a_field_even_inside_a_list() {
        let mut object = json!({"kept": 1, "gone": 2, "list": [1]});
        super::apply(
            &mut object,
            &json!({"gone": null, "list": [{"a": null, "b": 1}, null]}),
        );
        assert_eq!(object, json!({"kept": 1, "list": [{"b": 1}, null]}));
    }
}
