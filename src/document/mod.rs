//! YAML 1.1 and JSON, as Helm and kubectl read them, into plain JSON values.
//!
//! Values carry no positions. When a problem is reported, its place is looked up by key path.

mod chunks;
mod code;
mod deferred;
mod digest;
mod files;
mod json;
mod key_path;
mod kustomization;
mod list;
mod memo;
mod moment;
mod parallel;
mod parse;
mod placeholder;
mod preview;
mod problem;
mod quote;
mod scalar;
pub(crate) mod schema;
mod search;
mod sieve;
mod source;
mod spans;
mod tabs;
mod tree;
mod yaml;

pub(crate) use chunks::{Chunk, Chunks, Line, MAX_DOCUMENT_BYTES};
pub(crate) use code::Code;
pub(crate) use deferred::{CheckedObject, Deferrable, Deferred};
pub(crate) use digest::{Sha256, sha256};
pub(crate) use files::Input;
pub(crate) use json::{Json, JsonExt, JsonMap};
pub(crate) use key_path::{KeyPath, Step, differences};
pub(crate) use kustomization::{FileSet, Kustomization, PATCH_LISTS};
pub(crate) use memo::Memo;
pub(crate) use moment::Moment;
pub(crate) use parallel::{BATCH_BYTES, map_in_order};
pub(crate) use placeholder::{Placeholder, is_encrypted};
pub(crate) use preview::Previewed;
pub(crate) use problem::{
    Problem, Problems, Result, Severity, did_you_mean, is_within_slips, nearest,
};
pub(crate) use quote::{to_yaml, yaml_scalar};
pub(crate) use scalar::number_from_float;
pub(crate) use search::{Exclude, Search};
pub(crate) use sieve::Strays;
pub(crate) use source::{Place, Source};
pub(crate) use spans::{Origin, Tracer, Typed};
pub(crate) use tree::{Tree, folder_of, relative, resolved};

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

    pub(crate) fn api_version(&self) -> &str {
        self.value.text_at(&["apiVersion"])
    }

    pub(crate) fn kind(&self) -> &str {
        self.value.text_at(&["kind"])
    }

    pub(crate) fn name(&self) -> &str {
        self.value.text_at(&["metadata", "name"])
    }

    pub(crate) fn namespace(&self) -> &str {
        self.value.text_at(&["metadata", "namespace"])
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        let own = self
            .api_version()
            .rsplit_once('/')
            .map_or("", |(group, _)| group);
        self.kind() == kind && own == group
    }

    /// Such as "ConfigMap `plant/settings`".
    pub(crate) fn title(&self) -> String {
        match self.namespace() {
            "" => format!("{} `{}`", self.kind(), self.name()),
            namespace => format!("{} `{namespace}/{}`", self.kind(), self.name()),
        }
    }

    /// Each item of the list under `path`, as a document of its own.
    pub(crate) fn items(&self, path: impl Into<KeyPath>) -> Vec<Self> {
        let path = path.into();
        let count = path
            .find(&self.value)
            .map_or(0, |list| list.items_at(&[]).len());
        (0..count)
            .filter_map(|index| self.part(&path.index(index)))
            .collect()
    }

    /// Where all of it stands.
    pub(crate) fn place(&self) -> Place {
        self.origin.value(&KeyPath::ROOT)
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
            if let Some(file) = self.origin.included_file() {
                return problem.at(Place::new(
                    Source::new(file.to_string_lossy().into(), 1, text.clone()),
                    span,
                ));
            }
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
        // What a generator took from a file was typed there.
        let included = self
            .origin
            .included_file()
            .and_then(|file| Input::named(file).chunks().next());
        let origin = match included.and_then(|chunk| {
            chunk
                .and_then(|chunk| chunk.yaml(&mut Problems::default()))
                .ok()
        }) {
            Some(file) => file.origin,
            None => self.origin.of_text(source),
        };
        Ok(Self { value, origin })
    }
}

#[cfg(test)]
mod tests;
