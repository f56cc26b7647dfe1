//! Paths into an object, such as `spec.containers[*].image` and `spec.tags["TIC.101"]`.

use std::fmt;
use std::str::FromStr;

const MAX_SEGMENTS: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FieldPath(pub(crate) Vec<Segment>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    Key(String),
    EachItem,
}

impl FieldPath {
    pub(crate) fn of_keys<K: AsRef<str>>(keys: &[K]) -> Self {
        Self(
            keys.iter()
                .map(|key| Segment::Key(key.as_ref().to_owned()))
                .collect(),
        )
    }

    /// The runs of keys between one `[*]` and the next.
    pub(crate) fn runs(&self) -> Vec<Vec<&str>> {
        fn key(segment: &Segment) -> Option<&str> {
            if let Segment::Key(key) = segment {
                Some(key)
            } else {
                None
            }
        }
        self.0
            .split(|segment| *segment == Segment::EachItem)
            .map(|run| run.iter().filter_map(key).collect())
            .collect()
    }
}

fn needs_quotes(character: char) -> bool {
    ".[]\"'*".contains(character) || character.is_whitespace()
}

/// The error says how to mend it.
impl FromStr for FieldPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut rest, mut segments) = (text, Vec::new());
        while !rest.is_empty() || segments.is_empty() {
            let (segment, after) = next_segment(rest, segments.is_empty()).ok_or(
                "write keys between dots, `[*]` for every item of a list, and `[\"a.b\"]` for a key with a dot or a space",
            )?;
            segments.push(segment);
            rest = after;
            if segments.len() > MAX_SEGMENTS {
                return Err(format!("a path has at most {MAX_SEGMENTS} steps"));
            }
        }
        match segments.as_slice() {
            [Segment::Key(first), _, ..] if first == "object" => {
                Err("leave out `object.`: a path starts inside the object".into())
            }
            _ => Ok(Self(segments)),
        }
    }
}

fn next_segment(text: &str, is_first: bool) -> Option<(Segment, &str)> {
    if let Some(rest) = text.strip_prefix("[*]").filter(|_| !is_first) {
        return Some((Segment::EachItem, rest));
    }
    let (key, rest) = if let Some(quoted) = text.strip_prefix("[\"") {
        quoted.split_once("\"]")?
    } else if let Some(quoted) = text.strip_prefix("['") {
        quoted.split_once("']")?
    } else {
        let bare = if is_first {
            text
        } else {
            text.strip_prefix('.')?
        };
        bare.split_at(bare.find(needs_quotes).unwrap_or(bare.len()))
    };
    (!key.is_empty() && !key.contains(char::is_control))
        .then(|| (Segment::Key(key.to_owned()), rest))
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(position, segment)| match segment {
                Segment::EachItem => f.write_str("[*]"),
                Segment::Key(key) if key.contains(needs_quotes) => write!(f, "[\"{key}\"]"),
                Segment::Key(key) => write!(f, "{}{key}", if position == 0 { "" } else { "." }),
            })
    }
}
