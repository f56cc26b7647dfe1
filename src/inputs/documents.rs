//! Reads what `--crds`, `--policy` and `--state` give. Each object is used, or named as skipped.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::document::{Code, Document, Input, JsonExt, Problem, Problems, Result, Search, Strays};
use crate::server::Crd;
use crate::server::admit::Policies;

/// Files and folders, and documents that are already read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Documents {
    pub(crate) paths: Vec<PathBuf>,
    /// `Some`, even of nothing, counts as given.
    pub(crate) inline: Option<Vec<Document>>,
}

/// What some documents are given for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Crds,
    Policies,
    /// What the cluster holds.
    State,
}

impl From<Vec<PathBuf>> for Documents {
    fn from(paths: Vec<PathBuf>) -> Self {
        Self {
            paths,
            inline: None,
        }
    }
}

impl Documents {
    pub(crate) fn is_given(&self) -> bool {
        !self.paths.is_empty() || self.inline.is_some()
    }

    /// Every object, whatever its kind. A bad file does not hide the problems of the others.
    pub(crate) fn read(
        &self,
        purpose: Purpose,
        search: &Search,
        warnings: &mut Problems,
    ) -> Result<Vec<Document>> {
        let (mut objects, mut errors) = (Vec::new(), Problems::default());
        for path in &self.paths {
            objects.extend(
                errors
                    .keep(purpose.read(path, search, warnings))
                    .unwrap_or_default(),
            );
        }
        objects.extend(self.inline.iter().flatten().cloned());
        errors.or(objects)
    }
}

impl Purpose {
    fn read(self, path: &Path, search: &Search, warnings: &mut Problems) -> Result<Vec<Document>> {
        let strays = if self == Self::State {
            Strays::Refuse
        } else {
            Strays::Skip
        };
        let (mut objects, mut errors) = (Vec::new(), Problems::default());
        for file in search.object_files(&[path.to_owned()], warnings)? {
            let found = errors
                .keep(search.objects_in(&file, strays, warnings))
                .unwrap_or_default();
            let is_blank = found.is_empty() && file.discovered && file.is_empty();
            objects.extend(found);
            match self {
                _ if !is_blank => {}
                // What it should have held would go unprotected.
                Self::Crds => warnings.push(self.nothing_in(&file.path)),
                _ => search.skip(Search::EMPTY, &file.path),
            }
        }
        errors.or(())?;
        if !objects.iter().any(|object| self.wants(object)) {
            warnings.push(self.nothing_in(path));
        }
        if self == Self::State {
            warnings.extend_once(differing_twins(&objects));
        }
        Ok(objects)
    }

    fn wants(self, object: &Document) -> bool {
        match self {
            Self::Crds => Crd::is_meant(object),
            Self::Policies => Policies::reads(object),
            Self::State => true,
        }
    }

    fn nothing_in(self, path: &Path) -> Problem {
        let wanted = match self {
            Self::Crds => "CRD",
            Self::Policies => "admission policy and no binding",
            Self::State => "Kubernetes object",
        };
        let name = Input::named(path).name();
        Problem::warning(Code::UnusedInput, format!("`{name}` holds no {wanted}"))
            .help("check the path, and that whatever wrote it succeeded")
    }
}

/// A later path is meant to win over an earlier one. Within one path, the order is an accident of file names.
fn differing_twins(objects: &[Document]) -> Vec<Problem> {
    let (mut seen, mut warnings) = (HashMap::new(), Vec::new());
    for object in objects {
        let namespace = object.value.text_at(&["metadata", "namespace"]);
        let identity = (
            object.api_version(),
            object.kind(),
            namespace,
            object.name(),
        );
        let Some(first) = seen
            .insert(identity, object)
            .filter(|first| first.value != object.value)
        else {
            continue;
        };
        let message = format!(
            "{} `{}` is given twice, differently, and this one is used",
            object.kind(),
            object.name()
        );
        let warning = object
            .error(Code::UnusedInput, ["metadata", "name"], message)
            .into_warning();
        warnings.push(warning.help(format!(
            "the other is at {}; a cluster can hold only one",
            first.origin.start()
        )));
    }
    warnings
}
