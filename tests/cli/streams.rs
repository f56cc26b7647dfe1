//! In a long stream, one request is never given the answer of another that differs in what a policy reads.

use serde_json::{Value, json};

use crate::support::probe::bound;
use crate::support::{PRODUCTION, Scratch, dcs_with, to_lines};

/// The part of an update in which it differs from the ordinary one, which every policy below admits.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Odd {
    Name,
    Namespace,
    Subresource,
    Resource,
    User,
    Group,
    Extra,
    DryRun,
    Manager,
    Label,
    Spec,
}

struct Update {
    odd: Option<Odd>,
    version: usize,
}

impl Update {
    fn choose<T>(&self, part: Odd, odd: T, ordinary: T) -> T {
        if self.odd == Some(part) {
            odd
        } else {
            ordinary
        }
    }

    fn text(&self, part: Odd) -> &'static str {
        self.choose(part, "odd", "plain")
    }

    fn user(&self) -> Value {
        json!({"username": self.text(Odd::User), "groups": [self.text(Odd::Group)], "extra": {"site": [self.text(Odd::Extra)]}})
    }

    fn resource(&self) -> &'static str {
        self.choose(Odd::Resource, "controlrecipes", "masterrecipes")
    }

    fn subresource(&self) -> &'static str {
        self.choose(Odd::Subresource, "status", "")
    }

    fn object(&self) -> Value {
        let metadata = json!({
            "name": self.text(Odd::Name), "namespace": self.text(Odd::Namespace),
            "labels": {"a": self.text(Odd::Label)}, "resourceVersion": self.version.to_string(),
        });
        json!({"apiVersion": "recipe.dcs.io/v1", "kind": "MasterRecipe", "metadata": metadata, "spec": {"a": self.text(Odd::Spec)}})
    }

    fn review(&self) -> Value {
        json!({"kind": "AdmissionReview", "request": {
            "uid": self.version.to_string(), "operation": "UPDATE", "userInfo": self.user(),
            "kind": {"group": "recipe.dcs.io", "version": "v1", "kind": "MasterRecipe"},
            "resource": {"group": "recipe.dcs.io", "version": "v1", "resource": self.resource()},
            "subResource": self.subresource(), "name": self.text(Odd::Name), "namespace": self.text(Odd::Namespace),
            "dryRun": self.odd == Some(Odd::DryRun), "options": {"fieldManager": self.text(Odd::Manager)},
            "object": self.object(), "oldObject": self.object(),
        }})
    }

    fn event(&self) -> Value {
        let query = self.choose(Odd::DryRun, "&dryRun=All", "");
        json!({
            "auditID": self.version.to_string(), "stage": "ResponseComplete", "verb": "update", "user": self.user(),
            "requestURI": format!("/a?fieldManager={}{query}", self.text(Odd::Manager)),
            "objectRef": {
                "apiGroup": "recipe.dcs.io", "apiVersion": "v1", "resource": self.resource(), "subresource": self.subresource(),
                "name": self.text(Odd::Name), "namespace": self.text(Odd::Namespace),
            },
            "responseStatus": {"code": 200}, "responseObject": self.object(),
        })
    }
}

/// The odd one comes between ordinary ones, and again after them.
fn stream(odd: Odd) -> Vec<Update> {
    let odds = [None, Some(odd), None, Some(odd)].into_iter();
    odds.zip(1..)
        .map(|(odd, version)| Update { odd, version })
        .collect()
}

fn policy(validation: &Value, names: &[&str], selector: &Value) -> String {
    let rule = json!({
        "apiGroups": ["recipe.dcs.io"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["*/*"], "resourceNames": names,
    });
    let spec = json!({"matchConstraints": {"resourceRules": [rule], "objectSelector": selector}, "validations": [validation]});
    to_lines(&bound("p", &spec, &json!({"validationActions": ["Deny"]})))
}

/// Each refuses the updates that are odd in one part.
fn policies() -> Vec<(Odd, String)> {
    let by_expression = [
        (Odd::Name, "request.name != 'odd'"),
        (Odd::Name, "request.?name.orValue('') != 'odd'"),
        (
            Odd::Name,
            "!dyn(request).exists(key, key.startsWith('name') && dyn(request)[key] == 'odd')",
        ),
        (Odd::Name, "object.metadata.name != 'odd'"),
        (
            Odd::Name,
            "!['name'].exists(key, oldObject.metadata[key] == 'odd')",
        ),
        (
            Odd::Name,
            "!authorizer.requestResource.check('freeze').allowed()",
        ),
        (Odd::Namespace, "request.namespace != 'odd'"),
        (Odd::Namespace, "namespaceObject.metadata.name != 'odd'"),
        (Odd::Subresource, "!has(request.subResource)"),
        (
            Odd::Resource,
            "request.resource.resource == 'masterrecipes'",
        ),
        (Odd::User, "request.userInfo.username != 'odd'"),
        (Odd::Group, "!('odd' in request.userInfo.groups)"),
        (Odd::Extra, "request.userInfo.extra.site != ['odd']"),
        (Odd::DryRun, "!request.dryRun"),
        (Odd::Manager, "request.options.fieldManager != 'odd'"),
        (Odd::Spec, "object.spec.a != 'odd'"),
    ];
    let never = json!({"expression": "false"});
    let by_matching = [
        (Odd::Name, policy(&never, &["odd"], &json!({}))),
        (
            Odd::Label,
            policy(&never, &[], &json!({"matchLabels": {"a": "odd"}})),
        ),
    ];
    let by_expression = by_expression.map(|(odd, expression)| {
        (
            odd,
            policy(&json!({"expression": expression}), &[], &json!({})),
        )
    });
    by_expression.into_iter().chain(by_matching).collect()
}

const ROLES: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: freeze}
rules: [{apiGroups: ['*'], resources: ['*'], resourceNames: [odd], verbs: [freeze]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: freeze}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: freeze}
subjects: [{kind: User, name: plain}]
";

