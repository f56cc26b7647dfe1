//! Values that stand inside a Flux HelmRelease or an Argo CD Application.

use std::collections::BTreeSet;

use super::ROOT_KEY;
use crate::document::{Code, Document, Json, JsonExt, KeyPath, Place, Problem, Problems, Result};

const PASS_A_FILE: &str = "pass the values themselves, in the order that they apply: the output of `helm get values`, or each file with `-f`";
const PASS_FLAGS: &str = "move them into `valuesObject`, or pass the values as a file with `-f` and each of these \
                          with `--set` or `--set-file`";

/// The namespace that a carrier installs its release in.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub(crate) namespace: String,
    pub(crate) place: Place,
}

/// One Helm release, as a reconciler's object describes it.
struct Carried {
    /// The same for an object and for a patch of it.
    name: String,
    values: Option<Document>,
    destination: Option<Destination>,
    unfollowed: Problems,
}

enum Entry {
    Plain(Document),
    Carried(Carried),
}

/// Replaces each carrier by its values. Other releases and other objects in its file are left out.
pub(super) fn unpack(
    documents: Vec<Document>,
    warnings: &mut Problems,
) -> Result<(Vec<Document>, Option<Destination>)> {
    let (mut entries, mut errors, mut files) = (Vec::new(), Problems::default(), BTreeSet::new());
    let mut flat = Vec::new();
    for document in documents {
        // As `kubectl get -o yaml` prints them. Plain values may have a `kind` too, but no `apiVersion` beside it.
        if document.value.get("apiVersion").is_some() {
            document.flatten_into(&mut flat)
        } else {
            flat.push(document)
        }
    }
    for document in flat {
        let carried = match (
            document.value.text_at(&["apiVersion"]).split('/').next(),
            document.kind(),
        ) {
            (Some("helm.toolkit.fluxcd.io"), "HelmRelease") => Ok(vec![helm_release(&document)]),
            (Some("argoproj.io"), "Application") => application(&document, warnings),
            (Some("argoproj.io"), "ApplicationSet") => Err(document
                .error(
                    Code::UnfollowedValues,
                    ["kind"],
                    "an ApplicationSet is a template",
                )
                .help(PASS_A_FILE)
                .into()),
            _ => {
                entries.push(Entry::Plain(document));
                continue;
            }
        };
        files.insert(document.origin.file().to_owned());
        entries.extend(
            errors
                .keep(carried)
                .into_iter()
                .flatten()
                .map(Entry::Carried),
        );
    }
    let ours = errors.keep(our_release(&entries)).flatten();
    let (mut layers, mut destination) = (Vec::new(), None);
    for entry in entries {
        match entry {
            Entry::Plain(object)
                if files.contains(object.origin.file()) && !object.kind().is_empty() => {}
            Entry::Plain(values) => layers.push(values),
            Entry::Carried(carried) if ours.as_ref().is_some_and(|name| *name != carried.name) => {}
            Entry::Carried(carried) => {
                errors.extend(carried.unfollowed);
                layers.extend(carried.values);
                destination = carried.destination.or(destination);
            }
        }
    }
    errors.or((layers, destination))
}

/// The one release that sets our key, or else the only release.
fn our_release(entries: &[Entry]) -> Result<Option<String>, Problem> {
    let all = entries.iter().filter_map(|entry| {
        if let Entry::Carried(one) = entry {
            Some(one)
        } else {
            None
        }
    });
    let sets_ours = |one: &&Carried| {
        one.values
            .as_ref()
            .is_some_and(|values| values.value.get(ROOT_KEY).is_some())
    };
    let any_does = all.clone().any(|one| sets_ours(&one));
    let names: BTreeSet<_> = all
        .filter(|one| !any_does || sets_ours(one))
        .map(|one| one.name.as_str())
        .collect();
    if names.len() <= 1 {
        return Ok(names.first().map(|name| (*name).to_owned()));
    }
    let listed = names.into_iter().collect::<Vec<_>>().join(", ");
    Err(Problem::error(
        Code::SeveralReleases,
        format!("the values hold several releases, and it is unclear which is meant: {listed}"),
    )
    .help(format!("pass only the one that sets `{ROOT_KEY}`")))
}

