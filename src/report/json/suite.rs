//! The results of test suites.

use serde_json::json;

use super::with_problems;
use crate::document::{Json, Problem};
use crate::suite::{CaseResult, Coverage, Results, SuiteResult};

pub(crate) fn suites(results: &Results, problems: &[Problem]) -> String {
    let report = json!({
        "passed": results.passed(),
        "failed": results.failed(),
        "broken": results.broken,
        "suites": results.suites.iter().map(suite).collect::<Json>(),
        "coverage": results.coverage.as_ref().map(coverage),
    });
    with_problems(&report, problems)
}

fn suite(suite: &SuiteResult) -> Json {
    let cases: Json = suite.cases.iter().map(case).collect();
    json!({"name": suite.name, "file": suite.file, "cases": cases})
}

fn case(case: &CaseResult) -> Json {
    let failure = case.mismatch.as_ref().map(|mismatch| {
        json!({
            "place": mismatch.place,
            "expected": mismatch.expected,
            "got": mismatch.got,
            "explanation": mismatch.explanation,
        })
    });
    json!({"name": case.name, "requirements": case.requirements, "passed": failure.is_none(), "failure": failure})
}

fn coverage(coverage: &Coverage) -> Json {
    json!({"percent": coverage.percent(), "branches": coverage.total(), "gaps": coverage.gaps()})
}
