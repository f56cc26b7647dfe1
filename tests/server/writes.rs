//! The whole write, from the bytes sent to the object stored: ours against the server's.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::server::{Reply, Server, WITH_MUTATION, wait_for};
use crate::shapes::Shape;
use crate::support::{dcs_with, parse_lines, pick, read, seeded};

const SCHEMAS: usize = 25;
const OBJECTS_OF_EACH: usize = 4;
const WRITES_TO_EACH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
enum Verb {
    Create,
    Replace,
    Apply,
    ForcedApply,
    MergePatch,
    JsonPatch,
    StrategicPatch,
}

struct Write<'a> {
    verb: Verb,
    manager: &'a str,
    /// The path of the collection.
    resource: &'a str,
    name: &'a str,
    body: &'a Value,
}

impl Verb {
    /// The method, the media type, and the same said to `eval`.
    fn wire(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Create => ("POST", "json", ""),
            Self::Replace => ("PUT", "json", ""),
            Self::Apply => ("PATCH", "apply-patch+yaml", "--server-side"),
            Self::ForcedApply => (
                "PATCH",
                "apply-patch+yaml",
                "--server-side --force-conflicts",
            ),
            Self::MergePatch => ("PATCH", "merge-patch+json", "--patch merge"),
            Self::JsonPatch => ("PATCH", "json-patch+json", "--patch json"),
            Self::StrategicPatch => ("PATCH", "strategic-merge-patch+json", "--patch strategic"),
        }
    }
}

impl Write<'_> {
    fn on_server(&self, server: &Server) -> Reply {
        let (method, media_type, _) = self.verb.wire();
        let mut path = self.resource.to_owned();
        if self.verb != Verb::Create {
            path += &format!("/{}", self.name);
        }
        path += &format!("?fieldValidation=Strict&fieldManager={}", self.manager);
        if self.verb == Verb::ForcedApply {
            path += "&force=true";
        }
        server.send(method, &path, (media_type, self.body), ("", &[]))
    }

    /// The server's code, and how our answer differs if it does. `flags` give `eval` the cluster.
    fn compare(&self, server: &Server, flags: &str) -> (u16, Option<String>) {
        let stored = stored(server, self.resource, self.name);
        let mut line = format!(
            "eval - -o json --as admin --validate strict --field-manager {} {} {flags}",
            self.manager,
            self.verb.wire().2
        );
        if let Some(stored) = &stored {
            line += &format!(
                " --old {}",
                server.scratch.write("old.json", stored.to_string())
            );
        }
        let (ran, reply) = (
            dcs_with(&line, self.body.to_string()),
            self.on_server(server),
        );
        let live = match reply.code {
            ..300 => settled(reply.body.clone()),
            _ => refusal(&reply.body),
        };
        let ours = match ran.code {
            0 => settled(ran.json()["object"].clone()),
            1 => refusal(&ran.json()["response"]["status"]),
            _ => json!(ran.err),
        };
        let difference = (ours != live).then(|| {
            format!(
                "{:?} by {} of {}\n  stored: {}\n  server: {}\n  from ours to its: {}",
                self.verb,
                self.manager,
                self.body,
                stored.unwrap_or_default(),
                reply.body["message"],
                json_patch::diff(&ours, &live)
            )
        });
        (reply.code, difference)
    }
}

fn stored(server: &Server, resource: &str, name: &str) -> Option<Value> {
    let reply = server.call(
        "GET",
        &format!("{resource}/{name}"),
        &Value::Null,
        ("", &[]),
    );
    (reply.code == 200).then_some(reply.body)
}

/// Without what comes from chance or the clock.
fn settled(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata
        .retain(|key, _| !["uid", "creationTimestamp", "resourceVersion"].contains(&key.as_str()));
    if let Some(Value::Array(entries)) = metadata.get_mut("managedFields") {
        for entry in entries.iter_mut() {
            entry["time"] = Value::Null;
        }
        entries.sort_by_key(|entry| format!("{} {}", entry["manager"], entry["operation"]));
    }
    for condition in object
        .pointer_mut("/status/conditions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        condition["lastTransitionTime"] = Value::Null;
    }
    let token = regex::Regex::new("kube-api-access-.....").unwrap();
    serde_json::from_str(&token.replace_all(&object.to_string(), "token")).unwrap()
}

