//! Helm's layering: the defaults, then each file, then the `--set` flags.

use std::ops::Range;
use std::path::PathBuf;

use super::{Destination, carriers, set};
use crate::document::{
    Code, Document, Json, JsonExt, JsonMap, KeyPath, Place, Problem, Problems, Result, Search,
    number_from_float,
};

pub(crate) const ROOT_KEY: &str = "gitopsEnforcement";
pub(crate) const DEFAULTS: &str = include_str!("../../../values/values.yaml");

/// In Helm's order of precedence, lowest first, wherever they stand on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SetFlag {
    Json,
    Typed,
    String,
    File,
    Literal,
}

/// Where values come from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) search: Search,
    /// Maps written in some other file, such as a suite. They come after the files.
    pub(crate) inline: Vec<Document>,
    pub(crate) sets: Vec<(SetFlag, String)>,
}

/// The merged values, and what is needed to say who gave each.
#[derive(Clone, Debug)]
pub(crate) struct Layered {
    pub(crate) merged: Json,
    pub(crate) destination: Option<Destination>,
    /// Lowest first. The defaults are not among them.
    layers: Vec<Layer>,
}

#[derive(Clone, Debug)]
enum Layer {
    File(Document),
    Flag(KeyPath, Place),
}

impl Layers {
    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.inline.is_empty() && self.sets.is_empty()
    }

    pub(crate) fn merge(&self, warnings: &mut Problems) -> Result<Layered> {
        let (mut merged, mut layers, mut errors) =
            (JsonMap::new(), Vec::new(), Problems::default());
        let mut documents = Vec::new();
        for chunk in self.search.chunks(&self.files)? {
            documents.extend(errors.keep(chunk.and_then(|chunk| chunk.yaml(warnings))));
        }
        documents.extend(self.inline.iter().cloned());
        let (documents, destination) = errors
            .keep(carriers::unpack(documents, warnings))
            .unwrap_or_default();
        for document in documents {
            match &document.value {
                Json::Object(map) => overlay(&mut merged, map),
                Json::Null => {}
                other => errors.push(
                    document
                        .error(
                            Code::InvalidValue,
                            KeyPath::ROOT,
                            format!("a values file must be a map, not {}", other.described()),
                        )
                        .help(format!("start it with `{ROOT_KEY}:`")),
                ),
            }
            layers.push(Layer::File(document));
        }
        let mut sets: Vec<_> = self.sets.iter().collect();
        sets.sort_by_key(|(flag, _)| *flag);
        for (flag, text) in sets {
            let assigned = errors
                .keep(set::apply(*flag, text, &mut merged))
                .into_iter()
                .flatten();
            layers.extend(assigned.map(|(path, place)| Layer::Flag(path, place)));
        }
        let mut merged = merged.into();
        fill_defaults(&mut merged, &Layered::defaults()?);
        errors.or(Layered {
            merged,
            destination,
            layers,
        })
    }
}

/// Maps merge; anything else replaces.
pub(super) fn overlay(base: &mut JsonMap, layer: &JsonMap) {
    for (key, value) in layer {
        match (base.get_mut(key), value) {
            (Some(Json::Object(base)), Json::Object(layer)) => overlay(base, layer),
            _ => drop(base.insert(key.clone(), through_floats(value))),
        }
    }
}

/// Helm holds every number of a file or of JSON as a float.
pub(super) fn through_floats(value: &Json) -> Json {
    match value {
        Json::Number(number) => number_from_float(number.as_f64().unwrap_or_default()),
        Json::Array(items) => items.iter().map(through_floats).collect(),
        Json::Object(map) => map
            .iter()
            .map(|(key, item)| (key.as_str(), through_floats(item)))
            .collect(),
        other => other.clone(),
    }
}

/// A null deletes its default.
fn fill_defaults(values: &mut Json, defaults: &Json) {
    let (Json::Object(values), Json::Object(defaults)) = (values, defaults) else {
        return;
    };
    for (key, default) in defaults {
        match values.get_mut(key) {
            None => drop(values.insert(key.clone(), default.clone())),
            Some(Json::Null) => drop(values.remove(key)),
            Some(given) => fill_defaults(given, default),
        }
    }
}

impl Layered {
    pub(super) fn defaults() -> Result<Json> {
        let documents = Document::parse_all("values.yaml", DEFAULTS, &mut Problems::default())?;
        Ok(documents
            .into_iter()
            .next()
            .ok_or_else(|| Problem::error(Code::InternalFault, "the built-in defaults are empty"))?
            .value)
    }

    /// The last layer that gave `path`.
    fn giver(&self, path: &KeyPath) -> Option<&Layer> {
        self.layers.iter().rev().find(|layer| match layer {
            Layer::File(document) => path.find(&document.value).is_some(),
            Layer::Flag(set, _) => {
                set.steps().starts_with(path.steps()) || path.steps().starts_with(set.steps())
            }
        })
    }

    pub(crate) fn is_given(&self, path: &KeyPath) -> bool {
        self.giver(path).is_some()
    }

    fn locate(
        &self,
        path: &KeyPath,
        in_file: impl Fn(&Document, &KeyPath) -> Place,
    ) -> Option<Place> {
        let mut ancestors = std::iter::successors(Some(path.clone()), KeyPath::parent)
            .filter(|path| *path != KeyPath::ROOT);
        ancestors.find_map(|path| match self.giver(&path)? {
            Layer::File(document) => Some(in_file(document, &path)),
            Layer::Flag(_, place) => Some(place.clone()),
        })
    }

    /// Where the value was given or, for a default, the nearest parent that was.
    pub(crate) fn place(&self, path: &KeyPath) -> Option<Place> {
        self.locate(path, |document, path| document.origin.value(path))
    }

    pub(crate) fn key_place(&self, path: &KeyPath) -> Option<Place> {
        self.locate(path, |document, path| document.origin.key(path))
    }

    pub(super) fn place_within(
        &self,
        path: &KeyPath,
        text: &str,
        part: &Range<usize>,
    ) -> Option<Place> {
        self.locate(path, |document, path| {
            document.origin.within(path, text, part.clone())
        })
    }
}
