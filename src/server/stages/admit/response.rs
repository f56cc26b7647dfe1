//! What the client and the audit log are told.
//!
//! Follows `k8s.io/apiserver/pkg/admission/plugin/policy/validating/dispatcher.go`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::outcome::{Failure, Outcome};
use super::policy::{Action, Reason};
use super::warnings::as_headers;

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
        let mut audit_annotations = BTreeMap::new();
        for (key, values) in &self.annotations {
            audit_annotations.insert(key.clone(), values.join(", "));
        }
        // The server refuses to overwrite an annotation, so only the first failure is logged.
        if let Some(first) = self.failures_that(Action::Audit).next() {
            audit_annotations.insert(FAILURE_ANNOTATION.to_owned(), audit_record(first));
        }
        Response {
            uid: uid.to_owned(),
            allowed: true,
            status: None,
            warnings: as_headers(self.failures_that(Action::Warn).map(Failure::warning)),
            audit_annotations,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AuditRecord<'a> {
    message: &'a str,
    policy: &'a str,
    binding: &'a str,
    expression_index: usize,
    validation_actions: &'a [Action],
}

#[expect(clippy::expect_used, reason = "text and numbers always serialize")]
fn audit_record(failure: &Failure<'_>) -> String {
    let record = AuditRecord {
        message: &failure.message,
        policy: &failure.policy.name,
        binding: failure.binding.map_or("", |binding| &binding.name),
        expression_index: failure.expression_index,
        validation_actions: failure.actions,
    };
    escaped_for_html(serde_json::to_string(&[record]).expect("a record is JSON"))
}

/// As Go's encoder leaves it.
fn escaped_for_html(mut json: String) -> String {
    if json.is_ascii() && memchr::memchr3(b'<', b'>', b'&', json.as_bytes()).is_none() {
        return json;
    }
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    json
}

#[cfg(test)]
mod tests {
    use crate::server::Asking;
    use crate::server::stages::testing::{POD, create, policy, server};

    #[test]
    fn only_the_first_audited_failure_is_logged_with_gos_escapes() {
        let spec =
            "validations: [{expression: 'true'}, {expression: 1 > 2}, {expression: 'false'}]";
        let server = server(&policy("p", "Audit", spec));
        let response = create(&server, POD, Asking::default()).response();
        assert!(response.allowed);
        let wanted = concat!(
            r#"[{"message":"failed expression: 1 \u003e 2","policy":"p","binding":"p","#,
            r#""expressionIndex":1,"validationActions":["Audit"]}]"#
        );
        assert_eq!(
            response.audit_annotations[super::FAILURE_ANNOTATION],
            wanted
        );
    }
}
