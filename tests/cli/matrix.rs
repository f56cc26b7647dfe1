//! `matrix --against` must notice every change of who may write.

use serde_json::json;

use crate::support::{PRODUCTION, Ran, STRICT, dcs, dcs_with};

fn against_strict(setting: &str) -> Ran {
    let against = "--against values/production.yaml --against values/strict.yaml";
    dcs(&format!(
        "matrix {STRICT} {against} --set gitopsEnforcement.{setting}"
    ))
}

/// Each entry under `list`, as its direction and the text at `pointer`.
fn moves(setting: &str, list: &str, pointer: &str) -> Vec<String> {
    let report = against_strict(&format!("{setting} -o json"))
        .exits(1)
        .json();
    let mut moves = Vec::new();
    for entry in report[list].as_array().unwrap() {
        let [direction, what] =
            ["/direction", pointer].map(|at| entry.pointer(at).unwrap().as_str().unwrap());
        moves.push(format!("{direction} {what}"));
    }
    moves.dedup();
    moves
}

fn shifts(setting: &str) -> Vec<String> {
    moves(setting, "changes", "/requester/label")
}

#[test]
fn exactly_those_who_gain_or_lose_are_shown() {
    assert_eq!(
        shifts("reconciler.additionalServiceAccounts=null"),
        ["loses reconciler flux-system/helm-controller"]
    );
    assert_eq!(
        shifts("operators.serviceAccounts=null"),
        ["gains other accounts in dcs-system"]
    );
    assert_eq!(
        shifts("allowClusterCleanup=false"),
        ["loses garbage collector", "loses namespace controller"]
    );
    assert_eq!(
        shifts("reconciler.tenants[0].namespace=a,gitopsEnforcement.reconciler.tenants[0].name=b"),
        ["gains tenant a/b"]
    );
    assert_eq!(
        shifts("guardrails.workloads.exemptGroups=null"),
        ["loses break-glass"]
    );
}

#[test]
fn a_wider_change_reaches_the_engineer() {
    for (setting, direction) in [
        ("action=warn", "gains"),
        ("enabled=false", "gains"),
        ("protectDefinitions=false", "gains"),
        ("classes.engineering.mode=propose-only", "gains"),
        ("classes.hybrid.mutable.labels={a}", "gains"),
        ("classes.hybrid.mutable.annotations={other}", "changes"),
        ("classes.hybrid.mutable.fields=null", "loses"),
    ] {
        assert!(
            shifts(setting).contains(&format!("{direction} engineer")),
            "{setting}"
        );
    }
}

#[test]
fn a_named_user_has_one_row_and_takes_no_one_elses() {
    let exempt = "--set gitopsEnforcement.guardrails.units.exemptUsers={bob}";
    let rows = |label: &str| {
        let table = dcs(&format!("matrix {STRICT} {exempt} --as {label} -o json"))
            .exits(0)
            .json()["tables"][0]
            .take();
        table["rows"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row.to_string().contains(&format!(r#""label":"{label}""#)))
            .count()
    };
    assert_eq!(rows("bob"), 1);
    assert_eq!(rows("engineer"), 2);
}

#[test]
fn a_change_that_no_cell_shows_is_ranked() {
    for (key, value, direction) in [
        ("createBreakGlassRole", "false", "loses"),
        ("breakGlassRole", "other", "changes"),
        (
            "guardrails.workloads.excludedNamespaces",
            "{kube-system,plant}",
            "gains",
        ),
        ("guardrails.workloads.excludedNamespaces", "null", "loses"),
        (
            "guardrails.workloads.approvedRegistries.registries",
            "{registry.example.com/plant,b}",
            "gains",
        ),
        (
            "guardrails.workloads.approvedRegistries.field",
            "spec.containers[*].image",
            "gains",
        ),
        (
            "guardrails.units.requiredLabels",
            "{dcs.io/area,b}",
            "loses",
        ),
        ("guardrails.units.resourceLimits.max.cpu", "2500m", "gains"),
        ("guardrails.units.resourceLimits.max.gpu", "1", "loses"),
        ("guardrails.units.failurePolicy", "Ignore", "gains"),
        ("guardrails.units.validations", "null", "gains"),
    ] {
        assert_eq!(
            moves(&format!("{key}={value}"), "settings", "/key"),
            [format!("{direction} {key}")]
        );
    }
    against_strict("guardrails.workloads.excludedNamespaces={plant} -o markdown")
        .exits(1)
        .says("| guardrails.workloads.excludedNamespaces | changes | kube-system | plant |");
}

#[test]
fn a_change_that_moves_no_access_is_still_named() {
    against_strict("guardrails.units.resourceLimits.max.cpu=2000m")
        .exits(0)
        .says("max.cpu` differs");
    against_strict("reconciler.acknowledgeNoAuditLinkage=true --strict")
        .exits(0)
        .says("the same manifests are rendered");
    let warn_to_audit = |flags: &str| {
        let against =
            "--against values/production.yaml --against - --set gitopsEnforcement.action=audit";
        dcs_with(
            &format!("matrix {PRODUCTION} {against} {flags}"),
            "gitopsEnforcement: {action: warn}",
        )
    };
    assert_eq!(
        warn_to_audit("-o json").exits(0).json()["problems"][0]["code"],
        "not-compared"
    );
    assert!(
        warn_to_audit("-o markdown")
            .out
            .contains("action\\` differs")
    );
    warn_to_audit("--set gitopsEnforcement.createBreakGlassRole=false")
        .exits(1)
        .says("action` differs");
    warn_to_audit("--strict").refuses("does not rank");
}

#[test]
fn old_values_that_hold_nothing_of_ours_are_noticed() {
    dcs_with(
        &format!("matrix {PRODUCTION} --against - --strict"),
        "image: a",
    )
    .refuses("with `--against`, no values set");
}

#[test]
fn many_guardrails_are_listed_once_and_each_row_keeps_its_own_answer() {
    let mut guardrails = json!({});
    for number in 0..12 {
        guardrails[format!("g{number:02}")] = json!({"resources": ["pods"], "requiredLabels": ["a"], "exemptUsers": [format!("u{number}")], "exemptGroups": ["all"]});
    }
    let not_u3 = json!([{"expression": "request.userInfo.username != 'u3'"}]);
    guardrails["own"] = json!({"resources": ["pods"], "validations": not_u3});
    let values = json!({"gitopsEnforcement": {"guardrails": guardrails}}).to_string();
    let matrix =
        |output: &str| dcs_with(&format!("matrix {PRODUCTION} -f - -o {output}"), &values).exits(0);

    let text = matrix("text")
        .says("passes list 1, except cloud-native-dcs-guardrail-g01\n")
        .out;
    assert_eq!(
        text.matches("guardrail-g03").count(),
        2,
        "in the list, and waived on update"
    );

    let report = matrix("json").json();
    let rows = report["tables"].as_array().unwrap().last().unwrap()["rows"]
        .as_array()
        .unwrap();
    let create = |label: &str| {
        &rows
            .iter()
            .find(|row| row["requester"]["label"] == label)
            .unwrap()["create"]
    };
    assert_eq!(create("engineer")["mustPass"].as_array().unwrap().len(), 12);
    assert_eq!(
        create("u1")["mustPass"][1],
        "cloud-native-dcs-guardrail-g02"
    );
    assert_eq!(*create("u3"), json!({"access": "denied"}));
    assert_eq!(*create("members of all"), json!({"access": "allowed"}));
}
