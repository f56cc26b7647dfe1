//! From manifest to request, and the tables behind it, against what the server returns.

use serde_json::{Value, json};

use crate::server::{Server, WITH_MUTATION, record};
use crate::support::{dcs, dcs_with, parse_lines, read};

#[test]
fn the_tables_are_what_the_server_says() {
    let server = Server::start(&WITH_MUTATION);
    server
        .run(
            "python3",
            &format!("tests/server/record_tables.py {}", server.scratch.path("")),
            "",
        )
        .exits(0);
    for table in ["kinds.tsv", "roles.jsonl", "fields.tsv"] {
        let (live, path) = (
            std::fs::read_to_string(server.scratch.path(table)).unwrap(),
            format!("src/server/profile/1.34/{table}"),
        );
        record(&path, &live);
        assert!(
            live == read(&path),
            "{table} differs: run this test under RECORD=1, and review the change"
        );
    }
}

/// Without what the server picks by the clock, and the phase that its answer gives a claim after admission.
fn settled(mut object: Value) -> Value {
    let uid = object["metadata"]["uid"].as_str().unwrap().to_owned();
    object["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| {
            !["managedFields", "creationTimestamp", "resourceVersion"].contains(&key.as_str())
        });
    if object["kind"] == "PersistentVolumeClaim" {
        object["status"] = json!({});
    }
    object
        .pointer_mut("/status/lastPhaseTransitionTime")
        .into_iter()
        .for_each(|time| *time = json!("now"));
    serde_json::from_str(&object.to_string().replace(&uid, "uid")).unwrap()
}

/// Nor the ports that it picks by chance.
fn settled_when_new(mut object: Value) -> Value {
    for pointer in ["/spec/ports/0/nodePort", "/spec/healthCheckNodePort"] {
        object
            .pointer_mut(pointer)
            .into_iter()
            .for_each(|number| *number = json!("allocated"));
    }
    settled(object)
}

fn objects(text: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

/// `live` is what kubectl printed; `flags` give `eval` the same manifests.
fn assert_prepared_alike(live: &str, flags: &str, comparable: fn(Value) -> Value) {
    let ours = dcs(&format!(
        "eval -f values/production.yaml --as alice --disable-admission-plugins ServiceAccount -o json --show-request {flags}"
    ));
    let (ours, live) = (ours.exits(0).json_lines(), objects(live));
    assert_eq!(ours.len(), live.len());
    let difference = |(ours, live): (Value, Value)| {
        let (ours, live) = (
            comparable(ours["request"]["object"].clone()),
            comparable(live),
        );
        (ours != live).then(|| {
            format!(
                "{} {}: {}",
                live["kind"],
                live["metadata"]["name"],
                json_patch::diff(&ours, &live)
            )
        })
    };
    let differing: Vec<_> = ours.into_iter().zip(live).filter_map(difference).collect();
    assert!(differing.is_empty(), "{}", differing.join("\n"));
}

#[test]
fn a_manifest_is_prepared_as_the_server_prepares_it() {
    let (server, manifests) = (Server::start(&[]), "fixtures/cel/manifests.yaml");
    let live = server
        .kubectl(&format!(
            "create --dry-run=server --validate=false -f {manifests} -o json"
        ))
        .out;
    assert_prepared_alike(&live, manifests, settled_when_new);

    let pairs = read("fixtures/cel/updates.yaml");
    let [first, second] = [0, 1].map(|side| {
        let documents: Vec<_> = pairs.split("---\n").skip(side).step_by(2).collect();
        server.scratch.write(
            &format!("{side}.yaml"),
            format!("---\n{}", documents.join("---\n")),
        )
    });
    let stored = server.scratch.write(
        "stored.json",
        server.kubectl(&format!("create -f {first} -o json")).out,
    );
    let live = server
        .kubectl(&format!("replace --dry-run=server -f {second} -o json"))
        .out;
    assert_prepared_alike(&live, &format!("--old {stored} {second}"), settled);

    for (object, path, subresource) in [
        (
            "deployment a",
            "/apis/apps/v1/namespaces/default/deployments/a",
            "status",
        ),
        (
            "daemonset a",
            "/apis/apps/v1/namespaces/default/daemonsets/a",
            "status",
        ),
        ("pod a", "/api/v1/namespaces/default/pods/a", "status"),
        ("namespace a", "/api/v1/namespaces/a", "finalize"),
    ] {
        let mut sent = server.kubectl(&format!("get {object} -o json")).json();
        let stored = server.scratch.write("stored.json", sent.to_string());
        let owner = json!({"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "a"});
        json_patch::merge(
            &mut sent,
            &json!({"metadata": {"labels": {"new": "a"}, "ownerReferences": [owner]}}),
        );
        let live = server
            .call(
                "PUT",
                &format!("{path}/{subresource}?dryRun=All"),
                &sent,
                ("", &[]),
            )
            .body;
        let flags = format!(
            "--old {stored} --subresource {subresource} {}",
            server.scratch.write("sent.json", sent.to_string())
        );
        assert_prepared_alike(&live.to_string(), &flags, settled);
    }
}

#[test]
fn a_policy_refuses_exactly_when_the_server_refuses_it() {
    let (server, mut differing) = (Server::start(&[]), Vec::new());
    for case in parse_lines(&read("fixtures/cel/policy-edits.jsonl")) {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]});
        let [policy, binding] =
            crate::support::probe::bound("a", &spec, &json!({"validationActions": ["Deny"]}));
        let (mut object, plural, edit) = match case.get("binding") {
            Some(edit) => (binding, "validatingadmissionpolicybindings", edit),
            None => (policy, "validatingadmissionpolicies", &case),
        };
        json_patch::merge(&mut object, edit);
        let path = format!(
            "/apis/admissionregistration.k8s.io/v1/{plural}?dryRun=All&fieldValidation=Strict"
        );
        let (live, ours) = (
            server.call("POST", &path, &object, ("", &[])),
            dcs_with("validate --policy -", object.to_string()),
        );
        differing.extend(((live.code < 300) != (ours.code == 0)).then(|| {
            format!(
                "{case}\n  server: {}\n  we: {}",
                live.body["message"], ours.err
            )
        }));
    }
    assert!(differing.is_empty(), "{}", differing.join("\n"));
}

#[test]
fn rbac_refuses_in_the_servers_words() {
    let server = Server::with_product();
    server.kubectl("apply -f fixtures/state/rbac.yaml");
    for (file, groups) in [
        ("recipe", ""),
        ("recipe", "--as-group=engineers"),
        ("pod", "--as-group=engineers"),
    ] {
        let request = format!("--as=alice {groups} fixtures/requests/{file}.yaml");
        let ours = dcs(&format!(
            "eval -f values/production.yaml --crds fixtures/crds --state fixtures/state --rbac -o json {request}"
        ));
        let live = server.run(
            "kubectl",
            &format!(
                "create --dry-run=server {}",
                request.replace("fixtures/", "-f fixtures/")
            ),
            "",
        );
        assert_eq!(ours.code == 3, live.code != 0, "{request}: {}", live.err);
        assert!(
            live.code == 0
                || live.err.trim_end().ends_with(
                    ours.json()["response"]["status"]["message"]
                        .as_str()
                        .unwrap()
                ),
            "{}",
            live.err
        );
    }
}
