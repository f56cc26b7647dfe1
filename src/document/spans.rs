//! Finds where a value was written, by parsing its document a second time.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::scalar::Scalar;
use super::{KeyPath, Place, Source, Step, yaml};

/// Where a document, or a part of one, came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    text: Arc<DocumentText>,
    prefix: KeyPath,
    /// For a document that a program made, whose own text nobody typed.
    tracer: Option<Arc<dyn Tracer>>,
}

/// Finds where the values of a built document were typed.
pub(crate) trait Tracer: std::fmt::Debug + Send + Sync {
    /// The file that it mainly comes from.
    fn file(&self) -> &str;

    fn typed(&self, path: &KeyPath) -> Option<Typed>;

    /// The file whose whole text stands under `path`.
    fn included_file(&self, _path: &KeyPath) -> Option<PathBuf> {
        None
    }
}

pub(crate) enum Typed {
    Under(Origin, KeyPath),
    /// In a file that is no YAML.
    At(Place),
}

#[derive(Debug)]
struct DocumentText {
    source: Arc<Source>,
    range: Range<usize>,
    /// The string that `source` is, when it is YAML inside YAML.
    outer: Option<Origin>,
    root: OnceLock<Option<Arc<Node>>>,
}

#[derive(Debug)]
struct Node {
    span: Range<usize>,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Scalar(ScalarStyle),
    Items(Vec<Arc<Node>>),
    Entries(Entries),
}

/// By key: where the key stands, and its value.
type Entries = HashMap<String, (Range<usize>, Arc<Node>)>;

/// The deepest node that a path leads to, and the key that names it.
struct Found<'a> {
    node: &'a Node,
    key: Option<Range<usize>>,
    whole_path: bool,
}

impl Origin {
    pub(super) fn source(&self) -> &Arc<Source> {
        &self.text.source
    }

    pub(super) fn new(source: Arc<Source>, range: Range<usize>) -> Self {
        Self::inside(None, source, range)
    }

    /// For a document parsed from the string that stands here.
    pub(super) fn of_text(&self, source: Arc<Source>) -> Self {
        let range = 0..source.text().len();
        Self::inside(Some(self.clone()), source, range)
    }

    fn inside(outer: Option<Self>, source: Arc<Source>, range: Range<usize>) -> Self {
        Self {
            text: Arc::new(DocumentText {
                source,
                range,
                outer,
                root: OnceLock::new(),
            }),
            prefix: KeyPath::ROOT,
            tracer: None,
        }
    }

    pub(crate) fn traced(self, tracer: impl Tracer + 'static) -> Self {
        Self {
            tracer: Some(Arc::new(tracer)),
            ..self
        }
    }

    /// Gives `locate` the document in which `path` was typed, if that is another.
    fn trace(&self, path: &KeyPath, locate: impl Fn(&Self, &KeyPath) -> Place) -> Option<Place> {
        Some(
            match self
                .tracer
                .as_ref()?
                .typed(&self.prefix.then(path.steps()))?
            {
                Typed::Under(origin, path) => locate(&origin, &path),
                Typed::At(place) => place,
            },
        )
    }

    pub(super) fn included_file(&self) -> Option<PathBuf> {
        self.tracer.as_ref()?.included_file(&self.prefix)
    }

    pub(crate) fn under(&self, path: &KeyPath) -> Self {
        Self {
            text: self.text.clone(),
            prefix: self.prefix.then(path.steps()),
            tracer: self.tracer.clone(),
        }
    }

    pub(crate) fn file(&self) -> &str {
        self.tracer
            .as_ref()
            .map_or(self.text.source.name(), |tracer| tracer.file())
    }

    /// All the text of its document.
    pub(crate) fn extent(&self) -> Place {
        Place::new(self.text.source.clone(), self.text.range.clone())
    }

