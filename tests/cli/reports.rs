//! Output for programs. `.ci/check-formats` holds SARIF and JUnit to real parsers.

use serde_json::json;

use crate::support::{PRODUCTION, STRICT, Scratch, dcs};

#[test]
fn validate_reports_problems_with_their_places() {
    let validate = |format: &str| {
        dcs(&format!(
            "validate -f fixtures/invalid/audit-linkage.yaml -o {format}"
        ))
        .exits(2)
    };
    let report = validate("json").json();
    assert_eq!(
        (&report["valid"], &report["problems"][0]["place"]),
        (
            &json!(false),
            &json!({"file": "fixtures/invalid/audit-linkage.yaml", "line": 5, "column": 13})
        )
    );
    assert_eq!(
        validate("sarif").json()["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"],
        json!({"startLine": 5, "startColumn": 13})
    );
    assert!(validate("github").out.starts_with(
        "::error file=fixtures/invalid/audit-linkage.yaml,line=5,col=13,title=invalid-input::gitopsEnforcement:"
    ));
}

#[test]
fn eval_and_audit_point_at_the_object() {
    dcs(&format!(
        "eval {PRODUCTION} -o github fixtures/requests/reviews.jsonl"
    ))
    .exits(1)
    .says("::error file=fixtures/requests/reviews.jsonl,line=1,");
    let audit = dcs(&format!("audit {STRICT} -o json fixtures/existing"))
        .exits(1)
        .json();
    assert_eq!(
        audit["rules"],
        json!({"units/requiredLabels": 1, "units/resourceLimits": 1, "units/validations[0]": 0, "workloads/approvedRegistries": 1})
    );
    assert_eq!(audit["violations"][0]["place"]["line"], 14);
    dcs(&format!("audit {STRICT} fixtures/requests/unit.yaml")).exits(0);
    dcs(&format!("audit {PRODUCTION} fixtures/existing")).refuses("no rule on content");
}

#[test]
fn a_users_text_stays_text() {
    let scratch = Scratch::new();
    let values = scratch.write(
        "a,b.yaml",
        json!({"gitopsEnforcement": {"enabled": false, "x\n::warning::%": 1}}).to_string(),
    );
    let annotations = dcs(&format!("validate -f {} -o github", scratch.path("")))
        .exits(2)
        .out;
    assert!(
        annotations.lines().count() == 1
            && annotations.contains("x%0A::warning::%25")
            && annotations.contains("a%2Cb.yaml"),
        "{values}: {annotations}"
    );
    dcs(&format!("matrix {PRODUCTION} --as a|<b>* -o markdown"))
        .exits(0)
        .says(r"| a\|\<b\>\* | no |");
    let suite = json!({"suiteVersion": 1, "name": "a\u{fffe}", "values": {"gitopsEnforcement": 1}, "expectInvalid": "a map"});
    dcs(&format!(
        "test {} -o junit",
        scratch.write("a.json", suite.to_string().replace('\u{fffe}', r"\ufffe"))
    ))
    .exits(0)
    .says(r"a\u{fffe}");
}

#[test]
fn coverage_below_its_minimum_is_a_failure_in_junit() {
    dcs("test fixtures --filter rehearsal --min-coverage 100 -o junit")
        .exits(1)
        .says("<failure message=\"Coverage is");
}
