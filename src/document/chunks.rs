//! Cuts a stream into lines and documents, holding one at a time.

use super::list::ItemType;
use std::io::{self, BufRead};
use std::sync::Arc;

use super::{Code, Place, Problem, Result, Source};

pub(crate) const MAX_DOCUMENT_BYTES: usize = 64 << 20;

/// The lines of a stream. It ends, with an error, at the first line over the limit.
pub(crate) struct Lines<R> {
    name: Arc<str>,
    reader: R,
    number: usize,
}

pub(crate) struct Line {
    pub(crate) number: usize,
    /// With its line ending.
    pub(crate) bytes: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub(crate) fn new(name: Arc<str>, reader: R) -> Self {
        Self {
            name,
            reader,
            number: 0,
        }
    }

    pub(crate) fn read(&mut self) -> io::Result<Option<Line>> {
        let mut bytes = Vec::new();
        // As `read_until`, whose search for the line's end is several times slower.
        while bytes.last() != Some(&b'\n') && bytes.len() <= MAX_DOCUMENT_BYTES {
            let buffered = self.reader.fill_buf()?;
            let length = memchr::memchr(b'\n', buffered).map_or(buffered.len(), |end| end + 1);
            if length == 0 {
                break;
            }
            bytes.extend_from_slice(&buffered[..length]);
            self.reader.consume(length);
        }
        self.number += 1;
        if bytes.len() > MAX_DOCUMENT_BYTES {
            return Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "the line is longer than the limit of 64 MiB",
            ));
        }
        Ok((!bytes.is_empty()).then_some(Line {
            number: self.number,
            bytes,
        }))
    }

    fn failure(&self, error: &io::Error) -> Problem {
        let problem = Problem::error(
            Code::UnreadableFile,
            format!(
                "cannot read `{}` at line {}: {error}",
                self.name,
                self.number.max(1)
            ),
        );
        match error.kind() {
            io::ErrorKind::FileTooLarge => Problem {
                code: Code::OverLimit,
                ..problem.help(SPLIT_IT)
            },
            _ => problem,
        }
    }
}

pub(super) const LINE_ENDINGS_HELP: &str = "its lines end in CR alone: save it with LF or CRLF";

const SPLIT_IT: &str =
    "split it into smaller documents, separated by `---` or one JSON object a line";

/// The bytes of one YAML document, one line of JSON Lines, or a run of indented JSON.
pub(crate) struct Chunk {
    pub(super) name: Arc<str>,
    pub(super) first_line: usize,
    /// The characters of its first line that stand before it.
    pub(super) indent: usize,
    pub(super) bytes: Vec<u8>,
    /// Set when it is one item of a list.
    pub(super) list: Option<Arc<ItemType>>,
}

impl Chunk {
    pub(crate) fn new(name: Arc<str>, first_line: usize, bytes: Vec<u8>) -> Self {
        Self {
            name,
            first_line,
            indent: 0,
            bytes,
            list: None,
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.bytes
            .split(|byte| *byte == b'\n')
            .all(is_blank_or_comment)
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn into_source(self) -> Result<Arc<Source>> {
        match String::from_utf8(self.bytes) {
            Ok(text) => Ok(Source::indented(
                self.name,
                self.first_line,
                self.indent,
                text,
            )),
            Err(error) => {
                let start = error.utf8_error().valid_up_to();
                let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
                let place = Place::new(Source::new(self.name, self.first_line, text), start..start);
                Err(Problem::error(Code::NotUtf8, "the file is not UTF-8")
                    .at(place)
                    .help("save it as UTF-8")
                    .into())
            }
        }
    }
}

/// Splits at `---` before parsing, as Helm and kubectl do, so an anchor never crosses documents.
pub(crate) struct Chunks<R> {
    lines: Lines<R>,
    in_json_lines: bool,
    ended: bool,
}

impl<R: BufRead> Chunks<R> {
    pub(crate) fn new(name: Arc<str>, reader: R) -> Self {
        Self {
            lines: Lines::new(name, reader),
            in_json_lines: false,
            ended: false,
        }
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        let mut chunk: Option<Chunk> = None;
        while let Some(line) = self
            .lines
            .read()
            .map_err(|error| self.lines.failure(&error))?
        {
            if let Some(rest) = line.bytes.strip_prefix(b"---") {
                if !is_blank_or_comment(rest) {
                    return Err(self.bad_separator(&line).into());
                }
                self.in_json_lines = false;
                if chunk.is_some() {
                    break;
                }
            } else if let Some(chunk) = &mut chunk {
                chunk.bytes.extend(line.bytes);
                if chunk.size() > MAX_DOCUMENT_BYTES {
                    let at = format!("{}:{}", chunk.name, chunk.first_line);
                    let message =
                        format!("the document at `{at}` is larger than the limit of 64 MiB");
                    return Err(Problem::error(Code::OverLimit, message)
                        .help(SPLIT_IT)
                        .into());
                }
            } else if !line.bytes.trim_ascii().is_empty() {
                let opens_object = line.bytes.starts_with(b"{");
                self.in_json_lines =
                    opens_object && (self.in_json_lines && is_closed(&line) || is_json(&line));
                chunk = Some(Chunk::new(self.lines.name.clone(), line.number, line.bytes));
                if self.in_json_lines {
                    break;
                }
            }
        }
        Ok(chunk)
    }

    fn bad_separator(&self, line: &Line) -> Problem {
        let source = Source::new(
            self.lines.name.clone(),
            line.number,
            String::from_utf8_lossy(&line.bytes).into(),
        );
        Problem::error(
            Code::InvalidSyntax,
            "a document separator must stand alone on its line",
        )
        .at(Place::new(source, 0..3))
        .help(if line.bytes.trim_ascii_end().contains(&b'\r') {
            LINE_ENDINGS_HELP
        } else {
            "move what follows `---` to the next line"
        })
    }
}

fn is_blank_or_comment(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    text.is_empty() || text.starts_with(b"#") && !text.contains(&b'\r')
}

fn is_closed(line: &Line) -> bool {
    line.bytes.trim_ascii_end().ends_with(b"}")
}

fn is_json(line: &Line) -> bool {
    is_closed(line) && serde_json::from_slice::<serde::de::IgnoredAny>(&line.bytes).is_ok()
}

impl<R: BufRead> Iterator for Chunks<R> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let next = self.read().transpose();
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}
