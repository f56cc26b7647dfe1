//! Keeps a folder in step with what is rendered, and touches nothing else in it.
//!
//! Each file says at its top that we wrote it, and under which name. So a copy that someone made is not ours.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::document::{Code, Json, JsonExt, MAX_DOCUMENT_BYTES, Problem, Result};

const SUBFOLDERS: [&str; 3] = ["", "templates/", "manifests/"];
const STAGING_PREFIX: &str = ".dcs-gitops-staging-";
const MARK_WITHIN_BYTES: usize = 512;

/// Text by relative path.
#[derive(Debug, Default)]
pub(crate) struct Folder(BTreeMap<String, String>);

/// A file that is not as it should be.
#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
}

fn mark(name: &str) -> String {
    format!("Written by dcs-gitops as {name}. Do not edit.")
}

fn failure(path: &Path, error: &io::Error) -> Problem {
    Problem::error(
        Code::CannotWrite,
        format!("cannot update `{}`: {error}", path.display()),
    )
    .help("the folder is as it was; check its permissions and free space")
}

impl Folder {
    pub(super) fn add(&mut self, name: &str, text: &str) {
        let comment = if name.starts_with("templates/") {
            format!("{{{{- /* {} */ -}}}}", mark(name))
        } else {
            format!("# {}", mark(name))
        };
        self.0.insert(name.to_owned(), format!("{comment}\n{text}"));
    }

    pub(super) fn add_json(&mut self, name: &str, mut value: Json) {
        value
            .map_at(&[])
            .insert("$comment".to_owned(), mark(name).into());
        self.0.insert(name.to_owned(), format!("{value:#}\n"));
    }

    /// What differs in `root`. Line endings that Git converted do not count.
    pub(crate) fn changes(&self, root: &Path) -> Result<Vec<Change>> {
        let mut names: Vec<_> = self.0.keys().cloned().collect();
        for subfolder in SUBFOLDERS
            .into_iter()
            .filter(|subfolder| root.join(subfolder).is_dir())
        {
            for entry in
                fs::read_dir(root.join(subfolder)).map_err(|error| failure(root, &error))?
            {
                names.push(format!(
                    "{subfolder}{}",
                    entry
                        .map_err(|error| failure(root, &error))?
                        .file_name()
                        .to_string_lossy()
                ));
            }
        }
        names.sort();
        names.dedup();
        let mut changes = Vec::new();
        for name in names {
            let (path, after) = (root.join(&name), self.0.get(&name).cloned());
            let before = read(
                &path,
                if after.is_some() {
                    MAX_DOCUMENT_BYTES
                } else {
                    MARK_WITHIN_BYTES
                },
            );
            let is_stale = after.is_none()
                && before
                    .as_ref()
                    .is_some_and(|text| text.contains(&mark(&name)));
            if is_stale || after.is_some() && before != after {
                changes.push(Change {
                    before: read(&path, MAX_DOCUMENT_BYTES),
                    path,
                    after,
                });
            }
        }
        Ok(changes)
    }

    /// Everything is written aside first and then renamed into place, and a failure is undone.
    pub(crate) fn write(&self, root: &Path) -> Result<Vec<Change>> {
        let changes = self.changes(root)?;
        changes
            .iter()
            .try_for_each(|change| refuse_foreign(root, change))?;
        if changes.is_empty() {
            return Ok(changes);
        }
        let mut journal = Journal::default();
        let written = journal.apply(root, &changes);
        if written.is_err() {
            journal.undo();
        }
        written
            .map(|()| changes)
            .map_err(|error| failure(root, &error).into())
    }
}

/// `None` for anything but a plain file that can be read.
fn read(path: &Path, most_bytes: usize) -> Option<String> {
    let mut bytes = Vec::new();
    path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    File::open(path)
        .ok()?
        .take(most_bytes as u64)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(
        String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n"),
    )
}

fn refuse_foreign(root: &Path, change: &Change) -> Result<(), Problem> {
    let name = change
        .path
        .strip_prefix(root)
        .unwrap_or(&change.path)
        .to_string_lossy();
    if change.path.symlink_metadata().is_err()
        || change
            .before
            .as_ref()
            .is_some_and(|text| text.contains(&mark(&name)))
    {
        return Ok(());
    }
    Err(Problem::error(
        Code::ForeignFile,
        format!(
            "`{}` is in the way, and dcs-gitops did not write it",
            change.path.display()
        ),
    )
    .help("move it, or render into a folder of its own"))
}

/// What has been done so far.
#[derive(Default)]
struct Journal {
    staging: Option<tempfile::TempDir>,
    made_folders: Vec<PathBuf>,
    /// Each path that was changed, and where its old content is kept.
    replaced: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Journal {
    fn apply(&mut self, root: &Path, changes: &[Change]) -> io::Result<()> {
        changes
            .iter()
            .filter_map(|change| change.path.parent())
            .try_for_each(|folder| self.make_folder(folder))?;
        // What a killed run left behind.
        for entry in fs::read_dir(root)?.flatten().filter(|entry| {
            entry
                .file_name()
                .to_string_lossy()
                .starts_with(STAGING_PREFIX)
        }) {
            fs::remove_dir_all(entry.path())?;
        }
        let staging = self
            .staging
            .insert(
                tempfile::Builder::new()
                    .prefix(STAGING_PREFIX)
                    .tempdir_in(root)?,
            )
            .path()
            .to_owned();
        let staged = |side: &str, index: usize| staging.join(format!("{side}-{index}"));
        for (index, change) in changes.iter().enumerate() {
            if let Some(text) = &change.after {
                let mut file = File::create(staged("new", index))?;
                file.write_all(text.as_bytes())
                    .and_then(|()| file.sync_data())?;
            }
            if change.before.is_some() {
                fs::copy(&change.path, staged("old", index))?;
            }
        }
        for (index, change) in changes.iter().enumerate() {
            if change.after.is_some() {
                fs::rename(staged("new", index), &change.path)
            } else {
                fs::remove_file(&change.path)
            }?;
            self.replaced.push((
                change.path.clone(),
                change.before.as_ref().map(|_| staged("old", index)),
            ));
        }
        Ok(())
    }

    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<_> = folder
            .ancestors()
            .take_while(|one| !one.as_os_str().is_empty() && !one.is_dir())
            .collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            self.made_folders.push(folder.to_owned());
        }
        Ok(())
    }

    /// As far as it can: the first failure is the one to report.
    fn undo(self) {
        for (path, kept) in self.replaced.into_iter().rev() {
            let _ = kept.map_or_else(|| fs::remove_file(&path), |kept| fs::rename(kept, &path));
        }
        drop(self.staging);
        for folder in self.made_folders.into_iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}
