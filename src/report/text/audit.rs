//! Violations among objects that exist.

use super::Page;
use crate::audit::Audit;
use crate::report::counted;

pub(crate) fn audit(audit: &Audit) -> String {
    let mut page = Page::default();
    let counts = audit
        .rules
        .iter()
        .map(|(rule, count)| vec![rule.clone(), count.to_string()]);
    page.table(
        0,
        &[vec!["rule".to_owned(), "violations".to_owned()]]
            .into_iter()
            .chain(counts)
            .collect::<Vec<_>>(),
    );
    page.line(0, "");
    for violation in &audit.violations {
        let place = &violation.place;
        page.line(
            0,
            format!(
                "{}:{}  {} {}  {}",
                place.source().name(),
                place.line(),
                violation.kind,
                violation.object,
                violation.rule
            ),
        );
        page.line(2, &violation.message);
    }
    let skipped = if audit.skipped == 0 {
        String::new()
    } else {
        format!(
            "; {} with no kind skipped",
            counted(audit.skipped, "document")
        )
    };
    let (violations, objects) = (
        counted(audit.violations.len(), "violation"),
        counted(audit.objects, "object"),
    );
    page.line(
        0,
        format!(
            "{violations}; a rule applies to {} of {objects}{skipped}",
            audit.checked
        ),
    );
    page.0
}
