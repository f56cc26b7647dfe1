//! The rows of the matrix.

use serde::Serialize;

use crate::kubernetes::{MASTERS_GROUP, ServiceAccount, User};
use crate::policy::{Plan, break_glass_user};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Requester {
    pub(crate) label: String,
    #[serde(flatten)]
    pub(crate) user: User,
}

/// Everyone whom any of the plans names, the people who matter in every cluster, and `named`.
pub(super) fn all(plans: &[&Plan], named: Vec<User>) -> Vec<Requester> {
    let mut rows: Vec<Requester> = Vec::new();
    let mut add = |label: String, user: User| {
        if rows.iter().all(|row| row.user != user) {
            rows.push(Requester { label, user });
        }
    };
    for plan in plans {
        plan.reconcilers().into_iter().for_each(|account| add(format!("reconciler {account}"), account.user()));
        plan.tenants().into_iter().for_each(|account| add(format!("tenant {account}"), account.user()));
        plan.named_operators().into_iter().for_each(|account| add(format!("operator {account}"), account.user()));
    }
    for namespace in plans.iter().map(|plan| &plan.release.namespace) {
        let has_named = plans.iter().any(|plan| !plan.named_operators().is_empty());
        let label = if has_named {
            format!("other accounts in {namespace}")
        } else {
            format!("operators: all accounts in {namespace}")
        };
        add(label, ServiceAccount::new(namespace, "any-other-account").user());
    }
    add("break-glass".to_owned(), break_glass_user());
    add(MASTERS_GROUP.to_owned(), User::impersonated("root", [MASTERS_GROUP]));
    add(
        "cluster-admin, not in system:masters".to_owned(),
        User::impersonated("kubernetes-admin", ["kubeadm:cluster-admins"]),
    );
    add("engineer".to_owned(), User::impersonated("engineer@example.com", ["engineers"]));
    add("garbage collector".to_owned(), ServiceAccount::new("kube-system", "generic-garbage-collector").user());
    add("namespace controller".to_owned(), ServiceAccount::new("kube-system", "namespace-controller").user());
    for guardrail in plans.iter().filter(|plan| plan.values.enabled).flat_map(|plan| plan.values.guardrails.values()) {
        guardrail.exempt_users.iter().for_each(|name| add(name.clone(), User::in_no_group(name)));
        let groups = guardrail
            .exempt_groups
            .iter()
            .filter(|group| *group != crate::policy::BREAK_GLASS && *group != MASTERS_GROUP);
        groups.for_each(|group| add(format!("members of {group}"), User::impersonated("member@example.com", [group])));
    }
    // A guardrail's exempt user gives way to the same name with the groups that were asked for.
    rows.retain(|row| row.label != row.user.username || named.iter().all(|user| user.username != row.label));
    rows.extend(named.into_iter().map(|user| Requester { label: user.username.clone(), user }));
    rows
}
