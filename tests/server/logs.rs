//! `replay` and `trail`, on the audit log of a real server.

use std::collections::BTreeSet;

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use crate::server::{Server, record, wait_for};
use crate::support::{FLUX, PRODUCTION, STRICT, dcs, dcs_with, read, to_lines};

const MARK: &str = "validation.policy.admission.k8s.io/validation_failure";
const BREAK_GLASS: &str = "--as=dcs.io:break-glass --as-group=dcs.io:break-glass";

#[test]
fn replay_finds_the_writes_that_the_server_marks() {
    let mut server = Server::with_product();
    server.open_rbac();
    server.apply(
        &dcs(&format!(
            "render {STRICT} --set gitopsEnforcement.action=audit"
        ))
        .exits(0)
        .out,
    );
    server.catch_up();
    server.start_controllers();
    let requesters = [
        "--context=alice",
        "--context=flux",
        "--as=system:serviceaccount:dcs-system:batch-operator",
        "--as=system:serviceaccount:dcs-system:default",
        BREAK_GLASS,
    ];
    for (index, who) in requesters.into_iter().enumerate() {
        let namespace = format!("area-{index}");
        server.kubectl(&format!("create namespace {namespace}"));
        let manifests = ["recipe", "unit", "batch", "pod"].map(|name| {
            read(&format!("fixtures/requests/{name}.yaml"))
                .replace("namespace: plant", &format!("namespace: {namespace}"))
        });
        let kubectl = |words: &str, input: &str| {
            server
                .run("kubectl", &format!("{who} -n {namespace} {words}"), input)
                .exits(0)
        };
        // The second changes nothing.
        (0..2).for_each(|_| {
            drop(kubectl(
                "apply --server-side -f -",
                &manifests.join("---\n"),
            ))
        });
        let owner = json!({"apiVersion": "recipe.dcs.io/v1", "kind": "MasterRecipe", "name": "saline", "uid": kubectl("get masterrecipe saline -o json", "").json()["metadata"]["uid"]});
        for words in [
            "label masterrecipe saline a=b --dry-run=server",
            "annotate masterrecipe saline a=b",
            r#"patch masterrecipe saline --type=merge -p {"spec":{"revision":3}}"#,
            r#"patch unit mixer --type=merge --subresource=status -p {"status":{"replicas":1}}"#,
            "scale unit mixer --replicas=3",
            "scale unit mixer --replicas=3",
            r#"patch unit mixer --type=merge -p {"spec":{"controller":{"limits":{"cpu":"3"}}}}"#,
            "annotate unit mixer a=b",
            &format!(
                "patch unit mixer --type=merge -p {}",
                json!({"metadata": {"ownerReferences": [owner]}})
            ),
            "annotate batch lot-417 dcs.io/command=Hold",
            r#"patch batch lot-417 --type=json -p [{"op":"add","path":"/spec/schedule","value":{"priority":1}}]"#,
            r#"patch batch lot-417 --type=merge -p {"spec":{"recipe":"other"}}"#,
            "set image pod/gateway gateway=busybox",
            "delete batch lot-417 --dry-run=server",
            &format!(
                "delete --raw /apis/batch.dcs.io/v1/namespaces/{namespace}/batches?labelSelector=none"
            ),
            &format!(
                "delete masterrecipe saline --cascade={}",
                ["background", "foreground", "orphan"][index % 3]
            ),
        ] {
            kubectl(words, "");
        }
        // A second manager changes only `managedFields`; the last finalizer goes with no new version; and the body
        // of a delete overrules its query.
        let metadata = json!({"name": "held", "finalizers": ["a/b"]});
        let held = json!({"apiVersion": "recipe.dcs.io/v1", "kind": "MasterRecipe", "metadata": metadata, "spec": {"a": 1}});
        for manager in ["first", "second"] {
            kubectl(
                &format!("apply --server-side --field-manager={manager} -f -"),
                &held.to_string(),
            );
        }
        let path = format!("/apis/recipe.dcs.io/v1/namespaces/{namespace}/masterrecipes/held");
        kubectl(
            &format!("delete --raw {path}?dryRun=All -f -"),
            r#"{"propagationPolicy":"Background"}"#,
        );
        kubectl(
            r#"patch masterrecipe held --type=merge -p {"metadata":{"finalizers":null}}"#,
            "",
        );
        assert!(
            kubectl("get masterrecipe held --ignore-not-found", "")
                .out
                .is_empty()
        );
        if index % 2 == 0 {
            kubectl(
                &format!("delete --raw /apis/batch.dcs.io/v1/namespaces/{namespace}/batches"),
                "",
            );
        }
    }
    server.kubectl("delete namespace area-1 area-2");

    let mut log = server.audit_log();
    let is_marked = |event: &&Value| {
        event["annotations"].get(MARK).is_some()
            && event["responseStatus"]["code"]
                .as_u64()
                .is_some_and(|code| code < 300)
    };
    let marked: BTreeSet<_> = log
        .iter()
        .filter(is_marked)
        .map(|event| event["auditID"].to_string())
        .collect();
    log.iter_mut()
        .for_each(|event| drop(event.as_object_mut().unwrap().remove("annotations")));
    let replayed = dcs_with(
        &format!("replay {STRICT} --set gitopsEnforcement.action=audit -o json -"),
        to_lines(&log),
    )
    .exits(1)
    .json_lines();
    let wrong: Vec<_> = replayed
        .iter()
        .filter(|line| {
            line["verdict"]
                != if marked.contains(&line["auditID"].to_string()) {
                    "denied"
                } else {
                    "allowed"
                }
        })
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(replayed.last().unwrap().get("problems"), None);
    assert_eq!(
        replayed
            .iter()
            .filter(|line| line["verdict"] == "denied")
            .count(),
        marked.len()
    );
    assert!(
        marked.len() > 25
            && replayed.iter().any(|line| line["user"]
                .as_str()
                .unwrap()
                .ends_with("garbage-collector"))
    );
}

