//! Notices a log that is out of order. Following an object needs its writes oldest first.

use jiff::{SignedDuration, Timestamp};

use crate::document::{Code, Problem};

/// Requests that run together may be logged a little out of turn.
const JITTER: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub(super) struct Order {
    last: String,
    forwards: usize,
    backwards: usize,
    has_leapt: bool,
}

impl Order {
    /// The server writes times in UTC at a fixed width, so they compare as text.
    pub(super) fn see(&mut self, time: String) {
        if time >= self.last {
            self.forwards += 1;
        } else if let (Ok(last), Ok(now)) =
            (self.last.parse::<Timestamp>(), time.parse::<Timestamp>())
        {
            self.backwards += 1;
            self.has_leapt |= last.duration_since(now) > JITTER;
        }
        self.last = time;
    }

    pub(super) fn warning(&self) -> Option<Problem> {
        (self.has_leapt || 2 * self.backwards > self.forwards).then(|| {
            Problem::warning(Code::LogOutOfOrder, "the log is not in order of time, so what hangs on an earlier write may be wrong")
                .help("give each server's log as a file of its own, oldest event first; `tac` turns one round")
        })
    }
}
