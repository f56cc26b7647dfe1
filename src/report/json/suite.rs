//! The results of test suites.

use serde_json::json;

use super::document;
use crate::suite::{CaseResult, Coverage, SuiteResult};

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
