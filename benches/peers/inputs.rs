//! Generated input, the same on every run.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

const FLUX: &str = "system:serviceaccount:flux-system:kustomize-controller";

pub fn write(path: &Path, lines: impl Iterator<Item = String>) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    lines.for_each(|line| writeln!(file, "{line}").unwrap());
}

/// A quarter are strangers.
fn user(index: usize) -> Value {
    let (name, group) = match index % 4 {
        0 => ("alice", "engineers"),
        1 => (
            "system:serviceaccount:dcs-system:batch-operator",
            "system:serviceaccounts:dcs-system",
        ),
        _ => (FLUX, "system:serviceaccounts:flux-system"),
    };
    json!({"username": name, "groups": [group, "system:authenticated"]})
}

fn recipe(name: &str, revision: usize, steps: usize) -> Value {
    let steps: Vec<_> = (0..steps)
        .map(|step| json!({"phase": format!("heat-{step}"), "celsius": 60 + step, "minutes": 15}))
        .collect();
    let metadata = json!({"name": name, "namespace": "plant", "generation": revision, "resourceVersion": revision.to_string()});
    json!({"apiVersion": "recipe.dcs.io/v1", "kind": "MasterRecipe", "metadata": metadata, "spec": {"revision": revision, "steps": steps}})
}

/// An update of about 1 KB.
pub fn review(index: usize) -> Value {
    let name = format!("recipe-{index}");
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": format!("{index:036}"),
        "kind": {"group": "recipe.dcs.io", "version": "v1", "kind": "MasterRecipe"},
        "resource": {"group": "recipe.dcs.io", "version": "v1", "resource": "masterrecipes"},
        "name": name, "namespace": "plant", "operation": "UPDATE", "userInfo": user(index),
        "object": recipe(&name, 2, 2), "oldObject": recipe(&name, 1, 2),
    }})
}

/// The worst case: nobody writes twice, and the policy reads the objects before it refuses.
fn stranger(index: usize) -> Value {
    json!({"username": format!("person-{index}"), "groups": ["engineers", "system:authenticated"]})
}

pub fn review_by_a_stranger(index: usize) -> Value {
    let mut review = review(index);
    review["request"]["userInfo"] = stranger(index);
    review
}

pub fn event_of_a_stranger(index: usize) -> Value {
    let mut event = event(index);
    event["user"] = stranger(index);
    event
}

/// A third are writes to 1,000 recipes, with bodies; a third are reads; a third are other writes.
pub fn event(index: usize) -> Value {
    let (name, turn) = (format!("recipe-{}", index / 3 % 1000), index / 3);
    let (verb, group, resource) = [
        ("patch", "recipe.dcs.io", "masterrecipes"),
        ("get", "recipe.dcs.io", "masterrecipes"),
        ("update", "coordination.k8s.io", "leases"),
    ][index % 3];
    let time = "2026-01-01T00:00:00.000000Z";
    let mut event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "auditID": format!("{index:036}"), "stage": "ResponseComplete",
        "requestURI": format!("/apis/{group}/v1/namespaces/plant/{resource}/{name}?fieldManager=kubectl"), "verb": verb,
        "user": user(turn), "sourceIPs": ["127.0.0.1"], "userAgent": "kubectl/v1.34.3 (linux/amd64) kubernetes/0000000",
        "objectRef": {"resource": resource, "namespace": "plant", "name": name, "apiGroup": group, "apiVersion": "v1"},
        "responseStatus": {"metadata": {}, "code": 200}, "requestReceivedTimestamp": time, "stageTimestamp": time,
        "annotations": {"authorization.k8s.io/decision": "allow", "authorization.k8s.io/reason": "RBAC: allowed by ClusterRoleBinding \"writers\""},
    });
    if verb != "get" {
        (
            event["level"],
            event["requestObject"],
            event["responseObject"],
        ) = (
            "RequestResponse".into(),
            recipe(&name, turn, 6),
            recipe(&name, turn, 6),
        );
    }
    event
}

/// One in fifty is a write to a recipe.
pub fn event_of_a_quiet_plant(index: usize) -> Value {
    let kind = if index.is_multiple_of(50) {
        0
    } else {
        1 + index % 2
    };
    event(3 * index + kind)
}

pub fn crd(index: usize) -> Value {
    let group = format!("area{}.dcs.io", index / 100);
    let metadata = json!({"name": format!("kind{index}s.{group}"), "labels": {"dcs.io/ownership-class": "engineering"}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": format!("Kind{index}"), "plural": format!("kind{index}s")}, "versions": [{"name": "v1"}]});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
}

pub fn policy(index: usize) -> String {
    let rule = json!({"apiGroups": ["recipe.dcs.io"], "apiVersions": ["*"], "operations": ["*"], "resources": ["masterrecipes"]});
    let validation = json!({"expression": format!("object.spec.steps.all(step, step.celsius < {})", 100 + index)});
    let name = format!("policy-{index}");
    let of = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let policy = of(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
    );
    format!(
        "{policy}\n{}",
        of(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": name, "validationActions": ["Deny"]})
        )
    )
}

pub fn case(index: usize) -> String {
    format!(
        "  - {}",
        json!({"name": format!("case {index}"), "as": "alice", "object": recipe("a", index, 1), "expect": "denied"})
    )
}

pub fn guardrail(index: usize) -> String {
    format!(
        "    g{index}: {{resources: [pods], requiredLabels: [team], exemptUsers: [user-{index}]}}"
    )
}

pub fn tenant(index: usize) -> String {
    format!("      - {{namespace: line-{index}, name: argocd}}")
}

pub fn role_binding(index: usize) -> String {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "edit", "namespace": format!("line-{index}")},
        "roleRef": {"kind": "ClusterRole", "name": "edit"}, "subjects": [{"kind": "User", "name": "alice"}],
    })
    .to_string()
}

/// A Deployment, beside the Namespace and the param that the policy in `fixtures/policies` reads for it.
pub fn limited_deployment(index: usize) -> String {
    let namespace = format!("line-{index}");
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"stage": "production"}}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits", "namespace": namespace}, "data": {"replicas": "3"}}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a", "namespace": namespace}, "spec": {"replicas": 5}}),
    ]
    .map(|object| object.to_string())
    .join("\n")
}
