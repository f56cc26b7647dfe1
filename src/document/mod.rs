//! YAML 1.1 and JSON, as Helm and kubectl read them, into plain JSON values.
//!
//! Values carry no positions. When a problem is reported, its place is looked up by key path.

mod chunks;
mod code;
mod files;
mod key_path;
mod kustomization;
mod parallel;
mod placeholder;
mod problem;
mod quote;
mod scalar;
pub(crate) mod schema;
mod search;
mod source;
mod spans;
mod yaml;

use std::sync::Arc;

use serde::de::DeserializeOwned;

pub(crate) use chunks::{Chunk, Chunks, Line, Lines, MAX_DOCUMENT_BYTES};
pub(crate) use code::Code;
pub(crate) use files::Input;
pub(crate) use key_path::{KeyPath, Step, differences};
pub(crate) use kustomization::{FileSet, Kustomization};
pub(crate) use parallel::{BATCH_BYTES, map_in_order};
pub(crate) use placeholder::{Placeholder, is_encrypted};
pub(crate) use problem::{Problem, Problems, Result, Severity, did_you_mean, nearest};
pub(crate) use quote::{to_yaml, yaml_scalar};
pub(crate) use scalar::number_from_float;
pub(crate) use search::{Exclude, Search};
pub(crate) use source::{Place, Source};
pub(crate) use spans::Origin;

pub(crate) type Json = serde_json::Value;
pub(crate) type JsonMap = serde_json::Map<String, Json>;

/// One parsed document, and where it came from.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub(crate) value: Json,
    pub(crate) origin: Origin,
}

impl Document {
    /// Every document of a text that is already in memory.
    pub(crate) fn parse_all(name: &str, text: &str, warnings: &mut Problems) -> Result<Vec<Self>> {
        let mut documents = Vec::new();
        for chunk in Chunks::new(name.into(), text.as_bytes()) {
            documents.extend(chunk?.manifests(warnings)?);
        }
        Ok(documents)
    }

    /// A document that was never text.
    pub(crate) fn of_value(name: &str, value: Json) -> Self {
        Self {
            value,
            origin: Origin::new(Source::new(name.into(), 1, String::new()), 0..0),
        }
    }

    pub(crate) fn kind(&self) -> &str {
        self.value.text_at(&["kind"])
    }

    pub(crate) fn name(&self) -> &str {
        self.value.text_at(&["metadata", "name"])
    }

    /// An error at the value under `path`.
    pub(crate) fn error(
        &self,
        code: Code,
        path: impl Into<KeyPath>,
        message: impl Into<String>,
    ) -> Problem {
        Problem::error(code, message).at(self.origin.value(&path.into()))
    }

    /// The part of this document under `path`, as a document of its own.
    pub(crate) fn part(&self, path: &KeyPath) -> Option<Self> {
        Some(Self {
            value: path.find(&self.value)?.clone(),
            origin: self.origin.under(path),
        })
    }

    /// The YAML that this text holds. Its places are those in the file around it.
    pub(crate) fn parse_text(&self, warnings: &mut Problems) -> Result<Self> {
        let Json::String(text) = &self.value else {
            let error = self.error(
                Code::InvalidValue,
                KeyPath::ROOT,
                format!("this must be text, not {}", self.value.described()),
            );
            return Err(error.help("put `|` after the key").into());
        };
        let moved_out = |problem: Problem| {
            let span = problem.place.as_ref().map_or(0..0, Place::span);
            problem.at(self.origin.within(&KeyPath::ROOT, text, span))
        };
        let (source, mut inner_warnings) = (
            Source::new(self.origin.file().into(), 1, text.clone()),
            Problems::default(),
        );
        let parsed = yaml::parse(&source, &mut inner_warnings);
        warnings.extend(inner_warnings.into_iter().map(moved_out));
        let value =
            parsed.map_err(|errors| errors.into_iter().map(moved_out).collect::<Problems>())?;
        Ok(Self {
            value,
            origin: self.origin.of_text(source),
        })
    }

    /// Replaces a `List` by its items. The items of a typed list, such as `PodList`, omit their kind.
    pub(crate) fn flatten_into(mut self, documents: &mut Vec<Self>) {
        let item_kind = self.kind().strip_suffix("List").map(str::to_owned);
        let (Some(item_kind), Some(items @ (Json::Array(_) | Json::Null))) =
            (item_kind, self.value.get_mut("items"))
        else {
            documents.extend((!self.value.is_null()).then_some(self));
            return;
        };
        let Json::Array(items) = items.take() else {
            return;
        };
        for (index, mut value) in items.into_iter().enumerate() {
            if let Some(item) = value.as_object_mut().filter(|_| !item_kind.is_empty()) {
                item.entry("kind")
                    .or_insert_with(|| item_kind.as_str().into());
                item.entry("apiVersion")
                    .or_insert_with(|| self.value.at(&["apiVersion"]).clone());
            }
            Self {
                value,
                origin: self.origin.under(&KeyPath::from(["items"]).index(index)),
            }
            .flatten_into(documents);
        }
    }
}

