//! Changes to the files of a folder, made all together or not at all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const STAGING_PREFIX: &str = ".dcs-gitops-staging-";

/// A file that is not as it should be.
#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) path: PathBuf,
    pub(crate) before: Option<String>,
    pub(crate) after: Option<String>,
}

/// What has been done so far.
#[derive(Default)]
pub(super) struct Journal {
    /// Before the lock, so that it is gone when the next run gets its turn.
    staging: Option<TempDir>,
    lock: Option<File>,
    made_folders: Vec<PathBuf>,
    /// Each path that was changed, and where its old content is kept.
    replaced: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Journal {
    /// Waits until no other run writes in `root`.
    pub(super) fn begin(&mut self, root: &Path) -> io::Result<()> {
        self.make_folder(root)?;
        // Some systems cannot lock a folder. There, staged files may be those of a run that is still going.
        self.lock = File::open(root).ok().filter(|folder| folder.lock().is_ok());
        if self.lock.is_some() {
            remove_staging_of_killed_runs(root)?;
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, root: &Path, changes: &[Change]) -> io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let staging = TempDir::with_prefix_in(STAGING_PREFIX, root)?;
        let staging = self.staging.insert(staging).path().to_owned();
        let mut all_staged = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            self.make_folder(change.path.parent().unwrap_or(root))?;
            all_staged.push(Staged::new(change, &staging.join(index.to_string()))?);
        }
        for (change, staged) in changes.iter().zip(all_staged) {
            match staged.new {
                Some(new) => fs::rename(new, &change.path)?,
                None => fs::remove_file(&change.path)?,
            }
            self.replaced.push((change.path.clone(), staged.old));
        }
        Ok(())
    }

    fn make_folder(&mut self, folder: &Path) -> io::Result<()> {
        let missing: Vec<_> = folder
            .ancestors()
            .take_while(|one| !one.as_os_str().is_empty() && !one.is_dir())
            .collect();
        for folder in missing.into_iter().rev() {
            match fs::create_dir(folder) {
                Ok(()) => self.made_folders.push(folder.to_owned()),
                // Another run was quicker.
                Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// As far as it can: the first failure is the one to report.
    pub(super) fn undo(self) {
        for (path, kept) in self.replaced.into_iter().rev() {
            let _ = match kept {
                Some(kept) => fs::rename(kept, path),
                None => fs::remove_file(path),
            };
        }
        drop(self.staging);
        for folder in self.made_folders.into_iter().rev() {
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Where the two sides of a change lie, before it is made.
struct Staged {
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

impl Staged {
    fn new(change: &Change, stem: &Path) -> io::Result<Self> {
        let (old, new) = (stem.with_extension("old"), stem.with_extension("new"));
        if change.before.is_some() {
            fs::copy(&change.path, &old)?;
        }
        if let Some(text) = &change.after {
            let mut file = File::create(&new)?;
            file.write_all(text.as_bytes())?;
            file.sync_data()?;
        }
        Ok(Self {
            old: change.before.is_some().then_some(old),
            new: change.after.is_some().then_some(new),
        })
    }
}

fn remove_staging_of_killed_runs(root: &Path) -> io::Result<()> {
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(STAGING_PREFIX)
        {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
