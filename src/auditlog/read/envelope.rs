//! Finds the events inside whatever carries them: a line's prefix, an array, a field, or a string that holds JSON.
//!
//! It knows no vendor. It never looks inside an event, whose bodies hold what anyone may have written.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::value::RawValue;

use super::convert;
use super::event::Logged;

const DEEPEST: usize = 16;

/// Is given each event.
pub(super) type Sink<'s> = &'s mut dyn FnMut(&Logged<'_>);

/// Why some of a record gave no event. It reads on from "line 3".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum BadLine {
    #[error("is not UTF-8")]
    NotUtf8,
    #[error("is cut short")]
    Cut,
    #[error("is cut short, or is not JSON")]
    Damaged,
    #[error("is not JSON")]
    NotJson,
    #[error("is not an audit event")]
    Foreign,
}

/// Where the first key stands that only an event has, in any of its forms.
pub(super) fn first_sign(bytes: &[u8]) -> Option<usize> {
    static SIGNS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new("auditID|AuditId|protoPayload|re(?:quest|sponse)Object").ok());
    Some(SIGNS.as_ref()?.find(bytes)?.start())
}

/// A bad part does not hide the events beside it.
pub(super) fn open(record: &[u8], sink: Sink<'_>) -> Result<(), BadLine> {
    let text = simdutf8::basic::from_utf8(record)
        .map_err(|_| BadLine::NotUtf8)?
        .trim_ascii();
    if text.is_empty() {
        return Ok(());
    }
    if let Some(event) = &Logged::read(text)
        && event.has_user()
    {
        sink(event);
        return Ok(());
    }
    let mut finder = Finder {
        sink,
        events: 0,
        shadows: 0,
        flaw: None,
    };
    finder.in_text(text, 0);
    match finder.flaw {
        Some(flaw) => Err(flaw),
        None if finder.shadows > finder.events => Err(BadLine::Foreign),
        None if finder.events > 0 || is_empty_list(text) => Ok(()),
        None if text.starts_with(['{', '[']) => Err(BadLine::Foreign),
        None => Err(BadLine::NotJson),
    }
}

/// As a page of an export may be, or a batch of the server's.
fn is_empty_list(text: &str) -> bool {
    let Ok(value) = serde_json::from_str::<serde_json::Value>(text) else {
        return false;
    };
    let list = ["items", "events", "records"]
        .iter()
        .find_map(|key| value.get(key))
        .unwrap_or(&value);
    list.as_array().is_some_and(Vec::is_empty) || value["kind"] == "EventList" && list.is_null()
}

struct Finder<'f> {
    sink: Sink<'f>,
    events: usize,
    /// Sets of an event's fields that an index has copied out. Each must have its event in the same record.
    shadows: usize,
    flaw: Option<BadLine>,
}

impl Finder<'_> {
    /// JSON values, with anything before and between them.
    fn in_text(&mut self, mut text: &str, depth: usize) {
        while let Some(start) = start_of_json(text) {
            let mut values =
                serde_json::Deserializer::from_str(&text[start..]).into_iter::<&RawValue>();
            match values.next() {
                Some(Ok(value)) => self.in_value(value, depth),
                Some(Err(error)) if error.is_eof() => return self.flaw = Some(BadLine::Cut),
                _ => return self.flaw = Some(BadLine::Damaged),
            }
            text = &text[start + values.byte_offset()..];
            if is_end_of_an_object(&text[..start_of_json(text).unwrap_or(text.len())]) {
                self.flaw = Some(BadLine::Damaged);
            }
        }
    }

    fn in_value(&mut self, value: &RawValue, depth: usize) {
        let text = value.get();
        if first_sign(text.as_bytes()).is_none() {
            return;
        }
        match text.as_bytes().first() {
            _ if depth >= DEEPEST => self.flaw = Some(BadLine::Foreign),
            Some(b'{') => self.in_object(text, depth),
            Some(b'[') => {
                for item in serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default() {
                    self.in_value(item, depth + 1);
                }
            }
            _ => self.in_text(
                &serde_json::from_str::<String>(text).unwrap_or_default(),
                depth + 1,
            ),
        }
    }

    fn in_object(&mut self, text: &str, depth: usize) {
        if self.take(text, Logged::has_user) {
            return;
        }
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).unwrap_or_default();
        if !["auditID", "AuditId", "protoPayload"]
            .iter()
            .any(|key| fields.contains_key(*key))
        {
            return fields
                .values()
                .for_each(|value| self.in_value(value, depth + 1));
        }
        if convert::to_event(text).is_some_and(|event| self.take(&event, |_| true)) {
            return;
        }
        // An index may copy some fields out, beside the event's text.
        let before = self.events;
        for value in fields.values().filter(|value| value.get().starts_with('"')) {
            self.in_value(value, depth + 1);
        }
        if self.events == before && !self.take(text, Logged::has_target) {
            self.shadows += 1;
        }
    }

    /// False if it is no event.
    fn take<'t>(&mut self, text: &'t str, is_whole: fn(&Logged<'t>) -> bool) -> bool {
        let Some(event) = Logged::read(text).filter(is_whole) else {
            return false;
        };
        (self.sink)(&event);
        self.events += 1;
        true
    }
}

