//! Violations among objects that exist.

use super::Page;
use crate::audit::{Audit, Violation};
use crate::report::counted;

/// It is not `whole` when some input could not be checked.
pub(crate) fn audit(audit: &Audit, is_whole: bool) -> String {
    let mut page = Page::default();
    let mut rows = vec![vec!["rule".to_owned(), "violations".to_owned()]];
    for (rule, count) in &audit.rules {
        rows.push(vec![rule.clone(), count.to_string()]);
    }
    page.table(0, &rows);
    page.line(0, "");
    for Violation {
        rule,
        kind,
        object,
        message,
        place,
    } in &audit.violations
    {
        let (file, line) = (place.source().name(), place.line());
        page.line(0, format!("{file}:{line}  {kind} {object}  {rule}"));
        page.line(2, message);
    }
    page.line(0, summary(audit, is_whole));
    page.0
}

fn summary(audit: &Audit, is_whole: bool) -> String {
    let violations = counted(audit.violations.len(), "violation");
    let objects = counted(audit.objects, "object");
    let mut summary = format!(
        "{violations}; a rule applies to {} of {objects}",
        audit.checked
    );
    if audit.skipped > 0 {
        summary += &format!(
            "; {} with no kind skipped",
            counted(audit.skipped, "document")
        );
    }
    if !is_whole {
        summary += "; INCOMPLETE: some input could not be checked";
    }
    summary
}
