//! From the text of a chunk to its documents.

use std::sync::Arc;

use serde::Deserialize;

use super::list::ItemType;
use super::{Chunk, Document, Json, Origin, Problems, Result, Source, tabs, yaml};

/// A chunk that is known to be text.
pub(crate) struct ChunkText {
    source: Arc<Source>,
    list: Option<Arc<ItemType>>,
}

impl ChunkText {
    /// For a long stream: one JSON object that fits `T` is read with no value in between.
    pub(crate) fn typed<'t, T: Deserialize<'t>>(&'t self) -> Option<(T, Origin)> {
        let text = self.source.text();
        if self.list.is_some() || !text.starts_with('{') {
            return None;
        }
        Some((
            serde_json::from_str(text).ok()?,
            Origin::new(self.source.clone(), 0..text.len()),
        ))
    }

    /// As kubectl reads it: JSON where it is JSON, else YAML; lists flattened, empty documents skipped.
    pub(crate) fn manifests(self, warnings: &mut Problems) -> Result<Vec<Document>> {
        let mut documents = manifests(self.source, warnings)?;
        if let Some(list) = self.list {
            documents
                .iter_mut()
                .for_each(|item| list.complete(&mut item.value));
        }
        Ok(documents)
    }
}

impl Chunk {
    pub(crate) fn into_text(mut self) -> Result<ChunkText> {
        Ok(ChunkText {
            list: self.list.take(),
            source: self.into_source()?,
        })
    }

    pub(crate) fn manifests(self, warnings: &mut Problems) -> Result<Vec<Document>> {
        self.into_text()?.manifests(warnings)
    }

    /// As Helm reads it: always YAML, and nothing flattened.
    pub(crate) fn yaml(self, warnings: &mut Problems) -> Result<Document> {
        yaml_document(self.into_source()?, warnings)
    }
}

fn manifests(source: Arc<Source>, warnings: &mut Problems) -> Result<Vec<Document>> {
    let parsed = match json_documents(&source) {
        Some(parsed) => parsed,
        None => vec![yaml_document(source, warnings)?],
    };
    let mut documents = Vec::new();
    for document in parsed {
        warnings.extend(document.missing_pages());
        document.flatten_into(&mut documents);
    }
    Ok(documents)
}

fn yaml_document(source: Arc<Source>, warnings: &mut Problems) -> Result<Document> {
    let source = tabs::with_spaces_in_brackets(source);
    let value = yaml::parse(&source, warnings)?;
    let range = 0..source.text().len();
    Ok(Document {
        value,
        origin: Origin::new(source, range),
    })
}

/// `None` leaves the text to the YAML parser, which also takes flow style and deeper nesting.
fn json_documents(source: &Arc<Source>) -> Option<Vec<Document>> {
    if !source.text().trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(source.text()).into_iter::<Json>();
    let mut documents = Vec::new();
    let mut start = 0;
    while let Some(value) = stream.next() {
        let end = stream.byte_offset();
        documents.push(Document {
            value: value.ok()?,
            origin: Origin::new(source.clone(), start..end),
        });
        start = end;
    }
    Some(documents)
}
