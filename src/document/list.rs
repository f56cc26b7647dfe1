//! A `List`, which stands for its items. A large one is cut up as text, since as a value it takes 40 times the memory.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::Event;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{BATCH_BYTES, Chunk, Code, Document, Json, JsonExt, KeyPath, Problem, yaml};

/// The items of a typed list, such as `PodList`, omit their type.
#[derive(Debug)]
pub(super) struct ItemType {
    api_version: String,
    /// Empty for a plain `List`.
    kind: String,
}

impl ItemType {
    fn of_list(api_version: &str, kind: &str) -> Option<Self> {
        Some(Self {
            api_version: api_version.to_owned(),
            kind: kind.strip_suffix("List")?.to_owned(),
        })
    }

    pub(super) fn complete(&self, item: &mut Json) {
        if let Some(item) = item.as_object_mut().filter(|_| !self.kind.is_empty()) {
            item.entry("kind")
                .or_insert_with(|| self.kind.as_str().into());
            item.entry("apiVersion")
                .or_insert_with(|| self.api_version.as_str().into());
        }
    }
}

impl Document {
    /// A warning if this is one page of a list, and the server had more.
    pub(super) fn missing_pages(&self) -> Option<Problem> {
        if !self.kind().ends_with("List")
            || self.value.text_at(&["metadata", "continue"]).is_empty()
        {
            return None;
        }
        let warning = Problem::warning(
            Code::PartialList,
            "this is one page of a list, and the server has more",
        );
        Some(
            warning
                .at(self.origin.key(&["metadata", "continue"].into()))
                .help("export it with `kubectl get`, which fetches every page"),
        )
    }

    /// Adds this document or, if it is a list, its items. An empty document adds nothing.
    pub(crate) fn flatten_into(mut self, documents: &mut Vec<Self>) {
        let item_type = ItemType::of_list(self.api_version(), self.kind());
        let (Some(item_type), Some(items @ (Json::Array(_) | Json::Null))) =
            (item_type, self.value.get_mut("items"))
        else {
            documents.extend((!self.value.is_null()).then_some(self));
            return;
        };
        let Json::Array(items) = items.take() else {
            return;
        };
        for (index, mut value) in items.into_iter().enumerate() {
            item_type.complete(&mut value);
            let origin = self.origin.under(&KeyPath::from(["items"]).index(index));
            Self { value, origin }.flatten_into(documents);
        }
    }
}

/// Where the items of a list stand in its text.
#[derive(Default)]
struct Layout {
    api_version: String,
    kind: String,
    items: Vec<Range<usize>>,
}

impl Chunk {
    /// One chunk an item, if this is a large list whose items can be read apart. Otherwise itself.
    pub(crate) fn by_item(self) -> Box<dyn Iterator<Item = Self> + Send> {
        let text = (self.size() > BATCH_BYTES)
            .then(|| str::from_utf8(&self.bytes).ok())
            .flatten();
        let layout = text
            .and_then(|text| json_layout(text).or_else(|| yaml_layout(text)))
            .unwrap_or_default();
        let Some(item_type) = ItemType::of_list(&layout.api_version, &layout.kind)
            .filter(|_| !layout.items.is_empty())
        else {
            return Box::new(std::iter::once(self));
        };
        let item_type = Arc::new(item_type);
        let mut cursor = Cursor {
            offset: 0,
            line: self.first_line,
            indent: 0,
        };
        Box::new(layout.items.into_iter().map(move |range| {
            cursor.advance(&self.bytes, range.start);
            self.item(range, &cursor, item_type.clone())
        }))
    }

    fn item(&self, range: Range<usize>, cursor: &Cursor, item_type: Arc<ItemType>) -> Self {
        let written = &self.bytes[range];
        // The lines of a block map must stay in line. JSON may be all on one line, which must not be copied.
        let padding = if written.starts_with(b"{") {
            0
        } else {
            cursor.indent
        };
        let bytes = [&vec![b' '; padding], written].concat();
        Self {
            indent: cursor.indent - padding,
            list: Some(item_type),
            ..Self::new(self.name.clone(), cursor.line, bytes)
        }
    }
}

struct Cursor {
    offset: usize,
    line: usize,
    /// The characters before it on its line.
    indent: usize,
}

impl Cursor {
    fn advance(&mut self, text: &[u8], to: usize) {
        let mut passed = &text[self.offset..to];
        if let Some(last_break) = memchr::memrchr(b'\n', passed) {
            self.line += memchr::memchr_iter(b'\n', passed).count();
            self.indent = 0;
            passed = &passed[last_break + 1..];
        }
        self.indent += String::from_utf8_lossy(passed).chars().count();
        self.offset = to;
    }
}

