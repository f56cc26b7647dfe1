//! The chart under the real Helm, the folder under kustomize, and the guide as written.

use serde_json::Value;

use crate::server::Server;
use crate::support::{self, STRICT, dcs, read};

const AWKWARD: &str = "{{ .Values }} <no value> \"quoted\" \\ # é";

/// By kind and name, whatever YAML they were written in.
fn objects(server: &Server, yaml: &str) -> Vec<Value> {
    let text = server
        .run("kubectl", "create --dry-run=client -o json -f -", yaml)
        .exits(0)
        .out;
    let mut objects: Vec<Value> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    objects.sort_by_key(|object| {
        (
            object["kind"].to_string(),
            object["metadata"]["name"].to_string(),
        )
    });
    objects
}

/// Counted by name: on 1.30, kubectl takes an empty list of policies for one nameless object.
fn installed(server: &Server) -> usize {
    let kinds = "validatingadmissionpolicies,validatingadmissionpolicybindings,clusterroles";
    let words = format!(
        "get {kinds} -l app.kubernetes.io/component=gitops-enforcement -o jsonpath={{..metadata.name}}"
    );
    server.kubectl(&words).out.split_whitespace().count()
}

#[test]
fn helm_installs_upgrades_and_rolls_back_what_render_prints() {
    let server = Server::with_product();
    let own = serde_json::json!({"gitopsEnforcement": {"guardrails": {"own": {"resources": ["configmaps"], "validations": [
        {"expression": "object.metadata.name != '<no value>' // {{ end }}", "message": AWKWARD},
    ]}}}});
    let own = server.scratch.write("own.yaml", own.to_string());
    let (chart, values) = (
        server.scratch.path("chart"),
        format!("-f values/production.yaml -f values/strict.yaml -f {own}"),
    );
    dcs(&format!(
        "render {STRICT} -f {own} --format helm --output-dir {chart}"
    ))
    .exits(0);
    let helm = |words: &str| server.run("helm", words, "");
    let release = format!("dcs-gitops {chart} -n dcs-system");

    for with in ["", &values] {
        let lint = helm(&format!("lint --strict {chart} -n dcs-system {with}")).exits(0);
        assert!(
            !lint.out.contains("WARNING") && !lint.out.contains("ERROR") && lint.err.is_empty(),
            "{lint:#?}"
        );
    }
    let rendered = objects(
        &server,
        &dcs(&format!("render {STRICT} -f {own}")).exits(0).out,
    );
    assert!(
        rendered
            .iter()
            .any(|object| object["spec"]["validations"][0]["message"] == AWKWARD)
    );
    assert_eq!(
        objects(
            &server,
            &helm(&format!("template {release} {values}")).exits(0).out
        ),
        rendered
    );

    helm(&format!("template cloud-native-dcs {chart} -n dcs-system"))
        .exits(1)
        .says("the product's own release");
    helm(&format!("template dcs-gitops {chart} -n other {values}"))
        .exits(1)
        .says("exported for the namespace dcs-system");
    for (change, key) in [
        ("action=warn", "action"),
        (
            "reconciler.additionalServiceAccounts=null",
            "reconciler.additionalServiceAccounts",
        ),
        ("guardrails.own=null", "guardrails.own"),
        ("guardrails.units.action=warn", "guardrails.units.action"),
    ] {
        helm(&format!(
            "template {release} {values} --set gitopsEnforcement.{change}"
        ))
        .exits(1)
        .says(&format!("gitopsEnforcement.{key}"))
        .says("Export the chart again");
    }

    helm(&format!(
        "upgrade --install {release} --create-namespace {values}"
    ))
    .exits(0)
    .says("kind: ClusterRoleBinding")
    .says("--as-group=dcs.io:break-glass");
    assert_eq!(installed(&server), rendered.len());
    server.kubectl("create clusterrolebinding on-call --clusterrole=dcs:admin:break-glass --user=on-call@example.com");
    helm(&format!("upgrade {release} --reuse-values")).exits(0);
    helm(&format!("upgrade {release}")).exits(0);
    for forgetful in [
        "--set other=1",
        "--set gitopsEnforcement.action=deny",
        "--reset-values",
    ] {
        helm(&format!("upgrade {release} {forgetful}"))
            .exits(1)
            .says("would remove the policy");
    }
    assert_eq!(installed(&server), rendered.len());
    helm(&format!(
        "upgrade {release} --set gitopsEnforcement.enabled=false"
    ))
    .exits(0);
    assert_eq!(installed(&server), 0);
    helm(&format!("upgrade {release} {values}")).exits(0);
    assert_eq!(installed(&server), rendered.len());
    helm(&format!(
        "upgrade {release} --reuse-values --set gitopsEnforcement.enabled=false,gitopsEnforcement.action=warn"
    ))
    .exits(0);
    assert_eq!(installed(&server), 0);
    server.kubectl("get clusterrolebinding on-call");
}

