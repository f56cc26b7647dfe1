//! Who can get past the policy without being admitted by it. No policy can stop these, so they are listed by name.

use std::collections::{BTreeMap, BTreeSet};

use super::writers;
use crate::enforcement::access::{Probe, Route, Who};
use crate::preflight::api::Asked;
use crate::preflight::context::Context;
use crate::preflight::finding::Finding;
use crate::server::{Grant, MASTERS_GROUP, Member, Names, Right, ServiceAccount};

/// Verbs, and resources as `plural.group/subresource`.
type Rights = &'static [(&'static [&'static str], &'static [&'static str])];

const WRITE: &[&str] = &["create", "patch", "update"];

/// In a namespace, each of these yields the token of an account there.
const TO_ANY_TOKEN: Rights = &[
    (
        WRITE,
        &[
            "pods",
            "pods/ephemeralcontainers",
            "replicationcontrollers",
            "jobs.batch",
            "cronjobs.batch",
        ],
    ),
    (
        WRITE,
        &[
            "deployments.apps",
            "statefulsets.apps",
            "daemonsets.apps",
            "replicasets.apps",
        ],
    ),
    // Over a WebSocket the verb is `get`.
    (&["create", "get"], &["pods/exec", "pods/attach"]),
    // Kubernetes fills a Secret of the right type with a token.
    (&["create", "get", "list", "watch"], &["secrets"]),
];

/// On an account, each of these yields its identity. The last is the constrained form, from Kubernetes 1.35.
const TO_ONE_ACCOUNT: Rights = &[
    (&["create"], &["serviceaccounts/token"]),
    (&["impersonate"], &["serviceaccounts"]),
    (
        &["impersonate:serviceaccount"],
        &["serviceaccounts.authentication.k8s.io"],
    ),
];

const TO_A_GROUP: Rights = &[
    (&["impersonate"], &["groups"]),
    (
        &["impersonate:user-info"],
        &["groups.authentication.k8s.io"],
    ),
];

/// Each of these lets its holder give themselves any other right.
const TO_MORE_RIGHTS: Rights = &[(
    &["bind", "escalate"],
    &[
        "clusterroles.rbac.authorization.k8s.io",
        "roles.rbac.authorization.k8s.io",
    ],
)];

/// Each of these says what the reconciler applies, without the plant's Git.
const TO_INSTRUCT: Rights = &[
    (
        WRITE,
        &[
            "kustomizations.kustomize.toolkit.fluxcd.io",
            "helmreleases.helm.toolkit.fluxcd.io",
        ],
    ),
    (
        WRITE,
        &[
            "gitrepositories.source.toolkit.fluxcd.io",
            "ocirepositories.source.toolkit.fluxcd.io",
            "buckets.source.toolkit.fluxcd.io",
        ],
    ),
    (
        WRITE,
        &["applications.argoproj.io", "applicationsets.argoproj.io"],
    ),
];

const TO_LIFT_THE_POLICY: Rights = &[(
    &["delete", "deletecollection", "patch", "update"],
    &[
        "validatingadmissionpolicybindings.admissionregistration.k8s.io",
        "validatingadmissionpolicies.admissionregistration.k8s.io",
    ],
)];

/// Everyone found so far, each with the first right that was found of theirs.
struct Holders<'h> {
    context: &'h Context<'h>,
    grants: Vec<Grant<'h>>,
    found: BTreeMap<Member, String>,
}

impl<'h> Holders<'h> {
    fn new(context: &'h Context<'h>) -> Asked<Self> {
        let mut grants = context.rbac()?.grants();
        grants.retain(|grant| !is_kubernetes(grant));
        Ok(Self {
            context,
            grants,
            found: BTreeMap::new(),
        })
    }

    /// `namespace` is empty for the cluster's own resources, and `None` for any namespace.
    fn seek(&mut self, rights: Rights, namespace: Option<&str>, names: Names<'_>) {
        for right in Right::each(rights) {
            for grant in &self.grants {
                let reaches = grant.namespace.is_empty()
                    || namespace.is_none_or(|wanted| wanted == grant.namespace);
                if reaches && !self.found.contains_key(grant.member) && grant.gives(&right, names) {
                    let place = if grant.namespace.is_empty() {
                        String::new()
                    } else {
                        format!(" in {}", grant.namespace)
                    };
                    self.found
                        .insert(grant.member.clone(), format!("{right}{place}"));
                }
            }
        }
    }

    /// Whoever can become one of those for whom `route` is open.
    fn seek_identities(&mut self, route: Route) {
        let mut accounts = BTreeMap::<&str, Vec<&str>>::new();
        for opening in self
            .context
            .plan
            .access
            .all()
            .filter(|opening| opening.way.route == Some(route))
        {
            for account in opening.accounts() {
                accounts
                    .entry(&account.namespace)
                    .or_default()
                    .push(&account.name);
            }
            if let Who::AccountsIn(namespace) = &opening.who {
                self.seek_accounts(namespace, Names::Any);
                // The policy knows these accounts by their group.
                self.seek(
                    TO_A_GROUP,
                    Some(""),
                    Names::OneOf(&[&ServiceAccount::group_of(namespace)]),
                );
            }
        }
        for (namespace, names) in accounts {
            self.seek_accounts(namespace, Names::OneOf(&names));
        }
    }

    fn seek_accounts(&mut self, namespace: &str, names: Names<'_>) {
        self.seek(TO_ANY_TOKEN, Some(namespace), Names::Any);
        self.seek(TO_ONE_ACCOUNT, Some(namespace), names);
        self.seek(TO_MORE_RIGHTS, Some(namespace), Names::Any);
    }

    /// A line for each: those whom the policy refuses, and those whom it admits anyway.
    fn lines(self) -> (Vec<String>, Vec<String>) {
        let (mut outsiders, mut insiders) = (Vec::new(), Vec::new());
        let has_gate = self.context.plan.class_gates().next().is_some();
        for (member, right) in &self.found {
            let is_admitted = has_gate
                && self
                    .context
                    .gate_against(&member.user(), &Probe::plain())
                    .is_none();
            let list = if is_admitted {
                &mut insiders
            } else {
                &mut outsiders
            };
            list.push(format!("{member} may {right}"));
        }
        (outsiders, insiders)
    }
}

/// Kubernetes' own parts, in the bindings that it makes for them.
fn is_kubernetes(grant: &Grant<'_>) -> bool {
    let is_built_in = grant.binding.starts_with("system:");
    match grant.member {
        Member::Group(name) => name == MASTERS_GROUP || is_built_in && name == "system:nodes",
        Member::User(name) => name.starts_with("system:kube-"),
        Member::Account(account) => is_built_in && account.namespace == "kube-system",
    }
}

pub(super) fn as_operator(context: &Context<'_>) -> Asked<Finding> {
    let mut holders = Holders::new(context)?;
    holders.seek_identities(Route::Operator);
    Ok(finding_on("an operator", holders))
}

pub(super) fn as_reconciler(context: &Context<'_>) -> Asked<Finding> {
    let mut holders = Holders::new(context)?;
    holders.seek_identities(Route::Reconciler);
    match writers::namespaces_that_instruct(context)? {
        None => holders.seek(TO_INSTRUCT, None, Names::Any),
        Some(namespaces) => {
            let mut namespaces: BTreeSet<_> = namespaces.iter().collect();
            namespaces.extend(
                context
                    .plan
                    .access
                    .accounts(Route::Reconciler)
                    .map(|account| &account.namespace),
            );
            for namespace in namespaces {
                holders.seek(TO_INSTRUCT, Some(namespace), Names::Any);
                holders.seek(TO_ANY_TOKEN, Some(namespace), Names::Any);
            }
        }
    }
    Ok(finding_on("the reconciler", holders))
}

fn finding_on(whom: &str, holders: Holders<'_>) -> Finding {
    let (outsiders, _) = holders.lines();
    if outsiders.is_empty() {
        return Finding::pass(format!(
            "besides those already admitted and Kubernetes itself, nobody can act as {whom}"
        ));
    }
    let summary = format!("these could act as {whom}, and so write past the policy");
    Finding::warn(summary, "no policy can stop this: narrow their RBAC").with(outsiders)
}

/// The server never puts a change to a policy or a binding to a policy.
pub(super) fn policy_editors(context: &Context<'_>) -> Asked<Finding> {
    let ours = context
        .enforcement
        .documents
        .iter()
        .filter(|document| document.kind() != "ClusterRole");
    let names: Vec<_> = ours.map(|document| document.name()).collect();
    let mut holders = Holders::new(context)?;
    holders.seek(TO_LIFT_THE_POLICY, Some(""), Names::OneOf(&names));
    holders.seek(TO_MORE_RIGHTS, Some(""), Names::Any);
    let (outsiders, insiders) = holders.lines();
    if outsiders.is_empty() {
        return Ok(Finding::pass(
            "only those already admitted and Kubernetes itself can delete or change the policy",
        )
        .with(insiders));
    }
    let summary = "these could delete or change the policy or its binding";
    Ok(
        Finding::warn(summary, "no policy can stop this: narrow their RBAC")
            .with([outsiders, insiders].concat()),
    )
}

#[cfg(test)]
mod tests {
    use crate::preflight::Status::{Pass, Warn};
    use crate::preflight::fake::Fake;

    fn granting(group: &str, resource: &str, verb: &str, names: &str) -> Fake {
        let mut cluster = Fake::healthy();
        let rule = format!(
            "{{apiGroups: ['{group}'], resources: [{resource}], verbs: ['{verb}'], resourceNames: [{names}]}}"
        );
        cluster.add(&format!("{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: r}}, rules: [{rule}]}}"));
        cluster.bind("r", "{kind: User, name: dave}");
        cluster
    }

    #[test]
    fn each_way_to_become_an_operator_is_found() {
        Fake::healthy().expect("operator-impersonators", Pass, "nobody");
        for (group, resource, verb, names) in [
            ("", "serviceaccounts", "impersonate", "batch-operator"),
            (
                "",
                "groups",
                "impersonate",
                "'system:serviceaccounts:dcs-system'",
            ),
            (
                "authentication.k8s.io",
                "serviceaccounts",
                "impersonate:serviceaccount",
                "",
            ),
            ("apps", "deployments", "patch", "batch-operator"),
            ("batch", "cronjobs", "create", ""),
            ("", "pods/exec", "get", ""),
            ("", "secrets", "create", ""),
        ] {
            granting(group, resource, verb, names).expect(
                "operator-impersonators",
                Warn,
                &format!("User dave may {verb} {resource}"),
            );
        }
    }

    #[test]
    fn a_right_on_other_names_opens_nothing() {
        granting("", "groups", "impersonate", "engineers").expect(
            "operator-impersonators",
            Pass,
            "",
        );
        granting("", "serviceaccounts", "impersonate", "other").expect(
            "reconciler-impersonators",
            Pass,
            "",
        );
        granting("admissionregistration.k8s.io", "'*'", "delete", "other").expect(
            "policy-editors",
            Pass,
            "",
        );
    }

    #[test]
    fn who_can_instruct_the_reconciler_or_lift_the_policy_is_named() {
        granting("kustomize.toolkit.fluxcd.io", "kustomizations", "patch", "").expect(
            "reconciler-impersonators",
            Warn,
            "dave",
        );
        granting(
            "admissionregistration.k8s.io",
            "'*'",
            "delete",
            "cloud-native-dcs-engineering",
        )
        .expect("policy-editors", Warn, "dave");
    }

    #[test]
    fn an_account_is_not_excused_for_living_in_kube_system() {
        let mut cluster = Fake::healthy();
        cluster.bind(
            "cluster-admin",
            "{kind: ServiceAccount, namespace: kube-system, name: backup}",
        );
        cluster.expect("policy-editors", Warn, "ServiceAccount kube-system/backup");
    }
}
