//! Reads logs as one stream of writes: each request once, in order of time.
//!
//! `records` cuts a log up, `envelope` finds the events in a record, `sort` puts them in order, `event` makes a write
//! of the `fields` of one, and `stages` one write of a request's several. `account` says what was not read.

mod account;
mod convert;
mod envelope;
mod event;
mod extent;
mod fields;
mod file;
mod identity;
mod query;
mod records;
mod sort;
mod stages;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::SignedDuration;
use smallvec::SmallVec;

use self::account::{Account, Break};
use self::envelope::BadLine;
use self::event::{Head, Logged, Stage, Wanted};
pub(crate) use self::extent::{Extent, Period};
use self::fields::Fields;
use self::file::Watcher;
use self::sort::{Sorted, Sorter};
use self::stages::Stages;
use super::write::Write;
use crate::document::{self, Code, Input, Line, Problem, Problems, Result, Search};

pub(crate) struct Logs {
    pub(crate) inputs: Vec<Input>,
    pub(crate) watchers: Vec<Watcher>,
    pub(crate) period: Period,
    /// A longer one is recorded in the extent.
    pub(crate) longest_silence: SignedDuration,
}

/// The events of one record.
struct Opened {
    line: Line,
    /// Each with its packed fields, or with nothing if it is not wanted.
    events: SmallVec<[(Head, Vec<u8>); 1]>,
    flaw: Option<BadLine>,
}

