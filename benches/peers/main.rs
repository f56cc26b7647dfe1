//! `cargo bench`: dcs-gitops beside Helm, OPA, jq and kustomize; at ten times the size; and past its limits.
//!
//! docs/performance.md says what it needs, and how to run one part.

#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "it reports by printing, and fails by panicking"
)]

mod fleet;
mod inputs;
mod quarter;
#[allow(
    dead_code,
    clippy::panic,
    clippy::expect_used,
    reason = "the tests use more of it"
)]
#[path = "../../tests/server/server.rs"]
mod server;
#[allow(
    unused_imports,
    clippy::panic,
    clippy::expect_used,
    reason = "the tests use more of it"
)]
#[path = "../../tests/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VALUES: &str = "-f production.yaml --crds crds -n dcs-system";
const EVENTS_IN_300_MB: usize = 200_000;
const SELECT_WRITES: &str = r#"select(.stage=="ResponseComplete"and.objectRef.resource=="masterrecipes"and.responseStatus.code<300and(.verb|IN("create","update","patch","delete","deletecollection")))|.auditID"#;

struct Measured {
    seconds: f64,
    mebibytes: u64,
    exit: i32,
    output: String,
}

/// The median wall time of `runs`, and the peak memory of one more, which also warms the cache.
fn measure(folder: &Path, line: &str, runs: usize) -> Measured {
    let binary = std::env::var("BINARY").unwrap_or(env!("CARGO_BIN_EXE_dcs-gitops").to_owned());
    let words = line.split_whitespace();
    let words: Vec<_> = words
        .map(|word| if word == "dcs-gitops" { &binary } else { word })
        .collect();
    let run = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(folder)
            .env("KUBECONFIG", "/nonexistent");
        command
            .stdout(File::create(folder.join("out")).unwrap())
            .stderr(Stdio::null());
        let start = Instant::now();
        (
            command.status().unwrap().code().unwrap_or(-1),
            start.elapsed().as_secs_f64(),
        )
    };
    let (exit, _) = run(&[&["time", "-q", "-f", "%M", "-o", "peak"], &words[..]].concat());
    let mut times: Vec<_> = (0..runs).map(|_| run(&words).1).collect();
    times.sort_by(f64::total_cmp);
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    Measured {
        seconds: times[runs / 2],
        mebibytes: read("peak").trim().parse::<u64>().unwrap() >> 10,
        exit,
        output: read("out"),
    }
}

impl std::fmt::Display for Measured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (amount, unit) = if self.seconds < 1.0 {
            (self.seconds * 1000.0, "ms")
        } else {
            (self.seconds, "s")
        };
        write!(
            f,
            "{amount:.0$} {unit}, {1} MiB",
            if amount < 10.0 {
                2
            } else {
                usize::from(amount < 100.0)
            },
            self.mebibytes
        )
    }
}

/// `count` must be the same, and not zero, in both outputs, so that both did the work.
fn compare(work: &str, [ours, theirs]: [Measured; 2], count: fn(&str) -> usize) {
    assert!(
        count(&ours.output) > 0 && count(&ours.output) == count(&theirs.output),
        "{work}: the results differ"
    );
    println!(
        "| {work} | {ours} | {theirs} | {:.1} |",
        theirs.seconds / ours.seconds
    );
}

fn peers(folder: &Path) {
    println!("| work | dcs-gitops | peer | times faster |\n|---|---|---|---|");
    assert_eq!(
        measure(
            folder,
            &format!("dcs-gitops render {VALUES} --format helm --output-dir chart"),
            1
        )
        .exit,
        0
    );
    let render = [
        format!("dcs-gitops render {VALUES}"),
        "helm template enforcement chart -n dcs-system -f production.yaml".to_owned(),
    ];
    compare(
        "`render`, beside `helm template`",
        render.map(|line| measure(folder, &line, 101)),
        |output| output.matches("\nkind: ").count(),
    );

    eval_beside_opa(folder, "by three writers", inputs::review);
    eval_beside_opa(folder, "each by a new writer", inputs::review_by_a_stranger);
    replay_beside_jq(
        folder,
        "a third of it judged",
        EVENTS_IN_300_MB,
        inputs::event,
    );
    replay_beside_jq(
        folder,
        "a third of it judged, each by a new writer",
        EVENTS_IN_300_MB,
        inputs::event_of_a_stranger,
    );
    replay_beside_jq(
        folder,
        "a fiftieth of it judged",
        230_000,
        inputs::event_of_a_quiet_plant,
    );
}

