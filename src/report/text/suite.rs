//! The results of `test`.

use super::{Page, eval, explain};
use crate::document::{Problem, Severity};
use crate::report::counted;
use crate::server::Answer;
use crate::suite::{Coverage, Point, Results, SuiteResult};

/// For a case that failed.
pub(crate) fn explanation(answer: &Answer<'_>) -> String {
    let mut page = Page::default();
    page.line(2, answer.request.to_string());
    for reason in eval::reasons(answer) {
        page.line(2, reason);
    }
    page.0 + &explain::steps(&answer.outcome)
}

/// On one line, for a format that has no fields for it.
pub(in crate::report) fn summary(problem: &Problem) -> String {
    let severity = match problem.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    };
    let mut text = format!("{severity}: {} [{}]", problem.message, problem.code);
    if let Some(place) = &problem.place {
        text += &format!(" at {place}");
    }
    if let Some(help) = &problem.help {
        text += &format!("; {help}");
    }
    text
}

pub(crate) fn results(results: &Results) -> String {
    let mut page = Page::default();
    for one in &results.suites {
        suite(&mut page, one);
    }
    if let Some(found) = &results.coverage {
        coverage(&mut page, found);
    }
    let mut totals = format!("{} passed, {} failed", results.passed(), results.failed());
    if results.broken > 0 {
        totals += &format!(", {} could not run", counted(results.broken, "suite"));
    }
    page.line(0, totals);
    page.0
}

fn suite(page: &mut Page, suite: &SuiteResult) {
    let word = if suite.failed() == 0 { "ok  " } else { "FAIL" };
    let cases = counted(suite.cases.len(), "case");
    page.line(0, format!("{word}  {}  ({cases})", suite.name));
    for case in &suite.cases {
        let Some(mismatch) = &case.mismatch else {
            continue;
        };
        page.line(2, format!("{}  ({})", case.name, mismatch.place));
        page.line(4, format!("expected: {}", mismatch.expected));
        page.line(4, format!("got:      {}", mismatch.got));
        for line in mismatch.explanation.lines() {
            page.line(2, line);
        }
    }
}

fn coverage(page: &mut Page, coverage: &Coverage) {
    let (gaps, percent) = (coverage.gaps(), coverage.percent());
    let driven = coverage.total() - gaps.len();
    let branches = counted(coverage.total(), "branch");
    page.line(
        0,
        format!("coverage: {percent}% ({driven} of {branches} driven both ways)"),
    );
    for gap in gaps {
        let Point {
            place,
            policy,
            expression,
            ..
        } = gap;
        page.line(2, format!("{place}  {policy}  {}: {expression}", lack(gap)));
    }
}

fn lack(gap: &Point) -> &'static str {
    match (gap.was_true, gap.was_false) {
        (true, _) => "never false",
        (_, true) => "never true",
        _ => "never reached",
    }
}
