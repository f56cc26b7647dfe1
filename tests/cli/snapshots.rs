//! Renders and messages, in full. To add a case of bad input, add a file whose first line is its command.

use crate::support::{FLUX, PRODUCTION, ROOT, STRICT, dcs};

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn renders() {
    for (name, flags) in [
        ("production", PRODUCTION),
        ("strict", STRICT),
        (
            "argocd",
            "-f values/argocd.yaml --crds fixtures/crds -n dcs-system",
        ),
    ] {
        snapshot(
            &format!("render_{name}"),
            &dcs(&format!("render --strict {flags}")).exits(0).out,
        );
    }
}

#[test]
fn errors() {
    let names: Vec<_> = std::fs::read_dir(format!("{ROOT}/fixtures/invalid"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    assert!(names.len() > 5);
    for name in names {
        let path = format!("fixtures/invalid/{name}");
        let ran = dcs(&format!(
            "{} {path}",
            &crate::support::read(&path).lines().next().unwrap()[1..]
        ))
        .exits(2);
        assert_eq!(ran.out, "", "{name}");
        snapshot(
            &format!("err_{}", name.split('.').next().unwrap()),
            &ran.err,
        );
    }
}

#[test]
fn results() {
    for (name, code, line) in [
        ("eval", 1, format!("eval {PRODUCTION} fixtures/requests/reviews.jsonl")),
        ("eval_json", 1, format!("eval {PRODUCTION} -o json fixtures/requests/reviews.jsonl")),
        ("eval_explain", 0, format!("eval {PRODUCTION} --explain --as {FLUX} fixtures/requests/recipe.yaml")),
        ("eval_explain_foreign", 1, "eval --policy fixtures/policies --state fixtures/state --explain --as alice fixtures/requests/deployment.yaml".to_owned()),
        ("matrix", 0, format!("matrix {STRICT}")),
        ("matrix_against", 1, format!("matrix {} --against values/production.yaml -o markdown", PRODUCTION.replace("production", "argocd"))),
        ("audit", 1, format!("audit {STRICT} fixtures/existing")),
        ("replay", 1, format!("replay {PRODUCTION} --set gitopsEnforcement.reconciler.serviceAccount.name=other fixtures/logs")),
        ("trail", 1, format!("trail {PRODUCTION} fixtures/logs")),
        ("off", 0, "render --set gitopsEnforcement.enabled=false".to_owned()),
        ("warnings", 0, "validate --set gitopsEnforcement.enabled=true,gitopsEnforcement.failurePolicy=Ignore".to_owned()),
    ] {
        let ran = dcs(&line).exits(code);
        snapshot(name, &format!("{}{}", ran.err, ran.out));
    }
}
