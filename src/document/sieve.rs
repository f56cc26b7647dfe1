//! Tells the Kubernetes objects in a repository from what lies beside them: charts, kustomizations, SOPS, other YAML.
//!
//! Whatever is not handed on is named: in a note, or in a warning where it could have changed the answer.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{
    Code, Document, FileSet, Input, Json, JsonExt, KeyPath, Kustomization, Problem, Problems,
    Result, Search, is_encrypted,
};

/// What becomes of a document that is no Kubernetes object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strays {
    Skip,
    Refuse,
}

impl Strays {
    /// A file that the user names is meant to hold objects. One that a search finds need not.
    pub(crate) fn refused_if_named(self, file: &Input) -> Self {
        if file.discovered { Self::Skip } else { self }
    }
}

impl Search {
    /// The files under `paths` that may hold whole objects.
    pub(crate) fn object_files(
        &self,
        paths: &[PathBuf],
        warnings: &mut Problems,
    ) -> Result<Vec<Input>> {
        let mut files = self.expand(paths, Input::is_manifest)?;
        let patches = patches_among(&files, warnings);
        files.retain(|file| {
            if !patches.is_empty()
                && file
                    .path
                    .canonicalize()
                    .is_ok_and(|path| patches.contains(&path))
            {
                self.skip("skipped, as a patch of a kustomization", &file.path);
                return false;
            }
            let Some(chart) = chart_of_template(file) else {
                return true;
            };
            warnings.push_once(unrendered(chart));
            false
        });
        Ok(files)
    }

    /// The objects in `file`. A bad document does not hide the problems of the others.
    pub(crate) fn objects_in(
        &self,
        file: &Input,
        strays: Strays,
        warnings: &mut Problems,
    ) -> Result<Vec<Document>> {
        let (mut objects, mut errors) = (Vec::new(), Problems::default());
        for chunk in file.chunks() {
            let documents = errors.keep(chunk.and_then(|chunk| chunk.manifests(warnings)));
            for document in documents.unwrap_or_default() {
                let sieved = self.object(document, strays.refused_if_named(file), warnings);
                objects.extend(errors.keep(sieved).flatten());
            }
        }
        errors.or(objects)
    }

    /// `document` as a reconciler would send it; `None` if it would not.
    pub(crate) fn object(
        &self,
        mut document: Document,
        strays: Strays,
        warnings: &mut Problems,
    ) -> Result<Option<Document>, Problem> {
        if Kustomization::of(&document).is_some() {
            self.skip("skipped, as a kustomization", document.origin.file());
            return Ok(None);
        }
        if is_encrypted(document.kind()) {
            let warning = Problem::warning(
                Code::Encrypted,
                "this document is encrypted whole, so it is not read",
            );
            warnings.push_once(
                warning
                    .at(document.origin.start())
                    .help("decrypt it first, or leave it out with `--exclude`"),
            );
            return Ok(None);
        }
        // A review that is typed by hand often lacks its version, and is the same in each.
        let has_version =
            !document.api_version().is_empty() || document.kind() == "AdmissionReview";
        if !document.kind().is_empty() && has_version {
            remove_sops_block(&mut document.value);
            return Ok(Some(document));
        }
        if document.value.at(&["items"]).is_array() && !document.api_version().is_empty() {
            let error = document.error(
                Code::NotAnObject,
                ["items"],
                "this list has no `kind`, so it seems to be cut short",
            );
            return Err(error.help("export it again; a whole one ends with `kind: List`"));
        }
        match (near_object(&document), strays) {
            (near, Strays::Refuse) => return Err(near.unwrap_or_else(|| no_object(&document))),
            (Some(near), Strays::Skip) => warnings.push_once(near.into_warning()),
            (None, Strays::Skip) => {
                self.skip("skipped, as no Kubernetes object", document.origin.file())
            }
        }
        Ok(None)
    }
}

/// Also warns of each kustomization whose build would differ from the files.
fn patches_among(files: &[Input], warnings: &mut Problems) -> BTreeSet<PathBuf> {
    let is_kustomization =
        |file: &&Input| Kustomization::is_file(&file.path) && file.can_be_read_twice();
    // What is wrong with these files is reported when they are read in their turn.
    let chunks = files
        .iter()
        .filter(is_kustomization)
        .flat_map(Input::chunks)
        .flatten();
    let documents: Vec<_> = chunks
        .flat_map(|chunk| chunk.yaml(&mut Problems::default()))
        .collect();
    let mut patches = BTreeSet::new();
    if documents.is_empty() {
        return patches;
    }
    let read = FileSet::of(files);
    for kustomization in documents.iter().filter_map(Kustomization::of) {
        warnings.extend_once(kustomization.difference(&read, |_, _| false));
        patches.extend(kustomization.patch_files());
    }
    patches
}

