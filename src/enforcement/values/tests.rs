use crate::document::Result;
use serde_json::json;

use super::*;
use crate::document::JsonExt;
use crate::document::{Json, Problems};

fn merged(sets: &[(SetFlag, &str)]) -> Result<Json> {
    let sets = sets
        .iter()
        .map(|(flag, text)| (*flag, (*text).to_owned()))
        .collect();
    Layers {
        sets,
        ..Layers::default()
    }
    .merge(&mut Problems::default())
    .map(|layered| layered.merged)
}

#[test]
fn each_form_of_set_reads_its_value_as_helm_does() {
    for (flag, text, expected) in [
        (
            SetFlag::Typed,
            r"a.b\.c=TRUE,a.d=007,a.e=-7,a.f=1.5",
            json!({"b.c": true, "d": "007", "e": -7, "f": "1.5"}),
        ),
        (
            SetFlag::Typed,
            "a[1].b={x,2},a[2][0]=null",
            json!([null, {"b": ["x", 2]}, [null]]),
        ),
        (SetFlag::Typed, "a=", json!("")),
        (SetFlag::String, "a={1,true}", json!(["1", "true"])),
        (
            SetFlag::Json,
            r#"a.b=[1.0, "x,y"] ,a.c="#,
            json!({"b": [1, "x,y"], "c": null}),
        ),
        (SetFlag::Json, r#" {"a": {"b": 1}}"#, json!({"b": 1})),
        (SetFlag::Literal, r"a.b=x,y=\z", json!({"b": r"x,y=\z"})),
    ] {
        assert_eq!(merged(&[(flag, text)]).unwrap()["a"], expected, "{text}");
    }
}

#[test]
fn what_helm_refuses_is_refused() {
    for text in [
        "a",
        "a=1,b",
        "a..b=1",
        "a[x]=1",
        "a[-1]=1",
        "a[65537]=1",
        "a[0]b=1",
        "a={1",
        "a=1,a.b=2",
        "a.b=1,a[0]=2",
    ] {
        assert!(merged(&[(SetFlag::Typed, text)]).is_err(), "{text}");
    }
}

#[test]
fn precedence_goes_by_the_kind_of_flag_and_not_by_position() {
    let all = [
        (SetFlag::Literal, "a=literal"),
        (SetFlag::Typed, "a=set,b=set"),
        (SetFlag::Json, "b=1,c=1"),
    ];
    let values = merged(&all).unwrap();
    assert_eq!(
        [&values["a"], &values["b"], &values["c"]],
        [&json!("literal"), &json!("set"), &json!(1)]
    );
}

#[test]
fn null_deletes_a_default_and_leaves_its_siblings() {
    let values = merged(&[(
        SetFlag::Typed,
        "gitopsEnforcement.reconciler.serviceAccount.name=null",
    )])
    .unwrap();
    assert_eq!(
        values.at(&[ROOT_KEY, "reconciler", "serviceAccount"]),
        &json!({"namespace": "flux-system"})
    );
}

#[test]
fn a_field_path_prints_as_it_parses() {
    for text in [
        "spec",
        "spec.containers[*].image",
        r#"spec.tags["TIC.101"].limit"#,
        "a[*][*]",
    ] {
        assert_eq!(text.parse::<FieldPath>().unwrap().to_string(), text);
    }
    for text in [
        "",
        ".spec",
        "spec.",
        "spec..a",
        "spec.a[0]",
        "[*]",
        "spec.*",
        "object.spec",
        "spec[\"a",
    ] {
        assert!(text.parse::<FieldPath>().is_err(), "{text}");
    }
}
