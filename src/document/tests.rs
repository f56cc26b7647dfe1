use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn parse(text: &str) -> Result<Vec<Document>> {
    Document::parse_all("input", text, &mut Problems::default())
}

fn values(text: &str) -> Vec<Json> {
    parse(text)
        .unwrap()
        .into_iter()
        .map(|document| document.value)
        .collect()
}

#[test]
fn scalars_resolve_as_in_go_yaml() {
    for (written, meant) in [
        ("yes", json!(true)),
        ("N", json!(false)),
        ("yEs", json!("yEs")),
        ("0755", json!(493)),
        ("089", json!(89)),
        ("0o17", json!(15)),
        ("1_000", json!(1000)),
        ("2.0", json!(2)),
        ("1e3", json!(1000)),
        ("1e999", json!("1e999")),
        ("12:30", json!("12:30")),
        ("2024-01-15", json!("2024-01-15")),
        ("'true'", json!("true")),
        ("!!str 1.30", json!("1.30")),
    ] {
        assert_eq!(values(&format!("a: {written}"))[0]["a"], meant, "{written}");
    }
}

#[test]
fn a_merge_key_overrides_only_the_keys_above_it() {
    assert_eq!(
        values("a: &x {k: 1, m: 1}\nb: {k: 2, <<: *x, m: 2}")[0]["b"],
        json!({"k": 1, "m": 2})
    );
}

#[test]
fn every_layout_of_a_file_gives_the_same_documents() {
    for text in [
        "---\n# nothing\n---\na: 1\n--- # next\na: 2\n---\n",
        "{\"a\": 1}\r\n\r\n{\"a\": 2}",
        "{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n",
        "{\"a\": 1}\n---\n{a: 2}\n",
        "kind: List\nitems:\n- a: 1\n- a: 2\n",
    ] {
        assert_eq!(values(text), [json!({"a": 1}), json!({"a": 2})], "{text}");
    }
}

#[test]
fn a_part_of_a_string_is_found_however_it_was_written() {
    for (text, place) in [
        ("x: 1\n---\na: one and two", "input:3:12"),
        ("a: 'it''s ''and'' two'", "input:1:19"),
        ("a: \"\\\"one\\\"\\n\\u00e9 two\"", "input:1:21"),
        ("a: >-  # one\n  one\n  and two\n", "input:3:7"),
        ("a: |\r\n    one\r\n      two\r\n", "input:3:7"),
        ("b: &b {a: é two}\n<<: *b", "input:1:13"),
    ] {
        let document = parse(text).unwrap().pop().unwrap();
        let value = document.value.text_at(&["a"]);
        let start = value.find("two").unwrap();
        let found = document
            .origin
            .within(&["a"].into(), value, start..start + 3);
        assert_eq!(
            (
                found.to_string().as_str(),
                &found.source().text()[found.span()]
            ),
            (place, "two"),
            "{text}"
        );
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_no_further() {
    let nested = |depth: usize| {
        format!(
            "{{\"a\":{}{}}}",
            "[".repeat(depth - 1),
            "]".repeat(depth - 1)
        )
    };
    let outcomes = std::thread::Builder::new()
        .stack_size(16 << 20)
        .spawn(move || {
            [512, 513, 100_000].map(|depth| {
                parse(&nested(depth))
                    .err()
                    .map(|problems| problems.to_string())
            })
        });
    let refusal = Some("nesting is deeper than the limit of 512".to_owned());
    assert_eq!(
        outcomes.unwrap().join().unwrap(),
        [None, refusal.clone(), refusal]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn written_text_reads_back_as_text(text in "(?s).{0,12}|[ynoNO0-9._:~ -]{0,4}") {
        let value = json!({ &text: [&text, {"nested": [[&text]]}] });
        prop_assert_eq!(values(&to_yaml(&value)), [value]);
    }
}
