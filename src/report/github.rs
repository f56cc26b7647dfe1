//! Workflow commands, which GitHub Actions shows as annotations.

use super::{Finding, file_of, inert};
use crate::document::Severity;

pub(crate) fn annotation(finding: &Finding) -> String {
    let data = |text: &str| inert(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned();
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let location = finding.place.as_ref().and_then(|place| {
        Some(format!("file={},line={},col={},", property(&file_of(place)?), place.line(), place.column()))
    });
    let command = if finding.severity == Severity::Error { "error" } else { "warning" };
    format!(
        "::{command} {}title={}::{}\n",
        location.unwrap_or_default(),
        property(&finding.rule),
        data(&finding.message)
    )
}
