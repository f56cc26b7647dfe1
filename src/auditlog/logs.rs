//! Reads logs as one stream: JSON Lines or EventLists, plain or gzip, merged by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;

use flate2::bufread::MultiGzDecoder;

use super::event::{self, Wanted, Write};
use super::order::Order;
use crate::document::{
    self, Code, Input, Line, Lines, MAX_DOCUMENT_BYTES, Problem, Problems, Result,
};

/// A log has no limit of size, so this is what stops a bomb.
const MAX_LINES_WITHOUT_EVENT: usize = 1_000_000;
const MAX_BYTES_WITHOUT_EVENT: usize = 2 * MAX_DOCUMENT_BYTES;
const MOST_LINES_REPORTED: usize = 20;

/// Is told how many more bytes of the files have been read.
pub(crate) type Progress = Arc<dyn Fn(u64) + Send + Sync>;

pub(crate) struct Logs {
    inputs: Vec<Input>,
    pub(crate) progress: Progress,
}

/// One line, or the lines of one indented document.
struct Record {
    log: usize,
    line: io::Result<Line>,
}

#[derive(Clone, Default)]
struct Count {
    events: usize,
    last_line: usize,
    lines_without_event: usize,
    bytes_without_event: usize,
}

impl Logs {
    pub(crate) fn find(paths: &[PathBuf]) -> Result<Self> {
        let inputs = document::Search::default().expand(paths, |_| true)?;
        if inputs.is_empty() {
            return Err(
                Problem::error(Code::MissingInput, "the folder holds no log")
                    .help("check the path")
                    .into(),
            );
        }
        Ok(Self {
            inputs,
            progress: Arc::new(|_| {}),
        })
    }

    /// `None` when one is a pipe.
    pub(crate) fn total_bytes(&self) -> Option<u64> {
        self.inputs
            .iter()
            .map(|input| {
                input
                    .path
                    .metadata()
                    .ok()
                    .filter(|found| found.is_file())
                    .map(|found| found.len())
            })
            .sum()
    }

    /// Gives `sink` the result of `prepare`, which runs on every core, for each wanted write in turn. Counts the events.
    pub(super) fn read<T: Send>(
        &self,
        wanted: Wanted<'_>,
        warnings: &mut Problems,
        prepare: impl Fn(Write) -> T + Sync,
        mut sink: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<usize> {
        let logs = self
            .inputs
            .iter()
            .enumerate()
            .map(|(index, input)| Log::open(index, input, &self.progress))
            .collect::<Result<_>>()?;
        let (mut counts, mut bad_lines) = (vec![Count::default(); self.inputs.len()], 0);
        let bytes_of = |record: &Record| record.line.as_ref().map_or(0, |line| line.bytes.len());
        let (mut order, timed) = (Order::default(), |write: Write| {
            (write.time.clone(), prepare(write))
        });
        let work = |Record { log, line }| {
            let parsed = |line: Line| {
                let found = if line.bytes.trim_ascii().is_empty() {
                    Ok((0, Vec::new()))
                } else {
                    event::parse(&line.bytes, wanted)
                };
                (
                    line.number,
                    line.bytes.len(),
                    found.map(|(events, writes)| {
                        (events, writes.into_iter().map(timed).collect::<Vec<_>>())
                    }),
                )
            };
            (log, line.map(parsed))
        };
        document::map_in_order(Merged::new(logs), bytes_of, work, |(log, line)| {
            let (input, count) = (&self.inputs[log], &mut counts[log]);
            let (number, bytes, found) = match line {
                Ok(line) => line,
                Err(error) => {
                    return broken(input, count, &error).map(|warning| warnings.push(warning));
                }
            };
            let (events, writes) = found.unwrap_or_else(|why| {
                bad_lines += 1;
                let skipped = Problem::warning(
                    Code::SkippedLine,
                    format!("line {number} of `{}` {why}, and is skipped", input.name()),
                );
                warnings.extend((bad_lines <= MOST_LINES_REPORTED).then_some(skipped));
                (0, Vec::new())
            });
            count
                .add(number, bytes, events)
                .map_err(|why| not_a_log(input, why))?;
            writes.into_iter().try_for_each(|(time, prepared)| {
                order.see(time);
                sink(prepared)
            })
        })?;
        warnings.extend(order.warning());
        warnings.extend((bad_lines > MOST_LINES_REPORTED).then(|| {
            Problem::warning(
                Code::SkippedLine,
                format!("{bad_lines} lines are skipped in all"),
            )
        }));
        let empty = self
            .inputs
            .iter()
            .zip(&counts)
            .filter(|(_, count)| count.events == 0);
        empty
            .map(|(input, _)| not_a_log(input, "holds no audit event"))
            .collect::<Problems>()
            .or(counts.iter().map(|count| count.events).sum())
    }
}

fn not_a_log(input: &Input, why: &str) -> Problem {
    Problem::error(Code::NotALog, format!("`{}` {why}", input.name())).help(
        "give the API server's audit log: one `audit.k8s.io/v1` event or EventList a line, in JSON",
    )
}

/// A gzip file that ends early has still given its lines. Anything else ends the run.
fn broken(input: &Input, count: &Count, error: &io::Error) -> Result<Problem> {
    let message = format!(
        "cannot read line {} of `{}`: {error}",
        count.last_line + 1,
        input.name()
    );
    if error.kind() == io::ErrorKind::UnexpectedEof {
        return Ok(Problem::warning(Code::SkippedLine, message)
            .help("the file is cut short; the lines before this one are read"));
    }
    Err(Problem::error(Code::UnreadableFile, message)
        .help("give the log as the server wrote it, one event a line")
        .into())
}

impl Count {
    fn add(&mut self, number: usize, bytes: usize, events: usize) -> Result<(), &'static str> {
        (self.last_line, self.events) = (number, self.events + events);
        (self.lines_without_event, self.bytes_without_event) = if events == 0 {
            (
                self.lines_without_event + 1,
                self.bytes_without_event + bytes,
            )
        } else {
            (0, 0)
        };
        if self.lines_without_event > MAX_LINES_WITHOUT_EVENT
            || self.bytes_without_event > MAX_BYTES_WITHOUT_EVENT
        {
            return Err("runs past the limit of a million lines or 128 MiB with no audit event");
        }
        Ok(())
    }
}

