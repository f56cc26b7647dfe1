//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::Finding;
use super::repository::{file_of, name_of};
use crate::document::Json;

/// GitHub refuses a log in which a result has no location, so one that is in no file is put at the top of `fallback`.
pub(crate) fn log(findings: &[Finding], fallback: Option<&Path>) -> String {
    let fallback = fallback.map_or_else(|| ".".to_owned(), name_of);
    let rules: BTreeSet<_> = findings.iter().map(|finding| &finding.rule).collect();
    let rules: Vec<_> = rules
        .into_iter()
        .map(|id| json!({"id": id, "shortDescription": {"text": id}}))
        .collect();
    let run = json!({
        "tool": {"driver": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": findings.iter().map(|finding| result(finding, &fallback)).collect::<Vec<_>>(),
    });
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

fn location(finding: &Finding, fallback: &str) -> Json {
    let (file, line, column) = match finding.place.as_ref().map(|place| (file_of(place), place)) {
        Some((Some(file), place)) => (file, place.line(), place.column()),
        _ => (fallback.to_owned(), 1, 1),
    };
    json!({"physicalLocation": {"artifactLocation": {"uri": uri(&file)}, "region": {"startLine": line, "startColumn": column}}})
}

fn result(finding: &Finding, fallback: &str) -> Json {
    // Brackets would make a link.
    let text = finding.message.replace("](", "\\](");
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": text},
        "locations": [location(finding, fallback)],
    });
    if let Some(code) = finding.code {
        result["properties"] = json!({"code": code});
    }
    result
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    format!(
        "{}{}",
        if path.starts_with('/') { "file://" } else { "" },
        utf8_percent_encode(path, ESCAPED)
    )
}
