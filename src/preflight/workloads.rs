//! The Deployments and StatefulSets of a namespace.

use super::api::{Api, Asked, Collection};
use super::name_of;
use crate::document::{Json, JsonExt};
use crate::kubernetes::ServiceAccount;

pub(super) struct Workload(Json);

pub(super) fn within(api: &Api, namespace: &str) -> Asked<Vec<Workload>> {
    let list = |resource| api.list(&Collection::of(resource, "v1").within(namespace));
    Ok(list("deployments.apps")?.into_iter().chain(list("statefulsets.apps")?).map(Workload).collect())
}

impl Workload {
    fn pod(&self) -> &Json {
        self.0.at(&["spec", "template", "spec"])
    }

    pub(super) fn account(&self) -> ServiceAccount {
        ServiceAccount::new(
            self.0.text_at(&["metadata", "namespace"]),
            self.pod().at(&["serviceAccountName"]).as_str().unwrap_or("default"),
        )
    }

    pub(super) fn is_ready(&self) -> bool {
        self.0.at(&["status", "readyReplicas"]).as_i64().is_some_and(|ready| ready > 0)
    }

    pub(super) fn is_named(&self, name: &str) -> bool {
        self.0.text_at(&["metadata", "name"]) == name
    }

    /// The value of `--flag=value` or `--flag value`.
    pub(super) fn argument(&self, flag: &str) -> Option<&str> {
        let containers = self.pod().items_at(&["containers"]).iter();
        let words: Vec<_> = containers
            .flat_map(|one| [one.items_at(&["command"]), one.items_at(&["args"])])
            .flatten()
            .filter_map(Json::as_str)
            .collect();
        let value = |(index, word): (usize, &&'_ str)| {
            if *word == flag { Some(index + 1) } else { word.strip_prefix(flag)?.starts_with('=').then_some(index) }
        };
        let found = words.get(words.iter().enumerate().rev().find_map(value)?)?;
        Some(found.strip_prefix(flag).and_then(|rest| rest.strip_prefix('=')).unwrap_or(found))
            .filter(|value| !value.is_empty())
    }
}

impl std::fmt::Display for Workload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.0.text_at(&["kind"]), name_of(&self.0))
    }
}
