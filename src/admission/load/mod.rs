//! Reads policies and bindings, and refuses what the server would refuse to store.

mod binding;
mod criteria;
mod policy;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;

use super::{Policies, Policy};
use crate::cel::names;
use crate::document::{Document, JsonExt, KeyPath, Problem, Problems, Result, did_you_mean};
use crate::kubernetes::{KubeVersion, fields};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const POLICY: &str = "ValidatingAdmissionPolicy";
const BINDING: &str = "ValidatingAdmissionPolicyBinding";

impl Policies {
    /// Whether `load` reads the document, if only to refuse a misspelt kind.
    pub(crate) fn reads(document: &Document) -> bool {
        let kind = document.kind().to_lowercase();
        [POLICY, BINDING]
            .iter()
            .any(|known| strsim::damerau_levenshtein(&kind[..kind.floor_char_boundary(64)], &known.to_lowercase()) <= 3)
    }

    /// Other kinds among `documents` are skipped.
    pub(crate) fn load(documents: &[Document], version: KubeVersion, warnings: &mut Problems) -> Result<Self> {
        let mut errors = Problems::default();
        let (mut policies, mut bindings, mut seen) = (BTreeMap::<_, Policy>::new(), BTreeMap::new(), BTreeMap::new());
        for document in documents.iter().filter(|document| Self::reads(document)) {
            if let Some(first) = seen.insert((document.kind(), document.name()), document) {
                errors.extend(conflict(first, document));
            }
            let mut reader = Reader { document, errors: &mut errors };
            match document.kind() {
                POLICY => policies.extend(reader.policy(version).map(|policy| (policy.name.clone(), policy))),
                BINDING => bindings.extend(reader.binding().map(|found| (document.name(), (found, document)))),
                other => reader.invalid(&["kind"].into(), did_you_mean(other, &[POLICY, BINDING])),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        for ((policy_name, binding), document) in bindings.into_values() {
            match policies.get_mut(&policy_name) {
                Some(policy) => policy.bindings.push(binding),
                None => warnings.push(
                    Problem::warning(format!(
                        "binding `{}` names the policy `{policy_name}`, which is not given",
                        binding.name
                    ))
                    .at(document.origin.value(&["spec", "policyName"].into()))
                    .help(did_you_mean(&policy_name, &policies.keys().map(String::as_str).collect::<Vec<_>>())),
                ),
            }
        }
        for policy in policies.values().filter(|policy| policy.bindings.is_empty()) {
            let warning = Problem::warning(format!("policy `{}` has no binding, so it does nothing", policy.name));
            warnings
                .push(warning.at(policy.origin.value(&["metadata", "name"].into())).help(format!("add a {BINDING}")));
        }
        warnings.extend(policies.values().flat_map(criteria::absent_resources));
        Ok(Self(policies.into_values().collect()))
    }
}

fn conflict(first: &Document, second: &Document) -> Option<Problem> {
    (first.value.at(&["spec"]) != second.value.at(&["spec"]) && !first.name().is_empty()).then(|| {
        second
            .error(
                ["metadata", "name"],
                format!("{} `{}` is given twice, with different specs", first.kind(), first.name()),
            )
            .help(format!("the other is at {}; a cluster can hold only one", first.origin.start()))
    })
}

/// Collects everything that is wrong with one document.
struct Reader<'r> {
    document: &'r Document,
    errors: &'r mut Problems,
}

impl Reader<'_> {
    /// The table of fields finds what k8s-openapi would drop in silence.
    fn typed<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut value = self.document.value.clone();
        if value.text_at(&["apiVersion"]) != API_VERSION {
            self.invalid(&["apiVersion"].into(), format!("use `{API_VERSION}`"));
            return None;
        }
        let type_name = format!("admissionregistration.v1.{}", self.document.kind());
        let misfits = fields::decode(&mut value, &type_name, &KeyPath::ROOT, |_, _| {});
        let is_readable = misfits.iter().all(|misfit| misfit.is_unknown);
        for misfit in misfits {
            let origin = &self.document.origin;
            let place = if misfit.is_unknown { origin.key(&misfit.path) } else { origin.value(&misfit.path) };
            self.errors.push(Problem::error(misfit.message).at(place).help(misfit.help));
        }
        value.map_at(&[]).remove("status");
        let unreadable =
            |error| self.document.error(KeyPath::ROOT, format!("cannot read this {}: {error}", self.document.kind()));
        self.errors.keep(is_readable.then(|| serde_json::from_value(value))?.map_err(unreadable))
    }

    fn invalid(&mut self, path: &KeyPath, help: impl Into<String>) {
        self.errors.push(self.document.error(path, format!("`{path}` is invalid")).help(help));
    }

    fn complain(&mut self, path: &KeyPath, complaints: Vec<String>) {
        complaints.into_iter().for_each(|why| self.invalid(path, why));
    }

    /// Gives `is_present` back.
    fn require(&mut self, path: &KeyPath, is_present: bool) -> bool {
        if !is_present {
            self.errors.push(self.document.error(path, format!("`{path}` is required")).help("add it, and not empty"));
        }
        is_present
    }

    fn require_valid(&mut self, path: &KeyPath, text: &str, complaints: fn(&str) -> Vec<String>) {
        if self.require(path, !text.is_empty()) {
            self.complain(path, complaints(text));
        }
    }

    /// The position of `given` among `allowed`; the first when it is absent.
    fn choose(&mut self, path: &KeyPath, given: Option<&str>, allowed: &[&str]) -> usize {
        let position = given.map_or(Some(0), |given| allowed.iter().position(|one| *one == given));
        position.unwrap_or_else(|| {
            let given = given.unwrap_or_default();
            self.errors.push(
                self.document.error(path, format!("`{path}` cannot be `{given}`")).help(did_you_mean(given, allowed)),
            );
            0
        })
    }

    /// `field` is the key inside each entry, if they are maps.
    fn refuse_duplicates<'t>(&mut self, list: &KeyPath, field: Option<&str>, texts: impl Iterator<Item = &'t String>) {
        let mut seen = std::collections::HashSet::new();
        for (index, text) in texts.enumerate().filter(|(_, text)| !seen.insert(*text)) {
            let path = field.map_or(list.index(index), |field| list.index(index).key(field));
            self.invalid(&path, format!("`{text}` is listed twice"));
        }
    }

    fn name(&mut self, metadata: &ObjectMeta) -> String {
        let path = KeyPath::from(["metadata"]);
        let generated = metadata.generate_name.as_ref().map(|prefix| format!("{prefix}xxxxx"));
        let name = metadata.name.clone().or(generated).unwrap_or_default();
        self.require_valid(&path.key("name"), &name, names::dns_subdomain);
        for (key, value) in metadata.labels.iter().flatten() {
            self.complain(
                &path.key("labels").key(key),
                [names::qualified_name(key), names::label_value(value)].concat(),
            );
        }
        for key in metadata.annotations.iter().flat_map(BTreeMap::keys) {
            self.complain(&path.key("annotations").key(key), names::qualified_name(&key.to_lowercase()));
        }
        for (index, finalizer) in metadata.finalizers.iter().flatten().enumerate() {
            self.complain(&path.key("finalizers").index(index), names::qualified_name(finalizer));
        }
        name
    }
}