pub fn stand_in_crd(group: &str, kind: &str, version: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = [
        json!({"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema}),
    ];
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")}, "spec": spec}).to_string()
}

/// The requests of one reconciliation by kustomize-controller, in the order of its source.
fn reconcile(server: &Server, commit: &str, recipes: &[(&str, u32)], pruned: &[&str]) {
    let flux = |words: &str, input: &str| {
        server
            .run("kubectl", &format!("--context=flux {words}"), input)
            .exits(0)
    };
    let status = |field: &str| {
        flux(
            &format!(
                "-n flux-system patch kustomization plant --subresource=status --type=merge -p {}",
                json!({"status": {field: format!("main@sha1:{commit}")}})
            ),
            "",
        )
    };
    status("lastAttemptedRevision");
    for (name, revision) in recipes {
        let labels = json!({"kustomize.toolkit.fluxcd.io/name": "plant", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
        let recipe = json!({"apiVersion": "recipe.dcs.io/v1", "kind": "MasterRecipe", "metadata": {"name": name, "namespace": "plant", "labels": labels}, "spec": {"revision": revision}});
        for dry_run in ["server", "none"] {
            flux(
                &format!(
                    "apply --server-side --force-conflicts --field-manager=kustomize-controller --dry-run={dry_run} -f -"
                ),
                &recipe.to_string(),
            );
        }
    }
    pruned
        .iter()
        .for_each(|name| drop(flux(&format!("-n plant delete masterrecipe {name}"), "")));
    status("lastAppliedRevision");
}

/// `RECORD=1` keeps the log as the fixture that the docs and the offline tests use.
#[test]
fn trail_attributes_two_commits_and_a_break_glass_edit() {
    let server = Server::with_product();
    let (first, second) = ("1".repeat(40), "2".repeat(40));
    server.apply(&stand_in_crd(
        "kustomize.toolkit.fluxcd.io",
        "Kustomization",
        "v1",
    ));
    server.apply(&dcs(&format!("render {PRODUCTION}")).out);
    server.kubectl("create namespace flux-system");
    server.kubectl(&format!(
        "create clusterrolebinding flux --clusterrole=cluster-admin --user={FLUX}"
    ));
    server.kubectl(
        "create clusterrolebinding on-call --clusterrole=dcs:admin:break-glass --group=sre --group=dcs.io:break-glass",
    );
    let kustomization = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": "plant", "namespace": "flux-system"}});
    wait_for("the CRD", || {
        server
            .run("kubectl", "create -f -", &kustomization.to_string())
            .code
            == 0
    });
    server.catch_up();
    let emergency = |patch: Value| {
        server.kubectl(&format!(
            "--context=on-call {BREAK_GLASS} -n plant patch masterrecipe saline --type=merge -p {patch}"
        ))
    };

    reconcile(&server, &first, &[("saline", 1), ("buffer", 1)], &[]);
    reconcile(&server, &second, &[("saline", 2)], &["buffer"]);
    emergency(json!({"spec": {"revision": 9}}));
    emergency(json!({"spec": {"holdMinutes": 20}}));
    reconcile(&server, &second, &[("saline", 2)], &[]);

    let mut log = server.audit_log();
    log.retain(|event| {
        ["masterrecipes", "kustomizations"]
            .contains(&event["objectRef"]["resource"].as_str().unwrap_or_default())
    });
    record("fixtures/logs/audit.jsonl", &to_lines(&log));
    let changes = dcs_with(&format!("trail {PRODUCTION} -o json -"), to_lines(&log))
        .exits(1)
        .json_lines();
    let summary = |change: &Value| {
        json!([
            change["user"],
            change["verb"],
            change["object"],
            change["route"],
            change["git"]["commit"],
            change["emergency"]["state"]
        ])
    };
    assert_eq!(
        changes.iter().map(summary).collect::<Vec<_>>(),
        [
            json!([FLUX, "create", "plant/saline", "reconciler", first, null]),
            json!([FLUX, "create", "plant/buffer", "reconciler", first, null]),
            json!([FLUX, "update", "plant/saline", "reconciler", second, null]),
            json!([FLUX, "delete", "plant/buffer", "reconciler", second, null]),
            json!([
                "on-call@example.com",
                "update",
                "plant/saline",
                "break-glass",
                null,
                "overwritten"
            ]),
            json!([
                "on-call@example.com",
                "update",
                "plant/saline",
                "break-glass",
                null,
                "outstanding"
            ]),
            json!([FLUX, "update", "plant/saline", "reconciler", second, null]),
        ]
    );
    let cited = log
        .iter()
        .find(|event| {
            event["auditID"] == changes[2]["git"]["auditID"] && event["stage"] == "ResponseComplete"
        })
        .unwrap();
    assert_eq!(
        cited["requestObject"]["status"]["lastAttemptedRevision"],
        format!("main@sha1:{second}")
    );
}

/// As alice, and byte for byte: kubectl would turn YAML into JSON and tidy the query. Gives the status code.
fn patch_recipe(server: &Server, name_and_query: &str, content_type: &str, body: &str) -> u16 {
    let uri = format!("/apis/recipe.dcs.io/v1/namespaces/plant/masterrecipes/{name_and_query}");
    let request = http::Request::patch(uri)
        .header("Content-Type", content_type)
        .header("Audit-ID", "chosen-by-the-client")
        .body(body.as_bytes().to_vec().into())
        .unwrap();
    let kubeconfig = Kubeconfig::read_from(server.kubeconfig()).unwrap();
    let options = KubeConfigOptions {
        context: Some("alice".to_owned()),
        ..KubeConfigOptions::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await;
        let client = kube::Client::try_from(config.unwrap()).unwrap();
        client.send(request).await.unwrap().status().as_u16()
    })
}

/// The server runs with the audit policy of the docs.
#[test]
fn an_apply_sent_as_yaml_is_not_lost() {
    let server = Server::with_product();
    server.open_rbac();
    let manifest = read("fixtures/requests/recipe.yaml");
    let code = patch_recipe(
        &server,
        "saline?fieldManager=a",
        "application/apply-patch+yaml",
        &manifest,
    );
    assert_eq!(code, 201);

    let mut log = server.audit_log();
    log.retain(|event| event["objectRef"]["name"] == "saline");
    let stages: Vec<_> = log.iter().map(|event| &event["stage"]).collect();
    assert_eq!(stages, ["RequestReceived"], "this server keeps the event");
    for (command, field) in [("replay", "verdict"), ("trail", "route")] {
        let line = format!("{command} {PRODUCTION} --strict -o json -");
        let row = dcs_with(&line, to_lines(&log)).exits(2).json();
        assert_eq!([&row["user"], &row[field]], ["alice", "undecided"]);
    }
}

#[test]
fn a_dry_run_is_what_the_server_takes_for_one() {
    let server = Server::with_product();
    server.open_rbac();
    server.apply(&read("fixtures/requests/recipe.yaml"));
    let queries = [
        "dryRun=All",
        "dry%52un=All",
        "a=?dryRun=All",
        "dryRun=All;a",
        "dryRun=All%zz",
    ];
    let mut were_dry = Vec::new();
    for query in queries {
        let patch = json!({"metadata": {"annotations": {"query": query}}}).to_string();
        let target = format!("saline?{query}");
        assert_eq!(
            patch_recipe(&server, &target, "application/merge-patch+json", &patch),
            200
        );
        let stored = server
            .kubectl("-n plant get masterrecipe saline -o json")
            .json();
        were_dry.push(json!(stored["metadata"]["annotations"]["query"] != query));
    }

    let line = format!("replay {PRODUCTION} -o json -");
    let mut rows = dcs_with(&line, to_lines(&server.audit_log()))
        .exits(1)
        .json_lines();
    rows.retain(|row| row["user"] == "alice");
    let taken_for_dry: Vec<_> = rows.iter().map(|row| row["dryRun"].clone()).collect();
    assert_eq!(taken_for_dry, were_dry);
}
