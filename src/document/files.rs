//! Turns the paths of a command line into readable inputs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::WalkDir;

use super::{Chunk, Chunks, Document, Problem, Problems, Result};

/// A file, or standard input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    /// Found by searching a folder, rather than named by the user.
    pub(crate) discovered: bool,
}

static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);

impl Input {
    pub(crate) fn named(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), discovered: false }
    }

    fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    pub(crate) fn name(&self) -> Arc<str> {
        if self.is_stdin() { "<stdin>".into() } else { self.path.to_string_lossy().into() }
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Read + Send>> {
        if !self.is_stdin() {
            return Ok(Box::new(File::open(&self.path).map_err(|error| self.unreadable(&error))?));
        }
        if STDIN_TAKEN.swap(true, Ordering::Relaxed) {
            return Err(Problem::error("`-` is given twice, and standard input can be read only once")
                .help("save one of the inputs to a file")
                .into());
        }
        Ok(Box::new(io::stdin()))
    }

    pub(crate) fn unreadable(&self, error: &io::Error) -> Problem {
        Problem::error(format!("cannot read `{}`: {error}", self.name())).help("check the path and its permissions")
    }

    /// UTF-8, from UTF-8 or from whatever a byte order mark announces.
    pub(crate) fn decoded<R: Read>(reader: R) -> impl BufRead {
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        BufReader::with_capacity(16 << 10, decoder)
    }

    pub(crate) fn chunks(&self) -> Result<Chunks<impl BufRead + use<>>> {
        Ok(Chunks::new(self.name(), Self::decoded(self.open()?)))
    }
}

const MANIFEST_EXTENSIONS: &[&str] = &["yaml", "yml", "json", "jsonl"];

impl Input {
    pub(crate) fn is_manifest(path: &Path) -> bool {
        path.extension().is_some_and(|found| MANIFEST_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
    }
}

/// Each path as itself or, for a folder, the `wanted` files below it in name order. Hidden entries are skipped.
pub(crate) fn expand(paths: &[PathBuf], wanted: fn(&Path) -> bool) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.push(Input::named(path));
            continue;
        }
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(visible) {
            let entry = entry.map_err(|error| {
                Problem::error(format!("cannot search `{}`: {error}", path.display()))
                    .help("remove the link or entry that it names, or name the files one by one")
            })?;
            if entry.file_type().is_file() && wanted(entry.path()) {
                inputs.push(Input { path: entry.into_path(), discovered: true });
            }
        }
    }
    Ok(inputs)
}

/// The chunks of every file under `paths`, each file opened when its turn comes.
pub(crate) fn chunks_of(paths: &[PathBuf]) -> Result<impl Iterator<Item = Result<Chunk>> + Send + use<>> {
    Ok(expand(paths, Input::is_manifest)?.into_iter().flat_map(|input| {
        let (chunks, failure) =
            input.chunks().map_or_else(|failure| (None, Some(Err(failure))), |chunks| (Some(chunks), None));
        chunks.into_iter().flatten().chain(failure)
    }))
}

/// Every manifest under `paths`. A bad document does not hide the problems of the others.
pub(crate) fn read_all(paths: &[PathBuf], warnings: &mut Problems) -> Result<Vec<Document>> {
    let (mut documents, mut errors) = (Vec::new(), Problems::default());
    for chunk in chunks_of(paths)? {
        documents.extend(errors.keep(chunk.and_then(|chunk| chunk.manifests(warnings))).into_iter().flatten());
    }
    errors.or(documents)
}
