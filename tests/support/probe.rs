//! A policy that reports the value of CEL expressions, one a request, alike offline and on a server.

use serde_json::{Value, json};

use super::{Scratch, dcs, dcs_with, read, to_lines};

pub const NEWEST: &str = "1.34";
pub const REFUSED: &str = "refused";

/// The newest version's file has every expression. An older one's has only those that it answers otherwise.
pub fn answers_file(version: &str) -> String {
    format!("fixtures/cel/answers/{version}.tsv")
}

/// Each expression, with the answer of that version of the server.
pub fn recorded(version: &str) -> Vec<(String, String)> {
    let rows = |version| {
        let text = read(&answers_file(version));
        let rows = text
            .lines()
            .map(|line| line.split_once('\t').unwrap_or((line, "")));
        rows.map(|(expression, answer)| (expression.to_owned(), answer.to_owned()))
            .collect::<Vec<_>>()
    };
    let own = rows(version);
    let overlaid = |row: (String, String)| {
        own.iter()
            .find(|(expression, _)| *expression == row.0)
            .cloned()
            .unwrap_or(row)
    };
    rows(NEWEST).into_iter().map(overlaid).collect()
}

/// The request that asks for expression number `index`.
pub fn object(index: usize) -> Value {
    let spec = json!({
        "i": 7, "zero": 0, "big": i64::MAX, "d": 2.5, "s": "héllo wörld", "empty": "", "t": true, "n": null,
        "ints": [3, 1, 2], "texts": ["b", "a"], "mixed": [1, "a", null, 2.5], "none": [], "m": {"k": "v"},
        "deep": {"list": [{"x": 1}, {"y": 2}]},
    });
    json!({"apiVersion": "procedural.dcs.io/v1", "kind": "Simulator", "metadata": {"name": format!("e{index}"), "namespace": "default"}, "spec": spec})
}

pub fn policy(name: &str, validations: &[Value]) -> [Value; 2] {
    let rule = json!({"apiGroups": ["procedural.dcs.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["simulators"]});
    let variables = json!([{"name": "five", "expression": "2 + 3"}, {"name": "broken", "expression": "object.absent"}]);
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "variables": variables, "validations": validations});
    bound(name, &spec, &json!({"validationActions": ["Deny"]}))
}

/// A policy and its binding.
pub fn bound(name: &str, spec: &Value, binding: &Value) -> [Value; 2] {
    let mut binding = binding.clone();
    binding["policyName"] = name.into();
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", &binding)]
        .map(|(kind, spec)| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

/// Always fails for its own request, with the value as its message.
pub fn validation(index: usize, expression: &str) -> Value {
    json!({
        "expression": format!("request.name != 'e{index}' || size([{expression}]) == 0"),
        "messageExpression": format!("request.name != 'e{index}' ? '' : '%s'.format([[{expression}]])"),
        "message": "(no text)",
    })
}

/// An engine's own words for an error count only for a missing key.
pub fn answer_in(message: &str) -> String {
    match message.split_once(" resulted in error: ") {
        Some((_, cause)) if cause.starts_with("no such key") => cause.to_owned(),
        Some((_, cause)) if cause.contains("cost limit") => "over the cost limit".to_owned(),
        Some(_) => "error".to_owned(),
        None => message
            .split_once("denied request: ")
            .map_or("admitted", |(_, value)| value)
            .to_owned(),
    }
}

/// The answer to each object.
pub fn evaluate(validations: &[Value], objects: &[Value], version: &str) -> Vec<String> {
    let scratch = Scratch::new();
    let file = scratch.write("policy.json", to_lines(&policy("probe", validations)));
    let ran = dcs_with(
        &format!(
            "eval --policy {file} --crds fixtures/crds --kube-version {version} --as alice -o json -"
        ),
        to_lines(objects),
    );
    assert!(ran.code <= 1, "{}", ran.err);
    ran.json_lines()
        .iter()
        .map(|review| {
            answer_in(
                review["response"]["status"]["message"]
                    .as_str()
                    .unwrap_or_default(),
            )
        })
        .collect()
}

/// What `evaluate` gives each expression that is not among `refused`.
pub fn answers(
    expressions: &[String],
    refused: &[usize],
    evaluate: impl Fn(&[Value], &[Value]) -> Vec<String>,
) -> Vec<String> {
    let kept: Vec<_> = (0..expressions.len())
        .filter(|index| !refused.contains(index))
        .collect();
    let validations: Vec<_> = kept
        .iter()
        .map(|index| validation(*index, &expressions[*index]))
        .collect();
    let objects: Vec<_> = kept.iter().map(|index| object(*index)).collect();
    let mut found = if kept.is_empty() {
        Vec::new()
    } else {
        evaluate(&validations, &objects)
    }
    .into_iter();
    (0..expressions.len())
        .map(|index| {
            if refused.contains(&index) {
                REFUSED.to_owned()
            } else {
                found.next().unwrap()
            }
        })
        .collect()
}

pub fn offline_answers(expressions: &[String], version: &str) -> Vec<String> {
    let scratch = Scratch::new();
    let alone = |(index, expression): (usize, &String)| {
        policy(&format!("p{index}"), &[validation(index, expression)])[0].clone()
    };
    let file = scratch.write(
        "policies.jsonl",
        to_lines(
            &expressions
                .iter()
                .enumerate()
                .map(alone)
                .collect::<Vec<_>>(),
        ),
    );
    let report = dcs(&format!(
        "validate --policy {file} --kube-version {version} -o json"
    ))
    .json();
    let errors = report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|problem| problem["severity"] == "error");
    let refused: Vec<_> = errors
        .map(|error| error["place"]["line"].as_u64().unwrap() as usize - 1)
        .collect();
    answers(expressions, &refused, |validations, objects| {
        evaluate(validations, objects, version)
    })
}
