//! Output for programs. These shapes are part of the contract.

use serde::Serialize;
use serde_json::json;

use crate::auditlog::Replayed;
use crate::document::{Json, Place, Problem};
use crate::matrix::{Matrix, Shift, Table};
use crate::server::Answer;
use crate::server::admit::Response;
use crate::suite::{CaseResult, Coverage, SuiteResult};

/// One line of JSON Lines.
pub(crate) fn line(value: &impl Serialize) -> String {
    sonic_rs::to_string(value).unwrap_or_default() + "\n"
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

pub(crate) fn review(answer: &Answer<'_>, with_request: bool) -> String {
    line(&Review {
        api_version: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        request: with_request.then(|| answer.request.to_json()),
        response: answer.response(),
        matched: answer
            .outcome
            .matched
            .iter()
            .map(|policy| policy.name.as_str())
            .collect(),
    })
}

impl Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"file": self.source().name(), "line": self.line(), "column": self.column()})
            .serialize(serializer)
    }
}

impl Serialize for Problem {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            severity,
            code,
            message,
            help,
            place,
        } = self;
        json!({"severity": severity, "code": code, "message": message, "help": help, "place": place}).serialize(serializer)
    }
}

/// `result`, which is a map, with one more key.
pub(crate) fn with_problems(result: &impl Serialize, problems: &[Problem]) -> String {
    #[derive(Serialize)]
    struct Both<'b, R> {
        #[serde(flatten)]
        result: R,
        problems: &'b [Problem],
    }
    document(&Both { result, problems })
}

pub(crate) fn suites(suites: &[SuiteResult], coverage: Option<&Coverage>) -> String {
    let case = |case: &CaseResult| {
        let failure = case.mismatch.as_ref().map(
            |one| json!({"place": one.place, "expected": one.expected, "got": one.got, "explanation": one.explanation}),
        );
        json!({"name": case.name, "passed": failure.is_none(), "failure": failure})
    };
    let suite = |suite: &SuiteResult| json!({"name": suite.name, "file": suite.file, "cases": suite.cases.iter().map(case).collect::<Vec<_>>()});
    let failed: usize = suites.iter().map(SuiteResult::failed).sum();
    document(&json!({
        "passed": suites.iter().map(|suite| suite.cases.len()).sum::<usize>() - failed,
        "failed": failed,
        "suites": suites.iter().map(suite).collect::<Vec<_>>(),
        "coverage": coverage.map(|coverage| json!({"percent": coverage.percent(), "branches": coverage.total(), "gaps": coverage.gaps()})),
    }))
}

pub(crate) fn matrix(matrix: &Matrix) -> String {
    let table = |table: &Table| {
        let rows = matrix.requesters.iter().zip(&table.rows);
        let rows = rows.map(|(who, [create, update, delete])| json!({"requester": who, "create": create, "update": update, "delete": delete}));
        json!({"resources": table.resources, "rows": rows.collect::<Vec<_>>()})
    };
    document(&json!({"tables": matrix.tables.iter().map(table).collect::<Vec<_>>()}))
}

pub(crate) fn shifts(shifts: &[Shift]) -> String {
    document(&json!({"changes": shifts}))
}

pub(crate) fn replayed(Replayed { write, judgement }: Replayed<'_>) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Line<'a, J> {
        #[serde(rename = "auditID")]
        audit_id: &'a str,
        time: &'a str,
        user: &'a str,
        real_user: &'a str,
        user_agent: &'a str,
        verb: &'a str,
        resource: String,
        namespace: &'a str,
        name: &'a str,
        dry_run: bool,
        #[serde(flatten)]
        judgement: J,
    }
    line(&Line {
        audit_id: &write.audit_id,
        time: &write.time,
        user: &write.user.username,
        real_user: &write.real_user,
        user_agent: &write.user_agent,
        verb: &write.verb,
        resource: write.resource_name(),
        namespace: &write.namespace,
        name: &write.name,
        dry_run: write.is_dry_run,
        judgement,
    })
}
