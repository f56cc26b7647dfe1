//! A value beside the one that it replaces. What an update leaves as it was may stay invalid, which
//! Kubernetes calls ratcheting.
//!
//! Follows `equality.go` and `maplist.go` in `k8s.io/apiserver/pkg/cel/common`.

use std::cell::OnceCell;
use std::collections::HashMap;

use crate::document::{Json, JsonExt};
use crate::server::schema::{Schema, Topology};

pub(super) struct Correlation<'c> {
    new: &'c Json,
    old: &'c Json,
    schema: &'c Schema,
    old_items: OnceCell<KeyedItems<'c>>,
    is_unchanged: OnceCell<bool>,
}

impl<'c> Correlation<'c> {
    pub(super) fn new(new: &'c Json, old: &'c Json, schema: &'c Schema) -> Self {
        Self {
            new,
            old,
            schema,
            old_items: OnceCell::new(),
            is_unchanged: OnceCell::new(),
        }
    }

    /// `None` unless both have the field, and the schema has too.
    pub(super) fn key(&self, name: &str) -> Option<Self> {
        Some(Self::new(
            self.new.get(name)?,
            self.old.get(name)?,
            self.schema.field(name)?,
        ))
    }

    /// Only the items of a keyed list can be paired.
    pub(super) fn index(&self, index: usize) -> Option<Self> {
        let item = self.new.get(index)?;
        let old_items = self
            .old_items
            .get_or_init(|| KeyedItems::new(self.old, self.schema));
        Some(Self::new(
            item,
            old_items.twin_of(item)?,
            self.schema.item(),
        ))
    }

    pub(super) fn is_unchanged(&self) -> bool {
        *self.is_unchanged.get_or_init(|| self.compare())
    }

    /// A field that the schema does not name counts as changed, and so the whole object always does.
    fn compare(&self) -> bool {
        match (self.new, self.old) {
            (Json::Array(new), Json::Array(old))
                if matches!(self.schema.topology, Topology::Keyed(_)) =>
            {
                new.len() == old.len()
                    && (0..new.len())
                        .all(|index| self.index(index).is_some_and(|item| item.compare()))
            }
            (Json::Object(new), Json::Object(old)) => {
                new.len() == old.len()
                    && new
                        .keys()
                        .all(|name| self.key(name).is_some_and(|field| field.compare()))
            }
            (new, old) => new == old,
        }
    }
}

/// The items of a list by their keys; none if it is not keyed.
pub(super) struct KeyedItems<'k> {
    keys: &'k [String],
    items: HashMap<Vec<&'k Json>, &'k Json>,
}

impl<'k> KeyedItems<'k> {
    pub(super) fn new(list: &'k Json, schema: &'k Schema) -> Self {
        let mut keyed = Self {
            keys: &[],
            items: HashMap::new(),
        };
        let Topology::Keyed(keys) = &schema.topology else {
            return keyed;
        };
        keyed.keys = keys;
        for item in list.items_at(&[]) {
            if let Some(identity) = keyed.identity(item) {
                keyed.items.entry(identity).or_insert(item);
            }
        }
        keyed
    }

    fn identity(&self, item: &'k Json) -> Option<Vec<&'k Json>> {
        self.keys
            .iter()
            .map(|key| item.get(key).filter(|value| !value.is_null()))
            .collect()
    }

    pub(super) fn twin_of(&self, item: &'k Json) -> Option<&'k Json> {
        self.items.get(&self.identity(item)?).copied()
    }
}
