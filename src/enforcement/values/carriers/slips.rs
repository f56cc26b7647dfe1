//! Keys of a carrier that are misspelt or misindented, so that what they say is not read.

use super::carrier::Carrier;
use crate::document::{Code, Document, JsonExt, KeyPath, Problem, is_within_slips};

/// A map of a carrier, and the keys in it that we read.
pub(super) type Layout = [(KeyPath, &'static [&'static str])];

impl Carrier {
    pub(super) fn slips(&self, layout: &Layout) -> Vec<Problem> {
        let mut found = Vec::new();
        for document in self.documents() {
            for (map, own) in layout {
                let entries = map
                    .find(&document.value)
                    .into_iter()
                    .flat_map(|map| map.entries_at(&[]));
                let strays = entries
                    .map(|(key, _)| key)
                    .filter(|key| !own.contains(&key.as_str()));
                found.extend(strays.filter_map(|key| slip(document, map, key, layout)));
            }
        }
        found
    }

    /// `key` is a sibling of the values, and is indented as one of them.
    pub(super) fn among_values(&self, values: &KeyPath, key: &str) -> Option<Problem> {
        let given = self.last(&values.key(key))?;
        let warning = Problem::warning(
            Code::MisplacedKey,
            format!("`{key}` stands inside `{values}`, where it has no effect"),
        );
        Some(
            warning
                .at(given.origin.key(&KeyPath::ROOT))
                .help("move it out by one level"),
        )
    }
}

fn slip(document: &Document, map: &KeyPath, key: &str, layout: &Layout) -> Option<Problem> {
    let read = layout
        .iter()
        .flat_map(|(home, keys)| keys.iter().map(move |meant| (home, *meant)));
    let (home, meant) = read
        .filter(|(_, meant)| is_near(key, meant))
        .min_by_key(|(home, meant)| (*home != map, strsim::damerau_levenshtein(key, meant)))?;
    let code = if key == meant {
        Code::MisplacedKey
    } else {
        Code::UnknownKey
    };
    let path = map.key(key);
    let warning = Problem::warning(
        code,
        format!(
            "`{path}` is no field of this {}, so it is not read",
            document.kind()
        ),
    );
    Some(
        warning
            .at(document.origin.key(&path))
            .help(format!("did you mean `{}`?", home.key(meant))),
    )
}

fn is_near(typed: &str, meant: &str) -> bool {
    let most_slips = if meant.len() > 6 { 2 } else { 1 };
    is_within_slips(typed, meant, most_slips)
}
