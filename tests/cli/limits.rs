//! Past a limit comes a refusal, within 2 GB of address space. The benchmark says how quickly.

use std::io::Write;
use std::process::Command;

use crate::support::{self, BINARY, PRODUCTION, ROOT, Ran, Scratch, probe, to_lines};

fn confined(words: &str) -> Ran {
    let limit = if cfg!(target_os = "linux") {
        "ulimit -v 2000000;"
    } else {
        ""
    };
    support::run(
        Command::new("sh")
            .args(["-c", &format!("{limit} exec {BINARY} {words}")])
            .current_dir(ROOT),
        "",
    )
}

#[test]
fn documents() {
    let scratch = Scratch::new();
    let bomb: String = (1..40)
        .map(|level| format!("l{level}: &l{level} [*l{0}, *l{0}, *l{0}]\n", level - 1))
        .collect();
    let long_text = format!(
        "a: &a {}\nb: [{}]\n",
        "x".repeat(1 << 20),
        "*a, ".repeat(5000)
    );
    for (text, complaint) in [
        (format!("l0: &l0 [a]\n{bomb}"), "a million nodes"),
        (long_text, "64 MiB"),
        ("[".repeat(100_000), "limit of 512"),
        ("{\"a\":".repeat(100_000), "limit of 512"),
        (format!("{}a", "- ".repeat(100_000)), "limit of 512"),
        ("x".repeat(65 << 20), "limit of 64 MiB"),
    ] {
        let file = scratch.write("input.yaml", text);
        confined(&format!("values -f {file}")).refuses(complaint);
        confined(&format!("eval {PRODUCTION} --as alice {file}")).refuses(complaint);
    }
    confined(&format!("values --set a{}=1", "'[0]'".repeat(10_000))).refuses("--set");
}

#[cfg(unix)]
#[test]
fn a_loop_of_symbolic_links() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(scratch.path(""), scratch.path("again")).unwrap();
    confined(&format!("render --crds {}", scratch.path(""))).refuses("loop");
}

#[test]
fn a_gzip_bomb() {
    let scratch = Scratch::new();
    for (byte, complaint) in [(b'0', "limit of 64 MiB"), (b'\n', "no audit event")] {
        let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        member.write_all(&vec![byte; 4 << 20]).unwrap();
        confined(&format!(
            "replay {PRODUCTION} {}",
            scratch.write("log.gz", member.finish().unwrap().repeat(1000))
        ))
        .refuses(complaint);
    }
}

fn evaluate(expression: &str) -> Ran {
    let scratch = Scratch::new();
    let policy = scratch.write(
        "policy.json",
        to_lines(&probe::policy(
            "p",
            &[serde_json::json!({"expression": expression})],
        )),
    );
    confined(&format!(
        "eval --policy {policy} --crds fixtures/crds --as alice {}",
        scratch.write("object.json", probe::object(0).to_string())
    ))
}

#[test]
fn expressions() {
    evaluate(&"(".repeat(100_001)).refuses("limit of 100000 characters");
    evaluate(&"[".repeat(99_999)).refuses("limit of 250");
    evaluate(&format!("{}1 == 1", "1 + ".repeat(20_000))).refuses("limit of 250");
    evaluate(&format!("{}true{}", "(".repeat(249), ")".repeat(249))).exits(0);
    evaluate(&format!("[1]{} == []", ".map(x, {x: x})".repeat(60))).refuses("too large to check");
    evaluate(&format!(
        "{}true{}",
        "[1, 2, 3, 4, 5, 6, 7, 8].all(x, ".repeat(20),
        ")".repeat(20)
    ))
    .exits(1)
    .says("cost limit exceeded");
    evaluate(&format!(
        "[object.spec.s]{} == []",
        ".map(x, x + x)".repeat(60)
    ))
    .refuses("the limit of this tool");
    evaluate(&format!(
        "[dyn(1)]{}.all(x, x == x)",
        ".map(x, dyn([x, x]))".repeat(60)
    ))
    .refuses("the limit of this tool");
    evaluate("'a'.matches('((a{100}){100}){100}')").refuses("invalid repeat count");
    evaluate(&format!("'{}'.matches('(a+)+$')", "a".repeat(50_000) + "b"))
        .exits(1)
        .says("failed expression");
}
