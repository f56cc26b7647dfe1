//! `eval`: the server's recorded answers, and never a silent pass.

use serde_json::{Value, json};

use crate::support::{FLUX, PRODUCTION, Ran, Scratch, dcs, dcs_with, probe, read, to_lines};

/// Where we answer for an older server as the newest does. docs/differences.md lists these.
const LISTED: [&str; 6] = [
    r"'\ud800'",
    "'%e|",
    r"\p{greek}",
    "'http://[a]/'",
    "'00001::'",
    "optional.none().opt",
];

#[test]
fn expressions_give_the_answers_recorded_from_the_server() {
    let mut differing = Vec::new();
    for version in ["1.30", "1.31", "1.32", "1.33", probe::NEWEST] {
        let (expressions, answers): (Vec<_>, Vec<_>) = probe::recorded(version).into_iter().unzip();
        assert!(expressions.len() > 150);
        let is_listed =
            |one: &str| version != probe::NEWEST && LISTED.iter().any(|part| one.contains(part));
        let rows = expressions
            .iter()
            .zip(answers)
            .zip(probe::offline_answers(&expressions, version));
        differing.extend(
            rows.filter(|((expression, answer), ours)| answer != ours && !is_listed(expression))
                .map(|((expression, answer), ours)| {
                    format!("{expression}: {version} gives {answer}, and we give {ours}")
                }),
        );
    }
    assert!(differing.is_empty(), "{}", differing.join("\n"));
}

#[test]
fn the_version_decides_the_libraries() {
    let firsts = [
        ("isIP('::')", 31),
        ("format.named('uri').hasValue()", 32),
        ("[1].all(i, x, x > i)", 33),
        ("isSemver('1.0.0')", 34),
        ("[2, 1].sort() == [1, 2]", 35),
    ];
    for (expression, first) in firsts {
        let answers = [first - 1, first].map(|minor| {
            probe::offline_answers(&[expression.to_owned()], &format!("1.{minor}")).concat()
        });
        assert_eq!(answers, [probe::REFUSED, "[true]"], "{expression}");
    }
    dcs("validate --kube-version 1.29").refuses("1.30 or later");
}

#[test]
fn the_lists_library_of_1_35_follows_its_documentation() {
    let expression = "[lists.range(3), [1, 2, 1].distinct().reverse(), [[1], [2, 3]].flatten().slice(1, 3), [1, 3, 2].sortBy(x, -x)]";
    assert_eq!(
        probe::offline_answers(&[expression.to_owned()], "1.35"),
        ["[[[0, 1, 2], [2, 1], [2, 3], [3, 2, 1]]]"]
    );
}

#[test]
fn admitted_and_unmatched_read_differently() {
    dcs(&format!(
        "eval {PRODUCTION} --as {FLUX} fixtures/requests/recipe.yaml"
    ))
    .exits(0)
    .says("ADMITTED")
    .says("the requester is the reconciler");
    dcs(&format!(
        "eval {PRODUCTION} --as alice fixtures/requests/batch.yaml"
    ))
    .exits(0)
    .says("UNMATCHED")
    .says("no policy matches");
    dcs("eval -f values/production.yaml --as alice fixtures/requests/recipe.yaml")
        .exits(1)
        .says("DENIED");
    dcs("eval --as alice fixtures/requests/recipe.yaml").refuses("there is no policy");
    dcs(&format!("eval {PRODUCTION} fixtures/requests/recipe.yaml")).refuses("--as USER");
}

#[test]
fn rbac_answers_first_and_with_its_own_exit_code() {
    let eval = |who: &str| {
        dcs(&format!(
            "eval {PRODUCTION} --state fixtures/state --rbac {who} fixtures/requests/recipe.yaml"
        ))
    };
    eval("--as alice")
        .exits(3)
        .says("the policy was never asked");
    eval("--as alice --as-group engineers").exits(1);
}

#[test]
fn a_built_in_role_aggregates_the_given_ones() {
    let scratch = Scratch::new();
    let labels = json!({"rbac.authorization.k8s.io/aggregate-to-edit": "true"});
    let state = to_lines(&[
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "recipes", "labels": labels},
            "rules": [{"apiGroups": ["recipe.dcs.io"], "resources": ["masterrecipes"], "verbs": ["create"]}]}),
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "a", "namespace": "plant"},
            "roleRef": {"kind": "ClusterRole", "name": "admin"}, "subjects": [{"kind": "User", "name": "alice"}]}),
    ]);
    let flags = format!(
        "eval {PRODUCTION} --state {} --rbac --as alice fixtures/requests/recipe.yaml",
        scratch.write("state.json", state)
    );
    dcs(&flags).exits(1);
    dcs(&format!("{flags} --operation delete")).exits(3);
}

