//! Every file and document is used, or skipped for a stated reason, or an error; and none hides the others.

use serde_json::{Value, json};

use crate::support::{PRODUCTION, Ran, Scratch, dcs, dcs_with, read};

const TOO_MANY: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: historian, namespace: plant}\nspec: {replicas: 9}\n";
const LIVE: &str =
    "apiVersion: v1\nkind: Namespace\nmetadata: {name: plant, labels: {tier: live}}\n";
const LIMITS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: limits, namespace: plant}\ndata: {most: '10'}\n";
const SILO: &str = "apiVersion: plant.io/v1\nkind: Silo\nmetadata: {name: north}\nspec: {}\n";
const SILOS: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: silos.plant.io}
spec:\n  group: plant.io\n  names: {plural: silos, kind: Silo}\n  scope: Cluster\n  versions:\n  - name: v1\n    served: true\n    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {sealed: {type: boolean, default: true}}}}}}\n";

/// A folder with a policy `p.yaml`, and whatever else a test puts in it.
struct Repository(Scratch);

impl Repository {
    /// `more` is merged into the specs of the policy and its binding.
    fn with_policy(resource: (&str, &str), expression: &str, more: Value) -> Self {
        let rule = json!({"apiGroups": [resource.0], "apiVersions": ["*"], "operations": ["*"], "resources": [resource.1]});
        let mut specs = json!({
            "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]},
            "ValidatingAdmissionPolicyBinding": {"policyName": "p", "validationActions": ["Deny"]},
        });
        json_patch::merge(&mut specs, &more);
        let mut text = String::new();
        for (kind, spec) in specs.as_object().unwrap() {
            let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "p"}, "spec": spec});
            text += &format!("{object}\n");
        }
        Self(Scratch::new()).file("policy/p.yaml", &text)
    }

    fn limiting_replicas(more: Value) -> Self {
        Self::with_policy(("apps", "deployments"), "object.spec.replicas <= 3", more)
    }

    fn limiting_live_replicas() -> Self {
        Self::limiting_replicas(json!({"ValidatingAdmissionPolicyBinding": only_live()}))
    }

    fn with_param() -> Self {
        let more = json!({
            "ValidatingAdmissionPolicy": {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}},
            "ValidatingAdmissionPolicyBinding": {"paramRef": {"name": "limits", "parameterNotFoundAction": "Deny"}},
        });
        Self::with_policy(
            ("apps", "deployments"),
            "object.spec.replicas <= int(params.data.most)",
            more,
        )
    }

    fn file(self, name: &str, text: &str) -> Self {
        self.0.write(name, text);
        self
    }

    /// `@` stands for the folder.
    fn run(&self, line: &str) -> Ran {
        self.pipe(line, "")
    }

    fn pipe(&self, line: &str, input: &str) -> Ran {
        dcs_with(
            &format!("{line} --policy @policy").replace('@', &self.0.path("")),
            input,
        )
    }
}

fn only_live() -> Value {
    json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "live"}}}})
}

#[test]
fn a_namespace_beside_the_objects_is_used_wherever_it_stands() {
    let repository = Repository::limiting_live_replicas()
        .file("apps/a.yaml", TOO_MANY)
        .file("apps/z.yaml", LIVE);
    repository
        .run("audit @apps --strict")
        .exits(1)
        .says("historian");
    repository.run("eval --as a @apps --strict").exits(1);
    repository
        .pipe("audit - --strict", &format!("{TOO_MANY}---\n{LIVE}"))
        .exits(1);
}

#[test]
fn the_state_wins_over_a_namespace_beside_the_objects_and_says_so() {
    let repository = Repository::limiting_live_replicas()
        .file("apps/a.yaml", &format!("{TOO_MANY}---\n{LIVE}"))
        .file("state/same.yaml", LIVE)
        .file("state/other.yaml", &LIVE.replace("live", "lab"));
    repository
        .run("audit @apps --strict --state @state/same.yaml")
        .exits(1);
    repository
        .run("audit @apps --state @state/other.yaml")
        .exits(0)
        .says("another Namespace `plant`");
    repository
        .run("audit @apps --state @state")
        .says("is given twice, differently");
}

#[test]
fn a_param_is_used_beside_the_policy_and_beside_the_objects() {
    for place in ["policy/limits.yaml", "apps/limits.yaml"] {
        let repository = Repository::with_param().file("apps/a.yaml", TOO_MANY);
        repository
            .run("audit @apps")
            .exits(1)
            .says("[missing-param]");
        repository
            .file(place, LIMITS)
            .run("audit @apps --strict")
            .exits(0);
    }
}

