//! Seeded random expressions and requests, put to the server and to us. `SEED=n` tries others.

use crate::support::seeded;
use std::io::Write;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::expressions::Expression;
use crate::server::{Server, record, version};
use crate::support::probe::{self, NEWEST, answers_file};
use crate::support::{ROOT, dcs, dcs_with, pick, some, to_lines};

const SIMULATORS: &str = "/apis/procedural.dcs.io/v1/namespaces/default/simulators?dryRun=All";
const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
/// Every validation of a policy runs for every request, so policies are kept small.
const BATCH: usize = 250;

fn evaluate(server: &Server, validations: &[Value], objects: &[Value]) -> Vec<String> {
    server.apply(&to_lines(&probe::policy("probe", validations)));
    server.catch_up();
    objects
        .iter()
        .map(|object| {
            probe::answer_in(
                server
                    .call("POST", SIMULATORS, object, ("alice", &[]))
                    .denial(),
            )
        })
        .collect()
}

fn live_answers(server: &Server, expressions: &[String]) -> Vec<String> {
    let refuses = |index: &usize| {
        let [policy, _] = probe::policy(
            "candidate",
            &[probe::validation(*index, &expressions[*index])],
        );
        server
            .call(
                "POST",
                &format!("{POLICIES}?dryRun=All"),
                &policy,
                ("", &[]),
            )
            .code
            >= 300
    };
    let refused: Vec<_> = (0..expressions.len()).filter(refuses).collect();
    probe::answers(expressions, &refused, |validations, objects| {
        evaluate(server, validations, objects)
    })
}

/// Each with the server's answer and ours.
fn disagreements(server: &Server, expressions: &[Expression]) -> Vec<(Expression, String, String)> {
    let texts: Vec<_> = expressions.iter().map(Expression::text).collect();
    let answers = live_answers(server, &texts)
        .into_iter()
        .zip(probe::offline_answers(&texts, version()));
    expressions
        .iter()
        .zip(answers)
        .filter(|(_, (live, ours))| live != ours)
        .map(|(one, (live, ours))| (one.clone(), live, ours))
        .collect()
}

fn open_server() -> Server {
    let server = Server::with_product();
    server.open_rbac();
    server
}

/// `RECORD=1` writes the answers down afresh.
#[test]
fn the_recorded_answers_are_the_servers() {
    let newest = probe::recorded(NEWEST);
    let expressions: Vec<_> = newest
        .iter()
        .map(|(expression, _)| expression.clone())
        .collect();
    let live: Vec<_> = expressions
        .iter()
        .cloned()
        .zip(live_answers(&open_server(), &expressions))
        .collect();
    let own = live
        .iter()
        .filter(|row| version() == NEWEST || !newest.contains(row));
    record(
        &answers_file(version()),
        &own.map(|(one, answer)| format!("{one}\t{answer}\n"))
            .collect::<String>(),
    );
    let differing: Vec<_> = live
        .into_iter()
        .zip(probe::recorded(version()))
        .filter(|(live, kept)| live != kept)
        .collect();
    assert_eq!(differing, []);
}

#[test]
fn random_expressions_have_the_servers_values() {
    let (server, mut random) = (open_server(), seeded());
    let expressions: Vec<_> = (0..8 * BATCH)
        .map(|_| Expression::random(&mut random, 'X', 4))
        .collect();
    let mut smallest = Vec::new();
    for mut found in expressions
        .chunks(BATCH)
        .flat_map(|batch| disagreements(&server, batch))
        .take(8)
    {
        while let Some(smaller) = Some(&found.0.parts)
            .filter(|parts| !parts.is_empty())
            .and_then(|parts| disagreements(&server, parts).pop())
        {
            found = smaller;
        }
        let path = format!("{ROOT}/{}", answers_file(NEWEST));
        let mut fixture = std::fs::OpenOptions::new().append(true).open(path).unwrap();
        writeln!(fixture, "{}\t{}", found.0.text(), found.1).unwrap();
        smallest.push(format!(
            "{}: the server gives {}, and we give {}",
            found.0.text(),
            found.1,
            found.2
        ));
    }
    assert!(
        smallest.is_empty(),
        "added to {}:\n{}",
        answers_file(NEWEST),
        smallest.join("\n")
    );
}

