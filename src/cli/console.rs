//! Standard output and error. Results are held back until the run has succeeded, so that part of one is never
//! mistaken for the whole.

use std::io::{self, BufWriter, IsTerminal, Seek, Write};

use tempfile::{SpooledData, SpooledTempFile};

use super::Exit;
use crate::document::{Problem, Problems, Result, Severity};
use crate::report::{diagnostics, inert};

const HELD_IN_MEMORY: usize = 8 << 20;
const MOST_PROBLEMS_SHOWN: usize = 100;

pub(super) struct Console {
    pub(super) warnings: Problems,
    pub(super) is_strict: bool,
    results: BufWriter<SpooledTempFile>,
    notes: Vec<String>,
}

impl Console {
    pub(super) fn new(is_strict: bool) -> Self {
        let results = BufWriter::with_capacity(64 << 10, SpooledTempFile::new(HELD_IN_MEMORY));
        Self { warnings: Problems::default(), is_strict, results, notes: Vec::new() }
    }

    pub(super) fn print(&mut self, text: &str) -> Result<()> {
        Ok(self.results.write_all(text.as_bytes()).map_err(|error| {
            Problem::error(format!("cannot hold the output in a temporary file: {error}"))
                .help("set `TMPDIR` to a folder with room")
        })?)
    }

    /// A line for standard error, shown after the results.
    pub(super) fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    /// Under `--strict`, turns the warnings so far into errors.
    pub(super) fn check_warnings(&mut self) -> Result<()> {
        let taken = if self.is_strict { std::mem::take(&mut self.warnings) } else { Problems::default() };
        taken.into_iter().map(|warning| Problem { severity: Severity::Error, ..warning }).collect::<Problems>().or(())
    }

    pub(super) fn finish(mut self, result: Result<Exit>) -> Exit {
        let result = result.and_then(|exit| self.check_warnings().map(|()| exit));
        show(&self.warnings);
        let Self { results, notes, .. } = self;
        let released = result.and_then(|exit| match release(results) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Problem::error(format!("cannot write the output: {error}")).into())
            }
            _ => Ok(exit),
        });
        match &released {
            Ok(_) => notes.iter().for_each(|note| tell(&format!("{}\n", inert(note)))),
            Err(errors) => show(errors),
        }
        released.unwrap_or(Exit::BadInput)
    }
}

fn release(results: BufWriter<SpooledTempFile>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match results.into_inner()?.into_inner() {
        SpooledData::InMemory(held) => stdout.write_all(held.get_ref())?,
        SpooledData::OnDisk(mut file) => file.rewind().and_then(|()| io::copy(&mut file, &mut stdout)).map(drop)?,
    }
    stdout.flush()
}

pub(super) fn show(problems: &Problems) {
    let coloured = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    problems.iter().take(MOST_PROBLEMS_SHOWN).for_each(|problem| tell(&diagnostics::render(problem, coloured)));
    if let Some(hidden @ 1..) = problems.iter().len().checked_sub(MOST_PROBLEMS_SHOWN) {
        tell(&format!("  and {hidden} more\n"));
    }
}

/// There is nowhere left to report a failure to write here.
fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
