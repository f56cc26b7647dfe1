//! The stage that decodes the body: it prunes and defaults it by its schema, and places it in its
//! namespace.
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/handlers/create.go`, up to the first call of admission.

mod defaults;
mod image;
pub(super) mod typed;
mod unstructured;

use super::write::{Passed, Write};
use crate::cel::names;
use crate::document::{
    Code, Document, Json, JsonExt, KeyPath, Problem, Problems, Result, number_from_float,
};
use crate::server::decision::Decision;
use crate::server::kinds::Kinds;
use crate::server::request::Operation;
use crate::server::schema::{Misfit, Schema};
use crate::server::served::{Definition, Served};

pub(super) fn run(write: &mut Write<'_>) -> Passed {
    if write.request.operation == Operation::Delete {
        return Ok(());
    }
    let body = Body {
        written: write.draft.manifest,
        served: &write.served,
        kinds: &write.cluster.kinds,
    };
    body.decode(&mut write.request.object.json, write.warnings)
        .map_err(Decision::Invalid)
}

/// An object as it was written, and what it is sent to.
pub(super) struct Body<'b> {
    pub(super) written: &'b Document,
    pub(super) served: &'b Served,
    pub(super) kinds: &'b Kinds,
}

impl Body<'_> {
    /// `object` is a copy of what was written.
    pub(super) fn decode(&self, object: &mut Json, warnings: &mut Problems) -> Result<()> {
        whole_floats_to_integers(object);
        let mut errors = Problems::default();
        for misfit in self.kinds.decode(self.served, object) {
            if misfit.is_unknown {
                warnings.push_once(self.unknown_field(misfit));
            } else {
                errors.push(self.unfit_value(misfit));
            }
        }
        let metadata = object.map_at(&["metadata"]);
        if self.served.is_namespaced {
            metadata.entry("namespace").or_insert("default".into());
        } else {
            metadata.remove("namespace");
        }
        errors.extend(self.name_problem());
        errors.or(())
    }

    fn unfit_value(&self, misfit: Misfit) -> Problem {
        self.written
            .error(Code::InvalidObject, &misfit.path, misfit.message)
            .help(misfit.help)
    }

    fn unknown_field(&self, misfit: Misfit) -> Problem {
        let message = format!(
            "{}: the server drops it or, as kubectl asks by default, refuses the object",
            misfit.message
        );
        Problem::warning(Code::UnknownField, message)
            .at(self.written.origin.key(&misfit.path))
            .help(misfit.help)
    }

    /// Only what no kind allows: the rules of each kind are validation, which is not a stage yet.
    fn name_problem(&self) -> Option<Problem> {
        let help = if self.lacks_name() {
            "give `metadata.name`".to_owned()
        } else {
            names::path_segment(self.written.name()).pop()?
        };
        let (path, message) = (["metadata", "name"], "the object has no valid name");
        Some(
            self.written
                .error(Code::InvalidObject, path, message)
                .help(help),
        )
    }

    /// A review is never stored, so it needs none.
    fn lacks_name(&self) -> bool {
        let needs_name = self.served.has_definition() && !self.served.kind.kind.ends_with("Review");
        let prefix = self.written.value.text_at(&["metadata", "generateName"]);
        needs_name && self.written.name().is_empty() && prefix.is_empty()
    }
}

impl Kinds {
    /// Prunes and defaults `object` by the schema of `served`. With no schema, only the metadata is
    /// touched.
    pub(crate) fn decode(&self, served: &Served, object: &mut Json) -> Vec<Misfit> {
        let built_in = self.profile.built_in;
        let schema = match &served.definition {
            Definition::BuiltIn(go_type) => {
                return typed::decode(object, go_type, &KeyPath::ROOT, built_in);
            }
            Definition::Custom(crd) => crd.schema(&served.resource.version),
            Definition::NamedInRule | Definition::Unnamed => None,
        };
        unstructured::decode(object, schema.unwrap_or(&Schema::open()), built_in)
    }
}

/// kubectl sends `2.0` as `2`.
fn whole_floats_to_integers(value: &mut Json) {
    match value {
        Json::Number(number) if number.is_f64() => {
            if let Some(float) = number.as_f64() {
                *value = number_from_float(float);
            }
        }
        Json::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Json::Object(map) => map.values_mut().for_each(whole_floats_to_integers),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::server::stages::testing::{create, created, manifest, pump, server};
    use crate::server::{Asking, Decision};

    fn is_invalid(manifest: &str) -> bool {
        matches!(
            create(&server(&[]), manifest, Asking::default()).decision,
            Decision::Invalid(_)
        )
    }

    #[test]
    fn an_object_needs_a_name_that_fits_in_a_url() {
        assert!(is_invalid(&pump("metadata: {name: ''}")));
        assert!(is_invalid(&pump("metadata: {name: a/b}")));
        assert!(!is_invalid(&pump("metadata: {name: '', generateName: a-}")));
    }

    #[test]
    fn only_a_namespaced_object_has_a_namespace() {
        let map = created("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
        assert_eq!(map["metadata"]["namespace"], "default");
        let node = created(&manifest("v1", "Node", "{}"));
        assert_eq!(node["metadata"].get("namespace"), None);
    }
}