impl Logs {
    pub(crate) fn find(paths: &[PathBuf], search: &Search) -> Result<Self> {
        // Rotation gives a log any ending.
        let inputs = search.expand(paths, |_| true)?;
        if inputs.is_empty() {
            let problem = Problem::error(Code::MissingInput, "the folder holds no log");
            return Err(problem.help("check the path, and `--exclude`").into());
        }
        for input in inputs
            .iter()
            .filter(|input| !input.discovered && input.can_be_read_twice())
        {
            input.open()?;
        }
        Ok(Self {
            inputs,
            watchers: Vec::new(),
            period: Period::default(),
            longest_silence: SignedDuration::MAX,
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
        let mut sorted = self.sorted(wanted, problems)?;
        let mut reading = Reading {
            logs: self,
            stages: Stages::default(),
            extent: Extent::default(),
            copies: 0,
            problems: Problems::default(),
        };
        document::map_in_order(
            std::iter::from_fn(|| sorted.read().transpose()),
            |event| event.as_ref().map_or(0, |(_, text)| text.len()),
            |event| event.map(|(head, text)| (head, prepared(&text, &prepare))),
            |event| reading.take(event.map_err(no_room)?, &mut sink),
        )?;
        for write in reading.stages.take_unanswered() {
            sink(&write, prepare(&write))?;
        }
        Ok(reading.finish(problems))
    }

    /// One file is open at a time.
    fn sorted(&self, wanted: Wanted<'_>, problems: &mut Problems) -> Result<Sorted> {
        let abandoned: Vec<_> = self.inputs.iter().map(|_| AtomicBool::default()).collect();
        let (mut accounts, mut sorter) = (
            Vec::from_iter(self.inputs.iter().map(Account::new)),
            Sorter::new(),
        );
        document::map_in_order(
            abandoned
                .iter()
                .enumerate()
                .flat_map(|(log, is_abandoned)| {
                    self.records(log, is_abandoned)
                        .map(move |record| (log, record))
                }),
            |(_, record)| record.as_ref().map_or(0, |line| line.bytes.len()),
            |(log, record)| (log, record.map(|line| Opened::new(line, wanted))),
            |(log, record)| {
                let account = &mut accounts[log];
                match record {
                    _ if account.has_ended() => abandoned[log].store(true, Ordering::Relaxed),
                    Ok(opened) => opened.enter(account, &mut sorter).map_err(no_room)?,
                    Err(why) => account.break_off(why),
                }
                Ok(())
            },
        )?;
        let is_all_empty = accounts.iter().all(Account::is_empty);
        let of_files = accounts
            .into_iter()
            .flat_map(|account| account.problems(is_all_empty));
        if is_all_empty {
            return Err(of_files.collect());
        }
        problems.extend(of_files);
        Ok(sorter.finish().map_err(no_room)?)
    }

    /// Nothing follows a break.
    fn records(
        &self,
        log: usize,
        is_abandoned: &AtomicBool,
    ) -> impl Iterator<Item = Result<Line, Break>> {
        let (mut records, failure) = match file::open(&self.inputs[log], log, &self.watchers) {
            Ok(records) => (Some(records), None),
            Err(problems) => (None, Some(Err(Break::Opening(problems)))),
        };
        let read = move || {
            if is_abandoned.load(Ordering::Relaxed) {
                return None;
            }
            let record = records.as_mut()?.read().transpose()?;
            if record.is_err() {
                records = None;
            }
            Some(record.map_err(Break::Reading))
        };
        failure.into_iter().chain(std::iter::from_fn(read))
    }
}

fn size(input: &Input) -> Option<u64> {
    let metadata = input.path.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}

fn no_room(error: io::Error) -> Problem {
    Problem::error(
        Code::CannotWrite,
        format!("cannot sort the log in a temporary file: {error}"),
    )
    .help("set `TMPDIR` to a folder with room")
}

impl Opened {
    fn new(line: Line, wanted: Wanted<'_>) -> Self {
        let mut events = SmallVec::new();
        let opened = envelope::open(&line.bytes, &mut |event| {
            let packed = event.is_wanted(wanted).then(|| event.fields.pack());
            events.push((event.head(), packed.unwrap_or_default()));
        });
        Self {
            line,
            events,
            flaw: opened.err(),
        }
    }

    fn enter(self, account: &mut Account<'_>, sorter: &mut Sorter) -> io::Result<()> {
        account.add(&self.line, self.events.len(), self.flaw);
        self.events
            .iter()
            .try_for_each(|(head, packed)| sorter.add(*head, packed))
    }
}

/// A write, with what was made of it if it has been answered. It is large, and is handed on many times.
type Prepared<T> = Option<Result<Box<(Write, Option<T>)>, Problem>>;

/// `None` for an event that was not wanted.
fn prepared<T>(packed: &[u8], prepare: impl Fn(&Write) -> T) -> Prepared<T> {
    if packed.is_empty() {
        return None;
    }
    let event = Logged::of(Fields::unpack(packed)?)?;
    // Nearly every request is answered, so work on its first stage would be wasted.
    let is_answer = event.stage != Stage::RequestReceived;
    Some(event.write()?.map(|write| {
        let made = is_answer.then(|| prepare(&write));
        Box::new((write, made))
    }))
}

/// All that must see the events in order.
struct Reading<'r> {
    logs: &'r Logs,
    stages: Stages,
    extent: Extent,
    copies: usize,
    problems: Problems,
}

impl Reading<'_> {
    fn take<T>(
        &mut self,
        (head, prepared): (Head, Prepared<T>),
        sink: &mut impl FnMut(&Write, T) -> Result<()>,
    ) -> Result<()> {
        if head
            .request
            .is_some_and(|request| !self.stages.see(request, head.stage))
        {
            self.copies += 1;
            return Ok(());
        }
        self.extent
            .add(head.time, &self.logs.period, self.logs.longest_silence);
        let mut both = match prepared {
            Some(Ok(both)) => both,
            Some(Err(problem)) => {
                self.problems.push_once(problem);
                return Ok(());
            }
            None => return Ok(()),
        };
        let (write, made) = &mut *both;
        let is_due = match head.request {
            Some(request) if head.stage == Stage::RequestReceived => {
                self.stages.hold(request, both.0);
                return Ok(());
            }
            Some(request) => self.stages.counts(request, head.stage, write.operation),
            None => head.stage == Stage::ResponseComplete,
        };
        if let Some(made) = made.take_if(|_| is_due) {
            sink(write, made)?;
            self.problems.extend_once(unparsed_body(write));
        }
        Ok(())
    }

    fn finish(self, problems: &mut Problems) -> Extent {
        problems.extend(self.problems);
        if self.copies > 0 {
            let message = format!("copies of an event are left out: {} in all", self.copies);
            problems.push(Problem::note(Code::DuplicateEvent, message));
        }
        self.extent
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
    Logged::read(&event.to_string())
        .unwrap()
        .write()
        .map(Result::unwrap)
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
