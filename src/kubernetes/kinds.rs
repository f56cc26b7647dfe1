//! Which kinds a cluster serves, under which plurals and versions.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::Crd;
use crate::document::JsonExt;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) struct GroupVersionKind {
    #[serde(default)]
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(crate) struct GroupVersionResource {
    #[serde(default)]
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) resource: String,
}

/// Written `plural.group`, or `plural` alone in the core group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GroupResource {
    pub(crate) group: String,
    pub(crate) resource: String,
}

impl GroupVersionKind {
    pub(crate) fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.to_owned(), version: version.to_owned(), kind: kind.to_owned() }
    }

    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    pub(crate) fn with_plural(&self, resource: &str) -> GroupVersionResource {
        GroupVersionResource { group: self.group.clone(), version: self.version.clone(), resource: resource.to_owned() }
    }
}

impl GroupVersionResource {
    pub(crate) fn unversioned(&self) -> GroupResource {
        GroupResource { group: self.group.clone(), resource: self.resource.clone() }
    }

    pub(crate) fn is(&self, group: &str, resource: &str) -> bool {
        self.group == group && self.resource == resource
    }

    pub(crate) fn with_kind(&self, kind: &str) -> GroupVersionKind {
        GroupVersionKind { group: self.group.clone(), version: self.version.clone(), kind: kind.to_owned() }
    }
}

impl GroupResource {
    pub(crate) fn at(&self, version: &str) -> GroupVersionResource {
        GroupVersionResource { group: self.group.clone(), version: version.to_owned(), resource: self.resource.clone() }
    }
}

impl From<&str> for GroupResource {
    fn from(text: &str) -> Self {
        let (resource, group) = text.split_once('.').unwrap_or((text, ""));
        Self { group: group.to_owned(), resource: resource.to_owned() }
    }
}

impl fmt::Display for GroupResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.resource, if self.group.is_empty() { "" } else { "." }, self.group)
    }
}

impl Serialize for GroupResource {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// One version of a resource or subresource.
#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub(crate) resource: GroupVersionResource,
    pub(crate) subresource: &'static str,
    pub(crate) kind: GroupVersionKind,
    pub(crate) is_namespaced: bool,
    pub(super) definition: Definition,
}

#[derive(Clone, Debug)]
pub(super) enum Definition {
    /// A type in the table of fields.
    BuiltIn(&'static str),
    Custom(Arc<Crd>),
    /// Known only by its plural.
    Unknown,
}

/// How an object gets from one served version to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    ApiVersionOnly,
    Webhook,
    BuiltIn,
}

impl Served {
    pub(crate) fn conversion(&self) -> Conversion {
        match &self.definition {
            Definition::Custom(crd) if crd.converts_by_webhook() => Conversion::Webhook,
            Definition::BuiltIn(_) => Conversion::BuiltIn,
            _ => Conversion::ApiVersionOnly,
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Index {
    by_resource: HashMap<GroupResource, Vec<Served>>,
    /// By group and kind.
    plurals: HashMap<(String, String), GroupResource>,
}

static BUILT_IN: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::default();
    for row in include_str!("tables/kinds.tsv").lines() {
        let [group, version, name, scope, kind_group, kind_version, kind, type_name] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
        index.add(Served {
            resource: GroupResource { group: group.into(), resource: resource.into() }.at(version),
            subresource,
            kind: GroupVersionKind { group: kind_group.into(), version: kind_version.into(), kind: kind.into() },
            is_namespaced: scope == "Namespaced",
            definition: Definition::BuiltIn(type_name),
        });
    }
    index
});

/// A run that meets only custom groups need not read the table.
fn built_in(group: &str) -> Option<&'static Index> {
    (!group.contains('.') || group.ends_with(".k8s.io")).then(|| &*BUILT_IN)
}

impl Index {
    fn add(&mut self, served: Served) {
        if served.subresource.is_empty() {
            self.plurals.insert((served.kind.group.clone(), served.kind.kind.clone()), served.resource.unversioned());
        }
        self.by_resource.entry(served.resource.unversioned()).or_default().push(served);
    }
}

