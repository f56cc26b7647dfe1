//! Mistakes that must not pass in silence.

use crate::support::{Ran, Scratch, dcs, dcs_with, read};

const HEAD: &str = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: dcs, namespace: home}\n";
const PRODUCTION: &str = "-f values/production.yaml --crds fixtures/crds -n dcs-system";

fn release(ours: &str) -> String {
    format!("{HEAD}spec: {{values: {{gitopsEnforcement: {ours}}}}}\n")
}

fn values_of_folder(files: &[(&str, &str)]) -> Ran {
    let scratch = Scratch::new();
    for (name, text) in files {
        scratch.write(name, text);
    }
    dcs(&format!("values --strict -o json -f {}", scratch.path("")))
}

/// With a release that warns, and `patches` in this order.
fn kustomized(patches: &[(&str, &str)], unlisted: &str) -> serde_json::Value {
    let listed: Vec<_> = patches
        .iter()
        .map(|(name, _)| format!("{{path: {name}}}"))
        .collect();
    let kustomization = format!(
        "resources: [release.yaml]\npatches: [{}]",
        listed.join(", ")
    );
    let base = release("{enabled: true, action: warn, failurePolicy: Ignore}");
    let others = [
        ("kustomization.yaml", &*kustomization),
        ("release.yaml", &base),
        ("unlisted.yaml", unlisted),
    ];
    values_of_folder(&[patches, &others].concat())
        .exits(0)
        .json()["gitopsEnforcement"]
        .take()
}

#[test]
fn a_kustomization_says_which_patches_apply_and_in_what_order() {
    let (audit, deny) = (release("{action: audit}"), release("{action: deny}"));
    assert_eq!(
        kustomized(&[("z.yaml", &audit), ("a.yaml", &deny)], "")["action"],
        "deny"
    );
    assert_eq!(kustomized(&[], &audit)["action"], "warn");
}

#[test]
fn a_patch_takes_away_as_in_kustomize() {
    let patched = |ours| kustomized(&[("patch.yaml", &release(ours))], "");
    assert_eq!(patched("{action: null}")["action"], "deny");
    assert_eq!(patched("{action: null}")["failurePolicy"], "Ignore");
    assert_eq!(
        patched("{$patch: replace, enabled: true}")["failurePolicy"],
        "Fail"
    );
    let deleted = format!("{}---\n{HEAD}$patch: delete\n", release("{enabled: true}"));
    dcs_with("validate -f -", deleted).says("[no-values]");
}

#[test]
fn two_overlays_of_one_base_are_not_merged() {
    let overlay = "resources: [../base]\npatches: [{path: patch.yaml}]";
    values_of_folder(&[
        ("base/kustomization.yaml", "resources: [release.yaml]"),
        ("base/release.yaml", &release("{enabled: true}")),
        ("prod/kustomization.yaml", overlay),
        ("prod/patch.yaml", &release("{action: deny}")),
        ("staging/kustomization.yaml", overlay),
        ("staging/patch.yaml", &release("{action: audit}")),
    ])
    .refuses("`prod`, `staging`");
}

#[test]
fn the_alphabet_does_not_decide_a_value_in_silence() {
    let (on, off) = (
        "gitopsEnforcement: {enabled: true}",
        "gitopsEnforcement: {enabled: false}",
    );
    values_of_folder(&[("values-prod.yaml", on), ("values.yaml", off)])
        .refuses("[unordered-values]");
    values_of_folder(&[("00-base.yaml", off), ("10-prod.yaml", on)]).exits(0);
    values_of_folder(&[("a.yaml", on), ("b.yaml", on)]).exits(0);
}