/// The server finds its causes in no fixed order.
fn refusal(status: &Value) -> Value {
    let mut causes = status["details"]["causes"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    // This one quotes the whole object, with its keys in Go's order.
    for cause in causes.iter_mut().filter(|cause| cause["field"] == "patch") {
        cause["message"] = Value::Null;
    }
    causes.sort_by_key(|cause| format!("{} {}", cause["field"], cause["message"]));
    json!({"code": status["code"], "causes": causes})
}

fn crd(group: &str, shape: &Shape) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": shape.schema}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("valves.{group}")},
        "spec": {
            "group": group, "scope": "Cluster", "names": {"kind": "Valve", "plural": "valves"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// A kind of its own, with a random schema that the server takes.
struct Valves {
    group: String,
    resource: String,
    shape: Shape,
    flags: String,
}

impl Valves {
    fn install(server: &Server, number: usize, random: &mut Rng) -> Self {
        let group = format!("g{number}.example.com");
        let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        let shape = (0..100)
            .map(|_| Shape::object(random, 2).with_transition_rules(random))
            .find(|shape| {
                server
                    .call("POST", crds, &crd(&group, shape), ("", &[]))
                    .code
                    == 201
            })
            .unwrap();
        let resource = format!("/apis/{group}/v1/valves");
        wait_for("the CRD", || {
            server
                .run("kubectl", &format!("get --raw {resource}"), "")
                .code
                == 0
        });
        let state = server
            .scratch
            .write("crd.json", crd(&group, &shape).to_string());
        Self {
            group,
            resource,
            shape,
            flags: format!("--state {state}"),
        }
    }

    fn random_write(&self, name: &str, stored: Option<Value>, random: &mut Rng) -> (Verb, Value) {
        let spec = self.shape.value(random);
        let mut object = json!({"apiVersion": format!("{}/v1", self.group), "kind": "Valve", "metadata": {"name": name}, "spec": spec});
        let Some(stored) = stored else {
            return (pick(random, &[Verb::Create, Verb::Apply]), object);
        };
        match random.u32(..7) {
            0 => {
                object["metadata"]["resourceVersion"] =
                    stored["metadata"]["resourceVersion"].clone();
                (Verb::Replace, object)
            }
            1 => (Verb::MergePatch, json!({"spec": spec})),
            2 => (
                Verb::JsonPatch,
                json!(json_patch::diff(
                    &json!({"spec": stored["spec"]}),
                    &json!({"spec": spec})
                )),
            ),
            3 | 4 => (Verb::Apply, object),
            _ => (Verb::ForcedApply, object),
        }
    }
}

#[test]
fn random_writes_to_random_schemas_end_as_on_the_server() {
    let (server, mut random) = (Server::start(&[]), seeded());
    let (mut codes, mut differing) = (BTreeMap::<u16, usize>::new(), Vec::new());
    for number in 0..SCHEMAS {
        let valves = Valves::install(&server, number, &mut random);
        for turn in 0..OBJECTS_OF_EACH * WRITES_TO_EACH {
            let name = &format!("v{}", turn % OBJECTS_OF_EACH);
            let (verb, body) =
                valves.random_write(name, stored(&server, &valves.resource, name), &mut random);
            let write = Write {
                verb,
                manager: pick(&mut random, &["flux", "kubectl", "operator"]),
                resource: &valves.resource,
                name,
                body: &body,
            };
            let (code, difference) = write.compare(&server, &valves.flags);
            *codes.entry(code).or_default() += 1;
            differing.extend(
                difference.map(|text| format!("{text}\n  schema: {}", valves.shape.schema)),
            );
        }
    }
    assert!(
        differing.is_empty(),
        "{} differ:\n{}",
        differing.len(),
        differing.join("\n")
    );
    for code in [200, 201, 409, 422] {
        assert!(
            codes.get(&code) > Some(&10),
            "too few end in {code}: {codes:?}"
        );
    }
}

#[test]
fn chosen_writes_to_built_in_kinds_end_as_on_the_server() {
    let (server, state) = (
        Server::with_every_plugin(&WITH_MUTATION),
        "fixtures/writes/state.yaml",
    );
    server.kubectl(&format!("create -f {state}"));
    let (probe, resource) = (
        json!({"metadata": {"name": "probe"}}),
        "/api/v1/namespaces/mutated/configmaps?dryRun=All",
    );
    wait_for("the mutating policies", || {
        server.call("POST", resource, &probe, ("", &[])).body["metadata"]["labels"]["site"]
            == "north"
    });

    let mut differing = Vec::new();
    for case in parse_lines(&read("fixtures/writes/writes.jsonl")) {
        let (resource, name) = case["to"].as_str().unwrap().rsplit_once('/').unwrap();
        let write = Write {
            verb: serde_json::from_value(case["verb"].clone()).unwrap(),
            manager: case["by"].as_str().unwrap_or("kubectl"),
            resource,
            name,
            body: &case["body"],
        };
        differing.extend(write.compare(&server, &format!("--state {state}")).1);
    }
    assert!(
        differing.is_empty(),
        "{} differ:\n{}",
        differing.len(),
        differing.join("\n")
    );
}