fn answers(command: &str, policy: &str, lines: impl Iterator<Item = Value>) -> Vec<Value> {
    let scratch = Scratch::new();
    let (policy, roles) = (
        scratch.write("policy.json", policy),
        scratch.write("roles.yaml", ROLES),
    );
    let line =
        format!("{command} --policy {policy} --state {roles} --crds fixtures/crds -o json -");
    dcs_with(&line, to_lines(&Vec::from_iter(lines))).json_lines()
}

#[test]
fn eval_refuses_the_odd_reviews_alone() {
    for (odd, policy) in policies() {
        let mut answers = answers("eval", &policy, stream(odd).iter().map(Update::review));
        answers.retain(|answer| answer["response"]["allowed"] == false);
        let refused = Vec::from_iter(answers.iter().map(|answer| &answer["response"]["uid"]));
        assert_eq!(refused, ["2", "4"], "{policy}");
    }
}

#[test]
fn replay_refuses_the_odd_writes_alone() {
    for (odd, policy) in policies() {
        let mut answers = answers("replay", &policy, stream(odd).iter().map(Update::event));
        answers.retain(|answer| answer["verdict"] == "denied");
        let refused = Vec::from_iter(answers.iter().map(|answer| &answer["auditID"]));
        // A selector matches the stored object too, which the write before has labelled.
        let expected: &[_] = if odd == Odd::Label {
            &["2", "3", "4"]
        } else {
            &["2", "4"]
        };
        assert_eq!(refused, expected, "{policy}");
    }
}

#[test]
fn replay_words_each_refusal_from_its_own_object() {
    let validation = json!({"expression": "false", "messageExpression": "string(object.spec.a)"});
    let policy = policy(&validation, &[], &json!({}));
    for verb in ["update", "create"] {
        let events = stream(Odd::Spec).into_iter().map(|update| {
            let mut event = update.event();
            event["verb"] = verb.into();
            event
        });
        let answers = answers("replay", &policy.replace("UPDATE", "*"), events);
        let messages = Vec::from_iter(answers.iter().map(|answer| &answer["message"]));
        assert_eq!(messages, ["plain", "odd", "plain", "odd"], "{verb}");
    }
}

#[test]
fn replay_charges_for_the_object_even_where_the_writer_settles_the_expression() {
    let expression = "object.spec.a.all(x, object.spec.a.all(y, x == y)) || request.userInfo.username == 'plain'";
    let policy = policy(&json!({"expression": expression}), &[], &json!({})).replace("UPDATE", "*");
    let events = [("update", 1000), ("update", 10), ("create", 1000)]
        .into_iter()
        .zip(1..)
        .map(|((verb, size), version)| {
            let mut event = Update { odd: None, version }.event();
            event["verb"] = verb.into();
            event["responseObject"]["spec"]["a"] = vec![1; size].into();
            event
        });
    let answers = answers("replay", &policy, events);
    let verdicts = Vec::from_iter(answers.iter().map(|answer| &answer["verdict"]));
    assert_eq!(verdicts, ["denied", "allowed", "denied"]);
}

#[test]
fn an_update_that_changed_nothing_passes_between_refused_ones() {
    let events = [1, 2, 2, 3].map(|version| Update { odd: None, version }.event());
    let answers =
        dcs_with(&format!("replay {PRODUCTION} -o json -"), to_lines(&events)).json_lines();
    let verdicts = Vec::from_iter(answers.iter().map(|answer| &answer["verdict"]));
    assert_eq!(verdicts, ["denied", "denied", "allowed", "denied"]);
}

#[test]
fn a_review_is_read_whole_even_if_no_policy_reads_its_objects() {
    let mut review = Update {
        odd: None,
        version: 1,
    }
    .review();
    review["request"]["userInfo"]["groups"] = json!(["system:masters"]);
    let deep = format!("{}{}", "[".repeat(600), "]".repeat(600));
    let bad = review.to_string().replace(r#"{"a":"plain"}"#, &deep);
    let ran = dcs_with(
        &format!("eval {PRODUCTION} -o json -"),
        format!("{review}\n{bad}\n"),
    );
    assert_eq!(ran.exits(2).says("<stdin>:2").json_lines().len(), 1);
}

#[test]
fn a_line_of_a_log_with_damaged_marks_is_named() {
    let mut event = Update {
        odd: None,
        version: 1,
    }
    .event();
    event["annotations"] = json!({"p/bypass": "break-glass"});
    let damaged = event.to_string().replace(r#"bypass":"#, r#"bypass""#);
    dcs_with(
        &format!("trail {PRODUCTION} -"),
        format!("{event}\n{damaged}\n"),
    )
    .says("line 2 of `<stdin>` is cut short, or is not JSON");
}
