//! The results of `test`.

use super::{Page, eval, explain};
use crate::report::counted;
use crate::server::Answer;
use crate::suite::{Coverage, SuiteResult};

/// For a case that failed.
pub(crate) fn explanation(answer: &Answer<'_>) -> String {
    let mut page = Page::default();
    page.line(2, answer.request.to_string());
    eval::reasons(answer)
        .iter()
        .for_each(|reason| page.line(2, reason));
    page.0 + &explain::steps(&answer.outcome)
}

pub(crate) fn results(suites: &[SuiteResult], coverage: Option<&Coverage>) -> String {
    let mut page = Page::default();
    for suite in suites {
        let word = if suite.failed() == 0 { "ok  " } else { "FAIL" };
        page.line(
            0,
            format!(
                "{word}  {}  ({})",
                suite.name,
                counted(suite.cases.len(), "case")
            ),
        );
        for (name, mismatch) in suite
            .cases
            .iter()
            .filter_map(|case| Some((&case.name, case.mismatch.as_ref()?)))
        {
            page.line(2, format!("{name}  ({})", mismatch.place));
            page.line(4, format!("expected: {}", mismatch.expected));
            page.line(4, format!("got:      {}", mismatch.got));
            mismatch
                .explanation
                .lines()
                .for_each(|line| page.line(2, line));
        }
    }
    if let Some(coverage) = coverage {
        let (gaps, total) = (coverage.gaps(), coverage.total());
        page.line(
            0,
            format!(
                "coverage: {}% ({} of {} driven both ways)",
                coverage.percent(),
                total - gaps.len(),
                counted(total, "branch")
            ),
        );
        for gap in gaps {
            let lack = match (gap.was_true, gap.was_false) {
                (true, _) => "never false",
                (_, true) => "never true",
                _ => "never reached",
            };
            page.line(
                2,
                format!("{}  {}  {lack}: {}", gap.place, gap.policy, gap.expression),
            );
        }
    }
    let (cases, failed): (usize, usize) = (
        suites.iter().map(|suite| suite.cases.len()).sum(),
        suites.iter().map(SuiteResult::failed).sum(),
    );
    page.line(0, format!("{} passed, {failed} failed", cases - failed));
    page.0
}