struct Reporting<R>(R, Progress);

impl<R: Read> Read for Reporting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| (self.1)(*count as u64))
    }
}

struct Log {
    index: usize,
    /// `None` once it has ended.
    lines: Option<Lines<Box<dyn BufRead + Send>>>,
    /// A line that was read while looking for the end of an indented document.
    ahead: Option<Line>,
}

impl Log {
    fn open(index: usize, input: &Input, progress: &Progress) -> Result<Self> {
        let mut raw = BufReader::new(Reporting(input.open()?, progress.clone()));
        let is_gzip = raw
            .fill_buf()
            .map_err(|error| input.unreadable(&error))?
            .starts_with(&[0x1f, 0x8b]);
        let text: Box<dyn BufRead + Send> = if is_gzip {
            Box::new(Input::decoded(MultiGzDecoder::new(raw)))
        } else {
            Box::new(Input::decoded(raw))
        };
        Ok(Self {
            index,
            lines: Some(Lines::new(input.name(), text)),
            ahead: None,
        })
    }

    fn line(&mut self) -> io::Result<Option<Line>> {
        self.ahead.take().map_or_else(
            || self.lines.as_mut().map_or(Ok(None), Lines::read),
            |line| Ok(Some(line)),
        )
    }

    /// A `{` alone starts an indented document, which runs to the next brace in the first column.
    fn record(&mut self) -> io::Result<Option<Line>> {
        let Some(mut record) = self.line()? else {
            return Ok(None);
        };
        let mut is_open = record.bytes.trim_ascii_end() == b"{";
        while is_open && let Some(line) = self.line()? {
            if line.bytes.starts_with(b"{") {
                self.ahead = Some(line);
                break;
            }
            is_open = !line.bytes.starts_with(b"}");
            record.bytes.extend(line.bytes);
            if record.bytes.len() > MAX_DOCUMENT_BYTES {
                return Err(io::Error::other(
                    "the document is larger than the limit of 64 MiB",
                ));
            }
        }
        Ok(Some(record))
    }

    fn next(&mut self) -> Option<Record> {
        let line = self.record().transpose();
        if !matches!(line, Some(Ok(_))) {
            self.lines = None;
        }
        Some(Record {
            log: self.index,
            line: line?,
        })
    }
}

/// Each API server of a cluster keeps a log of its own, and following an object needs its writes in order.
struct Merged {
    logs: Vec<Log>,
    heads: Vec<Option<Record>>,
    by_time: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

impl Merged {
    fn new(logs: Vec<Log>) -> Self {
        let mut merged = Self {
            heads: logs.iter().map(|_| None).collect(),
            logs,
            by_time: BinaryHeap::new(),
        };
        (0..merged.logs.len()).for_each(|index| merged.advance(index));
        merged
    }

    /// The server writes times in UTC at a fixed width, so they sort as bytes.
    fn advance(&mut self, index: usize) {
        const KEY: &[u8] = b"\"stageTimestamp\"";
        self.heads[index] = self.logs[index].next();
        let Some(record) = &self.heads[index] else {
            return;
        };
        let bytes = record
            .line
            .as_ref()
            .ok()
            .filter(|_| self.logs.len() > 1)
            .map_or(&[][..], |line| &line.bytes);
        let time = memchr::memmem::rfind(bytes, KEY)
            .and_then(|at| bytes[at + KEY.len()..].split(|byte| *byte == b'"').nth(1));
        self.by_time
            .push(Reverse((time.unwrap_or_default().to_vec(), index)));
    }
}

impl Iterator for Merged {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        let Reverse((_, index)) = self.by_time.pop()?;
        let record = self.heads[index].take();
        self.advance(index);
        record
    }
}
