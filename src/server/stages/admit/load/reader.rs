//! What the checks of a policy and of a binding share.
//!
//! Follows `k8s.io/kubernetes/pkg/apis/admissionregistration/validation/validation.go`.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;

use crate::cel::names;
use crate::document::{Code, Document, JsonExt, KeyPath, Problem, Problems, did_you_mean};
use crate::server::profile::Profile;
use crate::server::schema::Misfit;
use crate::server::stages::decode::typed;
use crate::server::stand_ins::NAME_SUFFIX;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

/// Collects everything that is wrong with one document.
pub(super) struct Reader<'r> {
    pub(super) profile: &'r Profile,
    pub(super) document: &'r Document,
    pub(super) errors: &'r mut Problems,
}

impl Reader<'_> {
    /// The table of fields finds what k8s-openapi would drop in silence.
    pub(super) fn typed<T: DeserializeOwned>(&mut self, go_type: &'static str) -> Option<T> {
        let mut value = self.document.value.clone();
        if value.text_at(&["apiVersion"]) != API_VERSION {
            self.invalid(&["apiVersion"].into(), format!("use `{API_VERSION}`"));
            return None;
        }
        let misfits = typed::decode(&mut value, go_type, &KeyPath::ROOT, self.profile.built_in);
        let is_readable = misfits.iter().all(|misfit| misfit.is_unknown);
        for misfit in misfits {
            self.refuse_misfit(misfit);
        }
        if !is_readable {
            return None;
        }
        // The server ignores it on a write.
        value.map_at(&[]).remove("status");
        let typed = serde_json::from_value(value).map_err(|error| {
            let message = format!("cannot read this {}: {error}", self.document.kind());
            self.document
                .error(Code::InvalidPolicy, KeyPath::ROOT, message)
        });
        self.errors.keep(typed)
    }

    fn refuse_misfit(&mut self, misfit: Misfit) {
        let origin = &self.document.origin;
        let place = if misfit.is_unknown {
            origin.key(&misfit.path)
        } else {
            origin.value(&misfit.path)
        };
        let error = Problem::error(Code::InvalidPolicy, misfit.message);
        self.errors.push(error.at(place).help(misfit.help));
    }

    pub(super) fn invalid(&mut self, path: &KeyPath, help: impl Into<String>) {
        self.errors.push(
            self.document
                .error(Code::InvalidPolicy, path, format!("`{path}` is invalid"))
                .help(help),
        );
    }

    pub(super) fn complain(&mut self, path: &KeyPath, complaints: Vec<String>) {
        for why in complaints {
            self.invalid(path, why);
        }
    }

    /// Gives `is_present` back.
    pub(super) fn require(&mut self, path: &KeyPath, is_present: bool) -> bool {
        if !is_present {
            self.errors.push(
                self.document
                    .error(Code::InvalidPolicy, path, format!("`{path}` is required"))
                    .help("add it, and not empty"),
            );
        }
        is_present
    }

    pub(super) fn require_valid(
        &mut self,
        path: &KeyPath,
        text: &str,
        complaints: fn(&str) -> Vec<String>,
    ) {
        if self.require(path, !text.is_empty()) {
            self.complain(path, complaints(text));
        }
    }

    /// What `given` means, by `allowed`. The first is the default, and stands in after an error.
    pub(super) fn choose<T: Copy, const N: usize>(
        &mut self,
        path: &KeyPath,
        given: Option<&str>,
        allowed: [(&str, T); N],
    ) -> T {
        let (default_name, default) = allowed[0];
        let given = given.unwrap_or(default_name);
        if let Some((_, meaning)) = allowed.iter().find(|(name, _)| *name == given) {
            return *meaning;
        }
        let error = self.document.error(
            Code::InvalidPolicy,
            path,
            format!("`{path}` cannot be `{given}`"),
        );
        self.errors
            .push(error.help(did_you_mean(given, &allowed.map(|(name, _)| name))));
        default
    }

    /// `field` is the key inside each entry, if they are maps.
    pub(super) fn refuse_duplicates<'t>(
        &mut self,
        list: &KeyPath,
        field: Option<&str>,
        texts: impl Iterator<Item = &'t String>,
    ) {
        let mut seen = HashSet::new();
        for (index, text) in texts.enumerate().filter(|(_, text)| !seen.insert(*text)) {
            let path = field.map_or(list.index(index), |field| list.index(index).key(field));
            self.invalid(&path, format!("`{text}` is listed twice"));
        }
    }

    /// The name, once all of the metadata is checked.
    pub(super) fn name(&mut self, metadata: &ObjectMeta) -> String {
        let path = KeyPath::from(["metadata"]);
        let generated = metadata
            .generate_name
            .as_ref()
            .map(|prefix| format!("{prefix}{NAME_SUFFIX}"));
        let name = metadata.name.clone().or(generated).unwrap_or_default();
        self.require_valid(&path.key("name"), &name, names::dns_subdomain);
        for (key, value) in metadata.labels.iter().flatten() {
            self.complain(
                &path.key("labels").key(key),
                [names::qualified_name(key), names::label_value(value)].concat(),
            );
        }
        for key in metadata.annotations.iter().flat_map(BTreeMap::keys) {
            self.complain(
                &path.key("annotations").key(key),
                names::qualified_name(&key.to_lowercase()),
            );
        }
        for (index, finalizer) in metadata.finalizers.iter().flatten().enumerate() {
            self.complain(
                &path.key("finalizers").index(index),
                names::qualified_name(finalizer),
            );
        }
        name
    }
}
