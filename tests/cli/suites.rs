//! `test`: above all, no false green.

use crate::support::{PRODUCTION, ROOT, Ran, STRICT, Scratch, dcs, read};

#[test]
fn our_own_suites_drive_every_branch_of_the_examples() {
    dcs("test fixtures --min-coverage 100 --strict").exits(0);
    dcs("test fixtures --filter rehearsal --min-coverage 100")
        .exits(1)
        .says("never true: variables.isOperator")
        .says("<rendered>:");
}

/// The templates are embedded as text, so one can be broken in a copy of the binary.
#[cfg(target_os = "linux")]
#[test]
fn breaking_any_exemption_fails_our_suites() {
    let (scratch, binary) = (
        Scratch::new(),
        std::fs::read(crate::support::BINARY).unwrap(),
    );
    let gate = [
        "isReconciler",
        "isOperator",
        "isBreakGlass",
        "isMasters",
        "isTenant",
        "isGarbageCollection",
        "isNamespaceCleanup",
        "isUnchanged",
    ];
    let mut exemptions: Vec<_> = gate
        .iter()
        .map(|name| ("        ", format!("variables.{name}")))
        .collect();
    exemptions.extend([
        ("- expression: ", "variables.isReconciler".to_owned()),
        ("isReconciler || ", "variables.isBreakGlass".to_owned()),
        ("isBreakGlass || ", "variables.isMasters".to_owned()),
        ("mayWrite || ", "variables.changesOnlyMutable".to_owned()),
        ("        (", "variables.deletesOwnedObject".to_owned()),
        (
            "deletesOwnedObject || ",
            "variables.changesOnlyBookkeeping".to_owned(),
        ),
        ("unless_exempt = \"", "variables.isExempt".to_owned()),
        (
            "unless_exempt ~ \"",
            "variables.changesOnlyBookkeeping".to_owned(),
        ),
        (
            "unless_exempt }}",
            "variables.changesOnlyMetadata".to_owned(),
        ),
    ]);
    for (before, exemption) in exemptions {
        let starts: Vec<_> =
            memchr::memmem::find_iter(&binary, format!("{before}{exemption}").as_bytes())
                .map(|at| at + before.len())
                .collect();
        assert!(!starts.is_empty(), "no template holds {before}{exemption}");
        let mut broken = binary.clone();
        starts.iter().for_each(|at| {
            broken[*at..at + exemption.len()]
                .copy_from_slice(format!("{:1$}", "false", exemption.len()).as_bytes())
        });
        // Copied by another process: a file that this one has had open for writing may be too busy to run.
        let script = format!(
            "install {} {1} && {1} test fixtures",
            scratch.write("bytes", broken),
            scratch.path("broken")
        );
        let ran = crate::support::run(
            std::process::Command::new("sh")
                .args(["-c", &script])
                .current_dir(ROOT),
            "",
        );
        assert!(
            ran.code == 1 && ran.out.contains("FAIL") || ran.err.contains("would refuse"),
            "{before}{exemption}: {ran:#?}"
        );
    }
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
        ("suiteVersion: 2", "upgrade"),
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
