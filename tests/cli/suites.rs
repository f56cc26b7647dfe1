//! `test`: above all, no false green.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{PRODUCTION, ROOT, Ran, STRICT, Scratch, dcs, read, to_lines};

#[test]
fn our_own_suites_drive_every_branch_of_the_examples() {
    dcs("test fixtures --min-coverage 100 --strict").exits(0);
    dcs("test fixtures --filter rehearsal --min-coverage 100")
        .exits(1)
        .says("never true: variables.isOperator")
        .says("<rendered>:");
}

/// Our suites for one set of values, turned to a file of policies that can be broken.
struct Rig {
    scratch: Scratch,
    rendered: Value,
}

impl Rig {
    /// Takes each suite of `files` whose `values` are written as `values`.
    fn new(flags: &str, values: &str, files: &[&str]) -> Self {
        let scratch = Scratch::new();
        let rendered = dcs(&format!("render {flags} -o json")).exits(0).json();
        // With values, the rendered role is in the state without being named.
        scratch.write("state.json", rendered.to_string());
        let mut suites = Vec::new();
        for file in files {
            let text = read(&format!("fixtures/suites/{file}.suite.yaml"));
            let line = format!("values: {values}\n");
            for suite in text.split("---\n").filter(|suite| suite.contains(&line)) {
                let suite = suite
                    .replace(&line, "policies: policies.json\n")
                    .replace("state: ../state", "state: [../state, state.json]");
                suites.push(suite.replace("../", &format!("{ROOT}/fixtures/")));
            }
        }
        scratch.write("all.suite.yaml", suites.join("---\n"));
        Self { scratch, rendered }
    }

    fn run(&self, policies: &Value) -> Ran {
        self.scratch.write("policies.json", policies.to_string());
        dcs(&format!("test {}", self.scratch.path("all.suite.yaml")))
    }

    /// Each variable that says whether a write is let through: its policy and name, and a pointer to its CEL.
    fn exemptions(&self) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for (item, policy) in self.rendered["items"]
            .as_array()
            .unwrap()
            .iter()
            .enumerate()
        {
            let variables = policy["spec"]["variables"].as_array();
            for (index, variable) in variables.into_iter().flatten().enumerate() {
                let name = variable["name"].as_str().unwrap();
                let stems = ["is", "deletes", "changesOnly", "skips"];
                if stems.iter().any(|stem| name.starts_with(stem)) {
                    found.push((
                        format!("{}/{name}", policy["metadata"]["name"].as_str().unwrap()),
                        format!("/items/{item}/spec/variables/{index}/expression"),
                    ));
                }
            }
        }
        found
    }

    fn notices(&self, pointer: &str, constant: &str) -> bool {
        let mut broken = self.rendered.clone();
        *broken.pointer_mut(pointer).unwrap() = constant.into();
        let ran = self.run(&broken);
        assert!(ran.code <= 1, "{ran:#?}");
        ran.code == 1
    }
}

/// Each is stuck shut and then stuck open, in each policy that has it.
#[test]
fn breaking_any_exemption_fails_our_suites() {
    let argocd = PRODUCTION.replace("production", "argocd");
    let strict = "[../../values/production.yaml, ../../values/strict.yaml]";
    let rigs = [
        Rig::new(PRODUCTION, "../../values/production.yaml", &["production"]),
        Rig::new(&argocd, "../../values/argocd.yaml", &["argocd"]),
        Rig::new(STRICT, strict, &["strict", "guardrails"]),
    ];
    let mut noticed = BTreeMap::new();
    for rig in &rigs {
        rig.run(&rig.rendered).exits(0);
        for (name, pointer) in rig.exemptions() {
            for constant in ["false", "true"] {
                let is_noticed = noticed.entry(format!("{name} = {constant}")).or_default();
                *is_noticed = *is_noticed || rig.notices(&pointer, constant);
            }
        }
    }
    for expected in [
        "engineering/isTenant",
        "definitions/isMasters",
        "units/isExempt",
    ] {
        assert!(
            noticed.keys().any(|name| name.contains(expected)),
            "{expected}"
        );
    }
    noticed.retain(|_, is_noticed| !*is_noticed);
    assert_eq!(noticed, BTreeMap::new());
}

