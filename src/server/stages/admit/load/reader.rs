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

const GROUP: &str = "admissionregistration.k8s.io/";

/// One of the four kinds that are read.
pub(super) struct Kind {
    pub(super) name: &'static str,
    go_type: &'static str,
    pub(super) is_mutating: bool,
    pub(super) is_binding: bool,
}

pub(super) const KINDS: [Kind; 4] = [
    Kind {
        name: "ValidatingAdmissionPolicy",
        go_type: "admissionregistration.v1.ValidatingAdmissionPolicy",
        is_mutating: false,
        is_binding: false,
    },
    Kind {
        name: "ValidatingAdmissionPolicyBinding",
        go_type: "admissionregistration.v1.ValidatingAdmissionPolicyBinding",
        is_mutating: false,
        is_binding: true,
    },
    Kind {
        name: "MutatingAdmissionPolicy",
        go_type: "admissionregistration.v1beta1.MutatingAdmissionPolicy",
        is_mutating: true,
        is_binding: false,
    },
    Kind {
        name: "MutatingAdmissionPolicyBinding",
        go_type: "admissionregistration.v1beta1.MutatingAdmissionPolicyBinding",
        is_mutating: true,
        is_binding: true,
    },
];

impl Kind {
    /// They all have the same fields.
    fn versions(&self) -> &'static [&'static str] {
        if self.is_mutating {
            &["v1", "v1beta1", "v1alpha1"]
        } else {
            &["v1"]
        }
    }
}

/// Collects everything that is wrong with one document.
pub(super) struct Reader<'r> {
    pub(super) profile: &'r Profile,
    pub(super) kind: &'r Kind,
    pub(super) document: &'r Document,
    pub(super) errors: &'r mut Problems,
}

impl Reader<'_> {
    /// The table of fields finds what k8s-openapi would drop in silence. A mutating kind is read as its validating twin,
    /// whose fields it mostly shares.
    pub(super) fn typed<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut value = self.document.value.clone();
        let versions = self.kind.versions();
        let version = value.text_at(&["apiVersion"]).strip_prefix(GROUP);
        if !version.is_some_and(|version| versions.contains(&version)) {
            self.invalid(
                &["apiVersion"].into(),
                format!("use `{GROUP}{}`", versions[0]),
            );
            return None;
        }
        let misfits = typed::decode(
            &mut value,
            self.kind.go_type,
            &KeyPath::ROOT,
            self.profile.built_in,
        );
        let is_readable = misfits.iter().all(|misfit| misfit.is_unknown);
        for misfit in misfits {
            self.refuse_misfit(misfit);
        }
        if !is_readable {
            return None;
        }
        // The server ignores the status on a write.
        value
            .map_at(&[])
            .retain(|key, _| key == "metadata" || key == "spec");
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
