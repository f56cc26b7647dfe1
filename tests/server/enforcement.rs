//! The administrator's path, on a server that also runs the controllers that clean up.

use serde_json::json;

use crate::server::{Server, wait_for};
use crate::support::{FLUX, PRODUCTION, dcs, read};

const RECIPE: &str = "fixtures/requests/recipe.yaml";
const BREAK_GLASS: &str = "--as=dcs.io:break-glass --as-group=dcs.io:break-glass";

fn enforcing() -> Server {
    let server = Server::with_product();
    server.apply(&dcs(&format!("render {PRODUCTION}")).exits(0).out);
    server.catch_up();
    server
}

#[test]
fn an_engineer_is_refused_and_flux_an_operator_and_the_on_call_are_not() {
    let server = enforcing();
    let operator = "system:serviceaccount:dcs-system:batch-operator";
    server.kubectl(
        "create clusterrolebinding on-call --clusterrole=dcs:admin:break-glass --group=sre --group=dcs.io:break-glass",
    );
    server.kubectl(&format!(
        "create clusterrolebinding writers --clusterrole=cluster-admin --group=engineers --user={FLUX} --user={operator}"
    ));
    wait_for("RBAC", || {
        server
            .run("kubectl", "--context alice auth can-i delete pods", "")
            .code
            == 0
    });

    let recipe = server
        .kubectl(&format!("create --dry-run=client -o json -f {RECIPE}"))
        .json();
    let reply = server.call(
        "POST",
        "/apis/recipe.dcs.io/v1/namespaces/plant/masterrecipes",
        &recipe,
        ("alice", &["engineers"]),
    );
    assert_eq!(reply.code, 403);
    assert!(
        reply
            .denial()
            .contains("Engineering CRD writes require a ChangeRequest in propose-only mode")
    );
    let offline = dcs(&format!(
        "eval {PRODUCTION} -o json --as alice --as-group engineers {RECIPE}"
    ))
    .exits(1)
    .json();
    assert_eq!(offline["response"]["status"]["message"], reply.denial());

    server.kubectl(&format!("--context flux apply -f {RECIPE}"));
    let annotate = |who: &str, note: &str| {
        server.run(
            "kubectl",
            &format!("{who} annotate -f {RECIPE} {note}=yes"),
            "",
        )
    };
    annotate(&format!("--as={operator}"), "operator").exits(0);
    annotate("--context on-call", "as-themselves")
        .exits(1)
        .says("require a ChangeRequest");
    annotate(&format!("--context on-call {BREAK_GLASS}"), "emergency").exits(0);
    annotate(&format!("--context reader {BREAK_GLASS}"), "unbound")
        .exits(1)
        .says("cannot impersonate");
}

#[test]
fn an_owned_object_is_collected_and_a_namespace_finishes_deleting() {
    let mut server = enforcing();
    server.start_controllers();
    let owner = server
        .kubectl("-n plant create configmap owner -o json")
        .json();
    let mut recipe = server
        .run(
            "kubectl",
            "create --dry-run=client -o json -f -",
            &read(RECIPE),
        )
        .exits(0)
        .json();
    server.apply(&recipe.to_string());
    recipe["metadata"]["name"] = "owned".into();
    recipe["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}]);
    server.apply(&recipe.to_string());
    let recipes = || {
        server
            .kubectl("-n plant get masterrecipes -o name")
            .out
            .lines()
            .count()
    };
    assert_eq!(recipes(), 2);

    server.kubectl("-n plant delete configmap owner");
    wait_for("the garbage collector", || recipes() == 1);
    server.kubectl("delete namespace plant --timeout=120s");
    assert_eq!(recipes(), 0);
}