fn run_case(header: &str, case: &str) -> Ran {
    let scratch = Scratch::new();
    let suite = format!(
        "suiteVersion: 1\nnamespace: dcs-system\ncrds: {ROOT}/fixtures/crds\n{header}\ncases:\n  - {{name: it, {case}}}\n"
    );
    dcs(&format!(
        "test {}",
        scratch.write("a.suite.yaml", suite.replace("./", &format!("{ROOT}/")))
    ))
}

#[test]
fn a_case_does_not_pass_for_the_wrong_reason() {
    let (values, recipe) = (
        "values: ./values/production.yaml",
        "object: ./fixtures/requests/recipe.yaml",
    );
    run_case(values, &format!("as: alice, {recipe}, expect: admitted"))
        .exits(1)
        .says("got:      denied")
        .says("decided at <rendered>:");
    run_case(
        values,
        "as: alice, object: ./fixtures/requests/batch.yaml, expect: admitted",
    )
    .exits(1)
    .says("no policy applies");
    run_case(
        values,
        &format!("as: alice, {recipe}, expect: denied, message: other"),
    )
    .exits(1);
    run_case(
        values,
        &format!("as: alice, {recipe}, expect: denied, rbac: true"),
    )
    .exits(1)
    .says("refused-by-rbac");
    run_case(
        values,
        &format!("as: alice, {recipe}, expect: denied, policy: cloud-native-dcs-enginering"),
    )
    .refuses("did you mean");
    run_case(values, &format!("as: alice, {recipe}, expects: denied"))
        .refuses("did you mean `expect`");
    run_case(
        values,
        &format!("as: alice, {recipe}, expect: denied, auditAnnotations: {{bypas: ''}}"),
    )
    .refuses("did you mean `bypass`");
    run_case(
        values,
        &format!("as: alice, {recipe}, expect: denied, auditAnnotations: {{other/bypass: ''}}"),
    )
    .refuses("no policy has the annotation");
    run_case(
        values,
        &format!("as: alice, {recipe}, expect: refused-by-rbac, auditAnnotations: {{bypass: a}}"),
    )
    .exits(1)
    .says("no policy was asked");
    run_case(values, &format!("as: [], {recipe}, expect: denied")).refuses("no requester");
    run_case(
        &format!("{values}\nrequesters: {{flux: {{user: a}}}}"),
        &format!("as: flx, {recipe}, expect: denied"),
    )
    .refuses("did you mean `flux`");

    let erring = |policy: &str| {
        let guardrail = format!(
            "{{resources: [pods], failurePolicy: {policy}, validations: [{{expression: object.absent == 1}}]}}"
        );
        format!("values: {{gitopsEnforcement: {{enabled: true, guardrails: {{g: {guardrail}}}}}}}")
    };
    for (policy, verdict) in [("Fail", "denied"), ("Ignore", "admitted")] {
        let case = format!("as: alice, object: ./fixtures/requests/pod.yaml, expect: {verdict}");
        run_case(&erring(policy), &case).exits(1).says("celError");
        run_case(&erring(policy), &format!("{case}, celError: true")).exits(0);
    }
}

#[test]
fn finding_nothing_fails() {
    let scratch = Scratch::new();
    dcs("test values").refuses("found no suite");
    dcs("test fixtures --filter no-such-case").refuses("no case matches");
    for (text, complaint) in [
        ("", "holds no suite"),
        ("suiteVersion: 1\ncases: []", "no case"),
        ("suiteVersion: 3", "upgrade"),
        ("version: 1", "lacks its version"),
    ] {
        scratch.write("a.suite.yaml", text);
        dcs(&format!("test {}", scratch.path(""))).refuses(complaint);
    }
    scratch.write(
        "a.suite.yaml",
        "suiteVersion: 1\nvalues: {gitopsEnforcement: {action: warn}}\nexpectInvalid: action",
    );
    dcs(&format!("test {}", scratch.path("")))
        .exits(1)
        .says("got:      valid");
}

