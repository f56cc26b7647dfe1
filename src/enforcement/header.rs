//! What a policy shares with its binding.

use serde::Serialize;

use super::access::Settings;
use super::values::{Action, FailurePolicy};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Header {
    pub(crate) name: String,
    /// The name without the release's.
    pub(crate) short_name: String,
    pub(crate) action: Action,
    pub(crate) failure_policy: FailurePolicy,
}

impl Header {
    pub(super) fn new(short_name: &str, settings: Settings<'_>) -> Self {
        Self {
            name: format!("{}-{short_name}", settings.release.name),
            short_name: short_name.to_owned(),
            action: settings.values.action,
            failure_policy: settings.values.failure_policy,
        }
    }
}
