//! Reads logs as one stream of writes: each request once, in order of time.
//!
//! `file` cuts a log into records, `merge` interleaves the logs, `event` parses a record on any core, and `stages`
//! makes one write of a request's events. `account` and `export` say what was not read.

mod account;
mod event;
mod export;
mod file;
mod merge;
mod order;
mod query;
mod stages;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;

use self::account::Account;
use self::event::{BadLine, Event, Stage, Wanted};
use self::file::{Progress, no_progress};
use self::merge::{Break, Merged, Record};
use self::order::Order;
use self::stages::Stages;
use super::write::Write;
use crate::document::{self, Code, Input, Line, Problem, Problems, Result, Search};

pub(crate) struct Logs {
    inputs: Vec<Input>,
    pub(crate) progress: Progress,
}

/// How much the logs held.
#[derive(Debug, Default)]
pub(crate) struct Extent {
    /// Without copies.
    pub(crate) events: usize,
    /// From the oldest event to the newest.
    pub(crate) period: Option<RangeInclusive<Timestamp>>,
}

/// A record, after the work that needs no order.
enum Parsed<T> {
    /// Each event with what was prepared of its write.
    Events(Line, Vec<(Event, Option<T>)>),
    Bad(Line, BadLine),
    Broken(Break),
}

impl Logs {
    pub(crate) fn find(paths: &[PathBuf], search: &Search) -> Result<Self> {
        // Rotation gives a log any ending.
        let inputs = search.expand(paths, |_| true)?;
        if inputs.is_empty() {
            let problem = Problem::error(Code::MissingInput, "the folder holds no log");
            return Err(problem.help("check the path, and `--exclude`").into());
        }
        Ok(Self {
            inputs,
            progress: no_progress(),
        })
    }

    /// `None` when one is a pipe.
    pub(crate) fn total_bytes(&self) -> Option<u64> {
        self.inputs.iter().map(size).sum()
    }

    /// Gives `sink` each wanted write in turn, with what `prepare` made of it on any core. Those that were never
    /// answered come last.
    ///
    /// A bad file adds to `problems`, perhaps an error, and the rest is read. It fails only if there is no event.
    pub(super) fn read<T>(
        &self,
        wanted: Wanted<'_>,
        problems: &mut Problems,
        prepare: impl Fn(&Write) -> T + Sync,
        mut sink: impl FnMut(&Write, T) -> Result<()> + Send,
    ) -> Result<Extent> {
        let abandoned: Vec<_> = self.inputs.iter().map(|_| AtomicBool::default()).collect();
        let mut reading = Reading::new(&self.inputs, &abandoned);
        document::map_in_order(
            Merged::new(&self.inputs, &self.progress, &abandoned)?,
            |record| record.line.as_ref().map_or(0, |line| line.bytes.len()),
            |record| (record.log, parse(record, wanted, &prepare)),
            |(log, parsed)| reading.take(log, parsed, &mut sink),
        )?;
        for write in reading.stages.take_unanswered() {
            sink(&write, prepare(&write))?;
        }
        reading.finish(problems)
    }
}

fn size(input: &Input) -> Option<u64> {
    let metadata = input.path.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}

fn parse<T>(record: Record, wanted: Wanted<'_>, prepare: impl Fn(&Write) -> T) -> Parsed<T> {
    let line = match record.line {
        Ok(line) => line,
        Err(why) => return Parsed::Broken(why),
    };
    let events = match event::parse(&line.bytes, wanted) {
        Ok(events) => events,
        Err(why) => return Parsed::Bad(line, why),
    };
    let mut prepared = Vec::with_capacity(events.len());
    for event in events {
        // Nearly every request is answered, so work on its first stage would be wasted.
        let is_answer = event.stage != Stage::RequestReceived;
        let made = event.write.as_ref().filter(|_| is_answer).map(&prepare);
        prepared.push((event, made));
    }
    Parsed::Events(line, prepared)
}

/// All that must see the records in order.
struct Reading<'r> {
    accounts: Vec<Account<'r>>,
    abandoned: &'r [AtomicBool],
    stages: Stages,
    order: Order,
    extent: Extent,
    copies: usize,
    unparsed_bodies: Problems,
}

impl<'r> Reading<'r> {
    fn new(inputs: &'r [Input], abandoned: &'r [AtomicBool]) -> Self {
        Self {
            accounts: inputs.iter().map(Account::new).collect(),
            abandoned,
            stages: Stages::default(),
            order: Order::default(),
            extent: Extent::default(),
            copies: 0,
            unparsed_bodies: Problems::default(),
        }
    }

    fn take<T>(
        &mut self,
        log: usize,
        parsed: Parsed<T>,
        sink: &mut impl FnMut(&Write, T) -> Result<()>,
    ) -> Result<()> {
        for (event, prepared) in self.enter_in_account(log, parsed) {
            let (Some(write), Some(prepared)) = (self.write_of(event), prepared) else {
                continue;
            };
            sink(&write, prepared)?;
            self.unparsed_bodies.extend_once(unparsed_body(&write));
        }
        Ok(())
    }