fn json_layout(text: &str) -> Option<Layout> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct List<'t> {
        #[serde(default)]
        api_version: String,
        kind: String,
        #[serde(default)]
        metadata: Json,
        #[serde(borrow)]
        items: Vec<&'t RawValue>,
    }
    let list: List<'_> = serde_json::from_str(text).ok()?;
    // A page is read whole, so that it is seen to be one.
    if !list.metadata.text_at(&["continue"]).is_empty() {
        return None;
    }
    let mut items = Vec::new();
    for item in list.items.iter().map(|item| item.get()) {
        let start = item.as_ptr().addr() - text.as_ptr().addr();
        items.push(start..start + item.len());
    }
    Some(Layout {
        api_version: list.api_version,
        kind: list.kind,
        items,
    })
}

/// `None` for all but the plain case, such as a list with an anchor, which one item may share with another.
fn yaml_layout(text: &str) -> Option<Layout> {
    let mut layout = Layout::default();
    let (mut depth, mut keys, mut is_key_next) = (0, Vec::new(), true);
    for next in yaml::events(text) {
        let (event, span) = next.ok()?;
        let range = yaml::byte_range(span);
        if event.anchor_id().is_some_and(|id| id != 0)
            || event.tag().is_some()
            || yaml::is_merge_key(&event) && depth == 1
        {
            return None;
        }
        let key = keys.last().map_or("", String::as_str);
        let is_item = depth == 2 && key == "items";
        match (&event, depth) {
            (Event::DocumentStart { .. }, _) if !keys.is_empty() => return None,
            (Event::SequenceStart { .. }, 0) => return None,
            (_, 1) if event.is_node() && is_key_next => {
                let (name, _) = event.scalar()?;
                keys.push(name.to_owned());
            }
            (Event::Scalar { .. }, 1) if key == "kind" => {
                layout.kind = event.scalar()?.0.to_owned()
            }
            (Event::Scalar { .. }, 1) if key == "apiVersion" => {
                layout.api_version = event.scalar()?.0.to_owned()
            }
            (Event::Scalar { .. }, 2) if key == "metadata" && event.scalar()?.0 == "continue" => {
                return None;
            }
            (Event::MappingStart { .. }, _) if is_item => layout.items.push(range.clone()),
            _ if is_item && event.is_node() => return None,
            (Event::MappingEnd { .. }, 3) if key == "items" => {
                layout.items.last_mut()?.end = range.end
            }
            _ => {}
        }
        is_key_next ^= depth == 1 && event.is_node();
        match event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => depth += 1,
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => depth -= 1,
            _ => {}
        }
    }
    let has_items_once = keys.iter().filter(|key| *key == "items").count() == 1;
    has_items_once.then_some(layout)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::document::{Problems, to_yaml};

    fn chunk(text: &str) -> Chunk {
        Chunk::new("list".into(), 3, text.into())
    }

    /// Each object, with the place of its name.
    fn read(chunks: impl Iterator<Item = Chunk>) -> Vec<(Json, String)> {
        let documents = chunks.flat_map(|chunk| chunk.manifests(&mut Problems::default()).unwrap());
        let name = KeyPath::from(["metadata", "name"]);
        documents
            .map(|one| (one.value, one.origin.value(&name).to_string()))
            .collect()
    }

    #[test]
    fn a_large_list_reads_the_same_by_item_as_whole() {
        const COUNT: usize = 150;
        let note = "é ".repeat(400) + "\nend\n";
        let items =
            (0..COUNT).map(|at| json!({"metadata": {"name": format!("p{at}")}, "note": note}));
        let list =
            json!({"apiVersion": "v1", "items": items.collect::<Vec<_>>(), "kind": "PodList"});
        let kept = format!(
            "- metadata: {{name: p}} # é\n  note: |+\n    {}\n\n",
            "x".repeat(999)
        );
        let block = format!("kind: List\nitems:\n{}", kept.repeat(COUNT));
        let flow = format!("# flow style\n{list:#}");
        for text in [
            list.to_string(),
            format!("{list:#}"),
            to_yaml(&list),
            block.replace('\n', "\r\n"),
            block,
            flow,
        ] {
            assert_eq!(chunk(&text).by_item().count(), COUNT);
            assert!(
                read(chunk(&text).by_item()) == read([chunk(&text)].into_iter()),
                "{:.200}",
                text
            );
        }
    }

    #[test]
    fn items_that_share_an_anchor_stay_together() {
        let text = format!(
            "kind: List\nitems:\n- &a {{note: {}}}\n- *a\n",
            "x".repeat(BATCH_BYTES)
        );
        assert_eq!(read(chunk(&text).by_item()).len(), 2);
    }
}
