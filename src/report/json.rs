//! Output for programs. These shapes are part of the contract.

use serde::Serialize;
use serde_json::json;

use crate::admission::Response;
use crate::document::{Json, Place, Problem};
use crate::inputs::Answer;
use crate::kubernetes::Request;

/// One line of JSON Lines.
pub(crate) fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default() + "\n"
}

pub(crate) fn document(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Json>,
    response: Response,
    matched: Vec<&'a str>,
}

pub(crate) fn review(request: &Request, answer: &Answer<'_>, with_request: bool) -> String {
    line(&Review {
        api_version: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        request: with_request.then(|| request.to_json()),
        response: answer.response(&request.uid),
        matched: answer
            .outcome()
            .iter()
            .flat_map(|outcome| &outcome.matched)
            .map(|policy| policy.name.as_str())
            .collect(),
    })
}

impl Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"file": self.source().name(), "line": self.line(), "column": self.column()}).serialize(serializer)
    }
}

pub(crate) fn validation<'p>(is_valid: bool, problems: impl Iterator<Item = &'p Problem>) -> String {
    let problem =
        |one: &Problem| json!({"severity": one.severity, "message": one.message, "help": one.help, "place": one.place});
    document(&json!({"valid": is_valid, "problems": problems.map(problem).collect::<Vec<_>>()}))
}
