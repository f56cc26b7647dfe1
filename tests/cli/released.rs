//! What a release promised still holds: its commands, flags, exit codes and JSON fields, on the files that its users
//! stored. Each folder in `tests/released` is frozen, and `tests/released/record` made its answers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{self, BINARY, ROOT, Ran, Scratch, dcs};

/// Fields that are written for people. They must stay text, and may be reworded.
const PROSE: &[&str] = &[
    "message",
    "help",
    "text",
    "version",
    "messageExpression",
    "expression",
    "valueExpression",
];

#[derive(Deserialize)]
struct Answer {
    command: String,
    exit: i32,
    json: Option<Vec<Value>>,
}

fn releases() -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(ROOT).join("tests/released")).unwrap();
    let folders: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(!folders.is_empty());
    folders
}

fn run_in(release: &Path, line: &str) -> Ran {
    let mut command = Command::new(BINARY);
    command
        .args(line.split_whitespace())
        .current_dir(release)
        .env("KUBECONFIG", "/nonexistent");
    support::run(&mut command, "")
}

/// The path of the first thing in `then` that `now` lacks. `now` may have more fields and more items.
fn first_loss(then: &Value, now: &Value) -> Option<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().find_map(|(key, value)| {
            Some(format!(
                ".{key}{}",
                loss_in_field(key, value, now.get(key))?
            ))
        }),
        (Value::Array(then), Value::Array(now)) => {
            let is_kept = |item: &&Value| now.iter().any(|other| first_loss(item, other).is_none());
            then.iter()
                .find(|item| !is_kept(item))
                .map(|item| format!("[] lacks {item}"))
        }
        _ => (then != now).then(|| format!(" was {then}, and is {now}")),
    }
}

fn loss_in_field(key: &str, then: &Value, now: Option<&Value>) -> Option<String> {
    let Some(now) = now else {
        return Some(" is gone".to_owned());
    };
    let is_prose = PROSE.contains(&key) || key.ends_with("/validation_failure");
    if is_prose && then.is_string() && now.is_string() {
        return None;
    }
    if key == "warnings" && then.as_array().map(Vec::len) == now.as_array().map(Vec::len) {
        return None;
    }
    first_loss(then, now)
}

#[test]
fn every_released_command_line_gives_its_exit_code_and_json() {
    for frozen in releases() {
        // Outside this repository, to which the paths in SARIF would be relative.
        let scratch = Scratch::new();
        let release = PathBuf::from(scratch.path("release"));
        support::run(Command::new("cp").arg("-R").arg(frozen).arg(&release), "").exits(0);
        for line in std::fs::read_to_string(release.join("answers.jsonl"))
            .unwrap()
            .lines()
        {
            let answer: Answer = serde_json::from_str(line).unwrap();
            let ran = run_in(&release, &answer.command);
            assert_eq!(ran.code, answer.exit, "{}\n{}", answer.command, ran.err);
            let Some(then) = answer.json else { continue };
            let now: Vec<Value> = serde_json::Deserializer::from_str(&ran.out)
                .into_iter()
                .map(Result::unwrap)
                .collect();
            assert_eq!(now.len(), then.len(), "{}", answer.command);
            for (then, now) in then.iter().zip(&now) {
                assert_eq!(first_loss(then, now), None, "{}", answer.command);
            }
        }
    }
}

#[test]
fn every_released_flag_is_still_offered() {
    for release in releases() {
        let text = std::fs::read_to_string(release.join("flags.json")).unwrap();
        for (command, flags) in
            serde_json::from_str::<BTreeMap<String, Vec<String>>>(&text).unwrap()
        {
            let help = dcs(&format!("{command} --help")).exits(0).out;
            for flag in flags {
                let is_offered =
                    help.contains(&format!("{flag} ")) || help.contains(&format!("{flag}\n"));
                assert!(is_offered, "{command} {flag}");
            }
        }
    }
}

#[test]
fn a_lost_field_or_a_changed_verdict_is_noticed() {
    let then = json!({"response": {"allowed": false, "message": "no"}, "matched": ["gate"]});
    let grown = json!({"response": {"allowed": false, "message": "No.", "more": 1}, "matched": ["new", "gate"]});
    assert_eq!(first_loss(&then, &grown), None);
    for broken in [
        json!({"response": {"allowed": true, "message": "no"}, "matched": ["gate"]}),
        json!({"response": {"allowed": false}, "matched": ["gate"]}),
        json!({"response": {"allowed": false, "message": "no"}, "matched": []}),
    ] {
        assert!(first_loss(&then, &broken).is_some(), "{broken}");
    }
}