pub(crate) enum Parsed<T> {
    Typed(T, Origin),
    Manifests(Vec<Document>),
}

impl Chunk {
    /// As kubectl reads it: JSON where it is JSON, else YAML; lists flattened, empty documents skipped.
    pub(crate) fn manifests(self, warnings: &mut Problems) -> Result<Vec<Document>> {
        manifests(self.into_source()?, warnings)
    }

    /// For a long stream: one JSON object that fits `T` is read with no value in between.
    pub(crate) fn typed_or_manifests<T: DeserializeOwned>(
        self,
        warnings: &mut Problems,
    ) -> Result<Parsed<T>> {
        let source = self.into_source()?;
        let text = source.text();
        Ok(
            match text
                .starts_with('{')
                .then(|| serde_json::from_str(text).ok())
                .flatten()
            {
                Some(typed) => Parsed::Typed(typed, Origin::new(source.clone(), 0..text.len())),
                None => Parsed::Manifests(manifests(source, warnings)?),
            },
        )
    }

    /// As Helm reads it: always YAML, and nothing flattened.
    pub(crate) fn yaml(self, warnings: &mut Problems) -> Result<Document> {
        yaml_document(self.into_source()?, warnings)
    }
}

fn manifests(source: Arc<Source>, warnings: &mut Problems) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    match json_documents(&source) {
        Some(parsed) => parsed
            .into_iter()
            .for_each(|document| document.flatten_into(&mut documents)),
        None => yaml_document(source, warnings)?.flatten_into(&mut documents),
    }
    Ok(documents)
}

fn yaml_document(source: Arc<Source>, warnings: &mut Problems) -> Result<Document> {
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

/// Reading and writing by key, where anything absent reads as empty.
pub(crate) trait JsonExt {
    fn at(&self, keys: &[&str]) -> &Json;
    /// The map under `keys`, created where it is absent or not a map.
    fn map_at(&mut self, keys: &[&str]) -> &mut JsonMap;

    /// The items of the list at a JSON pointer, to change in place.
    fn items_mut(&mut self, pointer: &str) -> &mut [Json];
    /// Sets each field of `defaults` that this map lacks, at any depth.
    fn fill(&mut self, defaults: Json);

    fn text_at(&self, keys: &[&str]) -> &str {
        self.at(keys).as_str().unwrap_or_default()
    }

    fn items_at(&self, keys: &[&str]) -> &[Json] {
        self.at(keys).as_array().map_or(&[], Vec::as_slice)
    }

    /// The kind of value, in the words of an error message.
    fn described(&self) -> &'static str {
        match self.at(&[]) {
            Json::Null => "null",
            Json::Bool(_) => "true or false",
            Json::Number(_) => "a number",
            Json::String(_) => "text",
            Json::Array(_) => "a list",
            Json::Object(_) => "a map",
        }
    }
}

impl JsonExt for Json {
    fn at(&self, keys: &[&str]) -> &Json {
        keys.iter()
            .try_fold(self, |value, key| value.get(key))
            .unwrap_or(&Json::Null)
    }

    fn map_at(&mut self, keys: &[&str]) -> &mut JsonMap {
        match (self, keys.split_first()) {
            (Json::Object(map), None) => map,
            (Json::Object(map), Some((key, rest))) => {
                map.entry(*key).or_insert(Json::Null).map_at(rest)
            }
            (other, _) => {
                *other = Json::Object(JsonMap::new());
                other.map_at(keys)
            }
        }
    }

    fn items_mut(&mut self, pointer: &str) -> &mut [Json] {
        self.pointer_mut(pointer)
            .and_then(Json::as_array_mut)
            .map_or(&mut [], Vec::as_mut_slice)
    }

    fn fill(&mut self, defaults: Json) {
        let (Json::Object(map), Json::Object(defaults)) = (self, defaults) else {
            return;
        };
        for (key, default) in defaults {
            match map.get_mut(&key) {
                Some(present) if !present.is_null() => present.fill(default),
                _ if default.is_null() => {}
                _ => drop(map.insert(key, default)),
            }
        }
    }
}

#[cfg(test)]
mod tests;
