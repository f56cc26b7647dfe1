//! What admission policies, and the server itself, have written into an event's annotations.

use serde::Deserialize;

use crate::document::JsonMap;
use crate::enforcement::access::Route;
use crate::enforcement::access::ways::GRANT_MARK;
use crate::server::admit::STATIC_SUFFIX;

#[derive(Debug, Default)]
pub(super) struct Marks {
    pub(super) bypass: Option<Route>,
    /// The policy, and the grant that it let the write through by.
    pub(super) grant: Option<(String, String)>,
    pub(super) failures: Vec<Failure>,
    pub(super) is_truncated: bool,
    /// By the policy that `auditMarks` renders, which always sets this one.
    pub(super) is_dry_run: Option<bool>,
    /// All of that policy's, by key. `templates/manifests/marks.yaml.j2` says what they hold.
    own: JsonMap,
}

/// A validation that failed.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Failure {
    pub(super) policy: String,
    #[serde(default)]
    pub(super) message: String,
    #[serde(default)]
    validation_actions: Vec<String>,
}

impl Failure {
    pub(super) fn denies(&self) -> bool {
        self.validation_actions
            .iter()
            .any(|action| action == "Deny")
    }

    /// From the message of a refusal.
    pub(super) fn worded(message: &str) -> Option<Self> {
        let (policy, rest) = message
            .split_once("ValidatingAdmissionPolicy '")?
            .1
            .split_once('\'')?;
        let message = rest.split_once("denied request: ")?.1.to_owned();
        Some(Self {
            policy: policy.trim_end_matches(STATIC_SUFFIX).to_owned(),
            message,
            validation_actions: vec!["Deny".to_owned()],
        })
    }
}

impl Marks {
    pub(super) fn of(annotations: Option<&str>) -> Self {
        let mut marks = Self::default();
        // Most events have only the authorizer's two, and looking costs less than parsing.
        let is_of_interest = |text: &&str| {
            [
                "bypass",
                GRANT_MARK,
                "validation_failure",
                "truncated",
                "-marks",
            ]
            .iter()
            .any(|key| text.contains(key))
        };
        let text = annotations.filter(is_of_interest);
        for (key, value) in text
            .and_then(|text| serde_json::from_str::<JsonMap>(text).ok())
            .unwrap_or_default()
        {
            if let Some(((owner, name), value)) = key.rsplit_once('/').zip(value.as_str()) {
                marks.add(owner, name, value);
            }
        }
        marks
    }

    /// Elasticsearch turns the dots of `owner` into underscores, so only its ending is read.
    fn add(&mut self, owner: &str, name: &str, value: &str) {
        let owner = owner
            .trim_end_matches(STATIC_SUFFIX)
            .trim_end_matches("_static_k8s_io");
        match name {
            "dry-run" if owner.ends_with("-marks") => self.is_dry_run = Some(value == "true"),
            _ if owner.ends_with("-marks") => drop(self.own.insert(name.to_owned(), value.into())),
            "bypass" => {
                self.bypass = [Route::BreakGlass, Route::Masters]
                    .into_iter()
                    .find(|route| route.to_string() == value)
            }
            GRANT_MARK => self.grant = Some((owner.to_owned(), value.to_owned())),
            "validation_failure" => {
                self.failures =
                    serde_json::from_str(&value.replace(STATIC_SUFFIX, "")).unwrap_or_default()
            }
            "truncated" => self.is_truncated = true,
            _ => {}
        }
    }

    /// `None` unless the policy that `auditMarks` renders saw the write. It leaves out a mark that is empty.
    pub(super) fn own(&self, key: &str) -> Option<&str> {
        self.is_dry_run.map(|_| {
            self.own
                .get(key)
                .and_then(|value| value.as_str())
                .unwrap_or("")
        })
    }

    pub(super) fn fails(&self, policy: &str) -> bool {
        self.failures.iter().any(|failure| failure.policy == policy)
    }
}
