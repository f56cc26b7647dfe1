//! The stage that decodes the body: it prunes and defaults it by its schema, and places it in its
//! namespace.
//!
//! Follows `k8s.io/apiserver/pkg/endpoints/handlers/create.go`, up to the first call of admission.

mod defaults;
mod image;
pub(super) mod typed;
mod unstructured;

use super::write::{Depth, FieldValidation, Passed, Sending, Write};
use crate::cel::{go_quote, names};
use crate::document::{
    Code, Document, Json, JsonExt, KeyPath, Problem, Problems, Step, number_from_float,
};
use crate::server::field::Field;
use crate::server::kinds::Kinds;
use crate::server::request::Operation;
use crate::server::schema::{Misfit, Schema};
use crate::server::served::{Definition, Served};
use crate::server::status::{Reason, Refusal, Status};

pub(super) fn run<'s>(write: &mut Write<'s, '_>) -> Passed<'s> {
    let has_object = matches!(
        write.request.operation,
        Operation::Create | Operation::Update
    );
    if !has_object || write.draft.client.sending != Sending::Object {
        return Ok(());
    }
    let body = Body {
        written: write.draft.manifest,
        served: &write.served,
        kinds: &write.cluster.kinds,
    };
    // Validation says more of a name, where it runs.
    if let Some(problem) = body
        .name_problem()
        .filter(|_| write.asking.depth == Depth::PolicyOnly)
    {
        return Err(Refusal::of_problem(Reason::Invalid, problem).into());
    }
    decode_request(write).map_err(|(why, problems)| {
        let kind = &write.request.kind;
        let message = format!(
            "{0} in version {1:?} cannot be handled as a {0}: {why}",
            kind.kind, kind.version
        );
        Refusal {
            status: Status::new(Reason::BadRequest, message),
            problems,
        }
        .into()
    })
}

/// Decodes the request's object in place. An error is the server's text, and the same for a person.
pub(super) fn decode_request(write: &mut Write<'_, '_>) -> Result<(), (String, Problems)> {
    let body = Body {
        written: write.draft.manifest,
        served: &write.served,
        kinds: &write.cluster.kinds,
    };
    let misfits = body.decode(&mut write.request.object.json);
    let (unknown, unfit): (Vec<_>, Vec<_>) =
        misfits.into_iter().partition(|misfit| misfit.is_unknown);
    if let Some(first) = unfit.first() {
        let why = first.message.clone();
        return Err((
            why,
            unfit
                .into_iter()
                .map(|misfit| body.problem(misfit))
                .collect(),
        ));
    }
    let mut complaints: Vec<_> = unknown
        .iter()
        .map(|one| format!("unknown field {}", go_quote(&dotted(&one.path))))
        .collect();
    match write.draft.client.validation {
        Some(FieldValidation::Ignore) => {}
        Some(FieldValidation::Warn) | None => {
            write.outcome.warnings.extend(complaints);
            write
                .warnings
                .extend_once(unknown.into_iter().map(|misfit| body.dropped_field(misfit)));
        }
        Some(FieldValidation::Strict) => {
            let mut problems: Problems = unknown
                .into_iter()
                .map(|misfit| body.problem(misfit))
                .collect();
            for (complaint, problem) in repeated_keys(write) {
                complaints.push(complaint);
                problems.push(problem);
            }
            if !problems.is_empty() {
                return Err((
                    format!("strict decoding error: {}", complaints.join(", ")),
                    problems,
                ));
            }
        }
    }
    Ok(())
}

/// Only the parser sees a key twice, and it has left a warning in the manifest's own text.
pub(super) fn repeated_keys(write: &Write<'_, '_>) -> Vec<(String, Problem)> {
    let whole = write.draft.manifest.origin.extent();
    let mut found = Vec::new();
    for warning in write
        .warnings
        .iter()
        .filter(|one| one.code == Code::DuplicateKey)
    {
        if let Some(place) = warning.place.as_ref().filter(|place| whole.holds(place)) {
            let key = place.source().text()[place.span()].trim_matches(['"', '\'']);
            let error = Problem::error(Code::DuplicateKey, format!("duplicate key `{key}`"))
                .at(place.clone());
            found.push((
                format!("duplicate field {}", go_quote(key)),
                error.help("merge them into one"),
            ));
        }
    }
    found
}

