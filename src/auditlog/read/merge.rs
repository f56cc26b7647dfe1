//! Several logs as one, by time. Each API server keeps its own, and following an object needs its writes in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;

use super::file::{LogFile, Progress, no_progress};
use crate::document::{Input, Line, Problems, Result};

/// How far into a file to look for the time at which it starts.
const MOST_RECORDS_PEEKED: usize = 16;

pub(super) struct Record {
    /// Its position among the inputs.
    pub(super) log: usize,
    pub(super) line: Result<Line, Break>,
}

/// What ended a log early.
pub(super) enum Break {
    Opening(Problems),
    Reading(io::Error),
}

enum State {
    /// A folder may hold more rotated files than a process may open, so each waits for its turn.
    Waiting,
    Open {
        file: Box<LogFile>,
        next: Line,
    },
    Broken(Break),
    Ended,
}

pub(super) struct Merged<'m> {
    inputs: &'m [Input],
    progress: &'m Progress,
    /// For each log, whether to read no more of it.
    abandoned: &'m [AtomicBool],
    states: Vec<State>,
    /// The time of each log's next record. One that has none goes first.
    turns: BinaryHeap<Reverse<(Option<Timestamp>, usize)>>,
}

impl<'m> Merged<'m> {
    /// It fails at once for a file that the user named and that cannot be opened.
    pub(super) fn new(
        inputs: &'m [Input],
        progress: &'m Progress,
        abandoned: &'m [AtomicBool],
    ) -> Result<Self> {
        let mut merged = Self {
            inputs,
            progress,
            abandoned,
            states: inputs.iter().map(|_| State::Waiting).collect(),
            turns: BinaryHeap::new(),
        };
        for (log, input) in inputs.iter().enumerate() {
            match merged.enlist(log) {
                Err(problems) if input.discovered => {
                    merged.break_off(log, Break::Opening(problems))
                }
                result => result?,
            }
        }
        Ok(merged)
    }

    fn enlist(&mut self, log: usize) -> Result<()> {
        let input = &self.inputs[log];
        if !input.can_be_read_twice() {
            return self.open(log);
        }
        self.turns.push(Reverse((first_time(input)?, log)));
        Ok(())
    }

    fn open(&mut self, log: usize) -> Result<()> {
        let file = LogFile::open(&self.inputs[log], self.progress.clone())?;
        self.advance(log, file.into());
        Ok(())
    }

    fn advance(&mut self, log: usize, mut file: Box<LogFile>) {
        match file.record() {
            Ok(Some(next)) => {
                let is_alone = self.inputs.len() == 1;
                let time = if is_alone { None } else { time_of(&next) };
                self.turns.push(Reverse((time, log)));
                self.states[log] = State::Open { file, next };
            }
            Ok(None) => self.states[log] = State::Ended,
            Err(error) => self.break_off(log, Break::Reading(error)),
        }
    }

    fn break_off(&mut self, log: usize, why: Break) {
        self.turns.push(Reverse((None, log)));
        self.states[log] = State::Broken(why);
    }
}

impl Iterator for Merged<'_> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        loop {
            let Reverse((_, log)) = self.turns.pop()?;
            let line = match std::mem::replace(&mut self.states[log], State::Ended) {
                _ if self.abandoned[log].load(Ordering::Relaxed) => continue,
                State::Ended => continue,
                State::Waiting => match self.open(log) {
                    Ok(()) => continue,
                    Err(problems) => Err(Break::Opening(problems)),
                },
                State::Broken(why) => Err(why),
                State::Open { file, next } => {
                    self.advance(log, file);
                    Ok(next)
                }
            };
            return Some(Record { log, line });
        }
    }
}

/// An error in reading comes up again when the file has its turn.
fn first_time(input: &Input) -> Result<Option<Timestamp>> {
    let mut file = LogFile::open(input, no_progress())?;
    let records = std::iter::from_fn(|| file.record().ok()?);
    Ok(records
        .take(MOST_RECORDS_PEEKED)
        .find_map(|record| time_of(&record)))
}

/// Found by its key, since parsing is left to the other cores. The server writes it after the bodies.
fn time_of(record: &Line) -> Option<Timestamp> {
    const KEY: &[u8] = b"\"stageTimestamp\"";
    let after_key = memchr::memmem::rfind(&record.bytes, KEY)? + KEY.len();
    let quoted = record.bytes[after_key..]
        .split(|byte| *byte == b'"')
        .nth(1)?;
    std::str::from_utf8(quoted).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_interleave_by_time_however_it_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let logs = [
            ("late", ["08:00:01.5Z", "08:00:03Z"]),
            ("early", ["08:00:01Z", "09:00:02+01:00"]),
        ];
        let inputs = logs.map(|(name, times)| {
            let lines = times.map(|time| format!("{{\"stageTimestamp\":\"2026-05-01T{time}\"}}\n"));
            std::fs::write(folder.path().join(name), lines.concat()).unwrap();
            Input::named(folder.path().join(name))
        });
        let (progress, abandoned) = (no_progress(), <[AtomicBool; 2]>::default());
        let merged = Merged::new(&inputs, &progress, &abandoned).unwrap();
        assert!(merged.map(|record| record.log).eq([1, 0, 1, 0]));
    }
}
