//! JUnit XML, for the test tab of a CI system.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::inert;
use crate::document::{Code, Problem};
use crate::suite::{CaseResult, SuiteResult};

/// `shortfall` says that coverage is below its minimum, which must show as a failure too.
pub(crate) fn report(suites: &[SuiteResult], shortfall: Option<&str>) -> Result<String, Problem> {
    let mut report = Report::new(env!("CARGO_PKG_NAME"));
    for suite in suites {
        let mut written = TestSuite::new(inert(&suite.name).as_ref());
        written.add_test_cases(suite.cases.iter().map(|one| case(one, &suite.file)));
        report.add_test_suite(written);
    }
    if let Some(message) = shortfall {
        let (mut status, mut gate) = (
            TestCaseStatus::non_success(NonSuccessKind::Failure),
            TestSuite::new("coverage"),
        );
        status.set_message(message);
        gate.add_test_case(TestCase::new("--min-coverage", status));
        report.add_test_suite(gate);
    }
    report.to_string().map_err(|error| {
        Problem::error(Code::InternalFault, format!("cannot write JUnit: {error}"))
    })
}

fn case(case: &CaseResult, file: &str) -> TestCase {
    let status = case
        .mismatch
        .as_ref()
        .map_or(TestCaseStatus::success(), |mismatch| {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(
                inert(&format!(
                    "expected {}, got {}",
                    mismatch.expected, mismatch.got
                ))
                .as_ref(),
            );
            status.set_description(format!(
                "{}\n{}",
                inert(&mismatch.place.to_string()),
                mismatch.explanation
            ));
            status
        });
    let mut written = TestCase::new(inert(&case.name).as_ref(), status);
    written.set_classname(inert(file).as_ref());
    written
}
