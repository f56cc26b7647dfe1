//! Files as people really save them give the same result as clean ones.

use crate::support::{PRODUCTION, Scratch, dcs, read};

fn variants(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let windows = text.replace('\n', "\r\n");
    let wide = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{windows}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    vec![
        ("byte order mark", format!("\u{feff}{text}").into()),
        ("CRLF", windows.clone().into()),
        ("UTF-16LE", wide(u16::to_le_bytes)),
        ("UTF-16BE", wide(u16::to_be_bytes)),
        ("no final newline", text.trim_end().into()),
        ("blank lines", format!("\n\n{text}\n  \n").into()),
    ]
}

/// `FILE` in the command stands for each variant of `path`.
fn assert_same(command: &str, path: &str, more: &[(&'static str, String)]) {
    let (scratch, text) = (Scratch::new(), read(path));
    let run = |bytes: &[u8]| dcs(&command.replace("FILE", &scratch.write("input.yaml", bytes)));
    let clean = run(text.as_bytes());
    assert!(clean.code <= 1 && !clean.out.is_empty(), "{clean:#?}");
    for (name, bytes) in variants(&text)
        .into_iter()
        .chain(more.iter().map(|(name, text)| (*name, text.clone().into())))
    {
        assert_eq!(run(&bytes), clean, "{path}: {name}");
    }
}

fn among_empty_documents(path: &str) -> (&'static str, String) {
    (
        "empty documents",
        format!("---\n# nothing\n---\n{}---\n", read(path)),
    )
}

#[test]
fn values() {
    let path = "values/production.yaml";
    let from_helm = (
        "helm get values",
        format!("USER-SUPPLIED VALUES:\n{}", read(path)),
    );
    assert_same(
        "render -f FILE --crds fixtures/crds -n dcs-system",
        path,
        &[among_empty_documents(path), from_helm],
    );
}

#[test]
fn crds() {
    let path = "fixtures/crds/engineering.yaml";
    let items: String = read(path)
        .split("---\n")
        .map(|crd| format!("-\n  {}\n", crd.replace('\n', "\n  ")))
        .collect();
    let list = (
        "kubectl get -o yaml",
        format!("apiVersion: v1\nitems:\n{items}kind: List\nmetadata:\n  resourceVersion: \"\"\n"),
    );
    assert_same(
        "render -f values/production.yaml --crds FILE -n dcs-system",
        path,
        &[among_empty_documents(path), list],
    );
}

#[test]
fn requests_policies_and_logs() {
    let (recipe, policy) = (
        "fixtures/requests/recipe.yaml",
        "fixtures/policies/replica-limit.yaml",
    );
    assert_same(
        &format!("eval {PRODUCTION} -o json --as alice FILE"),
        recipe,
        &[among_empty_documents(recipe)],
    );
    assert_same(
        &format!("eval {PRODUCTION} -o json FILE"),
        "fixtures/requests/reviews.jsonl",
        &[],
    );
    assert_same(
        "eval --policy FILE --state fixtures/state -o json --as alice fixtures/requests/deployment.yaml",
        policy,
        &[among_empty_documents(policy)],
    );
    assert_same(
        &format!("trail {PRODUCTION} FILE"),
        "fixtures/logs/audit.jsonl",
        &[],
    );
}

#[test]
fn a_suite_is_found_and_read_in_any_of_them() {
    let suite = "suiteVersion: 1\nvalues: {gitopsEnforcement: {reconciler: {engine: flx}}}\nexpectInvalid: flx\n";
    for (name, bytes) in variants(suite) {
        let scratch = Scratch::new();
        scratch.write("checks.yaml", bytes);
        assert!(
            dcs(&format!("test {}", scratch.path("")))
                .out
                .ends_with("1 passed, 0 failed\n"),
            "{name}"
        );
    }
}

#[test]
fn another_encoding_is_named() {
    let scratch = Scratch::new();
    dcs(&format!(
        "values -f {}",
        scratch.write("latin.yaml", b"a: 1\nb: caf\xe9\n")
    ))
    .refuses("latin.yaml:2:7");
}

#[test]
fn what_came_along_with_pasted_text_is_named() {
    let scratch = Scratch::new();
    for (text, cause) in [
        ("```yaml\na: 1\n```\n", "Markdown fence"),
        ("a:\n  b:\u{a0}1\n  c: 2\n", "no-break space"),
        ("[{\"kind\": \"AdmissionReview\"}]", "one document an item"),
    ] {
        dcs(&format!(
            "eval {PRODUCTION} {}",
            scratch.write("pasted.yaml", text)
        ))
        .refuses(cause);
    }
}