    /// Where the document starts. For a whole document this needs no second parse.
    pub(crate) fn start(&self) -> Place {
        if self.prefix != KeyPath::ROOT || self.tracer.is_some() {
            return self.value(&KeyPath::ROOT);
        }
        let mut offset = 0;
        for line in self.written().split_inclusive('\n') {
            if line.trim_start().starts_with(|first| first != '#') {
                break;
            }
            offset += line.len();
        }
        self.place(offset..offset)
    }

    /// A scalar itself; the key of a list or map; for what is absent, the nearest parent that is there.
    pub(crate) fn value(&self, path: &KeyPath) -> Place {
        if let Some(place) = self.trace(path, Self::value) {
            return place;
        }
        self.place(self.find(path).map_or(
            0..0,
            |Found {
                 node,
                 key,
                 whole_path,
             }| {
                let is_scalar = matches!(node.content, Content::Scalar(_)) && !node.span.is_empty();
                key.filter(|_| !(is_scalar && whole_path))
                    .unwrap_or(node.span.clone())
            },
        ))
    }

    pub(crate) fn key(&self, path: &KeyPath) -> Place {
        if let Some(place) = self.trace(path, Self::key) {
            return place;
        }
        self.place(
            self.find(path)
                .map_or(0..0, |found| found.key.unwrap_or(found.node.span.clone())),
        )
    }

    /// Where the bytes `part` of the string `text`, which stands under `path`, were written.
    pub(crate) fn within(&self, path: &KeyPath, text: &str, part: Range<usize>) -> Place {
        if let Some(place) =
            self.trace(path, |origin, path| origin.within(path, text, part.clone()))
        {
            return place;
        }
        let Some(Found {
            node:
                Node {
                    span,
                    content: Content::Scalar(style),
                },
            ..
        }) = self.find(path)
        else {
            return self.value(path);
        };
        let written = self.written().get(span.clone()).unwrap_or_default();
        let start = written_offset(written, *style, text, part.start).start;
        let last = text
            .get(..part.end)
            .and_then(|head| head.trim_end().char_indices().next_back());
        let end = last.map_or(start, |(last, _)| {
            written_offset(written, *style, text, last).end
        });
        self.place(span.start + start..span.start + end)
    }

    fn written(&self) -> &str {
        &self.text.source.text()[self.text.range.clone()]
    }

    fn place(&self, span: Range<usize>) -> Place {
        if let Some(outer) = &self.text.outer {
            return outer.within(&KeyPath::ROOT, self.written(), span);
        }
        let base = self.text.range.start;
        Place::new(self.text.source.clone(), base + span.start..base + span.end)
    }

    fn find(&self, path: &KeyPath) -> Option<Found<'_>> {
        let root = self.text.root.get_or_init(|| {
            let mut reader = Reader {
                parser: yaml::events(self.written()),
                anchors: HashMap::new(),
            };
            let first = std::iter::from_fn(|| reader.next()).find(|(event, _)| event.is_node())?;
            reader.node(first)
        });
        let mut found = Found {
            node: root.as_deref()?,
            key: None,
            whole_path: true,
        };
        for step in self.prefix.steps().iter().chain(path.steps()) {
            let child = match (&found.node.content, step) {
                (Content::Items(items), Step::Index(index)) => {
                    items.get(*index).map(|node| (None, node))
                }
                (Content::Entries(entries), Step::Key(key)) => {
                    entries.get(key).map(|(at, node)| (Some(at), node))
                }
                _ => None,
            };
            let Some((key, node)) = child else {
                return Some(Found {
                    whole_path: false,
                    ..found
                });
            };
            found = Found {
                node,
                key: key.cloned(),
                whole_path: true,
            };
        }
        Some(found)
    }
}

