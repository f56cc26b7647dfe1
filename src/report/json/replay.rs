//! One line a replayed write.

use serde::Serialize;

use super::line;
use crate::auditlog::Replayed;

pub(crate) fn replayed(Replayed { write, judgement }: Replayed<'_>) -> String {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Line<'a, J> {
        #[serde(rename = "auditID")]
        audit_id: &'a str,
        time: &'a str,
        user: &'a str,
        real_user: &'a str,
        user_agent: &'a str,
        verb: &'a str,
        resource: String,
        namespace: &'a str,
        name: &'a str,
        dry_run: bool,
        #[serde(flatten)]
        judgement: J,
    }
    line(&Line {
        audit_id: &write.audit_id,
        time: &write.time,
        user: &write.user.username,
        real_user: &write.real_user,
        user_agent: &write.user_agent,
        verb: &write.verb,
        resource: write.resource_name(),
        namespace: &write.namespace,
        name: &write.name,
        dry_run: write.is_dry_run,
        judgement,
    })
}