    fn enter_in_account<T>(&mut self, log: usize, parsed: Parsed<T>) -> Vec<(Event, Option<T>)> {
        let account = &mut self.accounts[log];
        if account.has_ended() {
            self.abandoned[log].store(true, Ordering::Relaxed);
            return Vec::new();
        }
        match parsed {
            Parsed::Events(line, events) => {
                account.add(&line, events.len());
                return events;
            }
            Parsed::Bad(line, why) => account.skip(&line, why),
            Parsed::Broken(why) => account.break_off(why),
        }
        Vec::new()
    }

    /// Counts the event, and gives its write if that is due.
    fn write_of(&mut self, event: Event) -> Option<Write> {
        if let Some(request) = event.request
            && !self.stages.see(request, event.stage)
        {
            self.copies += 1;
            return None;
        }
        self.extent.add(event.time);
        let write = match event.request {
            Some(request) => self.stages.pass(request, event.stage, event.write?)?,
            None if event.stage == Stage::ResponseComplete => event.write?,
            None => return None,
        };
        if let Some(time) = event.time {
            self.order.see(time);
        }
        Some(write)
    }

    fn finish(self, problems: &mut Problems) -> Result<Extent> {
        let is_all_empty = self.extent.events == 0;
        let accounts = self.accounts.into_iter();
        let of_files = accounts.flat_map(|account| account.problems(is_all_empty));
        if is_all_empty {
            return Err(of_files.collect());
        }
        problems.extend(of_files);
        problems.extend(self.unparsed_bodies);
        problems.extend(self.order.warning());
        if self.copies > 0 {
            let message = format!("copies of an event are left out: {} in all", self.copies);
            problems.push(Problem::note(Code::DuplicateEvent, message));
        }
        Ok(self.extent)
    }
}

impl Extent {
    fn add(&mut self, time: Option<Timestamp>) {
        self.events += 1;
        let Some(time) = time else { return };
        let known = self.period.take().unwrap_or(time..=time);
        self.period = Some(time.min(*known.start())..=time.max(*known.end()));
    }
}

fn unparsed_body(write: &Write) -> Option<Problem> {
    let message = format!(
        "a body of the event `{}` is left out, since it cannot be parsed: {}",
        write.audit_id,
        write.body_failure()?
    );
    Some(Problem::warning(Code::InvalidSyntax, message))
}

#[cfg(test)]
pub(super) fn write_of(event: &document::Json) -> Option<Write> {
    let mut events = event::parse(event.to_string().as_bytes(), &|_, _| true).unwrap();
    events.pop()?.write
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auditlog::fixture::event;
    use crate::auditlog::write::Doubt;
    use crate::document::Json;

    /// The doubt about each write of a log.
    fn doubts(events: &[&Json]) -> Vec<Option<Doubt>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text: String = events.iter().map(|event| format!("{event}\n")).collect();
        std::fs::write(&file, text).unwrap();
        let logs = Logs::find(&[file.path().to_owned()], &Search::default()).unwrap();
        let mut doubts = Vec::new();
        let sink = |_: &Write, doubt| {
            doubts.push(doubt);
            Ok(())
        };
        let mut problems = Problems::default();
        logs.read(&|_, _| true, &mut problems, |write| write.doubt, sink)
            .unwrap();
        doubts
    }

    #[test]
    fn a_copy_is_dropped_and_a_reused_audit_id_is_not() {
        let first = event(json!({}));
        let second = event(json!({"requestReceivedTimestamp": "2026-05-01T08:00:00.000001Z"}));
        assert_eq!(doubts(&[&first, &second, &first]), [None, None]);
    }

    #[test]
    fn a_request_is_in_doubt_until_it_is_answered() {
        let received = event(json!({"stage": "RequestReceived", "responseStatus": null}));
        let refused = event(json!({"responseStatus": {"code": 403}}));
        assert_eq!(doubts(&[&received]), [Some(Doubt::Unanswered)]);
        assert_eq!(doubts(&[&received, &event(json!({}))]), [None]);
        assert_eq!(doubts(&[&received, &refused]), []);
        assert_eq!(doubts(&[&refused, &received]), []);
    }

    #[test]
    fn a_session_counts_once_whichever_of_its_stages_are_logged() {
        let [started, complete] = ["ResponseStarted", "ResponseComplete"].map(|stage| {
            event(json!({
                "stage": stage,
                "verb": "get",
                "objectRef": {"apiGroup": null, "resource": "pods", "subresource": "exec"},
                "responseStatus": {"code": 101},
            }))
        });
        assert_eq!(doubts(&[&started]), [None]);
        assert_eq!(doubts(&[&complete]), [None]);
        assert_eq!(doubts(&[&started, &complete]), [None]);
        assert_eq!(doubts(&[&complete, &started]), [None]);
    }
}