/// The built-in kinds, and those of the CRDs added.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kinds {
    custom: Index,
}

impl Kinds {
    /// A later CRD of the same name replaces an earlier one.
    pub(super) fn add(&mut self, crd: Crd) {
        let crd = Arc::new(crd);
        self.custom.by_resource.remove(&crd.resource);
        for version in crd.served_versions() {
            let resource = crd.resource.at(version);
            let offered = |name: &&str| name.is_empty() || crd.version(version).at(&["subresources", name]).is_object();
            for subresource in ["", "status", "scale"].into_iter().filter(offered) {
                let (kind, definition) = match subresource {
                    "scale" => {
                        (GroupVersionKind::new("autoscaling/v1", "Scale"), Definition::BuiltIn("autoscaling.v1.Scale"))
                    }
                    _ => (resource.with_kind(&crd.kind), Definition::Custom(crd.clone())),
                };
                self.custom.add(Served {
                    resource: resource.clone(),
                    subresource,
                    kind,
                    is_namespaced: crd.is_namespaced,
                    definition,
                });
            }
        }
    }

    /// Every version and subresource; none when the resource is unknown.
    pub(crate) fn of_resource(&self, resource: &GroupResource) -> &[Served] {
        let built_in = || built_in(&resource.group)?.by_resource.get(resource);
        self.custom.by_resource.get(resource).or_else(built_in).map_or(&[], Vec::as_slice)
    }

    /// Every version and subresource of a kind, whichever version it is named with.
    pub(crate) fn of_kind(&self, kind: &GroupVersionKind) -> &[Served] {
        let key = (kind.group.clone(), kind.kind.clone());
        self.custom
            .plurals
            .get(&key)
            .or_else(|| built_in(&kind.group)?.plurals.get(&key))
            .map_or(&[], |found| self.of_resource(found))
    }

    pub(crate) fn find(&self, kind: &GroupVersionKind) -> Option<&Served> {
        self.of_kind(kind).iter().find(|served| served.kind == *kind && served.subresource.is_empty())
    }

    /// The other names under which the server offers the same objects; `None` when the resource is unknown.
    pub(crate) fn equivalents(&self, resource: &GroupVersionResource, subresource: &str) -> Option<Vec<&Served>> {
        let twin = match (resource.group.as_str(), resource.resource.as_str()) {
            ("", "events") => self.of_resource(&"events.events.k8s.io".into()),
            ("events.k8s.io", "events") => self.of_resource(&"events".into()),
            _ => &[],
        };
        let own = self.of_resource(&resource.unversioned());
        let others =
            own.iter().chain(twin).filter(|other| other.subresource == subresource && other.resource != *resource);
        (!own.is_empty()).then(|| others.collect())
    }

    /// For a kind with no CRD: the group, a slip away from its own, that does have it.
    pub(super) fn near_miss(&self, served: &Served) -> Option<&str> {
        let GroupVersionKind { group, kind, .. } = &served.kind;
        let known = matches!(served.definition, Definition::Unknown).then(|| self.custom.plurals.keys())?;
        let is_near = |other: &&str| other.len().abs_diff(group.len()) <= 2 && strsim::levenshtein(other, group) <= 2;
        known.filter(|(_, own)| own == kind).map(|(other, _)| other.as_str()).filter(is_near).min()
    }

    pub(crate) fn kinds_in(&self, group: &str) -> Vec<&str> {
        let known = self.custom.plurals.keys().chain(BUILT_IN.plurals.keys());
        let mut kinds: Vec<_> = known.filter(|(own, _)| own == group).map(|(_, kind)| kind.as_str()).collect();
        kinds.sort_unstable();
        kinds
    }

    /// The names of the built-in resources, as `plural.group`.
    pub(crate) fn built_in_names() -> Vec<String> {
        let mut names: Vec<_> = BUILT_IN.by_resource.keys().map(ToString::to_string).collect();
        names.sort_unstable();
        names
    }
}