#[test]
fn a_misspelt_or_misindented_key_of_a_carrier_is_named() {
    let values = "values: {gitopsEnforcement: {enabled: true}}";
    let argo = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: dcs}\nspec:\n  destination: {namespace: home}\n";
    for (text, said) in [
        (
            format!("{HEAD}spec: {{{values}, targetNamepsace: a}}"),
            "`spec.targetNamespace`?",
        ),
        (
            format!("{HEAD}spec: {{{values}}}\ntargetNamespace: a"),
            "`spec.targetNamespace`?",
        ),
        (
            format!("{HEAD}spec: {{{values}, valueFrom: []}}"),
            "`spec.valuesFrom`?",
        ),
        (
            format!("{HEAD}spec: {{values: {{valuesFrom: []}}}}"),
            "stands inside",
        ),
        (
            format!("{argo}  source: {{helm: {{valuesFiles: [a]}}}}"),
            "helm.valueFiles`?",
        ),
        (
            format!("{argo}  source: {{helm: {{}}, parameters: []}}"),
            "helm.parameters`?",
        ),
        (
            format!(
                "{argo}  sources: [{{helm: {{}}}}]\n  source: {{helm: {{valuesObject: {{gitopsEnforcement: {{}}}}}}}}"
            ),
            "ignores `spec.source`",
        ),
    ] {
        dcs_with("validate --strict --crds fixtures/crds -f -", text)
            .exits(2)
            .says(said);
    }
}

#[test]
fn values_that_miss_their_aim_are_named() {
    for (flag, code) in [
        ("--set enabled=false", "misplaced-key"),
        ("--set hybrid.mode=read-only", "misplaced-key"),
        (
            "--set spec.values.gitopsEnforcement.action=warn",
            "misplaced-key",
        ),
        (
            "--set gitopsEnforcement.reconciler.serviceAccount.name=kustomise-controller",
            "unlikely-reconciler",
        ),
        (
            "--set gitopsEnforcement.reconciler.serviceAccount.namespace=dcs-system",
            "shared-namespace",
        ),
    ] {
        dcs(&format!("validate --strict {PRODUCTION} {flag}"))
            .exits(2)
            .says(code);
    }
}

#[test]
fn a_labelled_crd_that_was_not_rendered_from_is_named() {
    let eval =
        "eval -f values/production.yaml -n dcs-system --as alice fixtures/requests/unit.yaml";
    for given in ["--state fixtures/crds", "fixtures/crds/engineering.yaml"] {
        dcs(&format!("{eval} {given}"))
            .says("`units.physical.dcs.io` is labelled with an enforced class");
    }
}

#[test]
fn a_misspelt_kind_is_named() {
    for kind in ["unit", "Units"] {
        let unit = read("fixtures/requests/unit.yaml").replace("Unit", kind);
        dcs_with(
            &format!("eval {PRODUCTION} --as root --as-group system:masters --strict -"),
            unit,
        )
        .exits(2)
        .says("`Unit.physical.dcs.io`?");
    }
}

#[test]
fn an_input_that_gives_nothing_is_named() {
    let scratch = Scratch::new();
    let eval = format!("eval {PRODUCTION} --as alice fixtures/requests/recipe.yaml");
    for empty in ["-", "-f -", &scratch.path("")] {
        dcs_with(&format!("{eval} {empty}"), "").says("skipped, as empty");
    }
}

#[test]
fn audit_says_what_it_did_not_see() {
    let audit = format!("audit {PRODUCTION} -f values/strict.yaml fixtures/requests/pod.yaml");
    dcs(&format!("{audit} fixtures/requests/deployment.yaml")).says("--pod-templates");
    let item = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}"#;
    for count in [1, 5000] {
        let items = vec![item; count].join(",");
        let page = format!(
            r#"{{"apiVersion": "v1", "kind": "List", "metadata": {{"continue": "a"}}, "items": [{items}]}}"#
        );
        dcs_with(&format!("{audit} -"), page).says("[partial-list]");
    }
}

#[test]
fn a_refusal_by_rbac_that_was_never_given_is_an_assumption() {
    dcs(&format!(
        "eval {PRODUCTION} --rbac --as alice fixtures/requests/recipe.yaml"
    ))
    .exits(3)
    .says("[assumed-rbac]");
}
