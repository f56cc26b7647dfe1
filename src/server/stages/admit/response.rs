//! What the client and the audit log are told.

use std::collections::BTreeMap;

use serde::Serialize;

use super::outcome::{Failure, Outcome};
use super::policy::{Action, Reason};

const FAILURE_ANNOTATION: &str = "validation.policy.admission.k8s.io/validation_failure";

/// The `response` of an AdmissionReview.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Response {
    pub(crate) uid: String,
    pub(crate) allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) audit_annotations: BTreeMap<String, String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Status {
    pub(crate) code: u16,
    pub(crate) reason: Reason,
    pub(crate) message: String,
}

impl Response {
    pub(in crate::server) fn refused(self, reason: Reason, message: String) -> Self {
        let code = match reason {
            Reason::Invalid => 422,
            Reason::Forbidden => 403,
            Reason::RequestEntityTooLarge => 413,
        };
        Self {
            allowed: false,
            status: Some(Status {
                code,
                reason,
                message,
            }),
            ..self
        }
    }
}

impl Outcome<'_> {
    /// The warnings and audit annotations, which a refusal carries too.
    pub(in crate::server) fn remarks(&self, uid: &str) -> Response {
        let published = self
            .annotations
            .iter()
            .map(|(key, values)| (key.clone(), values.join(", ")));
        let audited = self
            .failures_that(Action::Audit)
            .next()
            .map(|first| (FAILURE_ANNOTATION.to_owned(), audit_record(first)));
        let warnings = as_headers(self.failures_that(Action::Warn).map(Failure::warning));
        Response {
            uid: uid.to_owned(),
            allowed: true,
            status: None,
            warnings,
            audit_annotations: published.chain(audited).collect(),
        }
    }
}

fn audit_record(failure: &Failure<'_>) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Record<'a> {
        message: &'a str,
        policy: &'a str,
        binding: &'a str,
        expression_index: usize,
        validation_actions: &'a [Action],
    }
    let record = Record {
        message: &failure.message,
        policy: &failure.policy.name,
        binding: failure.binding.map_or("", |binding| &binding.name),
        expression_index: failure.expression_index,
        validation_actions: failure.actions,
    };
    let json = serde_json::to_string(&[record]).unwrap_or_default();
    // Go's encoder escapes these.
    let escaped = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    if json.is_ascii() && memchr::memchr3(b'<', b'>', b'&', json.as_bytes()).is_none() {
        return json;
    }
    escaped.iter().fold(json, |json, found| {
        json.replace(*found, &format!("\\u{:04x}", u32::from(*found)))
    })
}

/// The warnings that survive as HTTP headers: no duplicates, no control characters, and a bound on
/// their length.
fn as_headers(warnings: impl Iterator<Item = String>) -> Vec<String> {
    const TOTAL_CHARACTERS: usize = 4096;
    const CUT_CHARACTERS: usize = 256;
    let length = |texts: &[String]| texts.iter().map(|text| text.chars().count()).sum::<usize>();
    let as_header = |text: &String, is_cutting: bool| {
        let text: String = text
            .chars()
            .take(if is_cutting {
                CUT_CHARACTERS
            } else {
                usize::MAX
            })
            .collect();
        (!text.contains(char::is_control)).then_some(text)
    };
    let (mut seen, mut headers, mut is_cutting) = (Vec::new(), Vec::new(), false);
    for warning in warnings {
        if seen.contains(&warning) || is_cutting && length(&headers) >= TOTAL_CHARACTERS {
            continue;
        }
        headers.extend(as_header(&warning, is_cutting));
        seen.push(warning);
        if !is_cutting && length(&headers) > TOTAL_CHARACTERS {
            is_cutting = true;
            headers = seen
                .iter()
                .filter_map(|text| as_header(text, true))
                .collect();
        }
    }
    headers
}