/// As the server writes a path, with no quotes round a key that holds a dot.
fn dotted(path: &KeyPath) -> String {
    fn name(steps: &[Step], at: &Field<'_>) -> String {
        match steps {
            [] => at.name(),
            [Step::Key(key), rest @ ..] => name(rest, &at.child(key)),
            [Step::Index(index), rest @ ..] => name(rest, &at.index(*index)),
        }
    }
    name(path.steps(), &Field::Root)
}

/// An object as it was written, and what it is sent to.
pub(super) struct Body<'b> {
    pub(super) written: &'b Document,
    pub(super) served: &'b Served,
    pub(super) kinds: &'b Kinds,
}

impl Body<'_> {
    /// `object` is a copy of what was written.
    pub(super) fn decode(&self, object: &mut Json) -> Vec<Misfit> {
        whole_floats_to_integers(object);
        let misfits = self.kinds.decode(self.served, object);
        place_in_namespace(object, self.served);
        drop_repeated_owners(object);
        misfits
    }

    pub(super) fn problem(&self, misfit: Misfit) -> Problem {
        let origin = &self.written.origin;
        let (code, place) = if misfit.is_unknown {
            (Code::UnknownField, origin.key(&misfit.path))
        } else {
            (Code::InvalidObject, origin.value(&misfit.path))
        };
        Problem::error(code, misfit.message)
            .at(place)
            .help(misfit.help)
    }

    pub(super) fn dropped_field(&self, mut misfit: Misfit) -> Problem {
        misfit.message +=
            ": the server drops it or, as kubectl asks by default, refuses the object";
        self.problem(misfit).into_warning()
    }

    /// Only what no kind allows.
    pub(super) fn name_problem(&self) -> Option<Problem> {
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

    fn lacks_name(&self) -> bool {
        let needs_name = self.served.has_definition() && !self.served.is_review();
        let prefix = self.written.value.text_at(&["metadata", "generateName"]);
        needs_name && self.written.name().is_empty() && prefix.is_empty()
    }
}

impl Kinds {
    /// Prunes and defaults `object` by the schema of `served`. With no schema, only the metadata is
    /// touched.
    pub(crate) fn decode(&self, served: &Served, object: &mut Json) -> Vec<Misfit> {
        let built_in = self.profile.built_in;
        if let Definition::BuiltIn(go_type) = served.definition {
            return typed::decode(object, go_type, &KeyPath::ROOT, built_in);
        }
        unstructured::decode(
            object,
            served.custom_schema().unwrap_or(&Schema::open()),
            built_in,
        )
    }

    /// After an apply or a mutation. A custom resource is not pruned until it is stored, so validation sees its nulls.
    pub(super) fn fill_defaults(&self, served: &Served, object: &mut Json) -> Vec<Misfit> {
        if served.built_in_kind().is_some() {
            return self.decode(served, object);
        }
        if let Some(schema) = served.custom_schema() {
            unstructured::default(object, schema);
        }
        Vec::new()
    }
}

pub(super) fn place_in_namespace(object: &mut Json, served: &Served) {
    let metadata = object.map_at(&["metadata"]);
    if served.is_namespaced {
        metadata.entry("namespace").or_insert("default".into());
    } else {
        metadata.remove("namespace");
    }
}

fn drop_repeated_owners(object: &mut Json) {
    if let Some(Json::Array(owners)) = object.map_at(&["metadata"]).get_mut("ownerReferences") {
        let mut seen = std::collections::HashSet::new();
        owners.retain(|owner| seen.insert(owner.clone()));
    }
}

/// kubectl sends `2.0` as `2`.
pub(super) fn whole_floats_to_integers(value: &mut Json) {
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
