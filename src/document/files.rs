//! One file, or standard input, as text.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Chunk, Chunks, Code, Problem, Result};

/// A file, or standard input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    /// Found by searching a folder, rather than named by the user.
    pub(crate) discovered: bool,
}

static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);

/// Every file that has been opened since recording began.
static OPENED: OnceLock<Mutex<BTreeSet<Input>>> = OnceLock::new();

impl Input {
    /// For a report that must name all that it rests on. The first call starts the record.
    pub(crate) fn opened_so_far() -> BTreeSet<Self> {
        OPENED
            .get_or_init(Mutex::default)
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(crate) fn named(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            discovered: false,
        }
    }

    /// A pipe cannot be.
    pub(crate) fn can_be_read_twice(&self) -> bool {
        !self.is_stdin()
            && self
                .path
                .metadata()
                .ok()
                .is_none_or(|found| found.is_file())
    }

    /// Of anything but comments.
    pub(crate) fn is_empty(&self) -> bool {
        self.can_be_read_twice()
            && self
                .chunks()
                .all(|chunk| chunk.is_ok_and(|chunk| chunk.is_blank()))
    }

    fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    pub(crate) fn name(&self) -> Arc<str> {
        if self.is_stdin() {
            "<stdin>".into()
        } else {
            self.path.to_string_lossy().into()
        }
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Read + Send>> {
        if let Some(Ok(mut opened)) = OPENED.get().map(Mutex::lock) {
            opened.insert(Self::named(&self.path));
        }
        if !self.is_stdin() {
            return Ok(Box::new(
                File::open(&self.path).map_err(|error| self.unreadable(&error))?,
            ));
        }
        if STDIN_TAKEN.swap(true, Ordering::Relaxed) {
            return Err(Problem::error(
                Code::InvalidUsage,
                "`-` is given twice, and standard input can be read only once",
            )
            .help("save one of the inputs to a file")
            .into());
        }
        Ok(Box::new(io::stdin()))
    }

    pub(crate) fn unreadable(&self, error: &io::Error) -> Problem {
        Problem::error(
            Code::UnreadableFile,
            format!("cannot read `{}`: {error}", self.name()),
        )
        .help("check the path and its permissions")
    }

    /// UTF-8, from UTF-8 or from whatever a byte order mark announces.
    pub(crate) fn decoded<R: Read>(reader: R) -> impl BufRead {
        let decoder = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(reader);
        BufReader::new(decoder)
    }

    /// A file that cannot be opened gives one error.
    pub(crate) fn chunks(&self) -> Box<dyn Iterator<Item = Result<Chunk>> + Send> {
        match self.open() {
            Ok(reader) => Box::new(Chunks::new(self.name(), Self::decoded(reader))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }

    pub(crate) fn is_manifest(path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        ["yaml", "yml", "json", "jsonl"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    }
}
