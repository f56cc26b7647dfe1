//! A set of paths into an object, and its form in `managedFields`.
//!
//! Follows `fieldpath/set.go` and `fieldpath/serialize.go` of structured-merge-diff.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Bound;
use std::rc::Rc;

use crate::document::{Json, JsonExt, JsonMap};
use crate::server::field::{escaped_for_html, shown};

/// One step of a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Element {
    Field(Rc<str>),
    /// An item of a keyed list, by the JSON of its keys.
    Key(Rc<str>),
    /// An item of a set, by its JSON.
    Value(Rc<str>),
}

pub(super) type Path = Vec<Element>;
pub(super) type FieldSet = BTreeSet<Path>;

impl Element {
    pub(super) fn field(name: &str) -> Self {
        Self::Field(name.into())
    }

    fn encoded(&self) -> String {
        match self {
            Self::Field(name) => format!("f:{name}"),
            Self::Key(json) => escaped_for_html(format!("k:{json}")),
            Self::Value(json) => escaped_for_html(format!("v:{json}")),
        }
    }

    fn decoded(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_once(':')?;
        if kind == "f" {
            return Some(Self::field(rest));
        }
        let canonical = serde_json::from_str::<Json>(rest).ok()?.to_string().into();
        match kind {
            "k" => Some(Self::Key(canonical)),
            "v" => Some(Self::Value(canonical)),
            _ => None,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Value(json) => write!(f, "[={}]", shown(&parsed(json))),
            Self::Key(json) => {
                let keys = parsed(json);
                let pairs = keys
                    .entries_at(&[])
                    .map(|(name, value)| format!("{name}={}", shown(value)));
                write!(f, "[{}]", pairs.collect::<Vec<_>>().join(","))
            }
        }
    }
}

#[expect(clippy::expect_used, reason = "an element is only made from JSON")]
fn parsed(json: &str) -> Json {
    serde_json::from_str(json).expect("it is JSON")
}

pub(super) fn path_text(path: &[Element]) -> String {
    path.iter().map(Element::to_string).collect()
}

/// Whether the set holds a longer path that starts with this one.
pub(super) fn has_below(set: &FieldSet, path: &[Element]) -> bool {
    let mut later = set.range::<[Element], _>((Bound::Excluded(path), Bound::Unbounded));
    later.next().is_some_and(|next| next.starts_with(path))
}

/// As `fieldsV1`, where `.` marks a member that has members below it.
pub(super) fn encode(set: &FieldSet) -> Json {
    let mut tree = Json::from(JsonMap::new());
    for path in set {
        let keys: Vec<_> = path.iter().map(Element::encoded).collect();
        let mut keys: Vec<_> = keys.iter().map(String::as_str).collect();
        if has_below(set, path) {
            keys.push(".");
        }
        tree.map_at(&keys);
    }
    tree
}

/// `None` if it is not `fieldsV1`.
pub(super) fn decode(tree: &Json) -> Option<FieldSet> {
    let mut set = FieldSet::new();
    decode_into(tree, &mut Vec::new(), &mut set)?;
    Some(set)
}

fn decode_into(tree: &Json, path: &mut Path, set: &mut FieldSet) -> Option<()> {
    let children = tree.as_object()?;
    if !path.is_empty() && (children.is_empty() || children.contains_key(".")) {
        set.insert(path.clone());
    }
    for (key, child) in children.iter().filter(|(key, _)| *key != ".") {
        path.push(Element::decoded(key)?);
        decode_into(child, path, set)?;
        path.pop();
    }
    Some(())
}
