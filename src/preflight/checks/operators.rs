//! The release namespace holds the operators, and the policy admits them.

use crate::enforcement::access::{Probe, Route};
use crate::preflight::api::{Asked, Collection};
use crate::preflight::context::Context;
use crate::preflight::finding::Finding;
use crate::preflight::workloads::{self, Workload};

const WRONG_NAMESPACE: &str =
    "give the product's namespace with --namespace; `helm list -A` shows it";

pub(super) fn check(context: &Context<'_>) -> Asked<Finding> {
    let namespace = &context.plan.release.namespace;
    if context
        .api
        .get(&Collection::v1("namespaces"), namespace)?
        .is_none()
    {
        return Ok(Finding::fail(
            format!("there is no namespace {namespace}"),
            WRONG_NAMESPACE,
        ));
    }
    let mut missing = Vec::new();
    for account in context.plan.access.accounts(Route::Operator) {
        if !context.exists(account)? {
            missing.push(account.to_string());
        }
    }
    if !missing.is_empty() {
        let mend = "correct gitopsEnforcement.operators.serviceAccounts";
        return Ok(Finding::fail("some listed operators do not exist", mend).with(missing));
    }
    let (admitted, refused) = running(context)?;
    if admitted.is_empty() {
        return Ok(
            Finding::fail(format!("no operator runs in {namespace}"), WRONG_NAMESPACE)
                .with(described(&refused)),
        );
    }
    if !refused.is_empty() {
        let mend =
            "add those that write protected objects to gitopsEnforcement.operators.serviceAccounts";
        let summary = format!("these run in {namespace} and are not listed as operators");
        return Ok(Finding::warn(summary, mend).with(described(&refused)));
    }
    Ok(Finding::pass(format!("{namespace} holds operators")).with(described(&admitted)))
}

/// What runs in the release namespace: those that the rendered policy admits, and the rest.
pub(super) fn running(context: &Context<'_>) -> Asked<(Vec<Workload>, Vec<Workload>)> {
    let all = workloads::within(context.api, &context.plan.release.namespace)?;
    Ok(all.into_iter().partition(|workload| {
        context
            .gate_against(&workload.account().user(), &Probe::plain())
            .is_none()
    }))
}

fn described(workloads: &[Workload]) -> impl Iterator<Item = String> {
    workloads
        .iter()
        .map(|workload| format!("{workload}, as {}", workload.account().name))
}

#[cfg(test)]
mod tests {
    use crate::preflight::Status::{Fail, Pass, Warn};
    use crate::preflight::fake::Fake;

    #[test]
    fn what_runs_beside_the_listed_operators_is_named() {
        let mut cluster = Fake::healthy();
        cluster.run_as("dcs-system", "historian");
        cluster.expect("operators", Pass, "as historian");
        cluster.values = "{operators: {serviceAccounts: [batch-operator]}}";
        cluster.expect("operators", Warn, "as historian");
        cluster.values = "{operators: {serviceAccounts: [absent]}}";
        cluster.expect("operators", Fail, "dcs-system/absent");
    }
}
