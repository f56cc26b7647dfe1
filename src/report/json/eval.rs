//! One AdmissionReview a request.

use serde::Serialize;

use super::line;
use crate::document::{Json, Problem};
use crate::server::Answer;
use crate::server::admit::Response;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<Json>,
    response: Response,
    /// What would be stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<Json>,
    matched: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<&'a Problem>,
}

pub(crate) fn review(
    answer: &Answer<'_>,
    object: Option<Json>,
    with_request: bool,
    problems: Vec<&Problem>,
) -> String {
    line(&Review {
        api_version: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        request: with_request.then(|| answer.request.to_json()),
        response: answer.response(),
        object,
        problems,
        matched: answer
            .outcome
            .matched
            .iter()
            .map(|policy| policy.name.as_str())
            .collect(),
    })
}
