//! What an account was seen to do, and the narrowest grants that would admit it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::document::Json;
use crate::enforcement::values::FieldPath;
use crate::server::{Body, GroupResource, Operation, Request};

/// An account that changes more fields than this is given the whole update.
const MOST_PATHS: usize = 20;
/// They differ between the two objects of any logged update, and admission does not count them.
const SERVERS_OWN: [&str; 3] = ["generation", "managedFields", "resourceVersion"];

/// By resource and namespace.
#[derive(Clone, Debug, Default)]
pub(crate) struct Needs(BTreeMap<(GroupResource, String), Need>);

#[derive(Clone, Debug, Default)]
struct Need {
    /// The operations that no list of fields would admit.
    whole: BTreeSet<Operation>,
    /// What its other updates changed.
    paths: BTreeSet<FieldPath>,
}

/// What one grant can say.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Limit {
    Operations(BTreeSet<Operation>),
    Only(BTreeSet<FieldPath>),
}

impl Needs {
    /// `patch` is the merge patch that was sent, if one was and the log shows it.
    pub(crate) fn of(request: &Request, patch: Option<&Json>) -> Self {
        let mut need = Need::default();
        match changed_paths(request, patch) {
            Some(paths) => need.paths = paths,
            None => need.whole = [request.operation].into(),
        }
        let is_in_none = request.resource.is("", "namespaces");
        let namespace = if is_in_none { "" } else { &request.namespace };
        Self([((request.resource.unversioned(), namespace.to_owned()), need)].into())
    }

    pub(crate) fn add(&mut self, other: Self) {
        for (place, more) in other.0 {
            let need = self.0.entry(place).or_default();
            need.whole.extend(more.whole);
            need.paths.extend(more.paths);
            if need.paths.len() > MOST_PATHS {
                need.whole.insert(Operation::Update);
            }
            if need.whole.contains(&Operation::Update) {
                need.paths.clear();
            }
        }
    }

    /// The values of each grant, but for its holder. Two are joined only where that admits nothing more.
    pub(in crate::enforcement) fn grants(&self) -> Vec<Json> {
        let mut by_resource = BTreeMap::<_, Vec<_>>::new();
        for ((resource, namespace), need) in &self.0 {
            for limit in need.limits() {
                by_resource
                    .entry((resource, limit))
                    .or_default()
                    .push(namespace);
            }
        }
        let mut by_namespaces = BTreeMap::<_, Vec<_>>::new();
        for ((resource, limit), namespaces) in by_resource {
            by_namespaces
                .entry((namespaces, limit))
                .or_default()
                .push(resource);
        }
        let mut grants = Vec::new();
        for ((namespaces, limit), resources) in by_namespaces {
            let mut grant = limit.values();
            grant["resources"] = json!(resources);
            if namespaces.iter().all(|name| !name.is_empty()) {
                grant["namespaces"] = json!(namespaces);
            }
            grants.push(grant);
        }
        grants
    }
}

impl Need {
    fn limits(&self) -> impl Iterator<Item = Limit> {
        let whole = (!self.whole.is_empty()).then(|| Limit::Operations(self.whole.clone()));
        let only = (!self.paths.is_empty()).then(|| Limit::Only(self.paths.clone()));
        whole.into_iter().chain(only)
    }
}

impl Limit {
    fn values(&self) -> Json {
        let paths = match self {
            Self::Operations(all) => {
                return json!({"operations": Vec::from_iter(all.iter().map(|one| one.verb()))});
            }
            Self::Only(paths) => paths,
        };
        let mut only = BTreeMap::<_, Vec<_>>::new();
        for path in paths {
            match path.runs().concat()[..] {
                ["metadata", list @ ("annotations" | "labels"), key] => {
                    only.entry(list).or_default().push(key.to_owned())
                }
                _ => only.entry("fields").or_default().push(path.to_string()),
            }
        }
        json!({"only": only})
    }
}

/// `None` for anything but an update of the object itself whose changes are known.
fn changed_paths(request: &Request, patch: Option<&Json>) -> Option<BTreeSet<FieldPath>> {
    if request.operation != Operation::Update || !request.subresource.is_empty() {
        return None;
    }
    let is_seen = |body: &Body| body.unseen.is_none();
    let mut paths = BTreeSet::new();
    if is_seen(&request.old_object) && is_seen(&request.object) {
        let sides = [&*request.old_object.json, &*request.object.json].map(Some);
        add_changes(&mut Vec::new(), sides, &mut paths);
    } else {
        add_changes(&mut Vec::new(), [None, Some(patch?)], &mut paths);
    }
    let can_be_written = paths
        .iter()
        .all(|path| path.to_string().parse().as_ref() == Ok(path));
    (can_be_written && (1..=MOST_PATHS).contains(&paths.len())).then_some(paths)
}

/// A map that comes or goes counts by its keys, as the policy counts it. A list is one field.
fn add_changes<'j>(
    keys: &mut Vec<&'j str>,
    sides: [Option<&'j Json>; 2],
    paths: &mut BTreeSet<FieldPath>,
) {
    let is_servers_own = matches!(keys[..], ["metadata", key] if SERVERS_OWN.contains(&key));
    if sides[0] == sides[1] || is_servers_own {
        return;
    }
    let present = || sides.into_iter().flatten().filter(|side| !side.is_null());
    let inner: BTreeSet<_> = present()
        .filter_map(Json::as_object)
        .flat_map(|map| map.keys())
        .collect();
    if inner.is_empty() || !present().all(Json::is_object) {
        paths.insert(FieldPath::of_keys(keys));
        return;
    }
    for key in inner {
        keys.push(key);
        add_changes(keys, sides.map(|side| side?.get(key)), paths);
        keys.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(
        resource: &str,
        namespace: &str,
        operation: Operation,
        [old, new]: [Json; 2],
    ) -> Needs {
        let request = Request {
            resource: GroupResource::from(resource).at("v1"),
            namespace: namespace.to_owned(),
            operation,
            old_object: old.into(),
            object: new.into(),
            ..Request::default()
        };
        Needs::of(&request, None)
    }

    #[test]
    fn an_update_needs_only_the_leaves_that_it_changed() {
        let old = json!({"metadata": {"generation": 1}, "spec": {"gone": {"a.b": 1}, "list": [1], "same": 1}});
        let new = json!({"metadata": {"generation": 2, "annotations": {"mes/order": "7"}}, "spec": {"list": [2], "same": 1}});
        let grants = write("units.a.io", "plant", Operation::Update, [old, new]).grants();
        let only =
            json!({"annotations": ["mes/order"], "fields": ["spec.gone[\"a.b\"]", "spec.list"]});
        assert_eq!(
            grants,
            [json!({"namespaces": ["plant"], "resources": ["units.a.io"], "only": only})]
        );
    }

    #[test]
    fn grants_are_joined_only_where_that_admits_nothing_more() {
        let mut needs = Needs::default();
        for (resource, namespace) in [
            ("a.x.io", "one"),
            ("b.x.io", "one"),
            ("c.x.io", "two"),
            ("d.x.io", ""),
        ] {
            needs.add(write(
                resource,
                namespace,
                Operation::Create,
                Default::default(),
            ));
        }
        let grants = needs.grants();
        let reach: Vec<_> = grants
            .iter()
            .map(|one| format!("{} {}", one["resources"], one["namespaces"]))
            .collect();
        assert_eq!(
            reach,
            [
                r#"["d.x.io"] null"#,
                r#"["a.x.io","b.x.io"] ["one"]"#,
                r#"["c.x.io"] ["two"]"#
            ]
        );
    }
}
