//! From the text of a chunk to its documents.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{Chunk, Document, Json, Origin, Problems, Result, Source, tabs, yaml};

pub(crate) enum Parsed<T> {
    Typed(T, Origin),
    Manifests(Vec<Document>),
}

impl Chunk {
    /// As kubectl reads it: JSON where it is JSON, else YAML; lists flattened, empty documents skipped.
    pub(crate) fn manifests(self, warnings: &mut Problems) -> Result<Vec<Document>> {
        let list = self.list.clone();
        let mut documents = manifests(self.into_source()?, warnings)?;
        if let Some(list) = list {
            documents
                .iter_mut()
                .for_each(|item| list.complete(&mut item.value));
        }
        Ok(documents)
    }

    /// For a long stream: one JSON object that fits `T` is read with no value in between.
    pub(crate) fn typed_or_manifests<T: DeserializeOwned>(
        self,
        warnings: &mut Problems,
    ) -> Result<Parsed<T>> {
        if self.list.is_some() {
            return self.manifests(warnings).map(Parsed::Manifests);
        }
        let source = self.into_source()?;
        let text = source.text();
        if text.starts_with('{')
            && let Ok(typed) = serde_json::from_str(text)
        {
            return Ok(Parsed::Typed(
                typed,
                Origin::new(source.clone(), 0..text.len()),
            ));
        }
        manifests(source, warnings).map(Parsed::Manifests)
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