/// A file in `templates` with no `{{` is what Helm would make of it.
fn chart_of_template(file: &Input) -> Option<&Path> {
    let mut templates = file
        .path
        .ancestors()
        .filter(|folder| folder.ends_with("templates"));
    let chart = templates.find_map(|folder| {
        folder
            .parent()
            .filter(|chart| chart.join("Chart.yaml").is_file())
    })?;
    let bytes = std::fs::read(&file.path).ok()?;
    memchr::memmem::find(&bytes, b"{{").map(|_| chart)
}

fn unrendered(chart: &Path) -> Problem {
    let chart = if chart.as_os_str().is_empty() {
        Path::new(".")
    } else {
        chart
    }
    .display();
    Problem::warning(
        Code::NotBuilt,
        format!("the chart in `{chart}` is not rendered, so its templates are skipped"),
    )
    .help(format!(
        "give the output of `helm template {chart}` as `-`, or leave it out with `--exclude`"
    ))
}

/// Flux decrypts the object, and drops this block, before it applies it.
fn remove_sops_block(object: &mut Json) {
    if object.at(&["sops", "mac"]).is_string() {
        object.map_at(&[]).remove("sops");
    }
}

/// An error for what was surely meant to be an object.
fn near_object(document: &Document) -> Option<Problem> {
    if document.value.as_array().is_some_and(|items| {
        items.iter().any(|item| {
            item.get("apiVersion").or(item.get("kind")).is_some() && item.get("name").is_none()
        })
    }) {
        let error = document.error(
            Code::NotAnObject,
            KeyPath::ROOT,
            "this is an array of objects, which kubectl does not read",
        );
        return Some(error.help("give one document an item, as `jq -c '.[]'` does"));
    }
    let missing = if document.kind().is_empty() {
        "kind"
    } else {
        "apiVersion"
    };
    let has_either = !document.kind().is_empty() || !document.api_version().is_empty();
    let has_body = ["metadata", "spec", "request"]
        .iter()
        .filter(|key| document.value.at(&[key]).is_object())
        .count();
    (has_body + usize::from(has_either) >= 2).then(|| {
        let error = document.error(
            Code::NotAnObject,
            KeyPath::ROOT,
            format!("this object has no `{missing}`, so it is not read"),
        );
        error.help("give it `apiVersion` and `kind`, and check that no `---` cuts it in two")
    })
}

fn no_object(document: &Document) -> Problem {
    let error = document.error(
        Code::NotAnObject,
        KeyPath::ROOT,
        "this is not a Kubernetes object",
    );
    error.help("give it `apiVersion` and `kind`")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it is handed on, the warnings, and the notes.
    fn sieved(text: &str) -> (bool, usize, usize) {
        let (search, mut warnings) = (Search::default(), Problems::default());
        let document = Document::parse_all("a.yaml", text, &mut warnings)
            .unwrap()
            .remove(0);
        let object = search
            .object(document, Strays::Skip, &mut warnings)
            .unwrap();
        (
            object.is_some(),
            warnings.iter().len(),
            search.notes().len(),
        )
    }

    #[test]
    fn a_document_is_handed_on_or_warned_of_or_noted() {
        for (text, expected) in [
            ("{apiVersion: v1, kind: Secret}", (true, 0, 0)),
            (
                "{apiVersion: v1, Kind: Secret, metadata: {}}",
                (false, 1, 0),
            ),
            ("{metadata: {}, spec: {}}", (false, 1, 0)),
            ("[{apiVersion: v1, kind: Secret}]", (false, 1, 0)),
            ("{apiVersion: 'ENC[a]', kind: 'ENC[b]'}", (false, 1, 0)),
            ("{apiVersion: v2, name: chart}", (false, 0, 1)),
            ("[{op: add, path: /a}]", (false, 0, 1)),
            (
                "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}",
                (false, 0, 1),
            ),
        ] {
            assert_eq!(sieved(text), expected, "{text}");
        }
    }
}
