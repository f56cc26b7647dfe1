//! From manifest to request. The server admits an object as it has prepared it, not as it was typed.

mod custom;
mod defaults;
mod lifecycle;
mod mutators;
mod plural;
mod pods;
mod scale;
mod services;

pub(super) use lifecycle::complete_namespace;
pub(super) use mutators::Mutator;
pub(crate) use plural::NamedInRules;

use super::kinds::Definition;
use super::{Cluster, GroupVersionKind, Operation, Request, Served, User, fields};
use crate::cel::names;
use crate::document::{Document, Json, JsonExt, KeyPath, Problem, Problems, Result, did_you_mean, number_from_float};

/// A request as a person describes it.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    /// For a delete, the stored object.
    pub(crate) manifest: &'a Document,
    /// The stored object; for a subresource, its parent.
    pub(crate) old: Option<&'a Document>,
    pub(crate) operation: Operation,
    pub(crate) subresource: &'a str,
    pub(crate) user: &'a User,
}

impl Draft<'_> {
    pub(crate) fn prepare(
        self,
        cluster: &Cluster,
        rules: &dyn NamedInRules,
        warnings: &mut Problems,
    ) -> Result<Request> {
        let target = self.old.unwrap_or(self.manifest);
        let parent =
            cluster.resolve(&kind_of(target)?, rules).map_err(|why| why.at(target.origin.value(&["kind"].into())))?;
        if let Some(meant) = cluster.kinds.near_miss(&parent) {
            let message = format!("no given CRD has the kind `{}` in `{}`", parent.kind.kind, parent.kind.group);
            let warning = Problem::warning(message).at(target.origin.value(&["apiVersion"].into()));
            warnings.push_once(warning.help(format!("did you mean `{meant}`?")));
        }
        let served = self.endpoint(cluster, &parent)?;
        let (object, old_object) = match (self.operation, self.old) {
            (Operation::Delete, _) => (Json::Null, stored(target, &parent, warnings)?),
            (Operation::Update, Some(old)) => {
                self.update(&stored(old, &parent, warnings)?, &parent, &served, warnings)?
            }
            (Operation::Update, None) => {
                let error = self.manifest.error(KeyPath::ROOT, "an update needs the stored object");
                return Err(error.help("give it with `--old`, or as `oldObject` in a suite").into());
            }
            _ => (self.create(cluster, &served, warnings)?, Json::Null),
        };
        let metadata =
            |key| if object.is_null() { &old_object } else { &object }.text_at(&["metadata", key]).to_owned();
        let mut request = Request {
            uid: lifecycle::UID.to_owned(),
            name: metadata("name"),
            namespace: metadata(if served.resource.is("", "namespaces") { "name" } else { "namespace" }),
            kind: served.kind,
            resource: served.resource,
            subresource: self.subresource.to_owned(),
            operation: self.operation,
            user: self.user.clone(),
            options: self.operation.plain_options(),
            is_from_manifest: true,
            ..Request::default()
        };
        (request.object, request.old_object) = (object.into(), old_object.into());
        mutators::refuse_if_mutated(cluster, &request).map_err(|why| why.at(self.manifest.origin.start()))?;
        Ok(request)
    }

    /// The resource or subresource that takes the manifest.
    fn endpoint(self, cluster: &Cluster, parent: &Served) -> Result<Served, Problem> {
        let sent = kind_of(self.manifest)?;
        let offered =
            cluster.kinds.of_resource(&parent.resource.unversioned()).iter().filter(|s| s.resource == parent.resource);
        let served = match offered.clone().find(|served| served.subresource == self.subresource) {
            Some(served) => served.clone(),
            None if self.subresource == "scale" && matches!(parent.definition, Definition::Unknown) => {
                Served { kind: GroupVersionKind::new("autoscaling/v1", "Scale"), ..parent.clone() }
            }
            None if matches!(parent.definition, Definition::Unknown) => parent.clone(),
            None => {
                let names: Vec<_> = offered.map(|served| served.subresource).filter(|name| !name.is_empty()).collect();
                let message = format!("`{}` has no subresource `{}`", parent.resource.unversioned(), self.subresource);
                return Err(Problem::error(message).help(did_you_mean(self.subresource, &names)));
            }
        };
        if sent != served.kind && self.operation != Operation::Delete {
            let (version, kind) = (served.kind.api_version(), &served.kind.kind);
            let message = format!("this request takes `{version} {kind}`, not `{} {}`", sent.api_version(), sent.kind);
            return Err(self
                .manifest
                .error(["kind"], message)
                .help("check the kind, and any stored object or subresource"));
        }
        Ok(served)
    }

    fn create(self, cluster: &Cluster, served: &Served, warnings: &mut Problems) -> Result<Json> {
        let mut object = decoded(self.manifest, served, warnings)?;
        if self.subresource.is_empty() {
            lifecycle::on_create(&mut object, &self.manifest.value, served, cluster);
        }
        Ok(object)
    }

    /// The new object and the old.
    fn update(self, stored: &Json, parent: &Served, served: &Served, warnings: &mut Problems) -> Result<(Json, Json)> {
        let mut sent = decoded(self.manifest, served, warnings)?;
        let identity = |object: &Json| ["namespace", "name"].map(|key| object.text_at(&["metadata", key]).to_owned());
        if identity(&sent) != identity(stored) {
            let [sent, stored] =
                [&sent, stored].map(|object| identity(object).join("/").trim_start_matches('/').to_owned());
            let message = format!("the manifest names `{sent}` and the stored object `{stored}`");
            return Err(self
                .manifest
                .error(["metadata", "name"], message)
                .help("an update keeps its namespace and name")
                .into());
        }
        if self.subresource == "scale" {
            return Ok(scale::update(&sent, stored, parent));
        }
        lifecycle::on_update(&mut sent, stored, served, self.subresource);
        Ok((sent, stored.clone()))
    }
}

