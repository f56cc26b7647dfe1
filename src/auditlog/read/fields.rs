//! An event cut into the fields that are read, each still as JSON text.
//!
//! A log is scanned once. What waits to be sorted is the fields, which need no second scan.

use std::borrow::Cow;

use crate::auditlog::skim;

/// JSON text never holds it.
const SEPARATOR: u8 = 0;

#[derive(Clone, Copy)]
pub(super) enum Key {
    AuditId,
    Level,
    /// OpenShift's forwarder moves the level here.
    MovedLevel,
    Stage,
    Verb,
    RequestUri,
    UserAgent,
    StageTimestamp,
    RequestReceivedTimestamp,
    User,
    ImpersonatedUser,
    ObjectRef,
    ResponseStatus,
    RequestObject,
    ResponseObject,
    Annotations,
    /// Set by a conversion.
    LacksImpersonation,
}

impl Key {
    const COUNT: usize = Self::LacksImpersonation as usize + 1;

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "auditID" => Self::AuditId,
            "level" => Self::Level,
            "k8s_audit_level" => Self::MovedLevel,
            "stage" => Self::Stage,
            "verb" => Self::Verb,
            "requestURI" => Self::RequestUri,
            "userAgent" => Self::UserAgent,
            "stageTimestamp" => Self::StageTimestamp,
            "requestReceivedTimestamp" => Self::RequestReceivedTimestamp,
            "user" => Self::User,
            "impersonatedUser" => Self::ImpersonatedUser,
            "objectRef" => Self::ObjectRef,
            "responseStatus" => Self::ResponseStatus,
            "requestObject" => Self::RequestObject,
            "responseObject" => Self::ResponseObject,
            "annotations" => Self::Annotations,
            "lacksImpersonation" => Self::LacksImpersonation,
            _ => return None,
        })
    }
}

/// By key. One that is absent is empty.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Fields<'a>([&'a str; Key::COUNT]);

impl<'a> Fields<'a> {
    /// `None` for anything but one JSON object, and for one that has a field twice.
    pub(super) fn of(text: &'a str) -> Option<Self> {
        skim::pick_by(text, |name| Some(Key::named(name)? as usize)).map(Self)
    }

    /// `None` for null too.
    pub(super) fn json(&self, key: Key) -> Option<&'a str> {
        skim::given(self.0[key as usize])
    }

    /// Empty if it is absent, and `None` if it is no string.
    pub(super) fn text(&self, key: Key) -> Option<Cow<'a, str>> {
        skim::text(self.0[key as usize])
    }

    pub(super) fn pack(&self) -> Vec<u8> {
        self.0.map(str::as_bytes).join(&SEPARATOR)
    }

    pub(super) fn unpack(packed: &'a [u8]) -> Option<Self> {
        let text = simdutf8::basic::from_utf8(packed).ok()?;
        let ends = memchr::memchr_iter(SEPARATOR, packed).chain([packed.len()]);
        let (mut fields, mut start) = (Self::default(), 0);
        for (field, end) in fields.0.iter_mut().zip(ends) {
            *field = &text[start..end];
            start = end + 1;
        }
        Some(fields)
    }
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    const EVENT: &str = r#"{ "kind" : 1, "ver\u0062" :"get" ,"user":null,
        "requestObject": {"verb": "}", "é\u0000": [1]} , "lacksImpersonation":true }"#;

    #[test]
    fn only_the_outermost_keys_are_fields() {
        let fields = Fields::of(EVENT).unwrap();
        assert_eq!(fields.text(Key::Verb).as_deref(), Some("get"));
        assert_eq!(fields.json(Key::LacksImpersonation), Some("true"));
        assert_eq!(fields.text(Key::LacksImpersonation), None);
        assert_eq!(fields.json(Key::User), None);
        let body = r#"{"verb": "}", "é\u0000": [1]}"#;
        assert_eq!(fields.json(Key::RequestObject), Some(body));
        assert_eq!(Fields::unpack(&fields.pack()), Some(fields));
    }

    #[test]
    fn a_damaged_event_is_taken_exactly_when_it_is_still_json() {
        for (at, lost) in EVENT.char_indices() {
            let (before, after) = (&EVENT[..at], &EVENT[at + lost.len_utf8()..]);
            assert_eq!(Fields::of(before), None);
            for put in ["", ",", ":", "}", "{", "\"", "\0", "1"] {
                let text = [before, put, after].concat();
                let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
                assert_eq!(Fields::of(&text).is_some(), is_json, "{text}");
            }
        }
    }

    #[test]
    fn zeros_anywhere_spoil_an_event() {
        for (at, _) in EVENT.char_indices() {
            let text = [&EVENT[..at], "\0", &EVENT[at..]].concat();
            assert_eq!(Fields::of(&text), None, "{text}");
        }
    }

    #[test]
    fn two_events_that_ran_together_are_not_one() {
        assert_eq!(Fields::of(r#"{"verb":"get","verb":"patch"}"#), None);
        assert_eq!(Fields::of(r#"{"verb":"get"}{"user":{}}"#), None);
    }
}