/// A line that has lost its middle may close early. What follows its value then belongs to nothing.
fn is_end_of_an_object(after_a_value: &str) -> bool {
    after_a_value.contains("\":") || after_a_value.contains('}') && !after_a_value.contains('{')
}

/// A prefix may hold brackets too, as `[info]` and `{job="audit"}` do.
fn start_of_json(text: &str) -> Option<usize> {
    let is_json_array = text
        .strip_prefix('[')
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(['"', '[', '{']));
    if text.starts_with('"') || is_json_array {
        return Some(0);
    }
    let opens = |at: &usize| {
        text[at + 1..]
            .trim_ascii_start()
            .bytes()
            .next()
            .is_none_or(|next| matches!(next, b'"' | b'}'))
    };
    text.match_indices('{').map(|(at, _)| at).find(opens)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::event;

    fn found(record: &str) -> (usize, Result<(), BadLine>) {
        let mut count = 0;
        let result = open(record.as_bytes(), &mut |_| count += 1);
        (count, result)
    }

    #[test]
    fn an_event_is_found_in_any_wrapping() {
        let (event, text) = (event(json!({})), event(json!({})).to_string());
        for record in [
            format!("master-0 {text}"),
            format!("[info] 2026-05-01 {{job=\"audit\"}} {text}"),
            format!("kube.audit: [1797753601.1, {text}]"),
            json!({"kind": 7, "properties": {"log": text}}).to_string(),
            json!({"_source": {"kubernetes": {"audit": event}}}).to_string(),
            json!({"records": [{"log": "starting"}, {"log": json!({"line": format!("node {text}")}).to_string()}]}).to_string(),
            json!({"auditID": "copied", "_raw": text}).to_string(),
            json!([text]).to_string(),
            json!(text).to_string(),
        ] {
            assert_eq!(found(&record), (1, Ok(())), "{record}");
        }
        assert_eq!(
            found(&format!("{text}\t{text}\t{}", &text[..40])),
            (2, Err(BadLine::Cut))
        );
    }

    #[test]
    fn a_bad_line_says_what_is_wrong_with_it() {
        for (line, why) in [
            ("{\"auditID\":\"a\n", BadLine::Cut),
            ("{\"auditID\":\"a{\"kind\":1}", BadLine::Damaged),
            ("starting", BadLine::NotJson),
            ("{}", BadLine::Foreign),
        ] {
            assert_eq!(found(line), (0, Err(why)));
        }
        assert_eq!(open(b"\xff", &mut |_| {}), Err(BadLine::NotUtf8));
    }

    #[test]
    fn an_event_that_closes_early_is_damaged() {
        let text = event(json!({})).to_string();
        for rest in [r#","objectRef":{"name":"a"}}"#, "}", "]}"] {
            assert_eq!(
                found(&format!("{text}{rest}")),
                (1, Err(BadLine::Damaged)),
                "{rest}"
            );
        }
        for rest in [",", "]", r#" {job="audit"}"#] {
            assert_eq!(found(&format!("{text}{rest}")), (1, Ok(())), "{rest}");
        }
    }

    #[test]
    fn an_event_in_the_body_of_another_is_none() {
        let forged = event(json!({"requestObject": {"data": event(json!({}))}})).to_string();
        assert_eq!(found(&format!("node {forged}")), (1, Ok(())));
        assert_eq!(found(&forged[..forged.len() - 1]), (0, Err(BadLine::Cut)));
        assert_eq!(
            found(&forged.replacen("\"verb\"", "\"verbs\"", 2)),
            (0, Err(BadLine::Foreign))
        );
    }
}