fn eval_beside_opa(folder: &Path, writers: &str, review: fn(usize) -> serde_json::Value) {
    let reviews = || (0..100_000).map(|index| review(index).to_string());
    inputs::write(&folder.join("reviews.jsonl"), reviews());
    inputs::write(
        &folder.join("reviews.json"),
        [format!("[{}]", reviews().collect::<Vec<_>>().join(","))].into_iter(),
    );
    let eval = [
        format!("dcs-gitops eval {VALUES} -o json reviews.jsonl"),
        "opa eval -f raw -d rule.rego -i reviews.json data.bench.responses".to_owned(),
    ];
    let work = format!(
        "`eval` of 100,000 reviews ({} MB) {writers}, beside `opa eval`",
        megabytes(&folder.join("reviews.jsonl"))
    );
    compare(
        &work,
        eval.map(|line| measure(folder, &line, 3)),
        |output| output.matches("\"allowed\":false").count(),
    );
}

/// `share` says how many of the events are writes that a policy matches.
fn replay_beside_jq(
    folder: &Path,
    share: &str,
    count: usize,
    event: fn(usize) -> serde_json::Value,
) {
    let log = folder.join("audit.log");
    inputs::write(&log, (0..count).map(|index| event(index).to_string()));
    let replay = [
        format!("dcs-gitops replay {VALUES} -o json audit.log"),
        format!("jq -c {SELECT_WRITES} audit.log"),
    ];
    let work = format!(
        "`replay` of a {} MB log, {share}, beside `jq`",
        megabytes(&log)
    );
    compare(
        &work,
        replay.map(|line| measure(folder, &line, 3)),
        |output| output.lines().count(),
    );
}

fn megabytes(path: &Path) -> u64 {
    path.metadata().unwrap().len() / 1_000_000
}

fn scaling(folder: &Path) {
    println!("\n| work | at that size | at ten times the size | times longer |\n|---|---|---|---|");
    let grow = |work: &str, size: usize, (head, item): (&str, fn(usize) -> String), line: &str| {
        let [small, large] = [size, 10 * size].map(|count| {
            inputs::write(
                &folder.join("input"),
                [head.to_owned()].into_iter().chain((0..count).map(item)),
            );
            measure(folder, &format!("dcs-gitops {line}"), 3)
        });
        assert!(small.exit <= 1 && large.exit <= 1, "{work} failed");
        println!(
            "| {work} | {small} | {large} | {:.1} |",
            large.seconds / small.seconds
        );
    };
    inputs::write(
        &folder.join("few.jsonl"),
        (0..100).map(|index| inputs::review(index).to_string()),
    );
    let suite = "suiteVersion: 1\nvalues: production.yaml\ncrds: crds\ncases:";
    grow(
        "`render`, 1,000 CRDs",
        1000,
        ("", |index| inputs::crd(index).to_string()),
        "render -f production.yaml --crds input",
    );
    grow(
        "`matrix`, 1,000 CRDs",
        1000,
        ("", |index| inputs::crd(index).to_string()),
        "matrix -f production.yaml --crds input",
    );
    grow(
        "`eval` of 100 reviews, 100 policies",
        100,
        ("", inputs::policy),
        "eval --policy input -o json few.jsonl",
    );
    grow(
        "`test`, 1,000 cases",
        1000,
        (suite, inputs::case),
        "test input",
    );
    grow(
        "`matrix`, 20 guardrails",
        20,
        ("gitopsEnforcement:\n  guardrails:", inputs::guardrail),
        &format!("matrix {VALUES} -f input"),
    );
    grow(
        "`matrix`, 100 tenants",
        100,
        (
            "gitopsEnforcement:\n  reconciler:\n    tenants:",
            inputs::tenant,
        ),
        &format!("matrix {VALUES} -f input"),
    );
    grow(
        "`eval --rbac`, 1,000 role bindings",
        1000,
        ("", inputs::role_binding),
        "eval --rbac --as root --as-group system:masters --state input input",
    );
    grow(
        "`eval`, 1,000 params",
        1000,
        ("", inputs::limited_deployment),
        "eval --policy policies --as alice input",
    );
    grow(
        "`eval`, 100,000 reviews",
        100_000,
        ("", |index| inputs::review(index).to_string()),
        &format!("eval {VALUES} -o json input"),
    );
    grow(
        "`replay`, the 300 MB log",
        EVENTS_IN_300_MB,
        ("", |index| inputs::event(index).to_string()),
        &format!("replay {VALUES} -o json input"),
    );
}