#[test]
fn a_crd_is_used_beside_the_policy_and_beside_the_objects() {
    for place in ["policy/crd.yaml", "apps/crd.yaml"] {
        let repository =
            Repository::with_policy(("plant.io", "silos"), "has(object.spec.sealed)", json!({}))
                .file("apps/a.yaml", SILO);
        repository.run("audit @apps").exits(1);
        repository
            .file(place, SILOS)
            .run("audit @apps --strict")
            .exits(0);
    }
}

#[test]
fn an_unknown_scope_is_not_guessed_where_it_matters() {
    let more = json!({"ValidatingAdmissionPolicyBinding": only_live()});
    let repository = Repository::with_policy(("plant.io", "silos"), "false", more);
    repository
        .pipe("eval --as a -", SILO)
        .refuses("[assumed-scope]");
    repository
        .pipe(
            "eval --as a -",
            &SILO.replace("north", "north, namespace: lab"),
        )
        .exits(0)
        .says("[assumed-scope]");
    repository
        .file("crd.yaml", SILOS)
        .pipe("eval --as a - --strict --state @crd.yaml", SILO)
        .exits(1);
}

#[test]
fn a_missing_namespace_is_named_where_it_matters_and_can_be_given() {
    let homeless = TOO_MANY.replace(", namespace: plant", "");
    Repository::limiting_replicas(json!({}))
        .pipe("audit - --strict", &homeless)
        .exits(1);
    let repository = Repository::limiting_live_replicas().file("live.yaml", LIVE);
    repository
        .pipe("audit - --state @live.yaml", &homeless)
        .exits(0)
        .says("[default-namespace]");
    repository
        .pipe(
            "audit - --state @live.yaml --strict --object-namespace plant",
            &homeless,
        )
        .exits(1);
}

#[test]
fn a_mutator_is_a_doubt_only_for_what_a_policy_covers() {
    let rule = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}";
    let hook = format!(
        "apiVersion: admissionregistration.k8s.io/v1\nkind: MutatingWebhookConfiguration\n\
         metadata: {{name: mesh}}\nwebhooks: [{{name: a.example.com, rules: [{rule}]}}]\n"
    );
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p, namespace: plant}\n";
    Repository::limiting_replicas(json!({}))
        .file("policy/hook.yaml", &hook)
        .pipe("eval --as a -", pod)
        .exits(0);
    Repository::with_policy(("", "pods"), "true", json!({}))
        .file("policy/hook.yaml", &hook)
        .pipe("eval --as a -", pod)
        .refuses("`mesh` may change");
}

#[test]
fn no_stray_file_hides_a_finding() {
    let service =
        "apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec: {ports: [{port: '${PORT}'}]}\n";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: 'ENC[AES256_GCM,data:a]'}\nsops: {mac: 'ENC[b]'}\n";
    // The exit with `--strict` tells a note from a warning.
    for (name, text, exits, told) in [
        (
            "chart/templates/a.yaml",
            "{{ if .a }}\nb: c\n{{ end }}\n",
            (1, 2),
            "is not rendered",
        ),
        ("chart/values.yaml", "replicas: 1\n", (1, 1), "values.yaml"),
        (
            "a.enc.yaml",
            "apiVersion: ENC[a]\nkind: ENC[b]\n",
            (1, 2),
            "encrypted whole",
        ),
        ("a.yaml", secret, (1, 1), "historian"),
        ("a.yaml", service, (1, 1), "no policy covers a Service"),
        ("a.yaml", "# nothing yet\n", (1, 1), "as empty"),
        (
            "a.yaml",
            "kind: Service\nmetadata: {name: s}\n",
            (1, 2),
            "has no `apiVersion`",
        ),
        ("a.yaml", "a: [\n", (2, 2), "INCOMPLETE"),
        ("a.yaml", "apiVersion: v1\nitems: []\n", (2, 2), "cut short"),
        (
            "a.yaml",
            "apiVersion: v1\nkind: Servise\nmetadata: {name: s}\n",
            (2, 2),
            "`Service`",
        ),
        ("a.yaml.j2", "", (1, 1), "a.yaml.j2"),
        (
            "kustomization.yaml",
            "resources: [z.yaml]\n",
            (1, 1),
            "as a kustomization",
        ),
        (
            "kustomization.yaml",
            "resources: [z.yaml]\nnamespace: lab\n",
            (1, 2),
            "`namespace` is not followed",
        ),
    ] {
        let repository = Repository::limiting_replicas(json!({}))
            .file("apps/chart/Chart.yaml", "apiVersion: v2\nname: chart\n")
            .file("apps/z.yaml", TOO_MANY)
            .file(&format!("apps/{name}"), text);
        repository
            .run("audit @apps")
            .exits(exits.0)
            .says("historian")
            .says(told);
        repository.run("audit @apps --strict").exits(exits.1);
        repository
            .run("eval --as a @apps")
            .exits(exits.0)
            .says("historian");
        repository
            .run(&format!("audit @apps --strict --exclude {name}"))
            .exits(1)
            .says("left out by");
    }
}

