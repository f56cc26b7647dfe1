//! A file as its repository names it. A CI system knows it by no other name, whatever folder the job runs in.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::document::Place;

/// The work tree around the current folder, or else that folder.
static ROOT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let here = Path::new(".").canonicalize().ok()?;
    let work_tree = here.ancestors().find(|folder| folder.join(".git").exists());
    Some(work_tree.unwrap_or(&here).to_owned())
});

/// `None` for standard input, a flag, a pipe, or something rendered.
pub(super) fn file_of(place: &Place) -> Option<String> {
    let path = Path::new(place.source().name());
    path.is_file().then(|| name_of(path))
}

/// A file outside the repository keeps its whole path.
pub(super) fn name_of(path: &Path) -> String {
    let whole = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let relative = ROOT.as_ref().and_then(|root| whole.strip_prefix(root).ok());
    relative
        .unwrap_or(&whole)
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}