/// Quoting, folding and indentation change only white space and escapes, so the n-th visible character of the
/// value is the n-th visible character as written.
fn written_offset(written: &str, style: ScalarStyle, text: &str, offset: usize) -> Range<usize> {
    let mut to_skip = text
        .get(..offset)
        .unwrap_or(text)
        .chars()
        .filter(|c| !c.is_whitespace())
        .count();
    let quote = usize::from(matches!(
        style,
        ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. }
    ));
    let body = written
        .get(..written.trim_end().len().saturating_sub(quote))
        .unwrap_or_default();
    let mut at = quote.min(body.len());
    while let Some(rest) = body.get(at..).filter(|rest| !rest.is_empty()) {
        let (width, visible) = written_character(rest, style);
        if visible && to_skip == 0 {
            return at..at + width;
        }
        to_skip -= usize::from(visible);
        at += width;
    }
    body.len()..body.len()
}

/// How many bytes write the next character, and whether it is other than white space.
fn written_character(rest: &str, style: ScalarStyle) -> (usize, bool) {
    let mut characters = rest.chars();
    let hex = |digits: usize| {
        let code = rest
            .get(2..2 + digits)
            .and_then(|digits| u32::from_str_radix(digits, 16).ok());
        (
            2 + digits,
            !code
                .and_then(char::from_u32)
                .is_some_and(char::is_whitespace),
        )
    };
    match (style, characters.next().unwrap_or(' '), characters.next()) {
        (ScalarStyle::SingleQuoted { .. }, '\'', _) => (2, true),
        (ScalarStyle::DoubleQuoted { .. }, '\\', Some('x')) => hex(2),
        (ScalarStyle::DoubleQuoted { .. }, '\\', Some('u')) => hex(4),
        (ScalarStyle::DoubleQuoted { .. }, '\\', Some('U')) => hex(8),
        (ScalarStyle::DoubleQuoted { .. }, '\\', Some(escaped)) => {
            (2, !"ntrvfN_LP \t\r\n".contains(escaped))
        }
        (_, plain, _) => (plain.len_utf8(), !plain.is_whitespace()),
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Arc<Node>>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        self.parser.next_event()?.ok()
    }

    fn child(&mut self) -> Option<(Event<'a>, Span)> {
        self.next().filter(|(event, _)| event.is_node())
    }

    fn node(&mut self, (event, span): (Event<'a>, Span)) -> Option<Arc<Node>> {
        let mut span = yaml::byte_range(span);
        let content = match &event {
            Event::Alias { anchor_id, .. } => return self.anchors.get(anchor_id).cloned(),
            Event::Scalar { style, .. } => Content::Scalar(*style),
            Event::SequenceStart { .. } => Content::Items(
                std::iter::from_fn(|| self.child().and_then(|item| self.node(item))).collect(),
            ),
            _ => Content::Entries(self.entries(&mut span)?),
        };
        let node = Arc::new(Node { span, content });
        self.anchors
            .extend(event.anchor_id().map(|id| (id, node.clone())));
        Some(node)
    }

    /// Also gives a block map, which has no text of its own, the span of its first key.
    fn entries(&mut self, span: &mut Range<usize>) -> Option<Entries> {
        let mut entries = HashMap::new();
        while let Some((key, key_span)) = self.child() {
            let name = key
                .scalar()
                .and_then(|(text, style)| yaml::resolve(text, style, key.tag()));
            let merges = yaml::is_merge_key(&key);
            let key_span = self.node((key, key_span))?.span.clone();
            if span.start == span.end {
                *span = key_span.clone();
            }
            let value = self.child().and_then(|value| self.node(value))?;
            if !merges {
                entries.extend(
                    name.and_then(Scalar::into_key)
                        .map(|name| (name, (key_span, value))),
                );
                continue;
            }
            let maps = if let Content::Items(maps) = &value.content {
                maps.as_slice()
            } else {
                std::slice::from_ref(&value)
            };
            for map in maps.iter().rev() {
                if let Content::Entries(merged) = &map.content {
                    entries.extend(merged.clone());
                }
            }
        }
        Some(entries)
    }
}
