//! `matrix --against` must notice every change of who may write.

use crate::support::{STRICT, dcs};

/// Each as `direction label`.
fn shifts(setting: &str) -> Vec<String> {
    let against = "--against values/production.yaml --against values/strict.yaml";
    let ran = dcs(&format!(
        "matrix {STRICT} {against} -o json --set gitopsEnforcement.{setting}"
    ));
    let changes = ran.json()["changes"].as_array().unwrap().clone();
    ran.exits((!changes.is_empty()).into());
    let mut shifts: Vec<_> = changes
        .iter()
        .map(|one| {
            format!(
                "{} {}",
                one["direction"].as_str().unwrap(),
                one["requester"]["label"].as_str().unwrap()
            )
        })
        .collect();
    shifts.dedup();
    shifts
}

#[test]
fn exactly_those_who_gain_or_lose_are_shown() {
    assert_eq!(shifts("breakGlassRole=other"), [""; 0]);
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
