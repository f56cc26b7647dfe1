//! The last look before anything is printed: does the parsed output let the right people through, and nobody else?

use k8s_openapi::api::rbac::v1::ClusterRole;
use serde::Deserialize;

use crate::document::{Code, Document, Problem, Result};
use crate::enforcement::access::{Guarded, Probe};
use crate::enforcement::plan::{Gate, Plan};
use crate::server::admit::{Policies, Policy};
use crate::server::{Cluster, GroupResource, Operation, User};

const OUR_FAULT: &str = "this is a fault in dcs-gitops: please report it";

/// `policies` were loaded from `documents`, through their k8s-openapi types. Each class policy is tried alone.
pub(crate) fn self_check(plan: &Plan, documents: &[Document], policies: &Policies) -> Result<()> {
    for role in documents
        .iter()
        .filter(|document| document.kind() == "ClusterRole")
    {
        ClusterRole::deserialize(&role.value)
            .map_err(|error| failed(format!("the rendered role is invalid: {error}")))?;
    }
    let unconditional = plan
        .access
        .through(Guarded::Class)
        .filter(|opening| opening.is_unconditional());
    let trusted: Vec<_> = unconditional
        .flat_map(|opening| opening.who.users())
        .collect();
    for gate in plan.class_gates() {
        let name = &gate.header.name;
        let policy = policies
            .named(name)
            .ok_or_else(|| failed(format!("the policy `{name}` was not rendered")))?;
        check_gate(gate, policy, &trusted)?;
    }
    Ok(())
}

fn failed(message: String) -> Problem {
    Problem::error(Code::SelfCheckFailed, message).help(OUR_FAULT)
}

/// Who is trusted does not depend on the resource, and whether a policy is asked at all does.
fn check_gate(gate: &Gate, policy: &Policy, trusted: &[User]) -> Result<(), Problem> {
    if let Some(first) = gate.resources.first() {
        for user in trusted {
            expect(policy, first, user, true)?;
        }
    }
    let stranger = User::in_no_group("dcs-gitops:stranger");
    for resource in &gate.resources {
        expect(policy, resource, &stranger, false)?;
    }
    Ok(())
}

/// It reads the failures and not the decision, so that it holds under `warn` and `audit` too.
fn expect(
    policy: &Policy,
    resource: &GroupResource,
    user: &User,
    should_pass: bool,
) -> Result<(), Problem> {
    let (probe, cluster) = (Probe::plain(), Cluster::default());
    for operation in Operation::WRITES {
        let request = probe.request(resource, operation, user);
        let outcome = policy.admit(&cluster, &request);
        let (fault, help) = match outcome.failures.first() {
            _ if outcome.matched.is_empty() => (
                "does not apply to",
                "take this resource out of its class: the server asks no policy about it",
            ),
            Some(failure) if failure.is_error => ("fails to evaluate on", OUR_FAULT),
            Some(_) if should_pass => ("would refuse", OUR_FAULT),
            None if !should_pass => ("would admit", "check the exemptions in your values"),
            _ => continue,
        };
        return Err(failed(format!(
            "the rendered policy `{}` {fault} `{request}`",
            policy.name
        ))
        .help(help));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Problems;
    use crate::enforcement::fixture;

    fn check_after_replacing(from: &str, to: &str) -> Result<(), String> {
        let (rendered, warnings) = (
            fixture::enforcement("{action: audit}"),
            &mut Problems::default(),
        );
        let documents = Document::parse_all(
            "broken",
            &rendered.manifests.text().replace(from, to),
            warnings,
        )
        .unwrap();
        let policies = Policies::load(&documents, Default::default(), warnings).unwrap();
        self_check(&rendered.plan, &documents, &policies).map_err(|why| why.to_string())
    }

    #[test]
    fn a_broken_policy_is_caught_even_when_it_only_audits() {
        assert_eq!(check_after_replacing("no such text", ""), Ok(()));
        for (from, to, complaint) in [
            (
                "variables.isReconciler ||",
                "",
                "as system:serviceaccount:flux-system:kustomize-controller",
            ),
            (
                "variables.isOperator ||",
                "",
                "as system:serviceaccount:dcs-system:",
            ),
            ("variables.isBreakGlass ||", "", "as dcs.io:break-glass"),
            ("variables.isMasters ||", "", "as root"),
            ("object == oldObject", "object != null", "would admit"),
            ("masterrecipes/*", "masterrecipe/*", "does not apply"),
        ] {
            assert!(
                check_after_replacing(from, to).is_err_and(|found| found.contains(complaint)),
                "{from}"
            );
        }
    }
}
