//! What each log gave, and the problems with what it did not.

use std::io;

use super::event::BadLine;
use super::export;
use super::merge::Break;
use crate::document::{Code, Input, Line, MAX_DOCUMENT_BYTES, Problem, Problems};

/// A log has no limit of size, so this is what stops a bomb.
const MAX_LINES_WITHOUT_EVENT: usize = 1_000_000;
const MAX_BYTES_WITHOUT_EVENT: usize = 2 * MAX_DOCUMENT_BYTES;
const MOST_LINES_REPORTED: usize = 20;
/// Enough to recognise an export by.
const SAMPLE_BYTES: usize = 32 << 10;

const GIVE_A_LOG: &str =
    "give the API server's audit log: one `audit.k8s.io/v1` event or EventList a line, in JSON";

pub(super) struct Account<'a> {
    input: &'a Input,
    events: usize,
    last_line: usize,
    lines_since_event: usize,
    bytes_since_event: usize,
    bad_lines: usize,
    first_bad_lines: Vec<(usize, BadLine)>,
    /// The first of the bad lines' text.
    sample: Vec<u8>,
    /// Why the rest was not read.
    ending: Problems,
}

impl<'a> Account<'a> {
    pub(super) fn new(input: &'a Input) -> Self {
        Self {
            input,
            events: 0,
            last_line: 0,
            lines_since_event: 0,
            bytes_since_event: 0,
            bad_lines: 0,
            first_bad_lines: Vec::new(),
            sample: Vec::new(),
            ending: Problems::default(),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        !self.ending.is_empty()
    }

    pub(super) fn add(&mut self, line: &Line, events: usize) {
        self.last_line = line.number;
        self.events += events;
        if events > 0 {
            (self.lines_since_event, self.bytes_since_event) = (0, 0);
            return;
        }
        self.lines_since_event += 1;
        self.bytes_since_event += line.bytes.len();
        if self.lines_since_event > MAX_LINES_WITHOUT_EVENT
            || self.bytes_since_event > MAX_BYTES_WITHOUT_EVENT
        {
            let message = format!(
                "`{}` runs past the limit of a million lines or 128 MiB with no audit event",
                self.input.name()
            );
            self.ending
                .push(Problem::error(Code::NotALog, message).help(self.mend()));
        }
    }

    pub(super) fn skip(&mut self, line: &Line, why: BadLine) {
        self.bad_lines += 1;
        if self.first_bad_lines.len() < MOST_LINES_REPORTED {
            self.first_bad_lines.push((line.number, why));
        }
        let room = SAMPLE_BYTES - self.sample.len();
        self.sample.extend(line.bytes.iter().take(room));
        self.add(line, 0);
    }

    pub(super) fn break_off(&mut self, why: Break) {
        self.ending = match why {
            Break::Opening(problems) => problems,
            Break::Reading(error) => self.unreadable(&error).into(),
        };
    }

    /// A gzip file that ends early has still given its lines. One that is damaged may have given wrong ones.
    fn unreadable(&self, error: &io::Error) -> Problem {
        let message = format!(
            "cannot read line {} of `{}`: {error}",
            self.last_line + 1,
            self.input.name()
        );
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Problem::warning(Code::SkippedLine, message)
                .help("the file is cut short; the lines before this one are read"),
            io::ErrorKind::FileTooLarge => Problem::error(Code::OverLimit, message)
                .help("give one event a line; `jq -c '.[]' FILE` splits an array"),
            _ => Problem::error(Code::UnreadableFile, message)
                .help("the file is damaged, and the rest of it is not read; copy it again"),
        }
    }

    fn mend(&self) -> &'static str {
        if self.input.discovered {
            "if it is no audit log, leave it out with `--exclude`"
        } else {
            GIVE_A_LOG
        }
    }

    /// `is_all_empty` says that no other log gave an event either.
    pub(super) fn problems(self, is_all_empty: bool) -> Problems {
        let mut problems = Problems::default();
        if let Some(export) = self.as_export() {
            problems.push(export);
        } else if self.events > 0 {
            problems.extend(self.skipped_lines());
        } else if is_all_empty || !self.has_ended() {
            problems.push(self.without_events(is_all_empty));
        }
        problems.extend(self.ending);
        problems
    }

    /// A line of an export may happen to be an event, as the last of an array is.
    fn as_export(&self) -> Option<Problem> {
        if self.bad_lines <= self.events {
            return None;
        }
        let export = export::recognise(&self.sample)?;
        let message = format!("cannot read `{}`: it is {}", self.input.name(), export.name);
        Some(Problem::error(Code::NotALog, message).help(export.mend))
    }

    fn without_events(&self, is_all_empty: bool) -> Problem {
        let name = self.input.name();
        let message = match self.first_bad_lines.first() {
            Some((number, why)) => format!("`{name}` holds no audit event: line {number} {why}"),
            None => format!("`{name}` holds no audit event: it is empty"),
        };
        if is_all_empty {
            Problem::error(Code::NotALog, message).help(GIVE_A_LOG)
        } else if self.bad_lines == 0 {
            // As it is just after rotation.
            Problem::note(Code::SkippedInput, message)
        } else if self.input.discovered {
            Problem::warning(Code::NotALog, message).help(self.mend())
        } else {
            Problem::error(Code::NotALog, message).help(self.mend())
        }
    }

    fn skipped_lines(&self) -> impl Iterator<Item = Problem> {
        let name = self.input.name();
        let mut messages = Vec::new();
        for (number, why) in &self.first_bad_lines {
            messages.push(format!("line {number} of `{name}` {why}, and is skipped"));
        }
        if self.bad_lines > MOST_LINES_REPORTED {
            let count = self.bad_lines;
            messages.push(format!("{count} lines of `{name}` are skipped in all"));
        }
        messages
            .into_iter()
            .map(|message| Problem::warning(Code::SkippedLine, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Severity;

    fn severities(text: &str, discovered: bool, is_all_empty: bool) -> Vec<Severity> {
        let input = Input {
            path: "file".into(),
            discovered,
        };
        let mut account = Account::new(&input);
        for (number, line) in (1..).zip(text.lines()) {
            let bytes = line.into();
            account.skip(&Line { number, bytes }, BadLine::NotJson);
        }
        let problems = account.problems(is_all_empty);
        problems.iter().map(|problem| problem.severity).collect()
    }

    #[test]
    fn a_file_without_events_is_as_grave_as_what_it_may_hide() {
        assert_eq!(severities("", false, false), [Severity::Note]);
        assert_eq!(severities("", true, true), [Severity::Error]);
        assert_eq!(severities("a\nb", true, false), [Severity::Warning]);
        assert_eq!(severities("a\nb", false, false), [Severity::Error]);
        let wrapped = r#"node {"auditID":"a"}"#;
        assert_eq!(severities(wrapped, true, false), [Severity::Error]);
    }
}