/// After each expression comes padding whose cost we control. The limit must be reached at the same length.
#[test]
fn random_expressions_cost_what_they_cost_on_the_server() {
    let (server, mut random) = (open_server(), seeded());
    let all: Vec<_> = (0..2 * BATCH)
        .map(|_| Expression::random(&mut random, 'X', 4).text())
        .collect();
    let answers = probe::offline_answers(&all, version());
    let expressions: Vec<_> = all
        .iter()
        .zip(answers)
        .filter(|(_, answer)| answer != probe::REFUSED)
        .map(|(one, _)| one)
        .collect();
    let padded = |(index, expression)| {
        let padding = "object.bulk.contains(object.bulk) && object.fine.startsWith('')";
        json!({"expression": format!("request.name != 'e{index}' || (size([{expression}]) == 0 || true) && {padding}")})
    };
    let validations: Vec<_> = expressions.iter().enumerate().map(padded).collect();
    let objects = |units: &[usize]| {
        let object = |(index, units): (usize, &usize)| {
            let mut object = probe::object(index);
            (object["bulk"], object["fine"]) =
                ("a".repeat(9989).into(), "a".repeat(10 * units + 5).into());
            object
        };
        units.iter().enumerate().map(object).collect::<Vec<_>>()
    };
    let mut most = vec![0; expressions.len()];
    for bit in (0..11).rev() {
        let tried: Vec<_> = most.iter().map(|units| units + (1 << bit)).collect();
        let answers = probe::evaluate(&validations, &objects(&tried), version());
        most.iter_mut()
            .zip(answers)
            .filter(|(_, answer)| answer == "admitted")
            .for_each(|(units, _)| *units += 1 << bit);
    }
    let beyond: Vec<_> = most.iter().map(|units| units + 1).collect();
    let live = evaluate(
        &server,
        &validations,
        &[objects(&most), objects(&beyond)].concat(),
    );
    let (within, over) = live.split_at(expressions.len());
    let differs =
        |index: &usize| within[*index] != "admitted" || over[*index] != "over the cost limit";
    let differing: Vec<_> = (0..expressions.len())
        .filter(differs)
        .map(|index| (expressions[index], &within[index], &over[index]))
        .collect();
    assert!(
        differing.is_empty(),
        "{} of {} differ: {differing:#?}",
        differing.len(),
        expressions.len()
    );
}

fn random_criteria(random: &mut Rng) -> Value {
    let selector = |random: &mut Rng| {
        let expression = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
        pick(
            random,
            &[
                json!({}),
                json!({}),
                json!({"matchLabels": {"tier": "a"}}),
                expression("NotIn", &["b"]),
                expression("Exists", &[]),
            ],
        )
    };
    let rule = |random: &mut Rng| {
        json!({
            "apiGroups": pick(random, &[&["*"][..], &["physical.dcs.io"], &["", "physical.dcs.io"]]),
            "apiVersions": [pick(random, &["*", "v1", "v1", "v2"])],
            "operations": pick(random, &[&["*"][..], &["CREATE"], &["UPDATE", "DELETE"]]),
            "resources": [pick(random, &["*", "*/*", "*/status", "units", "units/*", "sites", "namespaces"])],
            "resourceNames": pick(random, &[&[][..], &[], &["x-a"]]),
            "scope": pick(random, &["*", "*", "Cluster", "Namespaced"]),
        })
    };
    let exclusions: Vec<_> = (0..random.usize(..2)).map(|_| rule(random)).collect();
    json!({"resourceRules": [rule(random), rule(random)], "excludeResourceRules": exclusions, "namespaceSelector": selector(random), "objectSelector": selector(random)})
}

/// Each only warns, so every one that fails shows, in whatever order the server takes them.
fn random_policy(random: &mut Rng, index: usize) -> [Value; 2] {
    let tests = [
        "false",
        "object != oldObject",
        "request.namespace == 'x-a'",
        "namespaceObject == null",
        "'g' in request.userInfo.groups",
        "object.spec.size > 1",
    ];
    let conditions: Vec<_> = (0..random.usize(..2))
        .map(|_| json!({"name": "c", "expression": pick(random, &tests[1..])}))
        .collect();
    let spec = json!({
        "matchConstraints": random_criteria(random),
        "failurePolicy": pick(random, &["Fail", "Ignore"]),
        "matchConditions": conditions,
        "validations": [{"expression": pick(random, &tests), "message": "m"}],
    });
    let criteria = random.bool().then(|| random_criteria(random));
    probe::bound(
        &format!("p{index}"),
        &spec,
        &json!({"validationActions": ["Warn"], "matchResources": criteria}),
    )
}

