//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{Finding, file_of};
use crate::document::Json;

pub(crate) fn log(findings: &[Finding]) -> String {
    let rules: BTreeSet<_> = findings.iter().map(|finding| &finding.rule).collect();
    let rules: Vec<_> = rules.into_iter().map(|id| json!({"id": id, "shortDescription": {"text": id}})).collect();
    let run = json!({
        "tool": {"driver": {"name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": findings.iter().map(result).collect::<Vec<_>>(),
    });
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

fn result(finding: &Finding) -> Json {
    let location = finding.place.as_ref().and_then(|place| {
        let region = json!({"startLine": place.line(), "startColumn": place.column()});
        Some(json!({"physicalLocation": {"artifactLocation": {"uri": uri(&file_of(place)?)}, "region": region}}))
    });
    // Brackets would make a link.
    let text = finding.message.replace("](", "\\](");
    json!({"ruleId": finding.rule, "level": finding.severity, "message": {"text": text}, "locations": Vec::from_iter(location)})
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    format!("{}{}", if path.starts_with('/') { "file://" } else { "" }, utf8_percent_encode(path, ESCAPED))
}
