//! The server is new enough, and serves the policy API.

use crate::preflight::api::{Api, Asked};
use crate::preflight::finding::Finding;
use crate::server::{GroupResource, KubeVersion};

/// Also sets `version` to the cluster's own, which decides what CEL it will store.
pub(in crate::preflight) fn check(api: &dyn Api, version: &mut KubeVersion) -> Asked<Finding> {
    let reported = api.version()?;
    let Ok(parsed) = reported.parse() else {
        let upgrade = format!("upgrade to Kubernetes {} or later", KubeVersion::OLDEST);
        return Ok(Finding::fail(
            format!("the server reports the version `{reported}`"),
            upgrade,
        ));
    };
    *version = parsed;
    let policies = GroupResource::from("validatingadmissionpolicies.admissionregistration.k8s.io");
    if !api.serves(&policies.at("v1"))? {
        let summary = format!("Kubernetes {reported} does not serve the policy API");
        return Ok(Finding::fail(
            summary,
            "remove it from the API server's --runtime-config",
        ));
    }
    Ok(Finding::pass(format!(
        "Kubernetes {reported} serves the policy API"
    )))
}

#[cfg(test)]
mod tests {
    use crate::preflight::Status::{Fail, Pass};
    use crate::preflight::fake::Fake;

    #[test]
    fn a_server_from_before_the_policy_api_fails() {
        let mut cluster = Fake::healthy();
        cluster.expect("server", Pass, "v1.34.3");
        cluster.version = "v1.29.1";
        cluster.expect("server", Fail, "upgrade to Kubernetes 1.30");
    }
}
