//! The last look before anything is printed: does the parsed output let the right people through, and nobody else?

use k8s_openapi::api::rbac::v1::ClusterRole;
use serde::Deserialize;
use serde_json::json;

use crate::admission::{Policies, Policy};
use crate::document::{Document, Json, Problem, Result};
use crate::kubernetes::{Cluster, GroupResource, Operation, Request, ServiceAccount, User};
use crate::policy::{Plan, break_glass_user};

/// `policies` were loaded from `documents`, through their k8s-openapi types. Each class policy is tried alone.
pub(crate) fn self_check(plan: &Plan, documents: &[Document], policies: &Policies) -> Result<()> {
    for role in documents.iter().filter(|document| document.kind() == "ClusterRole") {
        ClusterRole::deserialize(&role.value)
            .map_err(|error| Problem::error(format!("the rendered role is invalid: {error}")))?;
    }
    let reconcilers = plan.reconcilers().into_iter().map(ServiceAccount::user);
    let trusted: Vec<_> = reconcilers.chain([plan.an_operator().user(), break_glass_user()]).collect();
    let (stranger, cluster) = (User::in_no_group("dcs-gitops:stranger"), Cluster::default());
    for gate in plan.class_gates() {
        let name = &gate.header.name;
        let policy = policies.iter().find(|policy| policy.name == *name);
        let policy = policy.ok_or_else(|| Problem::error(format!("the policy `{name}` was not rendered")))?;
        // Who is trusted does not depend on the resource, and whether a policy is asked at all does.
        let on_first =
            gate.resources.iter().take(1).flat_map(|resource| trusted.iter().map(move |user| (resource, user, true)));
        for (resource, user, should_pass) in
            on_first.chain(gate.resources.iter().map(|resource| (resource, &stranger, false)))
        {
            Operation::WRITES
                .into_iter()
                .try_for_each(|operation| expect(policy, &cluster, &probe(resource, operation, user), should_pass))?;
        }
    }
    Ok(())
}

fn probe(resource: &GroupResource, operation: Operation, user: &User) -> Request {
    // The difference is in a field that no one can have listed as mutable.
    let object =
        |revision: i64| json!({"metadata": {"name": "probe", "namespace": "probe"}, "dcs-gitops\nprobe": revision});
    Request {
        resource: resource.at("v1"),
        name: "probe".to_owned(),
        namespace: "probe".to_owned(),
        operation,
        user: user.clone(),
        object: if operation == Operation::Delete { Json::Null } else { object(2) }.into(),
        old_object: if operation == Operation::Create { Json::Null } else { object(1) }.into(),
        ..Request::default()
    }
}

fn expect(policy: &Policy, cluster: &Cluster, request: &Request, should_pass: bool) -> Result<(), Problem> {
    let outcome = policy.admit(cluster, request);
    let (fault, help) = match outcome.failures.first() {
        _ if outcome.matched.is_empty() => {
            ("does not apply to", "take this resource out of its class: the server asks no policy about it")
        }
        Some(failure) if failure.is_error => {
            ("fails to evaluate on", "this is a fault in dcs-gitops: please report it")
        }
        Some(_) if should_pass => ("would refuse", "this is a fault in dcs-gitops: please report it"),
        None if !should_pass => ("would admit", "check the exemptions in your values"),
        _ => return Ok(()),
    };
    Err(Problem::error(format!("the rendered policy `{}` {fault} `{request}`", policy.name)).help(help))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Problems;
    use crate::kubernetes::KubeVersion;
    use crate::policy::{Ingredients, Release};
    use crate::render::Manifests;
    use crate::values::{Layers, SetFlag};

    fn check_after_replacing(from: &str, to: &str) -> Result<(), String> {
        let (version, warnings) = (KubeVersion::default(), &mut Problems::default());
        let sets = vec![(SetFlag::Typed, "gitopsEnforcement.enabled=true,gitopsEnforcement.action=audit".to_owned())];
        let layered = Layers { sets, ..Layers::default() }.merge(warnings).unwrap();
        let (values, release) = (layered.validate(version, warnings).unwrap(), Release::new(None, None).unwrap());
        let plan = Plan::new(Ingredients { layered: &layered, values, release, crds: None }, warnings).unwrap();
        let text = Manifests::new(&plan).unwrap().text().replace(from, to);
        let documents = Document::parse_all("broken", &text, warnings).unwrap();
        self_check(&plan, &documents, &Policies::load(&documents, version, warnings).unwrap())
            .map_err(|why| why.to_string())
    }

    #[test]
    fn a_broken_policy_is_caught_even_when_it_only_audits() {
        assert_eq!(check_after_replacing("no such text", ""), Ok(()));
        for (from, to, complaint) in [
            ("variables.isReconciler ||", "", "as system:serviceaccount:flux-system:kustomize-controller"),
            ("variables.isOperator ||", "", "as system:serviceaccount:dcs-system:"),
            ("variables.isBreakGlass ||", "", "as dcs.io:break-glass"),
            ("object == oldObject", "object != null", "would admit"),
            ("masterrecipes/*", "masterrecipe/*", "does not apply"),
        ] {
            assert!(check_after_replacing(from, to).is_err_and(|found| found.contains(complaint)), "{from}");
        }
    }
}
