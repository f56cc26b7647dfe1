//! serde_json is the judge of what is JSON.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

const ROUNDS: usize = 10_000;

/// Full of what could mislead, and of lengths that put it on each side of a block's edge.
fn any_text(random: &mut fastrand::Rng) -> String {
    let pieces = [
        "\"",
        "\\",
        "\\\\",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "é",
        "\n",
        "\u{1}",
        "a",
        "a long stretch",
    ];
    (0..random.usize(..9))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}

fn any_value(random: &mut fastrand::Rng, depth: usize) -> Value {
    let count = random.usize(..4);
    match random.usize(..if depth == 0 { 3 } else { 7 }) {
        0 => [json!(null), json!(true), json!(-1.5e3), json!(70)][count].clone(),
        1 | 2 => any_text(random).into(),
        3 | 4 => (0..count).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..count)
            .map(|_| (any_text(random), any_value(random, depth - 1)))
            .collect(),
    }
}

fn any_object(random: &mut fastrand::Rng) -> Value {
    json!({"a": any_value(random, 3), "b": any_value(random, 3), "c\"": any_text(random)})
}

#[test]
fn it_picks_what_serde_reads() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let object = any_object(random);
        for written in [format!("{object}"), format!("{object:#}")] {
            let [b, c, d] = pick(&written, ["b", "c\"", "d"]).unwrap();
            assert_eq!(serde_json::from_str::<Value>(b).unwrap(), object["b"]);
            assert_eq!(text(c).as_deref(), object["c\""].as_str());
            assert_eq!(d, "");
        }
    }
}

#[test]
fn what_servers_write_needs_no_serde() {
    let random = &mut fastrand::Rng::with_seed(2);
    for _ in 0..1000 {
        let written = any_object(random).to_string();
        assert!(
            compact::each_member(&written, |_, _| Some(())).is_some(),
            "{written}"
        );
    }
}

/// It loses a stretch, or runs on in another object, and may gain something where it was cut.
fn damaged(random: &mut fastrand::Rng) -> String {
    let pieces = [
        "", "", "", "\"", "\\", "{", "}", "[", "]", ",", ":", "0", "e", "-", " ", "\0", "\u{c}",
        "u",
    ];
    let [first, second] = [(); 2].map(|()| any_object(random).to_string());
    let cut = first.floor_char_boundary(random.usize(..=first.len()));
    let tail = match random.u8(..3) {
        0 => &second[second.floor_char_boundary(random.usize(..=second.len()))..],
        1 => &first[first.ceil_char_boundary(cut + random.usize(..2))..],
        _ => &first[first.ceil_char_boundary(cut + random.usize(..40))..],
    };
    [&first[..cut], pieces[random.usize(..pieces.len())], tail].concat()
}

#[test]
fn a_damaged_object_is_taken_exactly_when_it_is_still_one() {
    let random = &mut fastrand::Rng::with_seed(3);
    for _ in 0..ROUNDS {
        let text = damaged(random);
        let is_object = text.starts_with('{')
            && serde_json::from_str::<BTreeMap<String, IgnoredAny>>(&text).is_ok();
        assert_eq!(pick(&text, []).is_some(), is_object, "{text:?}");
        assert_eq!(
            pick(&text, ["b"]),
            pick_with_serde(&text, |key| (key == "b").then_some(0)),
            "{text:?}"
        );
    }
}

#[test]
fn any_depth_is_followed() {
    for depth in 55..70 {
        let nested = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert_eq!(
            pick(&format!(r#"{{"a":{nested}}}"#), ["a"]),
            Some([&*nested])
        );
        assert_eq!(pick(&format!(r#"{{"a":{nested}]"#), ["a"]), None);
    }
}

#[test]
fn what_is_not_one_object_is_refused() {
    for bad in [
        r#"{"a":1 "b":2}"#,
        r#"{"a":1,}"#,
        r#"{"a" 1}"#,
        r#"{"a":}"#,
        r#"{"a":NaN}"#,
        r#"{"a":"\x"}"#,
        r#"{a:1}"#,
        r#"{1:1}"#,
        r#"{"a":1}{"b":2}"#,
        r#"{"b":1,"b":null}"#,
        r#"["a"]"#,
        r#"["a",1]"#,
        r#"{"a":["b":1]}"#,
        r#"{"a":"b":"c"}"#,
        r#"{"a":{"b","c"}}"#,
        r#"{"a":01}"#,
        "{,}",
        "}",
        "1",
        "",
    ] {
        assert_eq!(pick(bad, ["b"]), None, "{bad}");
    }
    assert_eq!(pick("{ }", ["b"]), Some([""]));
}

#[test]
fn only_a_string_is_text() {
    assert_eq!(text("null").as_deref(), Some(""));
    assert_eq!(text("1"), None);
    assert_eq!(text(r#"["a"]"#), None);
}
