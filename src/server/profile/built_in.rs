//! What a release has built in: kinds, Go types, defaults and roles. A table is parsed when it is
//! first needed, since most runs are short.
//!
//! The tables follow the server's discovery and OpenAPI documents; `tests/server/record_tables.py`
//! records them.

use std::fmt;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::server::group_version::{GroupResource, GroupVersionKind};
use crate::server::schema::GoType;
use crate::server::served::{Definition, Index, MetadataRules, NameRule, Served};

pub(super) struct Tables {
    pub(super) kinds: &'static str,
    /// A type's name, then a row for each field, then a blank line.
    pub(super) fields: &'static str,
    pub(super) defaults: &'static str,
    pub(super) roles: &'static str,
}

/// What one release adds to the one before. A type that is known already gains the rows.
pub(super) struct Added {
    pub(super) kinds: &'static str,
    pub(super) fields: &'static str,
}

pub(in crate::server) struct BuiltIn {
    tables: Tables,
    added: &'static [Added],
    kinds: OnceLock<Index>,
    types: OnceLock<HashMap<&'static str, LazyType>>,
}

struct LazyType {
    rows: &'static str,
    /// Boxed, since few are ever parsed.
    parsed: OnceLock<Box<GoType>>,
}

impl BuiltIn {
    pub(super) const fn new(tables: Tables, added: &'static [Added]) -> Self {
        Self {
            tables,
            added,
            kinds: OnceLock::new(),
            types: OnceLock::new(),
        }
    }

    /// ClusterRoles, Roles and their bindings, as JSON Lines.
    pub(in crate::server) fn roles(&self) -> &'static str {
        self.tables.roles
    }

    pub(in crate::server) fn kinds(&self) -> &Index {
        self.kinds.get_or_init(|| {
            let added = self.added.iter().flat_map(|added| added.kinds.lines());
            self.tables
                .kinds
                .lines()
                .chain(added)
                .filter_map(served_from_row)
                .collect()
        })
    }

    pub(in crate::server) fn go_type(&self, name: &str) -> Option<&GoType> {
        let Tables {
            fields, defaults, ..
        } = self.tables;
        let types = self.types.get_or_init(|| {
            let added = self
                .added
                .iter()
                .flat_map(|added| blocks(added.fields))
                .map(|(name, _)| (name, ""));
            let lazy = |(name, rows)| {
                (
                    name,
                    LazyType {
                        rows,
                        parsed: OnceLock::new(),
                    },
                )
            };
            // Of two with one name, the later stands. From a list, the map is sized once.
            let all: Vec<_> = added.chain(blocks(fields)).collect();
            all.into_iter().map(lazy).collect()
        });
        let LazyType { rows, parsed } = types.get(name)?;
        Some(parsed.get_or_init(|| {
            let added = self
                .added
                .iter()
                .filter_map(|added| blocks(added.fields).find(|(own, _)| *own == name));
            let all = [*rows].into_iter().chain(added.map(|(_, rows)| rows));
            GoType::parse(name, all.flat_map(str::lines), defaults).into()
        }))
    }
}

impl fmt::Debug for BuiltIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BuiltIn")
    }
}

/// Each type's name and rows.
fn blocks(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut start = 0;
    // Every run comes here, and `split` is slow.
    let ends = memchr::memmem::find_iter(table.as_bytes(), "\n\n").chain([table.len()]);
    ends.filter_map(move |end| {
        let block = table.get(start..end)?;
        start = end + 2;
        let (name, rows) = block.split_at(memchr::memchr(b'\n', block.as_bytes())?);
        Some((name, &rows[1..]))
    })
}

fn served_from_row(row: &'static str) -> Option<Served> {
    let columns: Vec<_> = row.split('\t').collect();
    let [
        group,
        version,
        name,
        scope,
        kind_group,
        kind_version,
        kind,
        go_type,
        names,
        finalizers,
    ] = columns.try_into().ok()?;
    let (resource, subresource) = name.split_once('/').unwrap_or((name, ""));
    Some(Served {
        resource: GroupResource {
            group: group.into(),
            resource: resource.into(),
        }
        .at(version),
        subresource,
        kind: GroupVersionKind {
            group: kind_group.into(),
            version: kind_version.into(),
            kind: kind.into(),
        },
        is_namespaced: scope == "Namespaced",
        definition: Definition::BuiltIn(go_type),
        metadata: MetadataRules {
            name: match names {
                "subdomain" => NameRule::Subdomain,
                "label" => NameRule::Label,
                "letter-label" => NameRule::LetterLabel,
                _ => NameRule::Segment,
            },
            wants_qualified_finalizers: finalizers == "qualified",
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::profile::Profile;

    /// A row that does not parse would be left out in silence.
    #[test]
    fn every_row_of_every_table_is_read() {
        for built_in in Profile::all().iter().map(|profile| profile.built_in) {
            assert!(
                built_in
                    .tables
                    .kinds
                    .lines()
                    .all(|row| served_from_row(row).is_some())
            );
            let mut defaults = 0;
            for (name, rows) in blocks(built_in.tables.fields) {
                let go_type = built_in.go_type(name).unwrap();
                let added = built_in
                    .added
                    .iter()
                    .flat_map(|added| blocks(added.fields))
                    .filter(|(own, _)| *own == name);
                let count = rows
                    .lines()
                    .chain(added.flat_map(|(_, rows)| rows.lines()))
                    .count();
                assert_eq!(go_type.schema.properties.len(), count, "{name}");
                defaults += go_type.defaults.len();
            }
            assert_eq!(
                defaults,
                built_in
                    .tables
                    .defaults
                    .lines()
                    .filter(|row| !row.starts_with('#'))
                    .count()
            );
        }
    }
}