#[test]
fn the_starter_suite_passes_and_notices_a_change() {
    let scratch = Scratch::new();
    let values = scratch.write("config/values.yaml", read("values/production.yaml"));
    let all = [
        PRODUCTION,
        STRICT,
        "--set gitopsEnforcement.enabled=true,gitopsEnforcement.action=audit",
        &format!("-f {values}"),
    ];
    for (index, flags) in all.iter().enumerate() {
        let path = scratch.path(&format!("suites/{index}.yaml"));
        dcs(&format!("test --init {flags} {path}")).exits(0);
        dcs(&format!("test --init {flags} {path}")).refuses("exists");
    }
    dcs(&format!("test {}", scratch.path("suites"))).exits(0);
    scratch.write(
        "config/values.yaml",
        read("values/production.yaml").replace("name: kustomize", "name: helm"),
    );
    dcs(&format!("test {}", scratch.path("suites")))
        .exits(1)
        .says("(as reconciler)");
}

#[test]
fn a_bad_suite_is_reported_and_the_others_still_run() {
    let scratch = Scratch::new();
    let folder = scratch.path("");
    dcs(&format!("test --init {PRODUCTION} {folder}")).exits(0);
    scratch.write("a.suite.yaml", "cases: [");
    std::os::unix::fs::symlink("absent", scratch.path("b.yaml")).unwrap();
    dcs(&format!("test {folder}"))
        .exits(2)
        .says("8 passed, 0 failed, 2 suites could not run")
        .says("cannot read");
    let report = dcs(&format!("test {folder} -o json")).exits(2).json();
    assert_eq!(report["passed"], 8);
    assert!(report["problems"].to_string().contains("unreadable-file"));
    dcs(&format!("test {folder} -o junit"))
        .exits(2)
        .says(r#"errors="2""#);
    dcs(&format!(
        "test {folder} --exclude a.suite.yaml --exclude b.yaml"
    ))
    .exits(0);
}

#[test]
fn a_warning_reaches_junit_and_is_no_test() {
    let scratch = Scratch::new();
    dcs(&format!("test --init {PRODUCTION} {}", scratch.path(""))).exits(0);
    scratch.write("more.suite.ymal", "suiteVersion: 1");
    let report = dcs(&format!("test {} -o junit", scratch.path("")))
        .exits(0)
        .out;
    assert!(
        report.contains("[unused-input]") && report.contains(r#"name="dcs-gitops" tests="8""#),
        "{report}"
    );
}

#[test]
fn the_flag_overrides_a_suites_version_and_its_default_does_not() {
    let scratch = Scratch::new();
    let guardrail = r#"{resources: [pods], validations: [{expression: "isSemver('1.0.0')"}]}"#;
    let values =
        format!("{{gitopsEnforcement: {{enabled: true, guardrails: {{g: {guardrail}}}}}}}");
    let suite =
        format!("suiteVersion: 1\nkubeVersion: '1.30'\nvalues: {values}\nexpectInvalid: isSemver");
    let path = scratch.write("a.suite.yaml", suite);
    dcs(&format!("test {path}")).exits(0);
    dcs(&format!("test {path} --kube-version 1.31")).exits(0);
    dcs(&format!("test {path} --kube-version 1.34"))
        .exits(1)
        .says("got:      valid");
}

#[test]
fn a_starter_keeps_its_release_and_leaves_no_folder_when_it_fails() {
    let scratch = Scratch::new();
    let releases = [("live", true), ("test", false)].map(|(name, enabled)| {
        let spec = json!({"targetNamespace": "dcs-system", "values": {"gitopsEnforcement": {"enabled": enabled}}});
        json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
    });
    let (values, folder) = (
        scratch.write("both.jsonl", to_lines(&releases)),
        scratch.path("new"),
    );
    let init = format!("test --init -f {values} --crds fixtures/crds {folder}");
    dcs(&format!("{init} --select test")).refuses("no policy");
    assert!(!std::path::Path::new(&folder).exists());
    dcs(&format!("{init} --select live")).exits(0);
    dcs(&format!("test {folder}")).exits(0);
}
