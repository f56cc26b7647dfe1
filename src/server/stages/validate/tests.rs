//! A custom resource with one of each check. The texts are those of kube-apiserver 1.34.

use crate::server::Decision;
use crate::server::stages::testing::{ask, manifest, server_with_schema};

const SPEC: &str = "
type: object
required: [mode]
x-kubernetes-validations:
  - {rule: '!has(self.low) || self.low <= self.high', fieldPath: .low, messageExpression: \"'above ' + string(self.high)\"}
properties:
  mode:
    type: string
    enum: [auto, manual]
    x-kubernetes-validations: [{rule: self == oldSelf, reason: FieldValueForbidden, message: is fixed}]
  low: {type: integer, minimum: 0}
  high: {type: integer, default: 10}
  hold: {type: string, format: duration, x-kubernetes-validations: [{rule: \"self < duration('1h')\"}]}
  tags: {type: array, x-kubernetes-list-type: set, items: {type: string, maxLength: 3}}
  port: {x-kubernetes-int-or-string: true}
  source: {type: object, oneOf: [{required: [a]}, {required: [b]}], properties: {a: {type: string}, b: {type: string}}}
";

fn complaints(old: Option<&str>, new: &str) -> Vec<String> {
    let whole = |spec| manifest("example.com/v1", "Valve", &format!("{{spec: {spec}}}"));
    let server = server_with_schema(SPEC);
    match ask(&server, old.map(whole).as_deref(), &whole(new)).decision {
        Decision::Invalid(refusal) => refusal
            .problems
            .into_iter()
            .map(|problem| problem.message)
            .collect(),
        Decision::Unmatched => Vec::new(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_check_complains_in_the_servers_words() {
    for (spec, complaint) in [
        ("{}", "spec.mode: Required value"),
        (
            "{mode: Auto}",
            r#"spec.mode: Unsupported value: "Auto": supported values: "auto", "manual""#,
        ),
        (
            "{mode: auto, low: five}",
            r#"spec.low: Invalid value: "string": spec.low in body must be of type integer: "string""#,
        ),
        (
            "{mode: auto, low: -1}",
            "spec.low: Invalid value: -1: spec.low in body should be greater than or equal to 0",
        ),
        (
            "{mode: auto, low: 11}",
            r#"spec.low: Invalid value: "object": above 10"#,
        ),
        (
            "{mode: auto, hold: 2h}",
            r#"spec.hold: Invalid value: "string": failed rule: self < duration('1h')"#,
        ),
        (
            "{mode: auto, tags: [a, a]}",
            r#"spec.tags[1]: Duplicate value: "a""#,
        ),
        (
            "{mode: auto, tags: [long]}",
            "spec.tags[0]: Too long: may not be more than 3 bytes",
        ),
        (
            "{mode: auto, source: {a: x, b: z}}",
            r#"Invalid value: "": "spec.source" must validate one and only one schema (oneOf). Found 2 valid alternatives"#,
        ),
    ] {
        assert_eq!(complaints(None, spec), [complaint], "{spec}");
    }
    assert_eq!(
        complaints(None, "{mode: auto, port: http, hold: 5 min}"),
        [""; 0]
    );
}

#[test]
fn what_an_update_leaves_alone_may_stay_invalid() {
    let stored = Some("{mode: auto, low: -1, hold: 2h}");
    assert_eq!(
        complaints(stored, "{mode: auto, low: -1, hold: 2h, port: 1}"),
        [""; 0]
    );
    assert_eq!(
        complaints(stored, "{mode: auto, low: -2, hold: 2h}").len(),
        1
    );
    assert_eq!(
        complaints(stored, "{mode: manual}"),
        ["spec.mode: Forbidden: is fixed"]
    );
}
