//! The Deployments and StatefulSets of a namespace.

use std::fmt;

use super::api::{Api, Asked, Collection, namespace_of, title_of};
use crate::document::{Json, JsonExt};
use crate::server::ServiceAccount;

pub(super) struct Workload(Json);

pub(super) fn within(api: &dyn Api, namespace: &str) -> Asked<Vec<Workload>> {
    let mut found = Vec::new();
    for resource in ["deployments.apps", "statefulsets.apps"] {
        api.each(&Collection::v1(resource).within(namespace), &mut |object| {
            found.push(Workload(object))
        })?;
    }
    Ok(found)
}

impl Workload {
    fn pod(&self) -> &Json {
        self.0.at(&["spec", "template", "spec"])
    }

    pub(super) fn name(&self) -> &str {
        self.0.text_at(&["metadata", "name"])
    }

    pub(super) fn account(&self) -> ServiceAccount {
        ServiceAccount::new(
            namespace_of(&self.0),
            self.pod()
                .at(&["serviceAccountName"])
                .as_str()
                .unwrap_or("default"),
        )
    }

    pub(super) fn is_ready(&self) -> bool {
        self.0
            .at(&["status", "readyReplicas"])
            .as_i64()
            .is_some_and(|ready| ready > 0)
    }

    /// The value of the last `--flag=value` or `--flag value`.
    pub(super) fn argument(&self, flag: &str) -> Option<&str> {
        let containers = self.pod().items_at(&["containers"]).iter();
        let words = containers.flat_map(|one| {
            one.items_at(&["command"])
                .iter()
                .chain(one.items_at(&["args"]))
        });
        let mut words = words.filter_map(Json::as_str);
        let mut value = None;
        while let Some(word) = words.next() {
            match word.split_once('=') {
                Some((name, given)) if name == flag => value = Some(given),
                None if word == flag => value = words.next(),
                _ => {}
            }
        }
        value.filter(|value| !value.is_empty())
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&title_of(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_last_use_of_a_flag_gives_its_value() {
        for (args, wanted) in [
            (json!(["--as=a", "--as", "b"]), Some("b")),
            (json!(["--as", "b", "--as-other=c"]), Some("b")),
            (json!(["--as=a", "--as="]), None),
        ] {
            let workload =
                Workload(json!({"spec": {"template": {"spec": {"containers": [{"args": args}]}}}}));
            assert_eq!(workload.argument("--as"), wanted);
        }
    }
}
