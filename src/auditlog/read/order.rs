//! Notices a log that is out of order. Following an object needs its writes oldest first.

use jiff::{SignedDuration, Timestamp};

use crate::document::{Code, Problem};

/// Requests that run together may be logged a little out of turn.
const JITTER: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub(super) struct Order {
    last: Option<Timestamp>,
    forwards: usize,
    backwards: usize,
    has_leapt: bool,
}

impl Order {
    pub(super) fn see(&mut self, time: Timestamp) {
        match self.last.replace(time) {
            Some(last) if time < last => {
                self.backwards += 1;
                self.has_leapt |= last.duration_since(time) > JITTER;
            }
            _ => self.forwards += 1,
        }
    }

    pub(super) fn warning(&self) -> Option<Problem> {
        if !self.has_leapt && 2 * self.backwards <= self.forwards {
            return None;
        }
        let warning = Problem::warning(
            Code::LogOutOfOrder,
            "the log is not in order of time, so what hangs on an earlier write may be wrong",
        );
        Some(warning.help(
            "give each server's log as a file of its own, oldest event first; `tac` turns one round",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warns(seconds: &[i64]) -> bool {
        let mut order = Order::default();
        for second in seconds {
            order.see(Timestamp::from_second(*second).unwrap());
        }
        order.warning().is_some()
    }

    #[test]
    fn jitter_passes_and_a_leap_or_a_reversal_does_not() {
        assert!(!warns(&[1, 3, 2, 4, 4]));
        assert!(warns(&[1, 2, 3, 60, 4, 5]));
        assert!(warns(&[4, 3, 2, 1]));
    }
}