pub(super) fn kind_of(document: &Document) -> Result<GroupVersionKind, Problem> {
    match (document.value.text_at(&["apiVersion"]), document.kind()) {
        ("", _) | (_, "") => Err(document
            .error(KeyPath::ROOT, "this is neither a Kubernetes object nor an AdmissionReview")
            .help(match document.value {
                Json::Array(_) => "give one document an item, as `jq -c '.[]'` does",
                _ => "give it `apiVersion` and `kind`",
            })),
        (api_version, kind) => Ok(GroupVersionKind::new(api_version, kind)),
    }
}

/// An object that exists. One typed by hand gets what the server would have added; its status stays.
pub(super) fn stored(document: &Document, served: &Served, warnings: &mut Problems) -> Result<Json> {
    let mut object = decoded(document, served, warnings)?;
    lifecycle::as_stored(&mut object, served, document.value.get("status").is_some());
    Ok(object)
}

impl Served {
    /// Prunes and defaults `object` by its schema.
    pub(crate) fn decode(&self, object: &mut Json) -> Vec<fields::Misfit> {
        match &self.definition {
            Definition::BuiltIn(type_name) => fields::decode(object, type_name, &KeyPath::ROOT, defaults::finish),
            Definition::Custom(crd) => custom::decode(object, crd.version(&self.resource.version)),
            Definition::Unknown => custom::decode(object, &Json::Null),
        }
    }
}

/// Pruned, defaulted and placed in its namespace.
fn decoded(document: &Document, served: &Served, warnings: &mut Problems) -> Result<Json> {
    let mut object = document.value.clone();
    whole_floats_to_integers(&mut object);
    let mut errors = Problems::default();
    for misfit in served.decode(&mut object) {
        if misfit.is_unknown {
            let message =
                format!("{}: the server drops it or, as kubectl asks by default, refuses the object", misfit.message);
            warnings.push_once(Problem::warning(message).at(document.origin.key(&misfit.path)).help(misfit.help));
        } else {
            errors.push(document.error(&misfit.path, misfit.message).help(misfit.help));
        }
    }
    let metadata = object.map_at(&["metadata"]);
    if served.is_namespaced {
        metadata.entry("namespace").or_insert("default".into());
    } else {
        metadata.remove("namespace");
    }
    errors.extend(name_problem(document, served));
    errors.or(object)
}

/// Only what no kind allows: the rules of each kind are validation, which comes before the policy.
fn name_problem(document: &Document, served: &Served) -> Option<Problem> {
    let is_named = !document.name().is_empty() || !document.value.text_at(&["metadata", "generateName"]).is_empty();
    let needs_name = !matches!(served.definition, Definition::Unknown) && !served.kind.kind.ends_with("Review");
    let why = if needs_name && !is_named {
        "give `metadata.name`".to_owned()
    } else {
        names::path_segment(document.name()).pop()?
    };
    Some(document.error(["metadata", "name"], "the object has no valid name").help(why))
}

/// kubectl sends `2.0` as `2`.
fn whole_floats_to_integers(value: &mut Json) {
    match value {
        Json::Number(number) if number.is_f64() => *value = number_from_float(number.as_f64().unwrap_or_default()),
        Json::Array(items) => items.iter_mut().for_each(whole_floats_to_integers),
        Json::Object(map) => map.values_mut().for_each(whole_floats_to_integers),
        _ => {}
    }
}

/// Sets each field of `defaults` that `object` lacks, at any depth.
fn fill(object: &mut Json, defaults: Json) {
    let (Json::Object(map), Json::Object(defaults)) = (object, defaults) else { return };
    for (key, default) in defaults {
        match map.get_mut(&key) {
            Some(present) if !present.is_null() => fill(present, default),
            _ if default.is_null() => {}
            _ => drop(map.insert(key, default)),
        }
    }
}

/// The items of the list at `pointer`, to change in place.
fn items_mut<'j>(object: &'j mut Json, pointer: &str) -> &'j mut [Json] {
    object.pointer_mut(pointer).and_then(Json::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}
