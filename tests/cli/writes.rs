//! The whole write: schemas, apply, patches, mutation, and the suites that test them.

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, dcs, dcs_with, read};

const EVAL: &str = "eval --state fixtures/phases/crd.yaml --as alice";
const PHASE: &str = "fixtures/phases/phase.yaml";
const STORED: &str = "--old fixtures/phases/stored.yaml";
const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: plant},
    spec: {containers: [{name: main, image: a}, {name: side, image: b}]}}";

fn eval(flags: &str, manifest: &str) -> Ran {
    dcs_with(&format!("{EVAL} {flags} -"), manifest)
}

fn stored(flags: &str, manifest: &str) -> Value {
    eval(&format!("{flags} -o json"), manifest).exits(0).json()["object"].take()
}

fn policy_on(resource: &str, operation: &str, expression: &str) -> String {
    format!(
        "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: p}}
spec:
  matchConstraints:
    resourceRules:
      - {{apiGroups: [''], apiVersions: [v1], operations: [{operation}], resources: [{resource}]}}
  validations: [{{expression: \"{expression}\"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: p}}
spec: {{policyName: p, validationActions: [Deny]}}
"
    )
}

#[test]
fn an_invalid_object_has_the_servers_causes_and_passes_as_a_sketch() {
    let mistyped = read("fixtures/phases/mistyped.yaml");
    let review = eval("-o json", &mistyped).exits(1).json();
    let status = &review["response"]["status"];
    assert_eq!(status["code"], 422);
    assert_eq!(status["details"]["causes"][0]["field"], "spec.holdMinutes");
    assert_eq!(review.get("object"), None);
    eval("--policy-only -f values/production.yaml", &mistyped).exits(0);
}

#[test]
fn forgotten_values_are_not_taken_for_a_check_of_the_schema_alone() {
    eval("--strict", &read(PHASE)).exits(0).says("[no-policy]");
    for of_a_release in ["--crds fixtures/crds", "-n dcs-system"] {
        eval(of_a_release, &read(PHASE)).refuses("there is no policy to evaluate");
    }
}

#[test]
fn an_unknown_field_is_pruned_with_a_warning_unless_validation_is_strict() {
    let misspelt = read(PHASE).replace("holdMinutes", "holdMinuets");
    eval("", &misspelt).exits(0).says("spec.holdMinuets");
    assert_eq!(
        stored("--validate ignore", &misspelt)["spec"],
        json!({"unit": "reactor-1", "holdMinutes": 0})
    );
    eval("--validate strict", &misspelt)
        .exits(1)
        .says("`holdMinutes`");
}

#[test]
fn an_apply_conflicts_unless_forced_and_drops_what_is_no_longer_sent() {
    let apply = format!("--server-side --field-manager kustomize-controller {STORED}");
    eval(&apply, &read(PHASE))
        .exits(1)
        .says("conflict with \"kubectl-edit\"");
    let forced = stored(&format!("{apply} --force-conflicts"), &read(PHASE));
    assert_eq!(
        forced["spec"],
        json!({"unit": "reactor-1", "holdMinutes": 5})
    );
    assert_eq!(
        forced["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn each_type_of_patch_is_merged_in_its_own_way() {
    let scratch = Scratch::new();
    let old = scratch.write("pod.yaml", POD);
    let images = |kind: &str, patch: &str| {
        let pod = stored(&format!("--old {old} --patch {kind}"), patch);
        let containers = pod["spec"]["containers"].as_array().unwrap().iter();
        Value::from_iter(containers.map(|container| container["image"].clone()))
    };
    let by_name = "{spec: {containers: [{name: side, image: c}]}}";
    assert_eq!(images("strategic", by_name), json!(["a", "c"]));
    assert_eq!(images("merge", by_name), json!(["c"]));
    let by_index = "[{op: replace, path: /spec/containers/0/image, value: c}]";
    assert_eq!(images("json", by_index), json!(["c", "b"]));
}

#[test]
fn a_custom_resource_takes_no_strategic_patch() {
    eval(
        &format!("{STORED} --patch strategic"),
        "{spec: {holdMinutes: 1}}",
    )
    .exits(1)
    .says("415");
}

#[test]
fn a_mutating_policy_runs_from_either_flag_unless_its_plugin_is_off() {
    for flag in ["--policy", "--state"] {
        let flags = format!("{flag} fixtures/phases/mutation.yaml");
        assert_eq!(stored(&flags, &read(PHASE))["spec"]["agitate"], true);
        let off = format!("{flags} --disable-admission-plugins MutatingAdmissionPolicy");
        assert_eq!(stored(&off, &read(PHASE))["spec"].get("agitate"), None);
    }
}

#[test]
fn exec_is_a_connect_and_a_rule_on_its_create_never_matches() {
    let scratch = Scratch::new();
    let exec = |operation: &str| {
        let policy = scratch.write("p.yaml", policy_on("pods/exec", operation, "false"));
        eval(
            &format!("--policy {policy} --operation connect --subresource exec"),
            POD,
        )
    };
    exec("CONNECT").exits(1).says("DENIED  connect pods/exec");
    exec("CREATE").exits(0).says("[never-matches]");
}

#[test]
fn validate_sees_a_misspelt_field_inside_has() {
    let validate = |expression| {
        let policy = policy_on("pods", "CREATE", expression);
        dcs_with("validate --strict --policy -", policy)
    };
    validate("!has(object.spec.hostNetwork)").exits(0);
    validate("!has(object.spec.hostNetwrok)")
        .exits(2)
        .says("`hostNetwork`");
}

#[test]
fn audit_holds_a_pod_template_to_the_rules_on_pods_when_asked() {
    let scratch = Scratch::new();
    let policy = scratch.write("p.yaml", policy_on("pods", "CREATE", "false"));
    let audit = format!("audit --policy {policy} fixtures/requests/deployment.yaml");
    assert_ne!(dcs(&audit).code, 1);
    dcs(&format!("{audit} --pod-templates"))
        .exits(1)
        .says("historian");
}

#[test]
fn what_the_state_shows_and_cannot_run_is_named() {
    let scratch = Scratch::new();
    let pod = POD.replace("spec: {", "spec: {priorityClassName: urgent, ");
    for (state, named) in [
        (
            "{apiVersion: v1, kind: Namespace, metadata: {name: plant,
              labels: {pod-security.kubernetes.io/enforce: restricted}}}",
            "Pod Security at the level `restricted`",
        ),
        (
            "{apiVersion: v1, kind: ResourceQuota, metadata: {name: few, namespace: plant},
              spec: {hard: {pods: '1'}}}",
            "ResourceQuota `few`",
        ),
        (
            "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 1}",
            "no PriorityClass `urgent`",
        ),
    ] {
        let flags = format!("--state {}", scratch.write("state.yaml", state));
        eval(&flags, &pod).exits(0).says(named);
        eval(&format!("{flags} --strict"), &pod).exits(2);
    }
}

#[test]
fn rbac_refuses_a_role_that_grants_more_than_its_writer_holds() {
    let scratch = Scratch::new();
    let role = |name: &str, rule: &str| {
        format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role,
               metadata: {{name: {name}, namespace: plant}}, rules: [{rule}]}}"
        )
    };
    let create_roles =
        "{apiGroups: [rbac.authorization.k8s.io], resources: [roles], verbs: [create]}";
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
        metadata: {name: b, namespace: plant}, subjects: [{kind: User, name: alice}],
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: held}}";
    let state = format!("{}\n---\n{binding}", role("held", create_roles));
    let flags = format!("--rbac --state {}", scratch.write("rbac.yaml", state));
    eval(&flags, &role("same", create_roles)).exits(0);
    let read_secrets = "{apiGroups: [''], resources: [secrets], verbs: [get]}";
    eval(&flags, &role("more", read_secrets))
        .exits(3)
        .says("not currently held");
}