fn with_policy(
    rule: &Value,
    expression: &str,
    state: &[Value],
    object: &Value,
    flags: &str,
) -> Ran {
    let scratch = Scratch::new();
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
    let policy = scratch.write(
        "policy.json",
        to_lines(&probe::bound(
            "p",
            &spec,
            &json!({"validationActions": ["Deny"]}),
        )),
    );
    dcs_with(
        &format!(
            "eval --policy {policy} --state {} --as alice {flags} -",
            scratch.write("state.json", to_lines(state))
        ),
        object.to_string(),
    )
}

#[test]
fn what_cannot_be_known_offline_is_an_error_where_it_matters() {
    let rule = |group, version, resource| json!({"apiGroups": [group], "apiVersions": [version], "operations": ["CREATE"], "resources": [resource]});
    let object = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
    let (scalers, scaler) = (
        rule("autoscaling", "v2", "horizontalpodautoscalers"),
        object("autoscaling/v1", "HorizontalPodAutoscaler"),
    );
    with_policy(&scalers, "has(object.spec.metrics)", &[], &scaler, "")
        .refuses("the server's own conversion");
    with_policy(&scalers, "object.metadata.name != 'a'", &[], &scaler, "").exits(1);

    let (valves, valve) = (
        rule("example.com", "v2", "valves"),
        object("example.com/v1", "Valve"),
    );
    let crd = |strategy| {
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "valves.example.com"},
        "spec": {"group": "example.com", "names": {"plural": "valves", "kind": "Valve"}, "conversion": {"strategy": strategy}, "versions": [{"name": "v1"}, {"name": "v2"}]}})
    };
    with_policy(&valves, "has(object.spec)", &[], &valve, "").refuses("only its CRD says");
    with_policy(&valves, "has(object.spec)", &[crd("Webhook")], &valve, "")
        .refuses("a conversion webhook");
    with_policy(&valves, "has(object.spec)", &[crd("None")], &valve, "").exits(1);

    let (pods, pod) = (rule("", "v1", "pods"), object("v1", "Pod"));
    let hook = |rule: &Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "inject"}, "webhooks": [{"rules": [rule]}]});
    with_policy(&pods, "true", &[hook(&pods)], &pod, "").refuses("`inject` may change this object");
    with_policy(&pods, "true", &[hook(&valves)], &pod, "").exits(0);
    with_policy(
        &pods,
        "authorizer.requestResource.check('get').allowed()",
        &[],
        &pod,
        "--as-group system:nodes",
    )
    .exits(1)
    .says("built-in roles");
}

#[test]
fn an_assumption_about_the_cluster_is_a_warning_and_under_strict_an_error() {
    let eval = |flags: &str| {
        dcs(&format!(
            "eval --policy fixtures/policies --as alice fixtures/requests/deployment.yaml {flags}"
        ))
    };
    eval("").exits(0).says("taken to have no label");
    eval("--strict").refuses("taken to have no label");
    eval("--state fixtures/state/namespaces.yaml")
        .exits(1)
        .says("taken not to exist");
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}});
    with_policy(
        &pods,
        "!has(object.metadata.managedFields)",
        &[],
        &pod,
        "--strict",
    )
    .refuses("names no manager");
}

#[test]
fn a_long_stream_keeps_its_order_and_a_bad_line_fails_the_run_but_hides_no_answer() {
    let pair = read("fixtures/requests/reviews.jsonl");
    let stream: String = (0..3000)
        .map(|index| pair.replace("\"uid\":\"", &format!("\"uid\":\"{index}-")))
        .collect();
    let lines = dcs_with(&format!("eval {PRODUCTION} -o json -"), &stream)
        .exits(1)
        .json_lines();
    let expected = (0..3000).flat_map(|index| {
        [
            json!([format!("{index}-engineer"), false]),
            json!([format!("{index}-flux"), true]),
        ]
    });
    assert!(
        lines
            .iter()
            .map(|line| json!([line["response"]["uid"], line["response"]["allowed"]]))
            .eq(expected)
    );
    let broken = format!("{pair}{{\"kind\": \"AdmissionReview\"}}\n{pair}");
    let ran = dcs_with(&format!("eval {PRODUCTION} -o json -"), broken);
    assert_eq!(ran.exits(2).says("<stdin>:3:").json_lines().len(), 4);
}
