//! An object's `managedFields`.
//!
//! Follows `managedfields.go` and `capmanagers.go` in `k8s.io/apimachinery/pkg/util/managedfields/internal`.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::json;

use super::field_set::{self, FieldSet};
use crate::cel::go_quote;
use crate::document::{Json, JsonExt};

/// Beyond so many that did not apply, the oldest are rolled into one.
const MOST_UPDATERS: usize = 10;

/// Who wrote, and how. One client that both applies and updates is two of these.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::server) struct Manager {
    pub(in crate::server) name: String,
    /// The version that it updated; `None` if it applied, which holds across versions.
    pub(in crate::server) updated: Option<String>,
    pub(in crate::server) subresource: String,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Holding {
    pub(super) fields: FieldSet,
    pub(super) api_version: String,
    pub(super) time: String,
}

#[derive(Clone, Debug, Default)]
pub(in crate::server) struct Managers(pub(super) BTreeMap<Manager, Holding>);

impl Managers {
    /// `None` if an entry cannot be read.
    pub(in crate::server) fn of(object: &Json) -> Option<Self> {
        let entries = object.items_at(&["metadata", "managedFields"]);
        entries
            .iter()
            .map(read_entry)
            .collect::<Option<_>>()
            .map(Self)
    }

    pub(in crate::server) fn api_versions(&self) -> impl Iterator<Item = &str> {
        self.0.values().map(|holding| holding.api_version.as_str())
    }

    pub(in crate::server) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::server) fn write_into(&self, object: &mut Json) {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|(manager, holding)| (manager.updated.is_some(), &holding.time));
        let entries: Vec<_> = all
            .into_iter()
            .map(|(manager, holding)| entry(manager, holding))
            .collect();
        let metadata = object.map_at(&["metadata"]);
        metadata.remove("managedFields");
        if !entries.is_empty() {
            metadata.insert("managedFields".to_owned(), entries.into());
        }
    }

    pub(super) fn drop_empty(&mut self) {
        self.0.retain(|_, holding| !holding.fields.is_empty());
    }

    pub(super) fn roll_up_oldest(&mut self) {
        let mut updaters: Vec<_> = self
            .0
            .keys()
            .filter(|one| one.updated.is_some())
            .cloned()
            .collect();
        updaters.sort_by_key(|manager| &self.0[manager].time);
        let mut surplus = updaters.len().saturating_sub(MOST_UPDATERS);
        let mut oldest = BTreeMap::new();
        for manager in updaters {
            let first = oldest
                .entry(manager.updated.clone())
                .or_insert(manager.clone())
                .clone();
            if surplus == 0 || first == manager {
                continue;
            }
            let bucket = Manager {
                name: "ancient-changes".to_owned(),
                updated: manager.updated.clone(),
                subresource: String::new(),
            };
            let earlier = self.0.remove(&bucket).or_else(|| self.0.remove(&first));
            let mut rolled = self.0.remove(&manager).unwrap_or_default();
            rolled.fields.extend(earlier.unwrap_or_default().fields);
            self.0.insert(bucket, rolled);
            surplus -= 1;
        }
    }
}

fn read_entry(entry: &Json) -> Option<(Manager, Holding)> {
    let api_version = entry.at(&["apiVersion"]).as_str()?.to_owned();
    let updated = match entry.text_at(&["operation"]) {
        "Apply" => None,
        "Update" => Some(api_version.clone()),
        _ => return None,
    };
    let manager = Manager {
        name: entry.text_at(&["manager"]).to_owned(),
        updated,
        subresource: entry.text_at(&["subresource"]).to_owned(),
    };
    let fields = entry
        .get("fieldsV1")
        .map_or(Some(FieldSet::new()), field_set::decode)?;
    Some((
        manager,
        Holding {
            fields,
            api_version,
            time: entry.text_at(&["time"]).to_owned(),
        },
    ))
}

fn entry(manager: &Manager, holding: &Holding) -> Json {
    let mut entry = json!({
        "manager": manager.name,
        "operation": if manager.updated.is_some() { "Update" } else { "Apply" },
        "apiVersion": holding.api_version,
        "time": holding.time,
        "fieldsType": "FieldsV1",
        "fieldsV1": field_set::encode(&holding.fields),
        "subresource": manager.subresource,
    });
    entry.map_at(&[]).retain(|_, value| value != "");
    entry
}

/// As a conflict names it.
impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&go_quote(&self.name))?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {}", go_quote(&self.subresource))?;
        }
        match &self.updated {
            Some(version) => write!(f, " using {version}"),
            None => Ok(()),
        }
    }
}