#[test]
fn a_patch_is_not_taken_for_an_object() {
    Repository::limiting_replicas(json!({}))
        .file("apps/kustomization.yaml", "patches: [{path: more.yaml}]\n")
        .file("apps/more.yaml", TOO_MANY)
        .run("audit @apps")
        .exits(0)
        .says("kustomize build")
        .says("as a patch");
}

#[test]
fn a_variable_is_reported_where_a_policy_reads_it() {
    let paused = |text: &str| {
        TOO_MANY.replace(
            "replicas: 9",
            &format!("replicas: 1, strategy: {{type: '{text}'}}"),
        )
    };
    let replicas = Repository::limiting_replicas(json!({}));
    replicas
        .pipe("audit -", &TOO_MANY.replace('9', "'${N}'"))
        .refuses("flux envsubst");
    replicas
        .pipe("audit - --strict", &paused("${HOW}"))
        .exits(0);
    let strategy = Repository::with_policy(
        ("apps", "deployments"),
        "object.spec.strategy.type != 'Recreate'",
        json!({}),
    );
    strategy
        .pipe("audit -", &paused("${HOW}"))
        .exits(0)
        .says("[unresolved-variable]");
}

#[test]
fn a_crds_file_that_gives_less_than_it_should_is_never_passed_over() {
    let validate = |text: &str| dcs_with(&format!("validate {PRODUCTION} --crds - --strict"), text);
    validate(&SILOS.replace(
        "metadata: {",
        "metadata: {labels: {dcs.io/ownership-class: engineering}, ",
    ))
    .exits(0);
    validate("").refuses("holds no CRD");
    validate(LIVE).refuses("holds no CRD");
    validate(&SILOS.replace("Definition", "Defintion"))
        .refuses("did you mean `CustomResourceDefinition`");
    validate(&SILOS[..SILOS.find("    storage").unwrap()]).refuses("check that the file is whole");
    validate("[{\"apiVersion\": \"v1\"}]").refuses("array of objects");
    let folder = Scratch::new();
    folder.write("a.yaml", read("fixtures/crds/engineering.yaml"));
    folder.write("b.yaml", "");
    dcs(&format!(
        "validate {PRODUCTION} --crds {} --strict",
        folder.path("")
    ))
    .refuses("b.yaml` holds no CRD");
}

#[test]
fn a_source_that_gives_nothing_is_named() {
    dcs(&format!(
        "validate {PRODUCTION} --strict --policy fixtures/state"
    ))
    .refuses("holds no admission policy");
    let state = format!("validate {PRODUCTION} --strict --state -");
    dcs_with(&state, "").refuses("holds no Kubernetes object");
    dcs_with(&state, LIVE.replace("Namespace", "NameSpace")).refuses("did you mean `Namespace`");
    dcs(&format!(
        "validate {PRODUCTION} --strict --kube-version 1.99"
    ))
    .refuses("[unknown-version]");
}

#[test]
fn an_accepted_warning_passes_strict_and_is_still_shown() {
    let line = format!("validate {PRODUCTION} --strict --kube-version 1.99 --accept");
    dcs(&format!("{line} unknown-version=ticket-7"))
        .exits(0)
        .says("ticket-7");
    dcs(&format!("{line} not-built=ticket-7")).exits(2);
    dcs(&format!("{line} unknown-version")).exits(2);
}

#[test]
fn a_warning_reaches_every_format() {
    let repository = Repository::limiting_live_replicas();
    for command in ["audit", "eval --as a"] {
        for format in ["sarif", "github"] {
            let ran = repository
                .pipe(&format!("{command} - -o {format}"), TOO_MANY)
                .exits(0);
            assert!(ran.out.contains("[assumed-labels]"), "{ran:#?}");
        }
        let result = repository
            .pipe(&format!("{command} - -o json"), TOO_MANY)
            .json();
        assert_eq!(result["problems"][0]["code"], "assumed-labels");
        let failed = repository
            .run(&format!("{command} @absent.yaml -o sarif"))
            .exits(2)
            .json();
        assert!(failed["runs"][0]["results"][0]["locations"][0].is_object());
    }
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_lose_no_document() {
    let repository = Repository::limiting_replicas(json!({}));
    for text in [
        format!("{LIVE}---\n{TOO_MANY}"),
        format!("--- # one\n{TOO_MANY}"),
    ] {
        repository
            .pipe("audit -", &text.replace('\n', "\r"))
            .refuses("CR alone");
    }
}
