//! The checklist.

use super::Page;
use crate::preflight::{Report, Status};

const MOST_DETAILS: usize = 20;

pub(crate) fn report(report: &Report) -> String {
    let mut page = Page::default();
    page.line(0, format!("Checking {}", report.server));
    for check in &report.checks {
        let finding = &check.finding;
        let word = match finding.status {
            Status::Pass => "PASS",
            Status::Warn => "WARN",
            Status::CouldNotCheck => "COULD NOT CHECK",
            Status::Fail => "FAIL",
        };
        page.line(0, format!("{word}  {}: {}", check.id, finding.summary));
        finding
            .details
            .iter()
            .take(MOST_DETAILS)
            .for_each(|detail| page.line(6, format!("- {detail}")));
        if let Some(more @ 1..) = finding.details.len().checked_sub(MOST_DETAILS) {
            page.line(6, format!("and {more} more, which `-o json` lists"));
        }
        match finding.mend.as_deref() {
            Some(mend) if mend.contains('\n') => {
                page.line(6, "mend:");
                mend.lines().for_each(|line| page.line(8, line));
            }
            Some(mend) => page.line(6, format!("mend: {mend}")),
            None => {}
        }
    }
    let [passed, warned, unchecked, failed] = [
        Status::Pass,
        Status::Warn,
        Status::CouldNotCheck,
        Status::Fail,
    ]
    .map(|status| report.count(status));
    page.line(
        0,
        format!(
            "{passed} passed, {warned} warned, {unchecked} could not be checked, {failed} failed"
        ),
    );
    page.0
}
