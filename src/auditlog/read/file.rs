//! One log, plain or gzip, as records: a line, or the lines of one indented document.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;

use crate::document::{Input, Line, Lines, MAX_DOCUMENT_BYTES, Result};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// Is told how many more bytes of the files have been read.
pub(crate) type Progress = Arc<dyn Fn(u64) + Send + Sync>;

pub(super) fn no_progress() -> Progress {
    Arc::new(|_| {})
}

struct Reporting<R>(R, Progress);

impl<R: Read> Read for Reporting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        (self.1)(count as u64);
        Ok(count)
    }
}

pub(super) struct LogFile {
    lines: Lines<Box<dyn BufRead + Send>>,
    /// A line that was read while looking for the end of an indented document.
    ahead: Option<Line>,
}

impl LogFile {
    pub(super) fn open(input: &Input, progress: Progress) -> Result<Self> {
        let mut raw = BufReader::new(Reporting(input.open()?, progress));
        let start = raw.fill_buf().map_err(|error| input.unreadable(&error))?;
        let text: Box<dyn BufRead + Send> = if start.starts_with(GZIP_MAGIC) {
            Box::new(Input::decoded(MultiGzDecoder::new(raw)))
        } else {
            Box::new(Input::decoded(raw))
        };
        Ok(Self {
            lines: Lines::new(input.name(), text),
            ahead: None,
        })
    }

    pub(super) fn record(&mut self) -> io::Result<Option<Line>> {
        let Some(mut record) = self.line()? else {
            return Ok(None);
        };
        if record.bytes.trim_ascii_end() == b"{" {
            self.complete_document(&mut record.bytes)?;
        }
        Ok(Some(record))
    }

    fn line(&mut self) -> io::Result<Option<Line>> {
        match self.ahead.take() {
            Some(line) => Ok(Some(line)),
            None => self.lines.read(),
        }
    }

    /// An indented document runs to the next brace in the first column. If that one opens, it was cut short.
    fn complete_document(&mut self, document: &mut Vec<u8>) -> io::Result<()> {
        while let Some(line) = self.line()? {
            if line.bytes.starts_with(b"{") {
                self.ahead = Some(line);
                break;
            }
            document.extend(&line.bytes);
            if document.len() > MAX_DOCUMENT_BYTES {
                return Err(io::Error::new(
                    io::ErrorKind::FileTooLarge,
                    "the document is larger than the limit of 64 MiB",
                ));
            }
            if line.bytes.starts_with(b"}") {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_document_does_not_take_the_next_with_it() {
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&saved, "{\n  \"a\": 1,\n{\n  \"b\": {\n  }\n}\n{}\n").unwrap();
        let mut file = LogFile::open(&Input::named(saved.path()), no_progress()).unwrap();
        let records = std::iter::from_fn(|| file.record().unwrap());
        assert!(records.map(|record| record.number).eq([1, 3, 7]));
    }
}