/// The suite of `fixtures/phases`, after one edit.
fn test_edited(from: &str, to: &str) -> Ran {
    let scratch = Scratch::new();
    for name in ["crd.yaml", "mistyped.yaml", "phase.yaml", "stored.yaml"] {
        scratch.write(name, read(&format!("fixtures/phases/{name}")));
    }
    let suite = read("fixtures/phases/phases.suite.yaml");
    assert!(suite.contains(from));
    let path = scratch.write("a.suite.yaml", suite.replace(from, to));
    dcs(&format!("test {path}"))
}

#[test]
fn a_case_of_the_whole_write_does_not_pass_for_the_wrong_reason() {
    test_edited("expect: invalid", "expect: denied").exits(1);
    test_edited("of type integer", "of type string").exits(1);
    test_edited("forceConflicts: true", "forceConflicts: false").exits(1);
    test_edited("agitate: null", "agitate: true")
        .exits(1)
        .says("`spec.agitate`");
    test_edited("suiteVersion: 2", "suiteVersion: 1")
        .exits(2)
        .says("a suite of version 1 cannot say this");
}

#[test]
fn a_requirement_selects_its_cases_and_is_reported() {
    let report = dcs("test fixtures/phases --filter URS-12 -o json")
        .exits(0)
        .json();
    assert_eq!(report["passed"], 1);
    assert_eq!(
        report["suites"][0]["cases"][0]["requirements"],
        json!(["URS-12"])
    );
}