#[test]
fn random_requests_meet_the_same_policies() {
    let (server, mut random) = (open_server(), seeded());
    let object = |kind: &str, name: &str, tier: &str| {
        let api_version = if kind == "Namespace" {
            "v1"
        } else {
            "physical.dcs.io/v1"
        };
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {"tier": (!tier.is_empty()).then_some(tier)}}});
        object["metadata"]["labels"]
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        object["metadata"]["namespace"] = if kind == "Unit" {
            name.replace("new", "x")
        } else {
            String::new()
        }
        .into();
        object
    };
    let kinds = [
        ("Namespace", "/api/v1/namespaces"),
        ("Site", "/apis/physical.dcs.io/v1/sites"),
        ("Unit", "/apis/physical.dcs.io/v1/namespaces/x-#/units"),
    ];
    let stored: Vec<_> = kinds
        .iter()
        .flat_map(|(kind, _)| {
            ["a", "b", "c"].map(|tier| object(kind, &format!("x-{tier}"), tier.trim_matches('c')))
        })
        .collect();
    let policies: Vec<_> = (0..40)
        .flat_map(|index| random_policy(&mut random, index))
        .collect();
    server.apply(&to_lines(stored.iter().chain(&policies)));
    server.catch_up();
    let flags = format!(
        "--policy {} --state {} --crds fixtures/crds -o json",
        server.scratch.write("p.json", to_lines(&policies)),
        server.scratch.write("s.json", to_lines(&stored[..3]))
    );
    dcs(&format!("validate {flags}")).exits(0);
    let mut warned = 0;
    for _ in 0..200 {
        let ((kind, collection), suffix, groups) = (
            pick(&mut random, &kinds),
            pick(&mut random, &["a", "b", "c"]),
            some(&mut random, &["g"]),
        );
        let (operation, method, subresource) = pick(
            &mut random,
            &[
                ("create", "POST", ""),
                ("update", "PUT", ""),
                ("update", "PUT", "status"),
                ("delete", "DELETE", ""),
            ],
        );
        let path = format!("{}/x-{suffix}", collection.replace('#', suffix));
        let old = server.call("GET", &path, &Value::Null, ("", &[])).body;
        let mut sent = if operation == "create" {
            object(kind, &format!("new-{suffix}"), "")
        } else {
            old.clone()
        };
        if operation != "delete" && random.bool() {
            sent["metadata"]["labels"]["tier"] = pick(&mut random, &["a", "b"]).into();
            sent[if subresource.is_empty() {
                "spec"
            } else {
                "status"
            }]["size"] = random.u8(..4).into();
        }
        let target = if operation == "create" {
            collection.replace('#', suffix)
        } else {
            format!("{path}/{subresource}")
        };
        let live = server.call(
            method,
            &format!("{}?dryRun=All", target.trim_end_matches('/')),
            if operation == "delete" {
                &Value::Null
            } else {
                &sent
            },
            ("alice", &groups),
        );
        let mut words = format!(
            "eval {flags} --as alice --operation {operation} --subresource={subresource} {} -",
            groups
                .iter()
                .map(|group| format!("--as-group {group}"))
                .collect::<String>()
        );
        words.extend((operation == "update").then(|| {
            format!(
                " --old {}",
                server.scratch.write("old.json", old.to_string())
            )
        }));
        let ours = dcs_with(&words, sent.to_string()).exits(0).json();
        let mut ours: Vec<String> =
            serde_json::from_value(ours["response"]["warnings"].clone()).unwrap_or_default();
        ours.retain(|warning| warning.contains("ValidatingAdmissionPolicy"));
        let mut theirs: Vec<_> = live
            .warnings
            .into_iter()
            .filter(|warning| warning.contains("ValidatingAdmissionPolicy"))
            .collect();
        ours.sort();
        theirs.sort();
        assert!(live.code < 300, "{}", live.body);
        assert_eq!(ours, theirs, "{operation} {subresource} {sent}");
        warned += usize::from(!ours.is_empty());
    }
    assert!(warned > 50, "only {warned} requests met a policy");
}