fn limits(folder: &Path) {
    println!("\n| input, under `ulimit -v` of 2 GB | answered in | exit |\n|---|---|---|");
    let policy = |expression: String| {
        inputs::policy(0)
            .replace(
                "object.spec.steps.all(step, step.celsius < 100)",
                &expression,
            )
            .into_bytes()
    };
    let aliases: String = (1..40)
        .map(|level| format!("l{level}: &l{level} [*l{0}, *l{0}, *l{0}]\n", level - 1))
        .collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    gzip.write_all(&vec![b'\n'; 10 << 20]).unwrap();
    let (values, eval, replay) = (
        "values -f input",
        "eval --policy input one.jsonl",
        format!("replay {VALUES} input"),
    );
    inputs::write(
        &folder.join("one.jsonl"),
        [inputs::review(0).to_string()].into_iter(),
    );
    for (what, input, line) in [
        (
            "an alias bomb",
            format!("l0: &l0 [a]\n{aliases}").into_bytes(),
            values,
        ),
        ("100,000 brackets in YAML", vec![b'['; 100_000], values),
        (
            "100,000 brackets in JSON",
            "{\"a\":".repeat(100_000).into_bytes(),
            eval,
        ),
        ("100,000 brackets in CEL", policy("(".repeat(100_000)), eval),
        ("a line of 200 MB", vec![b'a'; 200_000_000], eval),
        (
            "a gzip bomb of 10 GB",
            gzip.finish().unwrap().repeat(1000),
            &replay,
        ),
        (
            "a runaway comprehension",
            policy(format!(
                "{}true{}",
                "[1, 2, 3, 4].all(x, ".repeat(30),
                ")".repeat(30)
            )),
            eval,
        ),
        (
            "a value that doubles 60 times",
            policy(format!(
                "[dyn(1)]{}.all(x, x == x)",
                ".map(x, dyn([x, x]))".repeat(60)
            )),
            eval,
        ),
        (
            "a runaway regex",
            policy(format!(
                "'{}'.matches('{}b')",
                "a".repeat(50_000),
                "[a-z]{0,999}".repeat(100)
            )),
            eval,
        ),
    ] {
        std::fs::write(folder.join("input"), input).unwrap();
        let measured = measure(
            folder,
            &format!("prlimit --as=2000000000 dcs-gitops {line}"),
            1,
        );
        println!("| {what} | {measured} | {} |", measured.exit);
    }
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let sources = [
        "values/production.yaml",
        "fixtures/crds",
        "fixtures/policies",
        "benches/peers/rule.rego",
    ]
    .map(|path| format!("{ROOT}/{path}"));
    assert!(
        Command::new("cp")
            .arg("-r")
            .args(sources)
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    // `cargo bench -- peers` runs one part.
    let named: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, part) in [
        ("peers", peers as fn(&Path)),
        ("fleet", fleet::run),
        ("quarter", quarter::run),
        ("scaling", scaling),
        ("limits", limits),
    ] {
        if named.is_empty() || named.iter().any(|word| word == name) {
            part(folder.path());
        }
    }
}
