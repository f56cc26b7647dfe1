//! Workflow commands, which GitHub Actions shows as annotations.

use super::repository::file_of;
use super::{Finding, inert};
use crate::document::{Place, Severity};

pub(crate) fn annotation(finding: &Finding) -> String {
    let command = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let location = finding
        .place
        .as_ref()
        .and_then(location)
        .unwrap_or_default();
    format!(
        "::{command} {location}title={}::{}\n",
        property(&finding.rule),
        data(&finding.message)
    )
}

fn location(place: &Place) -> Option<String> {
    Some(format!(
        "file={},line={},col={},",
        property(&file_of(place)?),
        place.line(),
        place.column()
    ))
}

fn data(text: &str) -> String {
    inert(
        &text
            .replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A"),
    )
    .into_owned()
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
