//! The chain as a whole: what the policy sees, and which stage answers first.
//!
//! The order is that of `k8s.io/apiserver/pkg/endpoints/handlers/create.go`.

use super::testing::{self, POD, create, policy};
use super::{Asking, Server};
use crate::server::{Decision, Remark};

/// One policy on Pods for each action and expression.
fn server(rules: &[(&str, &str)]) -> Server {
    let mut documents = Vec::new();
    for (index, (action, expression)) in rules.iter().enumerate() {
        let spec = format!("validations: [{{expression: {expression:?}}}]");
        documents.extend(policy(&format!("p{index}"), action, &spec));
    }
    testing::server(&documents)
}

fn decide<'s>(server: &'s Server, manifest: &str, asking: Asking) -> Decision<'s> {
    create(server, manifest, asking).decision
}

#[test]
fn the_policy_sees_the_object_after_its_defaults() {
    let server = server(&[(
        "Deny",
        "object.spec.restartPolicy == 'Always' && object.status.phase == 'Pending'",
    )]);
    assert!(matches!(
        decide(&server, POD, Asking::default()),
        Decision::Admitted(Remark::None)
    ));
}

#[test]
fn the_earliest_stage_that_refuses_gives_the_answer() {
    let server = server(&[("Deny", "false")]);
    let garbled = POD.replace("image: i", "image: [i]");
    let with_rbac = Asking {
        with_rbac: true,
        ..Asking::default()
    };
    assert!(matches!(
        decide(&server, &garbled, with_rbac),
        Decision::RefusedByRbac(_)
    ));
    assert!(matches!(
        decide(&server, &garbled, Asking::default()),
        Decision::Invalid(_)
    ));
    assert!(matches!(
        decide(&server, POD, Asking::default()),
        Decision::Denied(_)
    ));
}

#[test]
fn a_certain_denial_beats_a_doubt_and_a_doubt_beats_a_warning() {
    let unknown = ("Deny", "quantity('1e9999999').isInteger()");
    assert!(matches!(
        decide(
            &server(&[unknown, ("Deny", "false")]),
            POD,
            Asking::default()
        ),
        Decision::Denied(_)
    ));
    assert!(matches!(
        decide(
            &server(&[unknown, ("Warn", "false")]),
            POD,
            Asking::default()
        ),
        Decision::Undecided(_)
    ));
}

#[test]
fn a_write_that_no_policy_covers_is_unmatched() {
    let other = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: plant}}";
    assert!(matches!(
        decide(&server(&[("Deny", "false")]), other, Asking::default()),
        Decision::Unmatched
    ));
}