#[test]
fn kubectl_applies_a_list_that_carries_warnings() {
    let server = Server::start(&[]);
    let list = dcs("render -f values/production.yaml -o json").exits(0);
    assert!(list.json()["problems"].is_array());
    server
        .run("kubectl", "apply --validate=strict -f -", &list.out)
        .exits(0);
    assert_eq!(installed(&server), 3);
}

#[test]
fn a_chart_exported_while_off_keeps_the_audit_linkage_gate() {
    let server = Server::start(&[]);
    let (chart, argo) = (
        server.scratch.path("chart"),
        "--set gitopsEnforcement.reconciler.engine=argocd -n dcs-system",
    );
    dcs(&format!(
        "render {argo} --crds fixtures/crds --format helm --output-dir {chart}"
    ))
    .exits(0);
    assert_eq!(
        server
            .run("helm", &format!("template dcs-gitops {chart} {argo}"), "")
            .exits(0)
            .out
            .trim(),
        ""
    );
    server
        .run(
            "helm",
            &format!("template dcs-gitops {chart} {argo} --set gitopsEnforcement.enabled=true"),
            "",
        )
        .exits(1)
        .says("no audit-linkage adapter");
}

#[test]
fn kustomize_reads_the_folder_and_the_server_finds_no_fault_in_it() {
    let mut server = Server::with_product();
    server.start_controllers();
    let folder = server.scratch.path("enforcement");
    dcs(&format!("render {STRICT} --output-dir {folder}")).exits(0);
    let built = server
        .run("kustomize", &format!("build {folder}"), "")
        .exits(0)
        .out;
    assert_eq!(
        objects(&server, &built),
        objects(&server, &dcs(&format!("render {STRICT}")).out)
    );

    server.apply(&built);
    let statuses = || {
        server
            .kubectl("get validatingadmissionpolicies -o json")
            .json()["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["status"].clone())
            .collect::<Vec<_>>()
    };
    crate::server::wait_for("the type check", || {
        statuses()
            .iter()
            .all(|status| status["observedGeneration"] == 1)
    });
    let warnings: Vec<_> = statuses()
        .into_iter()
        .filter_map(|status| status["typeChecking"].get("expressionWarnings").cloned())
        .collect();
    assert_eq!(warnings, Vec::<Value>::new());

    dcs(&format!(
        "render {STRICT} --set gitopsEnforcement.enabled=false --output-dir {folder}"
    ))
    .exits(0);
    assert_eq!(
        server
            .run("kustomize", &format!("build {folder}"), "")
            .exits(0)
            .out,
        ""
    );
}

/// Every `sh` block of the guide, in order, in a folder that holds only a values file.
#[test]
fn the_guide_works_as_written() {
    let server = crate::preflight::healthy_cluster();
    server
        .scratch
        .write("work/values.yaml", read("values/production.yaml"));
    server
        .scratch
        .write("work/audit.log", read("fixtures/logs/audit.jsonl"));
    let guide = read("docs/guide.md");
    let blocks: Vec<_> = guide
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split_once("\n```").unwrap().0)
        .collect();
    assert!(blocks.len() >= 6);
    for block in blocks {
        let ran = support::run(
            server
                .command("bash")
                .current_dir(server.scratch.path("work"))
                .args(["-euo", "pipefail", "-c", block]),
            "",
        );
        assert!(ran.code == 0, "{block}\n{}\n{}", ran.out, ran.err);
        server.catch_up();
    }
    assert_eq!(installed(&server), 0);
}
