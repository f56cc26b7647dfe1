//! `replay` and `trail` on a recorded log, reshaped. The real-server tests hold them to a live one.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{FLUX, PRODUCTION, Ran, STRICT, Scratch, dcs, dcs_with, parse_lines, read, to_lines};

fn recorded() -> Vec<Value> {
    parse_lines(&read("fixtures/logs/audit.jsonl"))
}

fn without_bodies(mut events: Vec<Value>) -> Vec<Value> {
    events.iter_mut().for_each(|event| event.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Object")));
    events
}

fn trail(input: impl AsRef<[u8]>) -> Ran {
    dcs_with(&format!("trail {PRODUCTION} -o json -"), input)
}

#[test]
fn every_layout_of_a_log_gives_the_same_trail() {
    let (events, scratch) = (recorded(), Scratch::new());
    let clean = trail(to_lines(&events)).exits(1);
    let list = json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": events});
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(to_lines(&events).as_bytes()).unwrap();
    for input in [list.to_string().into_bytes(), format!("{list:#}").into_bytes(), gzip.finish().unwrap()] {
        assert_eq!(trail(input), clean);
    }
    // As two API servers would have shared the requests.
    (0..2).for_each(|server| {
        drop(scratch.write(&format!("{server}.log"), to_lines(events.chunks(2).skip(server).step_by(2).flatten())))
    });
    assert_eq!(dcs(&format!("trail {PRODUCTION} -o json {}", scratch.path(""))), clean);
}

#[test]
fn a_bad_line_is_reported_by_number_and_loses_nothing_else() {
    let text = to_lines(&recorded());
    let ran = trail(format!("I0101 starting\n{{\"level\":\"info\"}}\n{}\n{text}", &text[..300]))
        .says("line 1 of")
        .says("line 2 of")
        .says("line 3 of `<stdin>` is cut");
    assert_eq!(ran.out, trail(text).out);
    trail("not a log\n").refuses("holds no audit event");
    trail("").refuses("holds no audit event");
}

#[test]
fn without_bodies_no_commit_is_guessed() {
    let changes = trail(to_lines(&without_bodies(recorded()))).json_lines();
    assert!(
        changes
            .iter()
            .filter(|change| change["user"] == FLUX)
            .map(|change| &change["git"]["state"])
            .eq([&json!("unlinked"); 5])
    );
    assert!(
        changes
            .iter()
            .filter_map(|change| change.get("emergency"))
            .map(|state| &state["fieldsCompared"])
            .eq([&json!(false); 2])
    );

    let by_a_person = recorded().into_iter().map(|mut event| {
        if event["user"]["username"] == FLUX && event["objectRef"]["resource"] == "masterrecipes" {
            event["impersonatedUser"] = std::mem::replace(&mut event["user"], json!({"username": "mallory"}));
        }
        event
    });
    let changes = trail(to_lines(&by_a_person.collect::<Vec<_>>())).json_lines();
    assert_eq!(
        (&changes[0]["user"], &changes[0]["git"]["state"], &changes[4]["emergency"]["state"]),
        (&json!("mallory"), &json!("unlinked"), &json!("outstanding"))
    );
}

fn event(verb: &str, resource: &str, user: &str, query: &str) -> Value {
    let (resource, group) = resource.split_once('.').unwrap();
    json!({"kind": "Event", "auditID": "a", "stage": "ResponseComplete", "verb": verb, "requestURI": format!("/x?{query}"), "user": {"username": user},
        "objectRef": {"apiGroup": group, "apiVersion": "v1", "resource": resource, "namespace": "plant", "name": "a"}, "responseStatus": {"code": 200}})
}

#[test]
fn a_metadata_log_settles_what_it_can_and_says_what_it_cannot() {
    let collector = "system:serviceaccount:kube-system:generic-garbage-collector";
    for (event, code, verdict) in [
        (event("patch", "masterrecipes.recipe.dcs.io", "alice", ""), 1, "denied"),
        (event("patch", "masterrecipes.recipe.dcs.io", "alice", "dryRun=All"), 0, "denied"),
        (event("deletecollection", "masterrecipes.recipe.dcs.io", FLUX, ""), 0, "allowed"),
        (event("delete", "masterrecipes.recipe.dcs.io", collector, ""), 0, "undecided"),
        (event("patch", "batches.batch.dcs.io", "alice", ""), 0, "undecided"),
        (event("update", "units.physical.dcs.io", FLUX, ""), 0, "undecided"),
    ] {
        let line = dcs_with(&format!("replay {STRICT} -o json -"), event.to_string()).exits(code).json();
        assert_eq!(line["verdict"], verdict, "{event}");
        assert!(verdict != "undecided" || line["message"].as_str().unwrap().contains("RequestResponse"));
    }
}

#[test]
fn a_name_stays_text_on_the_terminal_and_in_the_page() {
    let log = event("delete", "masterrecipes.recipe.dcs.io", "<script>\u{1b}[2J", "").to_string();
    let page = dcs_with(&format!("trail {PRODUCTION} -o html -"), &log).exits(1).out;
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(dcs_with(&format!("replay {PRODUCTION} -"), &log).exits(1).out.contains("<script>\\u{1b}[2J"));
}