fn helm_release(release: &Document) -> Carried {
    let (spec, chart) = (
        KeyPath::from(["spec"]),
        KeyPath::from(["spec", "chart", "spec"]),
    );
    let elsewhere = [
        spec.key("valuesFrom"),
        chart.key("valuesFiles"),
        chart.key("valuesFile"),
    ];
    Carried {
        name: format!("HelmRelease `{}`", release.name()),
        values: release.part(&spec.key("values")),
        destination: destination(
            release,
            [
                spec.key("targetNamespace"),
                ["metadata", "namespace"].into(),
            ],
        ),
        unfollowed: elsewhere
            .iter()
            .filter_map(|path| unfollowed(release, path, PASS_A_FILE))
            .collect(),
    }
}

fn application(application: &Document, warnings: &mut Problems) -> Result<Vec<Carried>> {
    let spec = KeyPath::from(["spec"]);
    // Argo CD ignores `source` when there are `sources`.
    let sources = match application.value.items_at(&["spec", "sources"]).len() {
        0 => vec![spec.key("source")],
        count => (0..count)
            .map(|index| spec.key("sources").index(index))
            .collect(),
    };
    let with_helm = |source: &&KeyPath| {
        sources.len() == 1 || source.key("helm").find(&application.value).is_some()
    };
    sources
        .iter()
        .filter(with_helm)
        .map(|source| helm_source(application, source, warnings))
        .collect()
}

fn helm_source(
    application: &Document,
    source: &KeyPath,
    warnings: &mut Problems,
) -> Result<Carried> {
    let helm = source.key("helm");
    let part = |key| {
        application
            .part(&helm.key(key))
            .filter(|part| !part.value.is_null())
    };
    let values = match (part("valuesObject"), part("values")) {
        (Some(object), Some(text)) => {
            let warning = Problem::warning(
                Code::UnusedInput,
                "Argo CD ignores `values` when there is a `valuesObject`",
            );
            warnings.push(
                warning
                    .at(text.origin.key(&KeyPath::ROOT))
                    .help("merge the two"),
            );
            Some(object)
        }
        (None, Some(text)) => Some(text.parse_text(warnings)?),
        (object, None) => object,
    };
    let elsewhere = [
        ("valueFiles", PASS_A_FILE),
        ("parameters", PASS_FLAGS),
        ("fileParameters", PASS_FLAGS),
    ];
    Ok(Carried {
        name: format!("`{source}` of Application `{}`", application.name()),
        values,
        destination: destination(
            application,
            [
                helm.key("namespace"),
                ["spec", "destination", "namespace"].into(),
            ],
        ),
        unfollowed: elsewhere
            .iter()
            .filter_map(|(key, help)| unfollowed(application, &helm.key(key), help))
            .collect(),
    })
}

/// The first of `paths` that is set.
fn destination(carrier: &Document, paths: [KeyPath; 2]) -> Option<Destination> {
    paths.iter().find_map(|path| {
        let namespace = path
            .find(&carrier.value)?
            .as_str()
            .filter(|name| !name.is_empty())?;
        Some(Destination {
            namespace: namespace.to_owned(),
            place: carrier.origin.value(path),
        })
    })
}

fn unfollowed(carrier: &Document, path: &KeyPath, help: &str) -> Option<Problem> {
    path.find(&carrier.value)
        .filter(|found| !found.is_null() && **found != Json::Array(Vec::new()))?;
    Some(
        carrier
            .error(
                Code::UnfollowedValues,
                path,
                format!("`{path}` adds values that dcs-gitops cannot follow"),
            )
            .help(help),
    )
}
