//! Recognises a log that something has wrapped or rewritten, to say how to get its events out.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

pub(super) struct Export {
    /// It reads on from "the file is".
    pub(super) name: &'static str,
    pub(super) mend: &'static str,
    /// A pattern that the start of such a file matches.
    sign: &'static str,
}

/// The first that matches names the file.
const EXPORTS: &[Export] = &[
    Export {
        name: "compressed or archived, and not by gzip alone",
        mend: "unpack it first",
        sign: r"\A(\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|PK\x03\x04|\x1f\x8b|(?s:.{257})ustar)",
    },
    Export {
        name: "an export of Google Cloud Audit Logs, as from GKE",
        mend: "it cannot be unwrapped: its `protoPayload` lacks the requester's groups, which the policy reads",
        sign: r#""protoPayload"\s*:"#,
    },
    Export {
        name: "an export of Azure's AKSAudit table",
        mend: "its columns lack the impersonated user; export `kube-audit-admin` to a storage account instead",
        sign: r#""AuditId"\s*:"#,
    },
    Export {
        name: "an export of the AzureDiagnostics table, as from AKS",
        mend: "unwrap it with `jq -r '.[].log_s' FILE`",
        sign: r#""log_s"\s*:"#,
    },
    Export {
        name: "an export of Azure's resource logs, as from AKS",
        mend: "unwrap it with `jq -r '(.records[]? // .).properties.log' FILE`",
        sign: r#""category"\s*:\s*"kube-audit"#,
    },
    Export {
        name: "a CloudWatch subscription, as from EKS",
        mend: "unwrap it with `gzip -dcf FILE | jq -r '.logEvents[].message'`",
        sign: r#""logEvents"\s*:"#,
    },
    Export {
        name: "an export of CloudWatch Logs, as from EKS",
        mend: "unwrap it with `jq -r '.events[].message' FILE`",
        sign: r#""events"\s*:\s*\[(?s:.*)\\"auditID\\""#,
    },
    Export {
        name: "an export of Splunk",
        mend: "unwrap it with `jq -r .result._raw FILE | tac`",
        sign: r#""_raw"\s*:.*auditID"#,
    },
    Export {
        name: "an export of Elasticsearch",
        mend: "unwrap it with `jq -c '(.hits.hits[]? // .)._source.kubernetes.audit' FILE`",
        sign: r#""_source"\s*:(?s:.*)auditID"#,
    },
    Export {
        name: "an export of Loki",
        mend: "unwrap it with `jq -r .line FILE | tac`",
        sign: r#""line"\s*:\s*"\{.*auditID"#,
    },
    Export {
        name: "a container's log, as from Fluent Bit",
        mend: "unwrap it with `jq -r .log FILE`",
        sign: r#""log"\s*:\s*"\{.*auditID"#,
    },
    Export {
        name: "a JSON array of events",
        mend: "split it with `jq -c '.[]' FILE`",
        sign: r#"\A\s*\[\s*\{(?s:.*)"auditID""#,
    },
    Export {
        name: "a log with tabs between its events, as from `aws logs --output text`",
        mend: r"split it with `tr '\t' '\n' < FILE`",
        sign: r#""auditID".*\}\t\{"#,
    },
    Export {
        name: "a log with a prefix before each event, as from `oc adm node-logs` or an S3 export",
        mend: "strip it with `gzip -dcf FILE | sed 's/^[^{]*//'`, one server's events to a file",
        sign: r#"(?m)^[^{\s"][^{"\n]*[ \t]\{.*"auditID""#,
    },
    Export {
        name: "an audit log in the legacy format",
        mend: "start the API server with `--audit-log-format=json`",
        sign: r#"\A\S+ AUDIT: id=""#,
    },
    Export {
        name: "audit events in a wrapping that is not known",
        mend: "unwrap them, as with `jq`, to one `audit.k8s.io/v1` event a line",
        sign: r#":\s*("\{.*\\"auditID\\"|\{.*"auditID")"#,
    },
];

static SIGNS: LazyLock<Option<RegexSet>> = LazyLock::new(|| {
    let signs = EXPORTS.iter().map(|export| export.sign);
    RegexSetBuilder::new(signs).unicode(false).build().ok()
});

/// `start` is the first of a file's lines that were no events.
pub(super) fn recognise(start: &[u8]) -> Option<&'static Export> {
    let first = SIGNS.as_ref()?.matches(start).into_iter().next()?;
    EXPORTS.get(first)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::event;

    #[test]
    fn each_wrapping_is_told_from_the_others() {
        let event = event(json!({}));
        let text = event.to_string();
        let azure = json!({"category": "kube-audit", "properties": {"log": text}});
        for (file, name) in [
            (json!([{"protoPayload": {}}]).to_string(), "GKE"),
            (json!([{"AuditId": "a"}]).to_string(), "AKSAudit"),
            (json!([{"log_s": text}]).to_string(), "AzureDiagnostics"),
            (azure.to_string(), "resource logs"),
            (json!({"logEvents": []}).to_string(), "subscription"),
            (json!({"events": [{"message": text}]}).to_string(), "Logs"),
            (json!({"result": {"_raw": text}}).to_string(), "Splunk"),
            (json!({"_source": event}).to_string(), "Elastic"),
            (json!({"line": text}).to_string(), "Loki"),
            (json!({"log": text}).to_string(), "Fluent"),
            (format!("{:#}", json!([event])), "array"),
            (format!("{text}\t{text}"), "tabs"),
            (format!("master-0 {text}"), "prefix"),
            ("2026-05-01T08:00:00Z AUDIT: id=\"a\"".to_owned(), "legacy"),
            ("PK\u{3}\u{4}".to_owned(), "archived"),
            (json!({"payload": event}).to_string(), "not known"),
        ] {
            let found = recognise(file.as_bytes()).unwrap().name;
            assert!(found.contains(name), "{name} is taken for {found}");
        }
    }

    #[test]
    fn another_programs_log_is_no_export() {
        assert!(recognise(b"I0501 08:00:00 stopping\n{\"log\":\"{}\"}\n").is_none());
    }
}
