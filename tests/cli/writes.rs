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
    validate("'team' in object.metadata.labels && !('hostNetwork' in object.spec)").exits(0);
    for misspelt in [
        "!has(object.spec.hostNetwrok)",
        "!('hostNetwrok' in object.spec)",
        "!has((object != null ? object : null).spec.hostNetwrok)",
    ] {
        validate(misspelt).exits(2).says("`hostNetwork`");
    }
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

/// A policy on new Phases or Pods with one mutation, of the patch type that its expression suggests.
fn mutating(scratch: &Scratch, expression: &str) -> String {
    let mutation = if expression.starts_with('[') {
        json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}})
    } else {
        json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
    };
    let original = read("fixtures/phases/mutation.yaml");
    let (head, rest) = original.split_once("  mutations:").unwrap();
    let head = head
        .replace("[recipe.dcs.io]", "['*']")
        .replace("[phases]", "[phases, pods]");
    let binding = rest.split_once("---").unwrap().1;
    scratch.write(
        "mutation.yaml",
        format!("{head}  mutations: [{mutation}]\n---{binding}"),
    )
}

#[test]
fn a_mutation_fails_on_what_the_server_cannot_convert() {
    let scratch = Scratch::new();
    let container = |fields| {
        format!(
            "Object{{spec: Object.spec{{containers: [Object.spec.containers{{name: 'main', {fields}}}]}}}}"
        )
    };
    for (expression, exit) in [
        (container("resources: Object.spec.containers.resources{limits: {'cpu': '1'}}"), 0),
        (container("resources: {'limits': {'cpu': '1'}}"), 1),
        (container("env: null"), 1),
        ("Object{spec: Object.spec{containers: [{'name': 'z'}]}}".to_owned(), 1),
        ("Object{spec: Object.spec{priorityClassName: 'system-node-critical'}}".to_owned(), 1),
        ("[JSONPatch{op: 'add', path: '/spec/initContainers', value: [Object.spec.initContainers{name: 'z'}]}]".to_owned(), 2),
        ("[JSONPatch{op: 'replace', path: '/metadata/namespace', value: 'b'}]".to_owned(), 2),
    ] {
        eval(&format!("--policy {}", mutating(&scratch, &expression)), POD).exits(exit);
    }
}

#[test]
fn a_list_of_the_request_can_stand_in_a_plain_map_where_a_built_one_cannot() {
    let scratch = Scratch::new();
    let lists = json!({"type": "object", "additionalProperties": {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}}});
    let schema = json!({"type": "object", "properties": {"spec": lists}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "phases.example.io"}, "spec": {
        "group": "example.io", "scope": "Cluster", "names": {"plural": "phases", "kind": "Phase"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    }});
    let crd = scratch.write("crd.json", crd.to_string());
    for (list, exit) in [
        ("request.userInfo.groups", 0),
        ("[object.metadata.name]", 1),
    ] {
        let policy = mutating(&scratch, &format!("Object{{spec: {{'a': {list}}}}}"));
        let phase = "{apiVersion: example.io/v1, kind: Phase, metadata: {name: a}}";
        dcs_with(
            &format!("eval --policy {policy} --crds {crd} --as alice -"),
            phase,
        )
        .exits(exit);
    }
}

#[test]
fn a_mutation_alone_does_not_pass_a_case_for_a_policy_that_never_matched() {
    let scratch = Scratch::new();
    let mutation = mutating(&scratch, "Object{spec: Object.spec{hostNetwork: false}}");
    let policy = scratch.write("p.yaml", policy_on("secrets", "CREATE", "true"));
    let suite = format!(
        "{{suiteVersion: 2, policies: {policy}, state: {mutation}, cases: [{{name: a, as: a, expect: admitted, object: {POD}}}]}}"
    );
    dcs(&format!("test {}", scratch.write("a.suite.yaml", suite)))
        .exits(1)
        .says("unmatched");
}

#[test]
fn a_write_to_scale_is_held_to_the_schema_of_its_parent() {
    let scratch = Scratch::new();
    let scaled = "      subresources: {scale: {specReplicasPath: .spec.holdMinutes, statusReplicasPath: .status.a}}\n      schema:";
    let crd = read("fixtures/phases/crd.yaml")
        .replace("      schema:", scaled)
        .replace("minimum: 0", "maximum: 9");
    let flags = format!(
        "eval --as a --state {} --old {PHASE} --subresource scale --patch merge -",
        scratch.write("crd.yaml", crd)
    );
    dcs_with(&flags, "{spec: {replicas: 9}}").exits(0);
    dcs_with(&flags, "{spec: {replicas: 10}}")
        .exits(1)
        .says("less than or equal to 9");
}

#[test]
fn an_update_cannot_start_a_deletion() {
    eval(
        &format!("{STORED} --patch merge"),
        "{metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}}",
    )
    .exits(1)
    .says("field is immutable");
}

#[test]
fn an_apply_heeds_a_stored_object_of_another_shape() {
    let scratch = Scratch::new();
    let apply = |from, to| {
        let old = scratch.write(
            "old.yaml",
            read("fixtures/phases/stored.yaml").replace(from, to),
        );
        eval(
            &format!("--server-side --force-conflicts --old {old}"),
            &read(PHASE),
        )
    };
    apply("name: hold", "name: another")
        .exits(0)
        .says("applied as a new object");
    apply("agitate: true", "agitate: often")
        .exits(1)
        .says("500");
    apply(
        "      apiVersion: recipe.dcs.io/v1",
        "      apiVersion: recipe.dcs.io/v0",
    )
    .exits(0)
    .says("owned through `recipe.dcs.io/v0`");
}

#[test]
fn a_field_that_the_storage_version_lacks_is_not_stored() {
    let scratch = Scratch::new();
    let older = "    - {name: v0, served: true, storage: true, schema: {openAPIV3Schema:
        {type: object, properties: {spec: {type: object, properties: {unit: {type: string}}}}}}}\n";
    let crd = read("fixtures/phases/crd.yaml").replace("storage: true", "storage: false") + older;
    let review = dcs(&format!(
        "eval --as a -o json --state {} {PHASE}",
        scratch.write("crd.yaml", crd)
    ));
    assert_eq!(review.json()["object"]["spec"]["holdMinutes"], 0);
}
